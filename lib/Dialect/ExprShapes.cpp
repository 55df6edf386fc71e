// The formulas that move elements around. Strings take a detour: the formula is applied to their
// positions, at which they are then gathered.

#include "dtf/Dialect/Dims.h"
#include "dtf/Dialect/Expr.h"

using namespace mlir;

namespace dtf {

SmallVector<int64_t> axesBut(int64_t axis, int64_t rank) {
  return llvm::filter_to_vector(llvm::seq(rank), [&](int64_t each) { return each != axis; });
}

SmallVector<int64_t> inverseOf(ArrayRef<int64_t> permutation) {
  return llvm::map_to_vector(
      llvm::seq<int64_t>(std::ssize(permutation)),
      [&](int64_t axis) -> int64_t { return llvm::find(permutation, axis) - permutation.begin(); });
}

Expr Expr::flatten() const { return reshape(count()); }

Expr Expr::positions() const { return owner->iota(count(), owner->getI64Type()).reshape(shape()); }

Expr Expr::broadcast(ArrayRef<Expr> sizes) const {
  Dims dims;
  if (dims.shapeOf(*this) ==
      llvm::map_to_vector(sizes, [&](Expr size) { return dims.heldBy(size); }))
    return *this;
  if (holdsStrings())
    return flatten().gather(positions().broadcast(sizes));
  SmallVector<Value> open;
  Type grown = owner->typeWith(sizes, element(), open);
  return owner->typed<BroadcastOp>(grown, *this, open);
}

Expr Expr::transpose(ArrayRef<int64_t> axes) const {
  return holdsStrings() ? flatten().gather(positions().transpose(axes))
                        : owner->make<TransposeOp>(*this, axes);
}

Expr Expr::moveAxes(int64_t from, int64_t number, int64_t to) const {
  auto axes = llvm::filter_to_vector(
      llvm::seq(rank()), [&](int64_t axis) { return axis < from || axis >= from + number; });
  auto moved = llvm::to_vector(llvm::seq(from, from + number));
  axes.insert(axes.begin() + to, moved.begin(), moved.end());
  return transpose(axes);
}

Expr Expr::sliceAlong(int64_t axis, Expr start, Expr size, int64_t step) const {
  Exprs starts(rank(), owner->integer(0));
  Exprs sizes = shape();
  SmallVector<int64_t> steps(rank(), 1);
  std::tie(starts[axis], sizes[axis], steps[axis]) = std::tie(start, size, step);
  return slice(starts, sizes, steps);
}

Expr Expr::gather(Expr indices, int64_t axis, int64_t batchDims) const {
  return owner->make<GatherOp>(*this, indices, axis, batchDims);
}

Expr Expr::scatter(Combining combining, Expr indices, Expr rows) const {
  return owner->typed<ScatterOp>(type(), combining, *this, indices, rows);
}

Expr Expr::ungather(Expr indices, int64_t axis, Expr size) const {
  Expr rows = moveAxes(axis, indices.rank(), 0);
  Exprs sizes{size};
  llvm::append_range(sizes, llvm::drop_begin(rows.shape(), indices.rank()));
  return like(0).broadcast(sizes).scatter(Combining::Add, indices, rows).moveAxes(0, 1, axis);
}

Expr Expr::scan(Reduction reduction, int64_t axis, bool isExclusive, bool isReversed) const {
  return owner->typed<ScanOp>(type(), reduction, *this, axis, isExclusive, isReversed);
}

Expr Expr::compare(Comparison comparison, Expr other) const {
  if (!holdsStrings() || (comparison != Comparison::Equal && comparison != Comparison::NotEqual))
    return owner->make<CompareOp>(comparison, *this, other);
  Expr numbers = unique(concat({flatten(), other.flatten()}, 0)).second;
  return numbers.gather(positions())
      .compare(comparison, numbers.gather(other.positions() + count()));
}

Expr Expr::select(Expr ifTrue, Expr ifFalse) const {
  if (!ifTrue.holdsStrings())
    return owner->make<SelectOp>(*this, ifTrue, ifFalse);
  return concat({ifTrue.flatten(), ifFalse.flatten()}, 0)
      .gather(select(ifTrue.positions(), ifFalse.positions() + ifTrue.count()));
}

Expr concat(ArrayRef<Expr> parts, int64_t axis) {
  return parts.front().builder().make<ConcatOp>(llvm::to_vector_of<Value>(parts), axis);
}

std::pair<Expr, Expr> unique(Expr x) {
  ExprBuilder &builder = x.builder();
  auto op = builder.emit<UniqueOp>(x.type().clone({ShapedType::kDynamic}),
                                   x.type().clone(builder.getI64Type()), x);
  return {builder(op.getValues()), builder(op.getPositions())};
}

Expr pool(Reduction reduction, Expr image, Expr guide, const Window &window) {
  return image.builder().make<PoolOp>(reduction, image, guide, window);
}

Expr unpool(Reduction reduction, Expr output, Expr guide, ArrayRef<Expr> shape,
            const Window &window) {
  SmallVector<Value> open;
  Type type = output.builder().typeWith(shape, output.element(), open);
  return output.builder().typed<UnpoolOp>(type, reduction, output, guide, open, window);
}

template <typename Op>
static Expr convAdjoint(Expr first, Expr second, ArrayRef<Expr> shape, const Window &window) {
  SmallVector<Value> open;
  Type type = first.builder().typeWith(shape, first.element(), open);
  return first.builder().typed<Op>(type, first, second, open, window);
}

Expr convTranspose(Expr output, Expr filter, ArrayRef<Expr> shape, const Window &window) {
  return convAdjoint<ConvTransposeOp>(output, filter, shape, window);
}

Expr convFilter(Expr image, Expr output, ArrayRef<Expr> shape, const Window &window) {
  return convAdjoint<ConvFilterOp>(image, output, shape, window);
}

} // namespace dtf
