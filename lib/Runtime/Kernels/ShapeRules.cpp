#include "ShapeRules.h"

#include "Kernels.h"

#include <algorithm>

namespace dtf {

Result<SliceWindow> sliceWindowOf(const Call &call, const Shape &steps) {
  const Shape &whole = call.input(0).shape();
  Shape starts = call.integers(1, whole.size());
  SliceWindow window{call.outputShapeFrom(1 + whole.size())};
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    int64_t start = starts[axis];
    int64_t size = window.sizes[axis];
    __int128 last = start + (static_cast<__int128>(size - 1) * steps[axis]);
    if (size < 0 ||
        (size > 0 && (start < 0 || start >= whole[axis] || last < 0 || last >= whole[axis])))
      return invalidArgument("a slice of size ", size, " from index ", start,
                             " is outside dimension ", axis, " of ", formatShape(whole));
    window.strides.push_back(sizeFrom(whole, axis + 1) * (size > 1 ? steps[axis] : 1));
    window.offset += size > 0 ? start * sizeFrom(whole, axis + 1) : 0;
    window.isDense &= size == 1 || window.strides.back() == sizeFrom(window.sizes, axis + 1);
  }
  return window;
}

Result<Shape> gatheredShape(const Tensor &table, const Tensor &indices, size_t axis,
                            size_t batchDims) {
  const Shape &whole = table.shape();
  if (!std::equal(whole.begin(), whole.begin() + batchDims, indices.shape().begin()))
    return invalidArgument("the batch dimensions of ", formatShape(whole), " and ",
                           formatShape(indices.shape()), " differ");
  Shape shape(whole.begin(), whole.begin() + axis);
  shape.insert(shape.end(), indices.shape().begin() + batchDims, indices.shape().end());
  shape.insert(shape.end(), whole.begin() + axis + 1, whole.end());
  return shape;
}

Shape shapeOfRows(const Tensor &table, const Tensor &indices) {
  Shape shape = indices.shape();
  shape.insert(shape.end(), table.shape().begin() + 1, table.shape().end());
  return shape;
}

Status checkRows(const Tensor &target, const Tensor &indices, const Tensor &rows) {
  if (Shape wanted = shapeOfRows(target, indices); rows.shape() != wanted)
    return invalidArgument("the rows must have shape ", formatShape(wanted), ", but have ",
                           formatShape(rows.shape()));
  return {};
}

Status indexOutOfRange(int64_t position, int64_t index, int64_t limit) {
  return invalidArgument("indices[", position, "] = ", index, " is not in [0, ", limit, ")");
}

static Status differ(const Call &call, size_t other) {
  return invalidArgument("cannot join the shapes ", formatShape(call.input(0).shape()), " and ",
                         formatShape(call.input(other).shape()));
}

Result<Extension> extensionOf(const Call &call) {
  const Shape &base = call.input(0).shape(), &rows = call.input(1).shape();
  if (base[0] > 0 && !std::equal(base.begin() + 1, base.end(), rows.begin() + 1))
    return invalidArgument("cannot extend ", formatShape(base), " by ", formatShape(rows),
                           ", whose rows have another shape");
  bool hasStarts = call.numInputs() > 2;
  Extension extension{rows};
  int64_t length = extension.shape[0] = hasStarts ? call.input(3).integerAt(0) : base[0] + rows[0];
  if (hasStarts && call.input(2).size() != rows[1])
    return invalidArgument("there are ", call.input(2).size(), " starts for ", formatShape(rows));
  extension.onlyAdds = length >= base[0];
  for (int64_t start : hasStarts ? call.input(2).values<int64_t>() : std::span<int64_t>()) {
    if (start < 0 || length < rows[0] || start > length - rows[0])
      return invalidArgument(rows[0], " rows from ", start, " on do not fit a length of ", length);
    extension.onlyAdds &= start >= base[0];
  }
  if (!checkedProduct(extension.shape))
    return invalidArgument("[", strJoin(extension.shape), "] is not a possible shape");
  return extension;
}

Result<Shape> concatShapeOf(const Call &call, size_t axis) {
  Shape shape = call.input(0).shape();
  for (size_t i = 1; i < call.numInputs(); ++i) {
    Shape other = call.input(i).shape();
    int64_t size = std::exchange(other[axis], shape[axis]);
    if (other != shape)
      return differ(call, i);
    shape[axis] += size;
  }
  return shape;
}

Result<Shape> packShapeOf(const Call &call, size_t axis) {
  Shape shape = call.input(0).shape();
  for (size_t i = 1; i < call.numInputs(); ++i)
    if (call.input(i).shape() != shape)
      return differ(call, i);
  shape.insert(shape.begin() + axis, static_cast<int64_t>(call.numInputs()));
  return shape;
}

Result<Shape> sumToShapeOf(const Call &call) {
  const Shape &whole = call.input(0).shape();
  Shape shape = call.outputShapeFrom(1);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != 1 && shape[axis] != whole[axis])
      return invalidArgument("cannot sum ", formatShape(whole), " to ", formatShape(shape));
  return shape;
}

Result<Shape> topKShapeOf(const Call &call) {
  int64_t count = call.input(1).integerAt(0);
  Shape shape = call.input(0).shape();
  int64_t length = std::exchange(shape.back(), count);
  if (count < 0 || count > length)
    return invalidArgument("cannot take the ", count, " largest of ", length, " elements");
  return shape;
}

Result<Shape> matmulShapeOf(const Call &call, bool transposeA, bool transposeB) {
  const Shape &a = call.input(0).shape();
  const Shape &b = call.input(1).shape();
  auto fromEnd = [](const Shape &shape, size_t distance) {
    return distance <= shape.size() ? shape[shape.size() - distance] : 1;
  };
  bool fits = fromEnd(a, transposeA ? 2 : 1) == fromEnd(b, transposeB ? 1 : 2);
  Shape shape;
  for (size_t distance = std::max(a.size(), b.size()); distance > 2; --distance) {
    int64_t left = fromEnd(a, distance);
    int64_t right = fromEnd(b, distance);
    fits &= left == right || left == 1 || right == 1;
    shape.push_back(left == 1 ? right : left);
  }
  if (!fits)
    return invalidArgument("cannot multiply ", formatShape(a), transposeA ? " transposed" : "",
                           " by ", formatShape(b), transposeB ? " transposed" : "");
  shape.insert(shape.end(), {fromEnd(a, transposeA ? 1 : 2), fromEnd(b, transposeB ? 2 : 1)});
  return shape;
}

} // namespace dtf
