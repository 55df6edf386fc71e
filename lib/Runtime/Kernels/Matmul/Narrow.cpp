// A product with a few columns leaves lanes of its vectors empty. Its transpose has a few rows
// instead, which wastes nothing.

#include "../Elements.h"
#include "Gemm.h"

#include "dtf/Support/Tensor.h"

namespace dtf {

bool Gemm::isNarrow(const Product &product, Range rows, Range columns, Range depth) const {
  constexpr int64_t maxColumns = 12, leastRows = 24, leastDepth = 96;
  // The transpose of a row-major A goes by dot products, each of which ends by adding up its lanes.
  if (product.aDepth.isRun() && columns.size() * (divideUp(depth.size(), lanes) + (lanes / 2)) >
                                    divideUp(columns.size(), lanes) * depth.size())
    return false;
  return columns.size() <= maxColumns &&
         4 * columns.size() <= 3 * divideUp(columns.size(), lanes) * lanes &&
         rows.size() >= leastRows && depth.size() >= leastDepth && isFloat(type) &&
         !product.packedB && !product.accumulates && product.aRows.isLine() &&
         product.aDepth.isLine() && product.bDepth.isLine() &&
         (product.aRows.strides[2] == 1 || product.aDepth.strides[2] == 1);
}

/// Stores rows of C from the columns of `turned`.
template <typename T>
static void storeTurned(const Product &product, const T *turned, int64_t pitch, Range rows,
                        Range columns) {
  int64_t stride = product.cRows.strides[2];
  for (int64_t row = rows.begin; row < rows.end;) {
    int64_t run = product.cRows.sizes[2];
    int64_t count = std::min(rows.end - row, run - (row % run));
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      const T *from = turned + ((column - columns.begin) * pitch) + (row - rows.begin);
      T *to = reinterpret_cast<T *>(product.c) + product.cRows.at(row) + column;
      if (const Epilogue epilogue = product.epilogue; epilogue.bias)
        for (int64_t i = 0; i < count; ++i)
          to[i * stride] = epilogue.apply<T>(from[i], column, to + (i * stride));
      else
#pragma unroll 4
        for (int64_t i = 0; i < count; ++i)
          to[i * stride] = from[i];
    }
    row += count;
  }
}

Status Gemm::multiplyNarrow(const Product &product, Range rows, Range columns, Range depth) const {
  constexpr int64_t maxRows = 1024;
  int64_t pitch = (divideUp(depth.size(), lanes) + 1) * lanes;
  int64_t cPitch = (divideUp(std::min(rows.size(), maxRows), lanes) + 1) * lanes;
  DTF_ASSIGN(Tensor scratch, Tensor::allocate(type, {columns.size(), cPitch + pitch}));

  Product turned{product.b +
                     ((product.bDepth.at(depth.begin) + (columns.begin * product.bColumnStride)) *
                      elementBytes),
                 AccessPattern::line(columns.size(), product.bColumnStride),
                 AccessPattern::line(depth.size(), product.bDepth.strides[2]),
                 nullptr,
                 AccessPattern::line(depth.size(), product.aDepth.strides[2]),
                 0,
                 product.aRows.strides[2],
                 scratch.data(),
                 AccessPattern::line(columns.size(), cPitch)};
  // Dot products need both to run along the depth.
  if (turned.bDepth.isRun() && !turned.aDepth.isRun()) {
    std::byte *lines = scratch.data() + (columns.size() * cPitch * elementBytes);
    kernels.packTransposed(turned.a, lines, columns.size(), depth.size(), turned.aDepth.strides[2],
                           pitch, pitch, 0);
    turned.a = lines;
    turned.aRows.strides[2] = pitch;
    turned.aDepth.strides[2] = 1;
  }

  for (int64_t row = rows.begin; row < rows.end; row += maxRows) {
    turned.b =
        product.a + ((product.aRows.at(row) + product.aDepth.at(depth.begin)) * elementBytes);
    turned.columns = std::min(maxRows, rows.end - row);
    DTF_TRY(multiply(turned, {0, columns.size()}, {0, turned.columns}, {0, depth.size()}));
    visitFloat(type, [&]<typename T>(T) {
      storeTurned(product, scratch.values<T>().data(), cPitch, {row, row + turned.columns},
                  columns);
    });
  }
  return {};
}

} // namespace dtf
