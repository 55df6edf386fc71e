#include "dtf/Dialect/Dims.h"

#include "OpHelpers.h"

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

/// The first of the entry's open sizes that has the same name.
static std::optional<Dim> namesakeOf(Value argument, int64_t axis) {
  StringRef name = sizeNameOf(argument, axis);
  for (Value other : name.empty() ? ValueRange() : argument.getParentBlock()->getArguments())
    if (auto type = dyn_cast<RankedTensorType>(other.getType()))
      for (int64_t own : llvm::seq(type.getRank()))
        if (type.isDynamicDim(own) && sizeNameOf(other, own) == name)
          return Dim{.source = other, .axis = own};
  return std::nullopt;
}

Dim Dims::of(Value tensor, int64_t axis) {
  if (!typeOf(tensor).isDynamicDim(axis))
    return {typeOf(tensor).getDimSize(axis)};
  if (auto found = known.find({tensor, axis}); found != known.end())
    return found->second;
  Dim dim{.source = tensor, .axis = axis};
  if (auto result = dyn_cast<OpResult>(tensor); result && depth < kMaxDepth) {
    llvm::SaveAndRestore deeper(depth, depth + 1);
    dim = trace(sizeRuleOf(result, axis)).value_or(dim);
  } else if (!result) {
    dim = namesakeOf(tensor, axis).value_or(dim);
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

std::optional<Dim> Dims::trace(const SizeRule &rule) {
  using enum SizeRule::Kind;
  switch (rule.kind) {
  case One:
    return Dim{1};
  case Same:
    return of(rule.sources.front().first, rule.sources.front().second);
  case Broadcast: {
    std::optional<Dim> common;
    for (auto [tensor, axis] : rule.sources) {
      Dim dim = of(tensor, axis);
      if (dim.size == 1)
        continue;
      if (common && *common != dim)
        return std::nullopt;
      common = dim;
    }
    return common;
  }
  case Held:
  case HeldOrRest: {
    Dim dim = heldBy(rule.sources.front().first);
    // No tensor's dimension is -1.
    bool mayBeNegative = dim.isKnown() ? dim.size < 0 : dim.axis < 0 && rule.kind == HeldOrRest;
    return mayBeNegative ? std::nullopt : std::optional(dim);
  }
  case Opaque:
  case Sum:
  case Strided:
    break;
  }
  return std::nullopt;
}

} // namespace dtf
