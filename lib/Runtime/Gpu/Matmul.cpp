// Turns a matmul's broadcast batches into the strided batches that cuBLAS takes.

#include "../Kernels/ShapeRules.h"
#include "Multiplier.h"

namespace dtf::gpu {
namespace {

/// A dimension of the batch, and how many matrices of each operand one step along it passes.
struct BatchAxis {
  int64_t size, stepA, stepB;
};

/// Innermost first, and merged wherever both operands allow it.
std::vector<BatchAxis> batchAxesOf(const Shape &a, const Shape &b, const Shape &result) {
  std::vector<BatchAxis> axes;
  int64_t countA = 1, countB = 1;
  for (size_t distance = 3; distance <= result.size(); ++distance) {
    auto sizeIn = [&](const Shape &shape) {
      return distance <= shape.size() ? shape[shape.size() - distance] : 1;
    };
    BatchAxis axis{sizeIn(result), sizeIn(a) == 1 ? 0 : countA, sizeIn(b) == 1 ? 0 : countB};
    countA *= sizeIn(a);
    countB *= sizeIn(b);
    if (axis.size == 1)
      continue;
    if (!axes.empty() && axis.stepA == axes.back().stepA * axes.back().size &&
        axis.stepB == axes.back().stepB * axes.back().size)
      axes.back().size *= axis.size;
    else
      axes.push_back(axis);
  }
  return axes;
}

class MatmulKernel : public GpuKernel {
public:
  MatmulKernel(const KernelSetup &setup, const auto &attributes,
               const instr::EpilogueSettings *epilogue = nullptr)
      : GpuKernel(setup), multiplier(setup, attributes, epilogue),
        transposeA(attributes.transposeA), transposeB(attributes.transposeB) {
    require(multiplier.readiness);
  }

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Shape shape, matmulShapeOf(call, transposeA, transposeB));
    DTF_ASSIGN(Tensor a, input(call, 0));
    DTF_ASSIGN(Tensor b, input(call, 1));
    DTF_ASSIGN(Multiplier::Finish finish, multiplier.finishOf(call, shape.back()));
    DTF_TRY(allocateOutput(call, 0, shape));
    const Tensor &result = call.output(0);
    if (result.size() == 0)
      return {};
    Product product{.rows = shape[shape.size() - 2],
                    .columns = shape.back(),
                    .depth = a.shape()[a.rank() - (transposeA ? 2 : 1)],
                    .transposeA = transposeA,
                    .transposeB = transposeB};
    if (b.rank() == 2 && (a.rank() == 2 || !transposeA)) {
      product.rows = result.size() / product.columns;
      return multiplier.multiply(product, {addressOf(a), addressOf(b), addressOf(result)}, finish);
    }
    DTF_TRY(multiplyAll(product, a, b, result));
    multiplier.finish(addressOf(result), result.size(), finish);
    return {};
  }

  Status multiplyAll(Product product, const Tensor &a, const Tensor &b,
                     const Tensor &result) const {
    constexpr int64_t maxBatches = 65535;
    std::vector<BatchAxis> axes = batchAxesOf(a.shape(), b.shape(), result.shape());
    if (axes.empty())
      axes.push_back({1, 0, 0});
    int64_t sizeA = product.rows * product.depth;
    int64_t sizeB = product.depth * product.columns;
    int64_t sizeResult = product.rows * product.columns;
    const BatchAxis &inner = axes.front();
    // Matrices that share one B are just more rows of A.
    bool isTall = inner.stepB == 0 && !transposeA;

    auto elementBytes = static_cast<int64_t>(sizeOf(result.type()));
    for (int64_t item = 0, count = 0; item < result.size() / sizeResult; item += count) {
      int64_t itemA = 0, itemB = 0, rest = item;
      for (const BatchAxis &axis : axes) {
        itemA += rest % axis.size * axis.stepA;
        itemB += rest % axis.size * axis.stepB;
        rest /= axis.size;
      }
      count = std::min(inner.size - (item % inner.size), maxBatches);
      Product part = product;
      if (isTall) {
        part.rows *= count;
      } else if (count > 1) {
        part.batches = count;
        part.strideA = inner.stepA * sizeA;
        part.strideB = inner.stepB * sizeB;
      }
      DTF_TRY(multiplier.multiply(part, {addressOf(a) + (itemA * sizeA * elementBytes),
                                         addressOf(b) + (itemB * sizeB * elementBytes),
                                         addressOf(result) + (item * sizeResult * elementBytes)}));
    }
    return {};
  }

  Multiplier multiplier;
  bool transposeA, transposeB;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuMatmul &attributes) {
  return create<MatmulKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuFusedMatmul &attributes) {
  return create<MatmulKernel>(setup, attributes, &attributes);
}

} // namespace dtf::gpu
