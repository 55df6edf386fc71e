// Rotary embeddings, one head of one position at a time.

#include "../Kernels.h"
#include "../Simd.h"
#include "AttentionShapes.h"

namespace dtf {
namespace {

/// An operand, in the result's order.
struct Heads : attending::Layout {
  Heads(const Tensor &tensor, const Shape &axes)
      : Layout(tensor, axes), first(tensor.values<float>().data()) {}

  DTF_INLINE const float *at(int64_t i, int64_t j, int64_t k) const {
    return first + (i * strides[0]) + (j * strides[1]) + (k * strides[2]);
  }

  const float *first;
};

Status rotateHeads(const Call &call, const instr::Rotary &attributes) {
  const Shape inOrder{0, 1, 2, 3};
  Heads input(call.input(0), attributes.axes), cosines(call.input(1), inOrder),
      sines(call.input(2), inOrder);
  int64_t half = call.input(0).shape().back() / 2;
  DTF_ASSIGN(Shape shape, attending::rotatedShapeOf({input, cosines, sines}));
  DTF_TRY(call.allocateOutput(0, shape));
  std::span<float> result = call.output(0).values<float>();
  if (result.empty())
    return {};
  float sign = attributes.negating ? -1 : 1;
  call.parallelFor(sizeBefore(shape, 3), std::ssize(result), [&](int64_t begin, int64_t end) {
    simd::run(call.instructionSet(), [&]<int bytes>() DTF_INLINE {
      for (int64_t row = begin; row < end; ++row) {
        int64_t i = row / shape[2] / shape[1], j = row / shape[2] % shape[1], k = row % shape[2];
        const float *x = input.at(i, j, k), *cos = cosines.at(i, j, k), *sin = sines.at(i, j, k);
        float *y = result.data() + (2 * half * row);
        simd::forEachVector<float, bytes>(0, half, [&]<typename V>(int64_t low) DTF_INLINE {
          int64_t high = low + half;
          V first = simd::load<V>(x + low), second = simd::load<V>(x + high);
          simd::store(y + low, (first * simd::load<V>(cos + low)) +
                                   (sign * second * simd::load<V>(sin + low)));
          simd::store(y + high,
                      (second * simd::load<V>(cos + high)) + (first * simd::load<V>(sin + high)));
        });
      }
    });
  });
  return {};
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Rotary &attributes) {
  return makeKernel(Effort::PerElement,
                    [attributes](const Call &call) { return rotateHeads(call, attributes); });
}

} // namespace dtf
