// Checks a matmul's shapes, and shares its batches and blocks among threads.

#include "Gemm.h"
#include "Kernels.h"

#include "dtf/Runtime/Step.h"

#include <cstring>

namespace dtf {
namespace {

/// A batch of matrices, as the product sees it.
struct Operand {
  Operand(const Tensor &tensor, bool transposed, size_t batchRank)
      : batch(tensor.shape().begin(), tensor.shape().end() - 2),
        rows(tensor.shape()[tensor.rank() - 2]), columns(tensor.shape().back()),
        view{tensor.data(), columns, 1}, elementBytes(static_cast<int64_t>(sizeOf(tensor.type()))) {
    batch.insert(batch.begin(), batchRank - batch.size(), 1);
    if (transposed) {
      std::swap(rows, columns);
      std::swap(view.rowStride, view.columnStride);
    }
  }

  /// A corner of the matrix that belongs to item `index` of the broadcast batch `all`.
  MatrixView at(const Shape &all, int64_t index, int64_t row, int64_t column) const {
    int64_t offset = (row * view.rowStride) + (column * view.columnStride);
    int64_t stride = rows * columns;
    for (size_t axis = batch.size(); axis-- > 0; index /= all[axis]) {
      offset += index % all[axis] % batch[axis] * stride;
      stride *= batch[axis];
    }
    return {view.data + (offset * elementBytes), view.rowStride, view.columnStride};
  }

  Shape batch;
  int64_t rows, columns;
  MatrixView view;
  int64_t elementBytes;
};

int64_t divideUp(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

class MatmulKernel : public Kernel {
public:
  explicit MatmulKernel(const KernelSetup &setup)
      : gemm(setup.instruction.outputs[0].type.element, hostInstructionSet()),
        transposeA(setup.integer("transpose_a")), transposeB(setup.integer("transpose_b")) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  int64_t cost(const Call &call) const override {
    constexpr int64_t productsPerCost = 12;
    const Tensor &a = call.input(0);
    const Tensor &b = call.input(1);

    int64_t rows = a.shape()[a.rank() - (transposeA ? 1 : 2)];
    int64_t columns = b.shape()[b.rank() - (transposeB ? 2 : 1)];
    return (std::max(a.size() * columns, b.size() * rows) / productsPerCost) + a.size() + b.size();
  }

private:
  Status run(const Call &call) const {
    size_t batchRank = call.outputType(0).dims.size() - 2;
    Operand a(call.input(0), transposeA, batchRank);
    Operand b(call.input(1), transposeB, batchRank);
    Shape shape;
    bool fits = a.columns == b.rows;
    for (size_t axis = 0; axis < batchRank; ++axis) {
      fits &= a.batch[axis] == b.batch[axis] || a.batch[axis] == 1 || b.batch[axis] == 1;
      shape.push_back(a.batch[axis] == 1 ? b.batch[axis] : a.batch[axis]);
    }
    if (!fits)
      return invalidArgument("cannot multiply ", formatShape(call.input(0).shape()),
                             transposeA ? " transposed" : "", " by ",
                             formatShape(call.input(1).shape()), transposeB ? " transposed" : "");
    shape.insert(shape.end(), {a.rows, b.columns});
    DTF_TRY(call.allocateOutput(0, shape));
    const Tensor &output = call.output(0);
    if (output.size() == 0 || a.columns == 0) {
      std::memset(output.data(), 0, output.byteSize());
      return {};
    }
    return multiply(call, a, b, Operand(output, false, batchRank));
  }

  Status multiply(const Call &call, const Operand &a, const Operand &b, const Operand &c) const {
    // Rows are split only to find work for all threads, since each share of rows packs B again.
    constexpr int64_t rowMultiple = 24;
    constexpr int64_t rowsWorthPacking = 240;
    ThreadPool &pool = call.step().pool();
    int64_t threads =
        std::clamp<int64_t>(cost(call) / (kHandOverCost / 2), 1, pool.intraOpThreads());
    int64_t batches = product(c.batch);
    int64_t sharesWanted = divideUp(threads, batches);
    int64_t panels = divideUp(c.columns, gemm.panelWidth());
    int64_t columnBlocks = divideUp(c.columns, gemm.maxColumns(a.columns));
    if (c.columns >= c.rows)
      columnBlocks = std::max(columnBlocks, std::min(sharesWanted, panels));
    int64_t width = divideUp(panels, columnBlocks) * gemm.panelWidth();
    columnBlocks = divideUp(c.columns, width);
    int64_t rowBlocks = divideUp(sharesWanted, columnBlocks);
    if (threads > 1)
      rowBlocks = std::max(
          rowBlocks, std::min(divideUp(4 * sharesWanted, columnBlocks), c.rows / rowsWorthPacking));
    int64_t height = divideUp(divideUp(c.rows, rowBlocks), rowMultiple) * rowMultiple;
    rowBlocks = divideUp(c.rows, height);

    std::atomic<bool> outOfMemory = false;
    auto multiplyBlock = [&](int64_t block) {
      int64_t item = block / rowBlocks / columnBlocks;
      int64_t row = block % rowBlocks * height;
      int64_t column = block / rowBlocks % columnBlocks * width;
      if (!call.step().hasFailed() &&
          !gemm.multiply(a.at(c.batch, item, row, 0), b.at(c.batch, item, 0, column),
                         c.at(c.batch, item, row, column), std::min(height, c.rows - row),
                         std::min(width, c.columns - column), a.columns))
        outOfMemory = true;
    };
    int64_t blocks = batches * columnBlocks * rowBlocks;
    if (threads > 1)
      pool.parallelFor(blocks, multiplyBlock);
    else
      for (int64_t block = 0; block < blocks; ++block)
        multiplyBlock(block);
    return outOfMemory ? Status(StatusCode::ResourceExhausted, "out of memory") : Status();
  }

  Gemm gemm;
  bool transposeA, transposeB;
};

} // namespace

void addMatmulKernels(KernelTable &table) {
  table["matmul"] = [](const KernelSetup &setup) -> Result<KernelPointer> {
    return KernelPointer(std::make_shared<MatmulKernel>(setup));
  };
}

} // namespace dtf
