#include "Blocks.h"

#include "Sparse.h"

#include "dtf/Runtime/Step.h"
#include "dtf/Support/Shortcuts.h"

namespace dtf {

/// Deeper products want larger blocks than these. They are stored, and handed over row by row.
static Status multiplyWhole(const Call &call, const Gemm &gemm, Product product,
                            const BlockConsumer &consumer, bool isThreaded) {
  int64_t rows = product.aRows.count();
  DTF_ASSIGN(Tensor whole, Tensor::allocate(gemm.type, {rows, product.columns}));
  product.c = whole.data();
  product.cRows = AccessPattern::line(rows, product.columns);
  DTF_TRY(multiplyAll(call, gemm, 1, [&](int64_t) { return product; }));
  // Some parts may then have been left out.
  if (call.step().hasFailed())
    return Status(StatusCode::Cancelled, "the step has failed");
  int64_t parts = std::min<int64_t>(rows, 16);
  forAllParts(call, parts, isThreaded, [&](int64_t part) {
    for (int64_t row = rows * part / parts; row < rows * (part + 1) / parts; ++row)
      consumer.take({row, row + 1}, {0, product.columns},
                    &whole.values<float>()[row * product.columns]);
  });
  return {};
}

/// With both operands laid out beforehand, the tiles need no memory of their own.
static Status multiplyDense(const Call &call, const Gemm &gemm, Product product,
                            const BlockConsumer &consumer, bool isThreaded) {
  constexpr int64_t rowsPerPart = 48, mostColumns = 256;
  int64_t rows = product.aRows.count(), depth = product.aDepth.count();
  int64_t pitch = divideUp(depth, gemm.panelWidth()) * gemm.panelWidth();
  DTF_ASSIGN(Tensor turned, Tensor::allocate(gemm.type, {rows, pitch}));
  DTF_ASSIGN(Tensor packed,
             Tensor::allocate(ElementType::U8, {static_cast<int64_t>(gemm.packedBytes(product))}));
  forAllParts(call, 2, isThreaded, [&](int64_t part) {
    if (part == 0)
      gemm.pack(product, packed.data());
    else
      gemm.packRows(
          {.b = product.a, .bDepth = product.aRows, .bColumnStride = product.aDepth.strides[2]}, 0,
          rows, {0, depth}, turned.data(), pitch, 0);
  });
  product.packedB = packed.data();
  product.aDepth = AccessPattern::line(depth, 1);
  int64_t height = tiles::maxRows(gemm.set, tiles::panelVectors(gemm.set));
  int64_t band = std::max<int64_t>(gemm.maxColumns(product) / mostColumns, 1) * mostColumns;
  int64_t rowParts = divideUp(rows, rowsPerPart);
  forAllParts(call, divideUp(product.columns, band) * rowParts, isThreaded, [&](int64_t part) {
    alignas(Buffer::kAlignment) std::array<float, tiles::kMaxRows * kBlockPitch> block;
    int64_t top = part % rowParts * rowsPerPart, bottom = std::min(top + rowsPerPart, rows);
    int64_t left = part / rowParts * band, right = std::min(left + band, product.columns);
    Product own = product;
    for (int64_t row = top; row < bottom; row += height) {
      int64_t count = std::min(height, bottom - row);
      own.a = turned.data() + (row * pitch * gemm.elementBytes);
      own.aRows = AccessPattern::line(count, pitch);
      own.cRows = AccessPattern::line(count, kBlockPitch);
      for (int64_t column = left; column < right; column += mostColumns) {
        Range columns{column, std::min(column + mostColumns, right)};
        for (int64_t each = row; each < row + count; ++each)
          consumer.expect(each, columns);
        own.c = reinterpret_cast<std::byte *>(block.data()) - (column * gemm.elementBytes);
        std::ignore = gemm.multiply(own, {0, count}, columns, {0, depth});
        consumer.take({row, row + count}, columns, block.data());
      }
    }
  });
  return {};
}

Status multiplyInBlocks(const Call &call, const Gemm &gemm, const Product &product,
                        const BlockConsumer &consumer) {
  int64_t depth = product.aDepth.count();
  bool isThreaded = call.step().pool().intraOpThreads() > 1;
  if (depth == 0 || depth > shortcuts::kMostDepthForUpdates)
    return multiplyWhole(call, gemm, product, consumer, isThreaded);
  DTF_ASSIGN(bool isDone, multiplySparse(call, gemm, product, isThreaded, &consumer));
  return isDone ? Status() : multiplyDense(call, gemm, product, consumer, isThreaded);
}

} // namespace dtf
