#include "OpHelpers.h"

#include "dtf/Dialect/Parameters.h"

#include "llvm/Support/Regex.h"

using namespace mlir;

namespace dtf {

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

LogicalResult ConstantOp::verify() {
  if (!isa<DenseElementsAttr, ParameterAttr>(getValue()) ||
      isa<BoxType>(getType().getElementType()))
    return emitOpError() << "needs a dense<...> value or a parameter";
  return success();
}

OpFoldResult IdentityOp::fold(FoldAdaptor) {
  return getAfter().empty() ? forward(*this, getInput()) : OpFoldResult();
}

LogicalResult IdentityOp::verify() {
  if (!mayBeEqual(getInput().getType(), getType()))
    return emitOpError() << "cannot turn " << getInput().getType() << " into " << getType();
  return success();
}

OpFoldResult DimOp::fold(FoldAdaptor) {
  int64_t size = typeOf(getInput()).getDimSize(getAxis());
  if (ShapedType::isDynamic(size))
    return {};
  return DenseElementsAttr::get(getType(), size);
}

LogicalResult DimOp::verify() {
  return checkAxes(getLoc(), static_cast<int64_t>(getAxis()), typeOf(getInput()).getRank());
}

/// Folds an op that keeps its input's elements in their order.
static OpFoldResult foldView(Operation *op, Attribute input) {
  RankedTensorType type = typeOf(op->getResult(0));
  auto constant = dyn_cast_if_present<DenseIntOrFPElementsAttr>(input);
  if (!type.hasStaticShape())
    return {};
  if (constant && constant.getNumElements() == type.getNumElements())
    return constant.reshape(type);
  if (auto parameter = dyn_cast_if_present<ParameterAttr>(input);
      parameter && parameter.getType().getNumElements() == type.getNumElements())
    return reshaped(parameter, type);
  return forward(op, op->getOperand(0));
}

OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) { return foldView(*this, adaptor.getInput()); }

LogicalResult ReshapeOp::verify() {
  RankedTensorType from = getInput().getType();
  if (from.hasStaticShape() && getType().hasStaticShape() &&
      from.getNumElements() != getType().getNumElements())
    return emitOpError() << "cannot turn the " << from.getNumElements() << " elements of " << from
                         << " into " << getType();
  return success();
}

SizeRule ReshapeOp::getSizeRule(unsigned, int64_t axis) {
  return {SizeRule::Kind::HeldOrRest, SizeRule::givenTo(*this, axis).sources};
}

static bool haveOneProduct(ArrayRef<Dim> left, ArrayRef<Dim> right) {
  auto factorize = [](ArrayRef<Dim> all, SmallVector<Dim> &open) {
    uint64_t known = 1;
    for (const Dim &dim : all)
      dim.isKnown() ? void(known *= dim.size) : open.push_back(dim);
    return known;
  };
  std::array<SmallVector<Dim>, 2> open;
  return factorize(left, open[0]) == factorize(right, open[1]) &&
         std::ranges::is_permutation(open[0], open[1]);
}

/// An axis goes on as the one that has as many elements before it, or as many from it on.
ShardingRule ReshapeOp::getShardingRule(Dims &dims) {
  ShardingRule rule = ShardingRule::mixing(*this);
  SmallVector<Dim> from = dims.shapeOf(getInput());
  SmallVector<Dim> to = dims.shapeOf(getResult());
  for (int64_t source : llvm::seq<int64_t>(std::ssize(from)))
    for (int64_t axis : llvm::seq<int64_t>(std::ssize(to)))
      if (from[source].size != 1 && to[axis].size != 1 &&
          (haveOneProduct(ArrayRef(from).take_front(source), ArrayRef(to).take_front(axis)) ||
           (from[source].isKnown() && to[axis].isKnown() &&
            haveOneProduct(ArrayRef(from).drop_front(source), ArrayRef(to).drop_front(axis)))))
        rule.add(source, axis);
  return rule;
}

/// Whether `small` might broadcast to `large`.
static bool mayExpand(ArrayRef<int64_t> small, ArrayRef<int64_t> large) {
  return small.size() <= large.size() &&
         llvm::equal(small, large.take_back(small.size()), [](int64_t from, int64_t to) {
           return from == 1 || from == to || ShapedType::isDynamic(from) ||
                  ShapedType::isDynamic(to);
         });
}

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  if (!getType().hasStaticShape())
    return {};
  if (auto splat = dyn_cast_if_present<SplatElementsAttr>(adaptor.getInput());
      splat && getType().getNumElements() > 0)
    return splat.resizeSplat(getType());
  return forward(*this, getInput());
}

LogicalResult BroadcastOp::verify() {
  if (!mayExpand(getInput().getType().getShape(), getType().getShape()))
    return emitOpError() << "cannot broadcast " << getInput().getType() << " to " << getType();
  return success();
}

ShardingRule BroadcastOp::getShardingRule(Dims &) {
  return ShardingRule::collecting(*this).addBroadcastAxes(getOperands().take_front());
}

OpFoldResult SumToOp::fold(FoldAdaptor) {
  return getType().hasStaticShape() ? forward(*this, getInput()) : OpFoldResult();
}

LogicalResult SumToOp::verify() {
  RankedTensorType from = getInput().getType();
  if (from.getRank() != getType().getRank() || !mayExpand(getType().getShape(), from.getShape()))
    return emitOpError() << "cannot sum " << from << " to " << getType();
  return success();
}

ShardingRule SumToOp::getShardingRule(Dims &dims) {
  ShardingRule rule = ShardingRule::collecting(*this);
  for (int64_t axis : llvm::seq(getType().getRank())) {
    if (dims.of(getResult(), axis) == dims.of(getInput(), axis))
      rule.add(axis, axis);
    else if (getType().getDimSize(axis) == 1)
      rule.addReduced(axis);
  }
  return rule;
}

LogicalResult ExpandDimsOp::inferReturnTypes(MLIRContext *, OptionalLocation location,
                                             Adaptor adaptor, SmallVectorImpl<Type> &types) {
  RankedTensorType input = typeOf(adaptor.getInput());
  ArrayRef<int64_t> axes = adaptor.getAxes();
  int64_t rank = input.getRank() + static_cast<int64_t>(axes.size());
  if (failed(checkAxes(location, axes, rank)))
    return failure();
  SmallVector<int64_t> shape;
  const int64_t *next = input.getShape().begin();
  for (int64_t axis = 0; axis < rank; ++axis)
    shape.push_back(llvm::is_contained(axes, axis) ? 1 : *next++);
  types.push_back(input.clone(shape));
  return success();
}

OpFoldResult ExpandDimsOp::fold(FoldAdaptor adaptor) {
  return getAxes().empty() ? forward(*this, getInput()) : foldView(*this, adaptor.getInput());
}

LogicalResult SqueezeOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                          SmallVectorImpl<Type> &types) {
  RankedTensorType input = typeOf(adaptor.getInput());
  if (failed(checkAxes(location, adaptor.getAxes(), input.getRank())))
    return failure();
  for (int64_t axis : adaptor.getAxes())
    if (!input.isDynamicDim(axis) && input.getDimSize(axis) != 1)
      return emitOptionalError(location, "cannot squeeze axis ", axis, " of ", input);
  types.push_back(input.clone(dropAxes(input.getShape(), adaptor.getAxes())));
  return success();
}

OpFoldResult SqueezeOp::fold(FoldAdaptor adaptor) {
  if (auto expand = getInput().getDefiningOp<ExpandDimsOp>();
      expand && expand.getAxes() == getAxes())
    return forward(*this, expand.getInput());
  return getAxes().empty() ? forward(*this, getInput()) : foldView(*this, adaptor.getInput());
}

LogicalResult TransposeOp::inferReturnTypes(MLIRContext *, OptionalLocation location,
                                            Adaptor adaptor, SmallVectorImpl<Type> &types) {
  RankedTensorType input = typeOf(adaptor.getInput());
  ArrayRef<int64_t> axes = adaptor.getAxes();
  if (std::ssize(axes) != input.getRank())
    return emitOptionalError(location, "cannot transpose ", input, " with ", axes.size(), " axes");
  if (failed(checkAxes(location, axes, input.getRank())))
    return failure();
  types.push_back(
      input.clone(llvm::map_to_vector(axes, [&](int64_t axis) { return input.getDimSize(axis); })));
  return success();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  return llvm::is_sorted(getAxes()) ? forward(*this, getInput()) : OpFoldResult();
}

/// The shape that all inputs share. Along `freeAxis` their sizes add up instead.
static FailureOr<SmallVector<int64_t>> commonShape(OptionalLocation location, ValueRange inputs,
                                                   int64_t freeAxis) {
  if (inputs.empty())
    return emitOptionalError(location, "there is nothing to join");
  RankedTensorType first = typeOf(inputs.front());
  SmallVector<int64_t> shape(first.getShape());
  for (Value input : inputs.drop_front()) {
    RankedTensorType type = typeOf(input);
    bool fits =
        type.getRank() == first.getRank() && type.getElementType() == first.getElementType();
    for (int64_t axis = 0; fits && axis < type.getRank(); ++axis) {
      int64_t size = type.getDimSize(axis);
      bool isOpen = ShapedType::isDynamic(size) || ShapedType::isDynamic(shape[axis]);
      fits = axis == freeAxis || isOpen || size == shape[axis];
      if (axis == freeAxis)
        shape[axis] = isOpen ? ShapedType::kDynamic : shape[axis] + size;
      else
        shape[axis] = std::max(shape[axis], size);
    }
    if (!fits)
      return emitOptionalError(location, "cannot join ", first, " and ", type);
  }
  return shape;
}

/// Joins small constants along their first axis, as the parts of a shape are.
static OpFoldResult foldJoin(RankedTensorType type, uint64_t axis, ArrayRef<Attribute> inputs) {
  constexpr int64_t maxElements = 64;
  if (axis != 0 || !type.hasStaticShape() || type.getNumElements() > maxElements)
    return {};
  SmallVector<Attribute> elements;
  for (Attribute input : inputs) {
    auto constant = dyn_cast_if_present<DenseIntOrFPElementsAttr>(input);
    if (!constant)
      return {};
    llvm::append_range(elements, constant.getValues<Attribute>());
  }
  return DenseElementsAttr::get(type, elements);
}

LogicalResult ConcatOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  auto axis = static_cast<int64_t>(adaptor.getAxis());
  FailureOr<SmallVector<int64_t>> shape = commonShape(location, adaptor.getInputs(), axis);
  if (failed(shape) || failed(checkAxes(location, axis, std::ssize(*shape))))
    return failure();
  types.push_back(typeOf(adaptor.getInputs().front()).clone(*shape));
  return success();
}

OpFoldResult ConcatOp::fold(FoldAdaptor adaptor) {
  if (getInputs().size() == 1)
    return forward(*this, getInputs().front());
  return foldJoin(getType(), getAxis(), adaptor.getInputs());
}

SizeRule ConcatOp::getSizeRule(unsigned, int64_t axis) {
  if (axis != getAxisAttr().getInt())
    return SizeRule::of(getInputs().front(), axis);
  SizeRule rule{SizeRule::Kind::Sum};
  for (Value input : getInputs())
    rule.sources.emplace_back(input, axis);
  return rule;
}

ShardingRule ConcatOp::getShardingRule(Dims &) {
  return ShardingRule::collecting(*this).addAllBut(getAxisAttr().getInt(), getNumOperands());
}

void ConcatOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr dy) {
    int64_t axis = getAxisAttr().getInt();
    Expr start = backward.builder.integer(0);
    for (Value earlier : getInputs().take_front(index))
      start = start + backward.builder(earlier).dim(axis);
    return dy.sliceAlong(axis, start, x.dim(axis));
  });
}

LogicalResult PackOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                       SmallVectorImpl<Type> &types) {
  auto axis = static_cast<int64_t>(adaptor.getAxis());
  FailureOr<SmallVector<int64_t>> shape = commonShape(location, adaptor.getInputs(), -1);
  if (failed(shape) || failed(checkAxes(location, axis, std::ssize(*shape) + 1)))
    return failure();
  shape->insert(shape->begin() + axis, static_cast<int64_t>(adaptor.getInputs().size()));
  types.push_back(typeOf(adaptor.getInputs().front()).clone(*shape));
  return success();
}

OpFoldResult PackOp::fold(FoldAdaptor adaptor) {
  return foldJoin(getType(), getAxis(), adaptor.getInputs());
}

ShardingRule PackOp::getShardingRule(Dims &) {
  ShardingRule rule = ShardingRule::collecting(*this);
  int64_t added = getAxisAttr().getInt();
  for (int64_t axis : llvm::seq(getType().getRank() - 1))
    rule.add(SmallVector<int64_t>(getNumOperands(), axis), axis + (axis >= added ? 1 : 0));
  return rule;
}

void PackOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr, Expr, Expr dy) {
    ExprBuilder &builder = backward.builder;
    int64_t axis = getAxisAttr().getInt();
    return dy.sliceAlong(axis, builder.integer(index), builder.integer(1)).squeeze(axis);
  });
}

LogicalResult JoinStringsOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                              Adaptor adaptor, SmallVectorImpl<Type> &types) {
  auto shaped = llvm::filter_to_vector(adaptor.getInputs(),
                                       [](Value input) { return typeOf(input).getRank() > 0; });
  FailureOr<SmallVector<int64_t>> shape =
      shaped.empty() ? SmallVector<int64_t>() : commonShape(location, shaped, -1);
  if (failed(shape))
    return failure();
  types.push_back(RankedTensorType::get(*shape, StringType::get(context)));
  return success();
}

LogicalResult ToStringOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                           Adaptor adaptor, SmallVectorImpl<Type> &types) {
  RankedTensorType input = typeOf(adaptor.getInput());
  Type element = input.getElementType();
  StringRef conversions = isa<FloatType>(element) ? "feg" : element.isInteger(1) ? "s" : "d";
  if (!llvm::Regex(("^%[-+ 0#]?[0-9]{0,3}(\\.[0-9]{1,3})?[" + conversions + "]$").str())
           .match(adaptor.getFormat()))
    return emitOptionalError(location, "'", adaptor.getFormat(), "' is not a format for one ",
                             element);
  types.push_back(input.clone(StringType::get(context)));
  return success();
}

} // namespace dtf
