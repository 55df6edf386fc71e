// Finds a matmul's matrices in their batches.

#include "../Kernels.h"
#include "../ShapeRules.h"
#include "PackedWeights.h"

namespace dtf {
namespace {

/// A batch of matrices, as the product sees it.
struct Operand {
  Operand(const Tensor &tensor, bool transposed, size_t batchRank)
      : batch(tensor.shape().begin(), tensor.shape().end() - 2),
        rows(tensor.shape()[tensor.rank() - 2]), columns(tensor.shape().back()), rowStride(columns),
        tensor(tensor) {
    batch.insert(batch.begin(), batchRank - batch.size(), 1);
    if (transposed) {
      std::swap(rows, columns);
      std::swap(rowStride, columnStride);
    }
  }

  /// The matrix that belongs to item `index` of the broadcast batch `all`.
  std::byte *at(const Shape &all, int64_t index) const {
    int64_t offset = 0;
    int64_t stride = rows * columns;
    for (size_t axis = batch.size(); index > 0 && axis-- > 0; index /= all[axis]) {
      offset += index % all[axis] % batch[axis] * stride;
      stride *= batch[axis];
    }
    return tensor.data() + (offset * sizeOf(tensor.type()));
  }

  Shape batch;
  int64_t rows, columns, rowStride, columnStride = 1;
  const Tensor &tensor;
};

class MatmulKernel : public Kernel {
public:
  MatmulKernel(const KernelSetup &setup, const auto &attributes, Epilogue bounds = {})
      : gemm(setup.instruction.outputs[0].type.element, setup.target.instructionSet),
        bounds(bounds), weights(attributes.steadyWeights), transposeA(attributes.transposeA),
        transposeB(attributes.transposeB) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  bool isArithmetic() const override { return true; }

  int64_t cost(const Call &call) const override {
    const Tensor &a = call.input(0);
    const Tensor &b = call.input(1);
    auto rows = static_cast<double>(a.shape()[a.rank() - (transposeA ? 1 : 2)]);
    auto columns = static_cast<double>(b.shape()[b.rank() - (transposeB ? 2 : 1)]);
    return costOfProducts(std::max(static_cast<double>(a.size()) * columns,
                                   static_cast<double>(b.size()) * rows)) +
           ((a.size() + b.size()) / 2);
  }

private:
  Status run(const Call &call) const {
    DTF_ASSIGN(Shape shape, matmulShapeOf(call, transposeA, transposeB));
    size_t batchRank = shape.size() - 2;
    Operand a(call.input(0), transposeA, batchRank);
    Operand b(call.input(1), transposeB, batchRank);
    DTF_TRY(call.allocateOutput(0, shape));
    DTF_ASSIGN(Epilogue epilogue, epilogueOf(call, bounds));

    Operand c(call.output(0), false, batchRank);
    // Matrices that all meet the same B are one tall matrix.
    int64_t count = product(c.batch);
    int64_t stacked = product(b.batch) == 1 && !transposeA ? std::exchange(count, 1) : 1;
    if (count == 0)
      return {};
    // A column of results is a row too, and vectors run along rows.
    if (b.columns == 1 && !epilogue.bias)
      return multiplyAll(call, gemm, count, [&](int64_t item) {
        return Product{b.at(c.batch, item),
                       AccessPattern::line(1, 0),
                       AccessPattern::line(b.rows, 1),
                       a.at(c.batch, item),
                       AccessPattern::line(a.columns, a.columnStride),
                       stacked * a.rows,
                       a.rowStride,
                       c.at(c.batch, item),
                       AccessPattern::line(1, stacked * a.rows)};
      });
    return weights.multiplyAll(call, gemm, count, [&](int64_t item) {
      return Product{a.at(c.batch, item),
                     AccessPattern::line(stacked * a.rows, a.rowStride),
                     AccessPattern::line(a.columns, a.columnStride),
                     b.at(c.batch, item),
                     AccessPattern::line(b.rows, b.rowStride),
                     b.columns,
                     b.columnStride,
                     c.at(c.batch, item),
                     AccessPattern::line(stacked * c.rows, c.columns),
                     epilogue};
    });
  }

  Gemm gemm;
  Epilogue bounds;
  SteadyWeights weights;
  bool transposeA, transposeB;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Matmul &attributes) {
  return KernelPointer(std::make_shared<MatmulKernel>(setup, attributes));
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::FusedMatmul &attributes) {
  return KernelPointer(std::make_shared<MatmulKernel>(
      setup, attributes, Epilogue{.low = attributes.low, .high = attributes.high}));
}

} // namespace dtf
