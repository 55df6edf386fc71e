// Rotary embeddings, one head of one position at a time.

#include "../Kernels.h"
#include "../Simd.h"

namespace dtf {
namespace {

/// The first three axes of an operand, in the result's order.
struct Heads {
  Heads(const Tensor &tensor, std::span<const int64_t> axes)
      : first(tensor.values<float>().data()) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      sizes[i] = tensor.shape()[axes[i]];
      strides[i] = sizes[i] == 1 ? 0 : sizeFrom(tensor.shape(), axes[i] + 1);
    }
  }

  DTF_INLINE const float *at(int64_t i, int64_t j, int64_t k) const {
    return first + (i * strides[0]) + (j * strides[1]) + (k * strides[2]);
  }

  const float *first;
  std::array<int64_t, 3> sizes, strides;
};

Result<Shape> broadcastShapeOf(std::initializer_list<Heads> operands, int64_t depth) {
  Shape shape{1, 1, 1, depth};
  for (const Heads &operand : operands) {
    for (size_t i = 0; i < operand.sizes.size(); ++i) {
      if (shape[i] == 1)
        shape[i] = operand.sizes[i];
      else if (operand.sizes[i] != 1 && operand.sizes[i] != shape[i])
        return invalidArgument("incompatible shapes: size ", shape[i], " meets size ",
                               operand.sizes[i]);
    }
  }
  return shape;
}

Status rotateHeads(const Call &call, const instr::Rotary &attributes) {
  constexpr std::array<int64_t, 3> inOrder{0, 1, 2};
  Heads input(call.input(0), attributes.axes), cosines(call.input(1), inOrder),
      sines(call.input(2), inOrder);
  int64_t half = call.input(0).shape().back() / 2;
  DTF_ASSIGN(Shape shape, broadcastShapeOf({input, cosines, sines}, 2 * half));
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
