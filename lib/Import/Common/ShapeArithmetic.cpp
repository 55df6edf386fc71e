#include "ShapeArithmetic.h"

#include "Sizes.h"

#include "dtf/Dialect/Parameters.h"

using namespace mlir;

namespace dtf::import {

/// No shape is longer than this in practice.
static constexpr int64_t kShortLength = 16;
/// Each node's output is simplified in turn, so a trace need only see through one node's ops.
static constexpr int kMaxDepth = 8;

using Scalars = SmallVector<Expr>;

static std::optional<Scalars> trace(Expr tensor, int depth);

static Scalars traceConstant(ExprBuilder &builder, ElementsAttr value) {
  // A short parameter is a slice of a large one.
  if (isa<ParameterAttr>(value)) {
    Result<Tensor> elements = readElements(value);
    if (!elements.ok())
      builder.fail(elements.status().message());
    value = fromTensor(builder.getContext(), *elements);
  }
  auto scalar = RankedTensorType::get({}, value.getElementType());
  return llvm::map_to_vector(value.getValues<Attribute>(), [&](Attribute element) {
    return builder.constant(DenseElementsAttr::get(scalar, element));
  });
}

static std::optional<Scalars> traceOperands(ExprBuilder &builder, Operation *op, int depth) {
  Scalars all;
  for (Value operand : op->getOperands()) {
    std::optional<Scalars> part = trace(builder(operand), depth);
    if (!part)
      return std::nullopt;
    llvm::append_range(all, *part);
  }
  return all;
}

static std::optional<Scalars> traceElementwise(ExprBuilder &builder, Operation *op, int64_t count,
                                               int depth) {
  SmallVector<Scalars> operands;
  for (Value operand : op->getOperands()) {
    std::optional<Scalars> part = trace(builder(operand), depth);
    if (!part || (part->size() != 1 && std::ssize(*part) != count))
      return std::nullopt;
    operands.push_back(*part);
  }
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) {
    return simplifySize(
        builder.reapply(op, llvm::map_to_vector(operands, [&](const Scalars &part) -> Value {
                          return part[i % part.size()];
                        })));
  });
}

static std::optional<Scalars> pick(const Scalars &from, ArrayRef<std::optional<int64_t>> indices) {
  Scalars picked;
  for (std::optional<int64_t> index : indices) {
    if (!index || *index < 0 || *index >= std::ssize(from))
      return std::nullopt;
    picked.push_back(from[*index]);
  }
  return picked;
}

static std::optional<Scalars> traceReduce(ReduceOp op, Expr like, const Scalars &input) {
  Reduction kind = op.getReduction();
  bool isBool = like.element().isInteger(1);
  if (kind == Reduction::Mean ||
      (input.empty() && kind != Reduction::Sum && kind != Reduction::Product))
    return std::nullopt;
  Expr total = input.empty() ? like.like(kind == Reduction::Sum ? 0 : 1) : input.front();
  for (Expr x : ArrayRef(input).drop_front(input.empty() ? 0 : 1)) {
    if (kind == Reduction::Max)
      total = isBool ? apply<OrOp>(total, x) : apply<MaximumOp>(total, x);
    else if (kind == Reduction::Min)
      total = isBool ? apply<AndOp>(total, x) : apply<MinimumOp>(total, x);
    else
      total = kind == Reduction::Sum ? total + x : total * x;
  }
  return Scalars{total};
}

/// Where a slice or a transpose takes each of its elements from.
static SmallVector<std::optional<int64_t>> sourcesIn(Operation *op) {
  ArrayRef<int64_t> from = typeOf(op->getOperand(0)).getShape();
  auto slice = dyn_cast<SliceOp>(op);
  SmallVector<std::optional<int64_t>> sources{0};
  for (auto [axis, size] : llvm::enumerate(typeOf(op->getResult(0)).getShape())) {
    size_t own = slice ? axis : cast<TransposeOp>(op).getAxes()[axis];
    std::optional<int64_t> start = slice ? splatIntegerOf(slice.getStarts()[axis]) : 0;
    int64_t step = slice ? std::clamp(slice.getSteps()[axis], -from[own], from[own]) : 1;
    for (std::optional<int64_t> outer : std::exchange(sources, {})) {
      for (int64_t i = 0; i < size; ++i) {
        int64_t index = start >= 0 && start < from[own] ? *start + (i * step) : -1;
        sources.push_back(
            outer && index >= 0 && index < from[own]
                ? std::optional(*outer + (index * llvm::product_of(from.drop_front(own + 1))))
                : std::nullopt);
      }
    }
  }
  return sources;
}

/// Traces an op that takes its elements from its first operand, whose own are `input`.
static std::optional<Scalars> traceFrom(Operation *op, Expr result, const Scalars &input,
                                        int depth) {
  int64_t count = result.type().getNumElements();
  if (isa<ReshapeOp, SqueezeOp, ExpandDimsOp>(op))
    return input;
  if (isa<BroadcastOp>(op) && input.size() == 1)
    return Scalars(count, input.front());
  if (isa<SliceOp, TransposeOp>(op))
    return pick(input, sourcesIn(op));
  if (typeOf(op->getOperand(0)).getRank() != 1)
    return std::nullopt;
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return traceReduce(reduce, result, input);
  SmallVector<std::optional<int64_t>> indices;
  auto gather = dyn_cast<GatherOp>(op);
  std::optional<Scalars> given =
      gather ? trace(result.builder()(gather.getIndices()), depth) : std::nullopt;
  if (!given)
    return std::nullopt;
  for (Expr index : *given)
    indices.push_back(splatIntegerOf(index));
  return pick(input, indices);
}

static std::optional<Scalars> traceOp(Expr tensor, int depth) {
  ExprBuilder &builder = tensor.builder();
  Operation *op = tensor.getDefiningOp();
  if (!op || depth > kMaxDepth || (tensor.rank() == 0 && isa<ConstantOp>(op)))
    return std::nullopt;
  int64_t count = tensor.type().getNumElements();
  if (auto constant = dyn_cast<ConstantOp>(op))
    return traceConstant(builder, constant.getValue());
  if (count == 0)
    return Scalars();
  if (isa<IotaOp>(op))
    return llvm::map_to_vector(llvm::seq(count),
                               [&](int64_t i) { return tensor.like(static_cast<double>(i)); });
  if (isa<PackOp, ConcatOp>(op) && op->getAttrOfType<IntegerAttr>("axis").getInt() == 0)
    return traceOperands(builder, op, depth + 1);
  if (op->hasTrait<Elementwise>() && tensor.rank() == 1)
    return traceElementwise(builder, op, count, depth + 1);
  if (!isa<ReshapeOp, SqueezeOp, ExpandDimsOp, BroadcastOp, ReduceOp, SliceOp, TransposeOp,
           GatherOp>(op))
    return std::nullopt;
  std::optional<Scalars> input = trace(builder(op->getOperand(0)), depth + 1);
  return input ? traceFrom(op, tensor, *input, depth + 1) : std::nullopt;
}

static std::optional<Scalars> trace(Expr tensor, int depth) {
  RankedTensorType type = tensor.type();
  if (!type.hasStaticShape() || type.getNumElements() > 4 * kShortLength ||
      isa<StringType>(tensor.element()))
    return std::nullopt;
  std::optional<Scalars> traced = traceOp(tensor, depth);
  if (!traced && tensor.rank() == 0)
    return Scalars{tensor};
  return traced && std::ssize(*traced) == type.getNumElements() ? traced : std::nullopt;
}

SmallVector<Expr> scalarsOf(Expr tensor) {
  if (std::optional<Scalars> traced = trace(tensor, 0))
    return *traced;
  ExprBuilder &builder = tensor.builder();
  int64_t count = tensor.type().getNumElements();
  if (count > 4 * kShortLength)
    builder.fail("expected a shape or a list of axes, but got ", tensor.getType());
  Expr flat = tensor.reshape(builder.integer(count));
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) {
    return flat.slice(builder.integer(i), builder.integer(1), 1).squeeze(0);
  });
}

std::optional<SmallVector<int64_t>> knownIntegersOf(Expr tensor) {
  std::optional<Scalars> traced = trace(tensor, 0);
  if (!traced || !llvm::all_of(*traced, [](Expr x) { return splatIntegerOf(x).has_value(); }))
    return std::nullopt;
  return llvm::map_to_vector(*traced, [](Expr x) { return *splatIntegerOf(x); });
}

bool isShortIntegers(Expr tensor) {
  return isa<IntegerType>(tensor.element()) && tensor.rank() <= 1 &&
         tensor.type().hasStaticShape() && tensor.type().getNumElements() <= kShortLength;
}

Expr simplifyShortIntegers(Expr tensor) {
  if (!isShortIntegers(tensor) || tensor.getDefiningOp<ConstantOp>() ||
      tensor.getDefiningOp<PackOp>())
    return tensor;
  std::optional<Scalars> traced = trace(tensor, 0);
  if (!traced)
    return tensor;
  return tensor.rank() == 0 ? simplifySize(traced->front())
                            : tensor.builder().pack(*traced, tensor.element());
}

} // namespace dtf::import
