#include "../Kernels.h"

#include <algorithm>

namespace dtf {

template <typename T>
static void searchRows(const Call &call, int64_t rows, bool isLeft) {
  using Number = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
  auto isLess = [](T a, T b) { return static_cast<Number>(a) < static_cast<Number>(b); };
  std::span<T> values = call.input(0).values<T>();
  std::span<T> sorted = call.input(1).values<T>();
  std::span<int64_t> places = call.output(0).values<int64_t>();
  size_t width = values.size() / rows, length = sorted.size() / rows;
  for (int64_t row = 0; row < rows; ++row) {
    const T *begin = sorted.data() + (row * length);
    for (size_t i = row * width; i < (row + 1) * width; ++i)
      places[i] = (isLeft ? std::lower_bound(begin, begin + length, values[i], isLess)
                          : std::upper_bound(begin, begin + length, values[i], isLess)) -
                  begin;
  }
}

static Status searchSorted(const Call &call, bool isLeft) {
  const Tensor &input = call.input(0);
  const Tensor &sorted = call.input(1);
  int64_t rows = sorted.rank() == 2 ? sorted.shape()[0] : 1;
  if (sorted.rank() == 2 && input.shape()[0] != rows)
    return invalidArgument("the values have ", input.shape()[0], " rows, but there are ", rows,
                           " sorted ones");
  DTF_TRY(call.allocateOutput(0, input.shape()));
  if (input.size() > 0)
    visitPlain(input.type(), [&]<typename T>(T) { searchRows<T>(call, rows, isLeft); });
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::SearchSorted &attributes) {
  return makeKernel(Effort::PerElement, [isLeft = attributes.left](const Call &call) {
    return searchSorted(call, isLeft);
  });
}

} // namespace dtf
