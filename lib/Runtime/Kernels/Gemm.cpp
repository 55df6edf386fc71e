#include "Gemm.h"

#include <unistd.h>

#include <algorithm>

/// By instruction set and by position in `matmul::kElementTypes`; written by dtf-gen-kernels.
extern "C" const std::array<std::array<dtf::matmul::Kernels, dtf::matmul::kElementTypes.size()>,
                            dtf::kInstructionSets.size()>
    dtf_matmul_kernels;

namespace dtf {

/// A tile's rows of A stay in the first cache while panels of B stream past from the second.
static constexpr int64_t kDepthBytes = 2048;
/// A transposed A is repacked this many rows at a time: a multiple of every tile's height and of
/// every vector's width.
static constexpr int64_t kPackedRows = 48;

static int64_t divideUp(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

/// B as the tiles read it: panels that are `panelStride` elements apart.
struct Gemm::Panels {
  std::byte *data;
  int64_t panelStride, rowStride;
};

Gemm::Gemm(ElementType type, InstructionSet set)
    : kernels(dtf_matmul_kernels[static_cast<int>(
          set)][std::ranges::find(matmul::kElementTypes, type) - matmul::kElementTypes.begin()]),
      set(set), elementBytes(static_cast<int64_t>(sizeOf(type))),
      lanes(vectorBytesOf(set) / elementBytes) {}

int64_t Gemm::maxColumns(int64_t depth) const {
  static const int64_t cacheBytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 1 << 18, 1 << 21);
  int64_t columnBytes = std::clamp(depth * elementBytes, kDepthBytes / 4, kDepthBytes);
  return std::max<int64_t>(cacheBytes / 2 / columnBytes / panelWidth(), 1) * panelWidth();
}

MatrixView Gemm::at(MatrixView matrix, int64_t row, int64_t column) const {
  matrix.data += ((row * matrix.rowStride) + (column * matrix.columnStride)) * elementBytes;
  return matrix;
}

void Gemm::multiplyPanels(MatrixView a, const Panels &b, MatrixView c, int64_t rows,
                          int64_t columns, int64_t depth, bool accumulate) const {
  int64_t width = panelWidth();
  int64_t height =
      matmul::maxRows(set, static_cast<int>(divideUp(std::min(columns, width), lanes)));
  for (int64_t row = 0; row < rows; row += height) {
    int64_t tileRows = std::min(height, rows - row);
    const std::byte *panel = b.data;
    for (int64_t column = 0; column < columns; column += width) {
      int64_t tileColumns = std::min(width, columns - column);
      kernels.tiles[divideUp(tileColumns, lanes) - 1][tileRows - 1](
          at(a, row, 0).data, panel, at(c, row, column).data, depth, a.rowStride, a.columnStride,
          b.rowStride, c.rowStride, tileColumns, accumulate);
      panel += b.panelStride * elementBytes;
    }
  }
}

bool Gemm::multiply(MatrixView a, MatrixView b, MatrixView c, int64_t rows, int64_t columns,
                    int64_t depth) const {
  int64_t blockDepth = divideUp(depth, divideUp(depth * elementBytes, kDepthBytes));
  int64_t width = std::min(panelWidth(), divideUp(columns, lanes) * lanes);
  // Packing pays only if a panel is used by several tiles.
  bool packsB = rows > matmul::kMaxRows || b.columnStride != 1 || columns % lanes != 0;
  bool packsA = a.columnStride != 1 && columns > width;
  int64_t bElements = packsB ? divideUp(columns, width) * width * blockDepth : 0;
  Buffer scratch =
      Buffer::allocate((bElements + (packsA ? kPackedRows * blockDepth : 0)) * elementBytes);
  if (!scratch)
    return false;
  MatrixView packedA{scratch.data() + (bElements * elementBytes), 1, kPackedRows};

  for (int64_t k = 0; k < depth; k += blockDepth) {
    int64_t count = std::min(blockDepth, depth - k);
    Panels panels{at(b, k, 0).data, width, b.rowStride};
    if (packsB) {
      panels = {scratch.data(), width * count, width};
      bool adjacent = b.columnStride == 1;
      for (int64_t column = 0; column < columns; column += width)
        (adjacent ? kernels.pack : kernels.packTransposed)(
            at(b, k, column).data, scratch.data() + (column * count * elementBytes), count,
            std::min(width, columns - column), adjacent ? b.rowStride : b.columnStride, width);
    }
    if (!packsA) {
      multiplyPanels(at(a, 0, k), panels, c, rows, columns, count, k > 0);
      continue;
    }
    for (int64_t row = 0; row < rows; row += kPackedRows) {
      int64_t height = std::min(kPackedRows, rows - row);
      kernels.pack(at(a, row, k).data, packedA.data, count, height, a.columnStride, kPackedRows);
      multiplyPanels(packedA, panels, at(c, row, 0), height, columns, count, k > 0);
    }
  }
  return true;
}

} // namespace dtf
