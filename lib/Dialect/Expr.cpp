#include "dtf/Dialect/Expr.h"

using namespace mlir;

namespace dtf {

ExprBuilder::ExprBuilder(Operation *op)
    : OpBuilder(op), location(op->getLoc()), device(deviceOf(op)), group(groupOf(op)) {}

void ExprBuilder::finish(Operation *op) {
  if (failed(op->getName().verifyInvariants(op)))
    throw InvalidOp();
  if (isEverywhere(op))
    return;
  setDevice(op, device);
  if (group)
    op->setDiscardableAttr(kGroupAttr, group);
}

Expr ExprBuilder::infer(Operation *op) {
  for (Type type : op->getOperandTypes())
    if (!isa<RankedTensorType>(type))
      fail("expected a tensor, but got ", type);
  SmallVector<Type> types;
  if (failed(cast<InferTypeOpInterface>(op).inferReturnTypes(
          getContext(), location, op->getOperands(), op->getRawDictionaryAttrs(),
          op->getPropertiesStorage(), op->getRegions(), types)))
    throw InvalidOp();
  op->getResult(0).setType(types.front());
  return fold(op);
}

Expr ExprBuilder::fold(Operation *op) {
  if (failed(op->getName().verifyInvariants(op)))
    throw InvalidOp();
  // The op has no device yet, so it folds to an operand wherever that is.
  SmallVector<OpFoldResult> folded;
  if (failed(op->fold(folded)) || folded.empty()) {
    finish(op);
    return {*this, op->getResult(0)};
  }
  op->erase();
  if (auto value = dyn_cast<Value>(folded.front()))
    return {*this, value};
  return constant(cast<ElementsAttr>(cast<Attribute>(folded.front())));
}

Expr ExprBuilder::reapply(Operation *op, ValueRange scalars) {
  OperationState state(location, op->getName(), scalars,
                       RankedTensorType::get({}, getElementTypeOrSelf(op->getResult(0))));
  state.propertiesAttr = op->getPropertiesAsAttribute();
  return fold(create(state));
}

Expr ExprBuilder::constant(ElementsAttr value) {
  return {*this, ConstantOp::create(*this, location, value)};
}

Expr ExprBuilder::scalar(Type element, double value) {
  if (isa<IntegerType>(element) && !(std::abs(value) <= 0x1p63))
    fail("expected floats, but got ", element);
  if (isa<IntegerType>(element))
    return integer(value == 0x1p63 ? INT64_MAX : static_cast<int64_t>(value), element);
  if (isa<StringType>(element) && value == 0)
    return constant(DenseElementsAttr::get(RankedTensorType::get({}, element), StringRef()));
  if (!isa<FloatType>(element))
    fail("expected numbers, but got ", element);
  return constant(DenseElementsAttr::get(RankedTensorType::get({}, element),
                                         Attribute(getFloatAttr(element, value))));
}

Expr ExprBuilder::integer(int64_t value, Type element) {
  element = element ? element : getI64Type();
  APInt bits = APInt(64, value, /*isSigned=*/true).trunc(element.getIntOrFloatBitWidth());
  return constant(DenseElementsAttr::get(RankedTensorType::get({}, element), bits));
}

RankedTensorType ExprBuilder::typeWith(ArrayRef<Expr> sizes, Type element,
                                       SmallVectorImpl<Value> &open) {
  SmallVector<int64_t> shape;
  Shape known;
  for (Expr size : sizes) {
    Dim dim = Dims().heldBy(size);
    shape.push_back(dim.size >= 0 ? dim.size : ShapedType::kDynamic);
    if (dim.size >= 0)
      known.push_back(dim.size);
    else
      open.push_back(size.to(getI64Type()));
  }
  if (!checkedProduct(known))
    fail("a shape with the sizes ", strJoin(known), " is too large");
  return RankedTensorType::get(shape, element);
}

Expr ExprBuilder::iota(Expr size, Type element) {
  SmallVector<Value> open;
  Type type = typeWith(size, element, open);
  return typed<IotaOp>(type, open);
}

Expr ExprBuilder::pack(ArrayRef<Expr> scalars, Type element) {
  if (scalars.empty())
    return constant(
        DenseElementsAttr::get(RankedTensorType::get({0}, element), ArrayRef<Attribute>()));
  return make<PackOp>(llvm::map_to_vector(scalars, [&](Expr x) -> Value { return x.to(element); }),
                      0);
}

Value ExprBuilder::join(ArrayRef<Value> tokens) {
  SetVector<Value> distinct(tokens.begin(), tokens.end());
  distinct.remove(Value());
  if (distinct.size() < 2)
    return distinct.empty() ? Value() : distinct.front();
  return JoinOp::create(*this, location, distinct.getArrayRef());
}

Expr Expr::like(double value) const { return owner->scalar(element(), value); }

Expr Expr::to(Type target) const {
  return target == element() ? *this : owner->typed<CastOp>(type().clone(target), *this);
}

Expr Expr::wide() const { return to(owner->getI64Type()); }

Expr Expr::count() const { return count(llvm::to_vector(llvm::seq(rank()))); }

Expr Expr::dim(int64_t axis) const {
  if (axis < 0 || axis >= rank())
    owner->fail(getType(), " has no axis ", axis);
  Dim dim = Dims().of(*this, axis);
  if (dim.isKnown())
    return owner->integer(dim.size);
  if (isa_and_present<FusionOp>(dim.source.getParentBlock()->getParentOp()))
    dim = {.source = *this, .axis = axis};
  if (dim.axis < 0)
    return (*owner)(dim.source);
  return owner->typed<DimOp>(RankedTensorType::get({}, owner->getI64Type()), dim.source, dim.axis);
}

SmallVector<Expr> Expr::shape() const {
  return llvm::map_to_vector(llvm::seq(rank()), [&](int64_t axis) { return dim(axis); });
}

Expr Expr::count(ArrayRef<int64_t> axes) const {
  Expr product = owner->integer(1);
  for (int64_t axis : axes)
    product = product * dim(axis);
  return product;
}

static SmallVector<Dim> dimsHeldBy(Dims &dims, ArrayRef<Expr> sizes) {
  return llvm::map_to_vector(sizes, [&](Expr size) { return dims.heldBy(size); });
}

/// Works out a size of -1, if the other sizes all cancel against `from` or are known.
static std::optional<Dim> inferLeftOver(ArrayRef<Dim> from, ArrayRef<Dim> to) {
  SmallVector<Dim> open;
  int64_t count = 1;
  int64_t divisor = 1;
  for (const Dim &dim : from)
    dim.isKnown() ? void(count *= dim.size) : open.push_back(dim);
  for (const Dim &dim : to) {
    auto *match = llvm::find(open, dim);
    if (match != open.end())
      open.erase(match);
    else if (!dim.isKnown() || (dim.size != -1 && llvm::MulOverflow(divisor, dim.size, divisor)))
      return std::nullopt;
  }
  if (divisor <= 0 || count % divisor != 0)
    return std::nullopt;
  if (open.empty())
    return Dim{count / divisor};
  return open.size() == 1 && count == divisor ? std::optional(open.front()) : std::nullopt;
}

static SmallVector<int64_t> takeUnitAxes(SmallVector<Dim> &dims) {
  auto axes = llvm::filter_to_vector(llvm::seq<int64_t>(std::ssize(dims)),
                                     [&](int64_t axis) { return dims[axis].size == 1; });
  llvm::erase(dims, Dim{1});
  return axes;
}

Expr Expr::reshape(ArrayRef<Expr> asked) const {
  Dims dims;
  SmallVector<Dim> from = dims.shapeOf(*this);
  SmallVector<Dim> to = dimsHeldBy(dims, asked);
  SmallVector<Expr> sizes(asked);
  if (auto *open = llvm::find(to, Dim{-1}); llvm::count(to, Dim{-1}) == 1) {
    if (std::optional<Dim> left = inferLeftOver(from, to)) {
      *open = *left;
      sizes[open - to.begin()] = left->isKnown() ? owner->integer(left->size)
                                                 : dim(llvm::find(from, *left) - from.begin());
    }
  }
  if (from == to)
    return *this;
  // Adding and dropping dimensions of size 1 can be fused, unlike other reshapes.
  SmallVector<int64_t> dropped = takeUnitAxes(from);
  SmallVector<int64_t> added = takeUnitAxes(to);
  if (from == to)
    return squeeze(dropped).expandDims(added);
  SmallVector<Value> open;
  Type reshaped = owner->typeWith(sizes, element(), open);
  return owner->typed<ReshapeOp>(reshaped, *this, open);
}

Expr Expr::sumTo(ArrayRef<Expr> sizes) const {
  int64_t added = rank() - std::ssize(sizes);
  if (added < 0)
    owner->fail("cannot sum ", getType(), " to a shape of rank ", sizes.size());
  Dims dims;
  SmallVector<Dim> to = dimsHeldBy(dims, sizes);
  auto leading = llvm::to_vector(llvm::seq(added));
  SmallVector<int64_t> axes = leading;
  for (auto [axis, dim] : llvm::enumerate(to))
    if (dim.size == 1)
      axes.push_back(added + static_cast<int64_t>(axis));
  Expr summed = reduce(Reduction::Sum, axes, /*keepDims=*/true).squeeze(leading);
  if (dims.shapeOf(summed) == to)
    return summed;
  SmallVector<Value> open;
  Type shrunk = owner->typeWith(sizes, element(), open);
  return owner->typed<SumToOp>(shrunk, summed, open);
}

Expr Expr::expandDims(ArrayRef<int64_t> axes) const {
  return owner->make<ExpandDimsOp>(*this, axes);
}

Expr Expr::squeeze(ArrayRef<int64_t> axes) const { return owner->make<SqueezeOp>(*this, axes); }

Expr Expr::slice(ArrayRef<Expr> starts, ArrayRef<Expr> sizes, ArrayRef<int64_t> steps) const {
  Dims dims;
  if (dims.shapeOf(*this) == dimsHeldBy(dims, sizes) && llvm::count(steps, 1) == rank() &&
      llvm::count(dimsHeldBy(dims, starts), Dim{0}) == rank())
    return *this;
  SmallVector<Value> open;
  Type window = owner->typeWith(sizes, element(), open);
  auto wide =
      llvm::map_to_vector(starts, [&](Expr x) -> Value { return x.to(owner->getI64Type()); });
  return owner->typed<SliceOp>(window, *this, wide, open, steps);
}

Expr Expr::reduce(Reduction reduction, ArrayRef<int64_t> axes, bool keepDims) const {
  Expr reduced = owner->make<ReduceOp>(reduction, *this, axes);
  return keepDims ? reduced.expandDims(axes) : reduced;
}

Expr Expr::reduceAll(Reduction reduction) const {
  return reduce(reduction, llvm::to_vector(llvm::seq(rank())));
}

} // namespace dtf
