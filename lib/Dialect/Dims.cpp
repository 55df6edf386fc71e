#include "dtf/Dialect/Dims.h"

#include "OpHelpers.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf {

/// Bounds the recursion. Callers that go in program order find each earlier answer remembered.
static constexpr int kMaxDepth = 200;

SmallVector<int64_t> inputAxesOf(Operation *op) {
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return llvm::to_vector(transpose.getAxes());
  auto axes = llvm::to_vector(llvm::seq(typeOf(op->getOperand(0)).getRank()));
  if (auto squeeze = dyn_cast<SqueezeOp>(op))
    return dropAxes(axes, squeeze.getAxes());
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return dropAxes(axes, reduce.getAxes());
  if (auto expand = dyn_cast<ExpandDimsOp>(op))
    for (int64_t axis = 0; axis < expand.getType().getRank(); ++axis)
      if (llvm::is_contained(expand.getAxes(), axis))
        axes.insert(axes.begin() + axis, -1);
  return axes;
}

Dim Dims::of(Value tensor, int64_t axis) {
  if (!typeOf(tensor).isDynamicDim(axis))
    return {typeOf(tensor).getDimSize(axis)};
  if (auto found = known.find({tensor, axis}); found != known.end())
    return found->second;
  Dim dim{.source = tensor, .axis = axis};
  if (Operation *op = tensor.getDefiningOp(); op && depth < kMaxDepth) {
    llvm::SaveAndRestore deeper(depth, depth + 1);
    if (auto fusion = dyn_cast<FusionOp>(op))
      dim = of(fusion.getBody()->back().getOperand(cast<OpResult>(tensor).getResultNumber()), axis);
    else
      dim = trace(op, axis).value_or(dim);
  }
  return known[{tensor, axis}] = dim;
}

Dim Dims::heldBy(Value scalar) {
  if (std::optional<int64_t> size = splatIntegerOf(scalar))
    return {*size};
  // TensorFlow keeps its shapes in 32 bits.
  Value wide = scalar;
  while (auto cast = wide.getDefiningOp<CastOp>()) {
    if (!cast.getType().getElementType().isSignlessInteger() ||
        cast.getType().getElementTypeBitWidth() < 32)
      break;
    wide = cast.getInput();
  }
  if (auto dim = wide.getDefiningOp<DimOp>())
    return of(dim.getInput(), static_cast<int64_t>(dim.getAxis()));
  // Where -1 would stand for all that is left, both choices are often the same size.
  if (auto choice = wide.getDefiningOp<SelectOp>(); choice && depth < kMaxDepth) {
    // Only a few in a row, since each doubles the search.
    llvm::SaveAndRestore deeper(depth, depth + (kMaxDepth / 4));
    if (Dim first = heldBy(choice.getIfTrue()); first == heldBy(choice.getIfFalse()))
      return first;
  }
  return {.source = scalar};
}

SmallVector<Dim> Dims::shapeOf(Value tensor) {
  return llvm::map_to_vector(llvm::seq(typeOf(tensor).getRank()),
                             [&](int64_t axis) { return of(tensor, axis); });
}

std::optional<Dim> Dims::traceBroadcast(ValueRange operands, int64_t fromEnd) {
  std::optional<Dim> common;
  for (Value operand : operands) {
    int64_t axis = typeOf(operand).getRank() - fromEnd;
    Dim dim = axis < 0 ? Dim{1} : of(operand, axis);
    if (dim.size == 1)
      continue;
    if (common && *common != dim)
      return std::nullopt;
    common = dim;
  }
  return common;
}

std::optional<Dim> Dims::trace(Operation *op, int64_t axis) {
  if (op->getNumRegions() > 0 || isa<LaunchOp, UniqueOp>(op) || op->hasTrait<ArrayAccess>())
    return std::nullopt;
  RankedTensorType type = typeOf(op->getResult(0));
  int64_t fromEnd = type.getRank() - axis;
  if (op->hasTrait<Elementwise>())
    return traceBroadcast(op->getOperands(), fromEnd);
  if (isa<IdentityOp, SoftmaxOp, LogSoftmaxOp, TransposeOp, SqueezeOp, ExpandDimsOp, ReduceOp>(
          op)) {
    int64_t inputAxis = inputAxesOf(op)[axis];
    return inputAxis < 0 ? Dim{1} : of(op->getOperand(0), inputAxis);
  }
  if (isa<CrossEntropyOp>(op))
    return traceBroadcast(op->getOperands(), fromEnd + 1);
  if (isa<MatmulOp, FusedMatmulOp>(op)) {
    if (fromEnd > 2)
      return traceBroadcast(op->getOperands().take_front(2), fromEnd);
    Value operand = op->getOperand(2 - fromEnd);
    bool transposed =
        llvm::TypeSwitch<Operation *, bool>(op).Case<MatmulOp, FusedMatmulOp>([&](auto product) {
          return fromEnd == 2 ? product.getTransposeA() : product.getTransposeB();
        });
    return of(operand, typeOf(operand).getRank() - (transposed ? 3 - fromEnd : fromEnd));
  }
  if (isa<ConvOp, FusedConvOp, PoolOp>(op)) {
    Window window = cast<WindowOpInterface>(op).getWindow();
    if (axis == 3)
      return of(op->getOperand(isa<PoolOp>(op) ? 0 : 1), axis);
    if (axis == 0 || (window.isSame && window.strides[axis - 1] == 1))
      return of(op->getOperand(0), axis);
  }
  if (isa<ScanOp, ScatterOp>(op) || (isa<TopKOp>(op) && fromEnd > 1))
    return of(op->getOperand(0), axis);
  if (auto gather = dyn_cast<GatherOp>(op)) {
    auto first = static_cast<int64_t>(gather.getAxis());
    int64_t fromTableEnd = typeOf(gather.getTable()).getRank() - fromEnd;
    if (axis < first || fromTableEnd > first)
      return of(gather.getTable(), axis < first ? axis : fromTableEnd);
    return of(gather.getIndices(), axis - first + static_cast<int64_t>(gather.getBatchDims()));
  }
  if (auto concat = dyn_cast<ConcatOp>(op);
      concat && axis != static_cast<int64_t>(concat.getAxis()))
    return of(op->getOperand(0), axis);
  if (auto sized = dyn_cast<SizedOpInterface>(op)) {
    Dim dim = heldBy(sized.getSizes()[type.getDynamicDimIndex(axis)]);
    // A reshape's size may be -1, unless it is some tensor's dimension.
    bool mayBeNegative = dim.isKnown() ? dim.size < 0 : dim.axis < 0 && isa<ReshapeOp>(op);
    return mayBeNegative ? std::nullopt : std::optional(dim);
  }
  return std::nullopt;
}

} // namespace dtf
