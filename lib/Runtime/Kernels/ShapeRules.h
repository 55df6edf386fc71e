// The checks and result shapes of instructions that several kinds of device run. They look at no
// elements but those of sizes, which are always on the host.

#ifndef DTF_RUNTIME_KERNELS_SHAPERULES_H
#define DTF_RUNTIME_KERNELS_SHAPERULES_H

#include "dtf/Runtime/Kernel.h"

namespace dtf {

/// The elements that a slice takes. Strides and the offset count the input's elements.
struct SliceWindow {
  Shape sizes, strides;
  int64_t offset = 0;
  /// They are adjacent, and in order.
  bool isDense = true;
};
Result<SliceWindow> sliceWindowOf(const Call &call, const Shape &steps);

Result<Shape> gatheredShape(const Tensor &table, const Tensor &indices, size_t axis,
                            size_t batchDims);
/// Fails unless `rows` has a row of `target` for each index.
Status checkRows(const Tensor &target, const Tensor &indices, const Tensor &rows);
Shape shapeOfRows(const Tensor &table, const Tensor &indices);
Status indexOutOfRange(int64_t position, int64_t index, int64_t limit);

/// What an `extend` makes of its base.
struct Extension {
  Shape shape;
  /// It leaves the base's rows as they are, and so may share them.
  bool onlyAdds = true;
};
Result<Extension> extensionOf(const Call &call);

Result<Shape> concatShapeOf(const Call &call, size_t axis);
Result<Shape> packShapeOf(const Call &call, size_t axis);
Result<Shape> sumToShapeOf(const Call &call);
Result<Shape> topKShapeOf(const Call &call);
Result<Shape> matmulShapeOf(const Call &call, bool transposeA, bool transposeB);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_SHAPERULES_H
