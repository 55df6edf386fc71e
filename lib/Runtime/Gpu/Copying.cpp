#include "Copying.h"

namespace dtf::gpu {

void CopyingKernel::copyWindow(Shape sizes, Placing to, Placing from) const {
  if (product(sizes) == 0)
    return;
  auto elementBytes = static_cast<int64_t>(sizeOf(to.tensor.type()));
  int64_t lanes = kVectorBytes / elementBytes;
  auto startOf = [&](const Placing &side) {
    return addressOf(side.tensor) + (side.offset * elementBytes);
  };
  auto fitsVectors = [&](const Placing &side) {
    return startOf(side) % kVectorBytes == 0 && side.strides.back() == 1 &&
           std::all_of(side.strides.begin(), side.strides.end() - 1,
                       [&](int64_t stride) { return stride % lanes == 0; });
  };
  bool isWide = sizes.back() % lanes == 0 && fitsVectors(to) && fitsVectors(from);
  if (isWide) {
    sizes.back() /= lanes;
    for (Placing *side : {&to, &from})
      for (int64_t &stride : std::span(side->strides).first(sizes.size() - 1))
        stride /= lanes;
  }
  Parameters parameters = parametersOf(startOf(to), startOf(from), sizes, to.strides, from.strides);
  // A stride may be negative.
  parameters.accesses = {writing(to.tensor), reading(from.tensor)};
  launch(isWide ? wide : narrow, gridFor(product(sizes)), parameters);
}

} // namespace dtf::gpu
