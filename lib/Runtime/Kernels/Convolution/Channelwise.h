// Windows that keep the channels apart: depthwise convolutions and pools. Vectors run along the
// channels, and padding is skipped rather than made.

#ifndef DTF_RUNTIME_KERNELS_CONVOLUTION_CHANNELWISE_H
#define DTF_RUNTIME_KERNELS_CONVOLUTION_CHANNELWISE_H

#include "../Matmul/Products.h"
#include "../Simd.h"

#include "dtf/Support/Window.h"

namespace dtf {

/// Each takes the operands of its instruction, whose output is allocated and not empty.
Status depthwise(const Call &call, const Sweep &sweep, const Epilogue &epilogue);
Status depthwiseTransposed(const Call &call, const Sweep &sweep);
Status depthwiseFilter(const Call &call, const Sweep &sweep);

/// Does the work of `depthwise` if the filter is one of the usual ones, and says whether it was.
bool slideAlongLines(const Call &call, const Sweep &sweep, const Epilogue &epilogue);

/// One position of the window, and the taps that are inside the image there.
struct Position {
  /// Calls `visit` with each tap's number in the filter, and the offset of its pixel in the images.
  template <typename Visitor>
  DTF_INLINE void forEachTap(const Visitor &visit) const {
    int64_t line = corner;
    for (int64_t row = rows.first; row < rows.second; ++row, line += rowStep) {
      int64_t pixel = line;
      for (int64_t column = columns.first; column < columns.second; ++column, pixel += columnStep)
        visit((row * filterWidth) + column, pixel);
    }
  }
  int64_t count() const { return (rows.second - rows.first) * (columns.second - columns.first); }

  std::pair<int64_t, int64_t> rows, columns;
  int64_t filterWidth, rowStep, columnStep;
  /// The offsets of the first tap's pixel, and of the output's.
  int64_t corner, output;
};

/// Calls `visit.operator()<count>(position)` along the output rows `lines`, which are numbered
/// through the batch. Where `group` neighbours all lie inside the image's width, one call stands
/// for them.
template <int group, typename Visitor>
DTF_INLINE inline void forEachPosition(const Sweep sweep, Range lines, const Visitor &visit) {
  const Slide &across = sweep.width;
  int64_t rowSize = across.input * sweep.channels;
  Position position{.filterWidth = across.taps,
                    .rowStep = sweep.height.dilation * rowSize,
                    .columnStep = across.dilation * sweep.channels};
  for (int64_t line = lines.begin; line < lines.end; ++line) {
    int64_t row = line % sweep.height.output;
    position.rows = sweep.height.tapsInside(row);
    int64_t start = ((line / sweep.height.output * sweep.height.input) +
                     sweep.height.at(row, position.rows.first)) *
                    rowSize;
    for (int64_t column = 0; column < across.output; ++column) {
      auto areInside = [&](int64_t count) DTF_INLINE {
        return column + count <= across.output && across.at(column, 0) >= 0 &&
               across.at(column + count - 1, across.taps - 1) < across.input;
      };
      position.columns =
          areInside(1) ? std::pair(int64_t{0}, across.taps) : across.tapsInside(column);
      position.corner = start + (across.at(column, position.columns.first) * sweep.channels);
      position.output = ((line * across.output) + column) * sweep.channels;
      if (group > 1 && areInside(group)) {
        visit.template operator()<group>(position);
        column += group - 1;
      } else {
        visit.template operator()<1>(position);
      }
    }
  }
}

inline int64_t costOf(const Sweep &sweep) {
  auto outputs = static_cast<double>(checkedProduct(sweep.outputShape()).value_or(0));
  return costOfProducts(outputs * 4 *
                        static_cast<double>((sweep.height.taps * sweep.width.taps) + 2));
}

/// For work that adds to overlapping windows: shares the images, or if they are few their channels
/// too, among threads. The output is zeroed just before `body` gets that part of it.
void spreadOverImages(const Call &call, const Sweep &sweep,
                      absl::FunctionRef<void(Range lines, Range channels)> body);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_CONVOLUTION_CHANNELWISE_H
