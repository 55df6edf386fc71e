#include "UnknownRanks.h"

#include "FeedTypes.h"
#include "GraphImporter.h"
#include "Outputs.h"
#include "Resources.h"

#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

constexpr int kEveryInput = -1;
/// In place of a rank: the op looks only at the elements, in order.
constexpr int64_t kElementsOnly = -1;

/// The ops that take one rank only.
struct RankRule {
  const char *ops;
  int input;
  int64_t rank;
};

constexpr RankRule kRankRules[] = {
    {"Range", kEveryInput, 0},
    {"If StatelessIf Case StatelessCase LoopCond", 0, 0},
    {"Switch RefSwitch Fill", 1, 0},
    {"Unique UniqueWithCounts StringSplit StringSplitV2 ParseExample", 0, 1},
    {"SparseSoftmaxCrossEntropyWithLogits InTopK InTopKV2 BiasAdd", 1, 1},
    {"MatMul SoftmaxCrossEntropyWithLogits", kEveryInput, 2},
    {"SparseSoftmaxCrossEntropyWithLogits InTopK InTopKV2 Multinomial", 0, 2},
    {"Conv2D DepthwiseConv2dNative", kEveryInput, 4},
    {"MaxPool AvgPool LRN FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 ResizeBilinear "
     "ResizeNearestNeighbor Conv2DBackpropFilter",
     0, 4},
    {"ImageSummary", 1, 4},
    {"Reshape Size", 0, kElementsOnly},
    {"ScalarSummary HistogramSummary", 1, kElementsOnly},
    {"Assert", kEveryInput, kElementsOnly},
};

constexpr const char *kPassOnBoxes =
    "Identity IdentityN StopGradient PreventGradient Snapshot PlaceholderWithDefault Print Switch "
    "RefSwitch PartitionedCall StatefulPartitionedCall If StatelessIf Case StatelessCase While "
    "StatelessWhile PyFunc PyFuncStateless EagerPyFunc";
constexpr const char *kOfEachElement =
    "Abs Acos AsString Asin Atan Cast Ceil CheckNumerics Cos Cosh Elu Erf Erfc Exp Expm1 Floor "
    "IsFinite IsInf IsNan LeakyRelu Log Log1p LogicalNot Neg OnesLike Reciprocal Relu Relu6 Rint "
    "Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square StringLength "
    "StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber Tan Tanh "
    "ZerosLike";
constexpr const char *kBroadcasting =
    "Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor ClipByValue Div DivNoNan Equal FloorDiv "
    "FloorMod Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod Mul "
    "MulNoNan NotEqual Pow RealDiv SelectV2 SquaredDifference Sub TruncateDiv TruncateMod Xdivy "
    "Xlogy";

bool isAmong(StringRef op, StringRef ops) { return llvm::is_contained(llvm::split(ops, ' '), op); }

bool holdsBoxes(const Flow &flow) {
  auto type = flow.value ? dyn_cast<RankedTensorType>(flow.value.getType()) : RankedTensorType();
  return type && isa<BoxType>(type.getElementType());
}

/// Null unless the edge has a tensor in a box. Lists and optionals are boxes too, but TensorFlow
/// calls those variants.
Type boxedElementOf(const Edge &edge, const Flow &flow) {
  if (!holdsBoxes(flow))
    return {};
  const tf::AttrValue *ofArgument = edge.node->op() == "_Arg" ? edge.node->attribute("T") : nullptr;
  Result<ElementType> element = decodeElementType(
      ofArgument ? ofArgument->type() : outputTypeOf(edge).value_or(tf::DT_INVALID));
  bool isTensor = element.ok() && (isPlain(*element) || *element == ElementType::String);
  return isTensor ? fromElementType(flow.value.getContext(), *element) : Type();
}

RankedTensorType openTypeOf(int64_t rank, Type element) {
  return RankedTensorType::get(SmallVector<int64_t>(rank, ShapedType::kDynamic), element);
}

/// The box's elements as a vector, and its shape.
std::pair<Expr, Expr> takeApart(ExprBuilder &builder, Value boxes, Type element) {
  if (auto box = boxes.getDefiningOp<BoxOp>())
    return {builder(box.getElements()), builder(box.getShape())};
  auto op = builder.emit<UnboxOp>(openTypeOf(1, element), openTypeOf(1, builder.getI64Type()),
                                  boxes, /*flattens=*/true, /*pads=*/false);
  return {builder(op.getResult()), builder(op.getShape())};
}

class BoxOpener {
public:
  BoxOpener(NodeContext &node, const Converter &convert)
      : node(node), builder(node.builder), op(node.node.op()), convert(convert) {
    for (size_t index = 0; index < node.numInputs(); ++index)
      if (Type element = boxedElementOf(node.node.inputs[index], node.flow(index)))
        boxed[index] = element;
  }

  void run() {
    for (size_t index : llvm::to_vector(llvm::make_first_range(boxed)))
      if (std::optional<int64_t> rank = rankNeededAt(index))
        open(index, *rank, /*pads=*/false);
      else
        openAsBefore(index);
    if (boxed.empty() || isAmong(op, kPassOnBoxes) || op.contains("Dataset") ||
        node.importer.state.hasFunction(op.str()))
      return convert(node);
    if (isAmong(op, "Shape ShapeN Rank"))
      return convertShapes();
    if (op == "Squeeze" && node.integers("squeeze_dims").empty())
      return squeezeAll();
    if (isAmong(op, kOfEachElement) || isAmong(op, kBroadcasting))
      return convertElementwise();
    if (!reducesEverything())
      refuse(boxed.begin()->first);
    open(0, kElementsOnly, /*pads=*/false);
    node.inputs[1].value = builder.integer(0, builder.getI32Type());
    convert(node);
  }

private:
  std::string nameOfInput(size_t index) const {
    const Edge &edge = node.node.inputs[index];
    return strCat(node.importer.nameOf(*edge.node), ":", edge.index);
  }

  [[noreturn]] void refuse(size_t index) const {
    builder.fail(
        unimplemented("the rank of its input '", nameOfInput(index),
                      "' is not known before the run, since that comes from a Python function or a "
                      "serialised tensor; declare it with set_shape, tf.ensure_shape or "
                      "tf.reshape, or with a generator's output shapes"));
  }

  /// The highest among the first `count` inputs that are not in boxes.
  std::optional<int64_t> rankOfOthers(size_t count) const {
    std::optional<int64_t> highest;
    for (size_t index = 0; index < count; ++index) {
      Value value = node.flow(index).value;
      if (!value || boxed.contains(index))
        continue;
      SmallVector<RankedTensorType> held = heldBy(value.getType());
      if (auto type = held.size() == 1 ? held.front() : dyn_cast<RankedTensorType>(value.getType()))
        highest = std::max(highest.value_or(0), type.getRank());
    }
    return highest;
  }

  std::optional<int64_t> rankNeededAt(size_t index) const {
    for (const RankRule &rule : kRankRules)
      if ((rule.input == kEveryInput || std::cmp_equal(rule.input, index)) && isAmong(op, rule.ops))
        return rule.rank;
    if (op == "Print" && index > 0)
      return kElementsOnly;
    // That is what `tf.matmul` makes unless it knows both ranks.
    if (op.starts_with("BatchMatMul"))
      return std::max<int64_t>(rankOfOthers(node.numInputs()).value_or(0), 2);
    if (op == "ConcatV2")
      return rankOfOthers(node.numInputs() - 1);
    if (isAmong(op, "Pack AddN Assign AssignAdd AssignSub AssignVariableOp AssignAddVariableOp "
                    "AssignSubVariableOp"))
      return rankOfOthers(node.numInputs());
    std::optional<Shape> shape;
    if (op == "EnsureShape")
      shape = decodeShape(node.attribute("shape").shape());
    if (op.starts_with("QueueEnqueue") && index > 0) {
      const Node *queue = resourceBehind(node.node.inputs.front());
      const tf::AttrValue *shapes = queue ? queue->attribute("shapes") : nullptr;
      if (shapes && std::cmp_less_equal(index, shapes->list().shape_size()))
        shape = decodeShape(shapes->list().shape(static_cast<int>(index) - 1));
    }
    return shape ? std::optional(std::ssize(*shape) + (op.contains("Many") ? 1 : 0)) : std::nullopt;
  }

  void open(size_t index, int64_t rank, bool pads) {
    Value &value = node.inputs[index].value;
    Type element = boxed.extract(index).mapped();
    if (rank == kElementsOnly) {
      value = takeApart(builder, value, element).first;
      return;
    }
    value = unboxOnce(value, openTypeOf(rank, element), pads).getResult();
    node.importer.state.assumedRanks.try_emplace(nameOfInput(index), rank, pads);
  }

  /// All the switches of a branch must have one predicate.
  UnboxOp unboxOnce(Value boxes, RankedTensorType type, bool pads) {
    for (Operation *user : boxes.getUsers())
      if (auto earlier = dyn_cast<UnboxOp>(user);
          earlier && earlier.getResult().getType() == type && earlier.getPads() == pads &&
          !earlier.getFlattens() && user->getBlock() == builder.getInsertionBlock() &&
          builder.implies(builder.guards.lookup(user)))
        return earlier;
    return builder.emit<UnboxOp>(type, openTypeOf(1, builder.getI64Type()), boxes,
                                 /*flattens=*/false, pads);
  }

  /// A padded rank is true for broadcasts alone, and for the gradients that undo those.
  void openAsBefore(size_t index) {
    auto earlier = node.importer.state.assumedRanks.find(nameOfInput(index));
    if (earlier == node.importer.state.assumedRanks.end() || isAmong(op, kPassOnBoxes))
      return;
    auto [rank, pads] = earlier->second;
    if (!pads || StringRef(node.node.name()).contains("_grad/"))
      open(index, rank, pads);
  }

  void convertShapes() {
    for (size_t index = 0; index < node.numInputs(); ++index) {
      Expr shape = boxed.contains(index)
                       ? takeApart(builder, node.flow(index).value, boxed[index]).second
                       : builder.pack(node.shapeSource(index).shape(), builder.getI64Type());
      node.output((op == "Rank" ? shape.dim(0) : shape).to(node.element("out_type", tf::DT_INT32)));
    }
  }

  /// TensorFlow 2 does this to the predicate of each `cond`.
  void squeezeAll() {
    auto [elements, shape] = takeApart(builder, node.flow(0).value, boxed[0]);
    Expr kept = apply<NonzeroOp>(shape.compare(Comparison::NotEqual, 1)).flatten();
    node.output(
        builder.emit<BoxOp>(unknownRankType(builder.getContext()), elements, shape.gather(kept)));
  }

  /// Beside a tensor, a box is opened as a broadcast would. Beside scalars, the op works on its
  /// elements, and the result goes into a box of the same shape.
  void convertElementwise() {
    int64_t rank = rankOfOthers(node.numInputs()).value_or(0);
    Expr shape;
    SmallVector<size_t> indices = llvm::to_vector(llvm::make_first_range(boxed));
    for (size_t index : indices) {
      if (rank > 0) {
        open(index, rank, /*pads=*/true);
        continue;
      }
      auto [elements, own] = takeApart(builder, node.flow(index).value, boxed[index]);
      node.inputs[index].value = elements;
      if (shape && Value(shape) != Value(own)) {
        checkAlike(shape, own);
        node.inputs[index].value = afterChecks(elements);
      }
      shape = own;
    }
    convert(node);
    for (Flow &output : shape ? MutableArrayRef(node.outputs) : MutableArrayRef<Flow>())
      output.value =
          builder.emit<BoxOp>(unknownRankType(builder.getContext()), output.value, shape);
  }

  Expr afterChecks(Expr value) {
    return builder.typed<IdentityOp>(value.getType(), value, node.after());
  }

  void checkAlike(Expr first, Expr second) {
    constexpr const char *message =
        "two results of Python functions must have one shape, unless set_shape declares their "
        "ranks; their shapes are";
    node.check(first.dim(0).compare(Comparison::Equal, second.dim(0)), message, {first, second});
    node.check(first.compare(Comparison::Equal, afterChecks(second)), message, {first, second});
  }

  /// For a tensor of unknown rank, TensorFlow writes "all axes" as `range(rank(x))`.
  bool reducesEverything() const {
    if (!isAmong(op, "Sum Mean Max Min Prod All Any") || node.flag("keep_dims") ||
        node.numInputs() != 2 || boxed.contains(1))
      return false;
    const Node &axes = *node.node.inputs[1].node;
    if (axes.op() != "Range" || axes.inputs.size() != 3)
      return false;
    auto isKnownAs = [&](const Edge &edge, int64_t value) {
      return splatIntegerOf(node.importer.flowOf(edge).value) == value;
    };
    const Node &limit = *axes.inputs[1].node;
    return limit.op() == "Rank" && limit.inputs == std::vector{node.node.inputs[0]} &&
           isKnownAs(axes.inputs[0], 0) && isKnownAs(axes.inputs[2], 1);
  }

  NodeContext &node;
  GuardedBuilder &builder;
  StringRef op;
  const Converter &convert;
  /// The element types of the inputs that are still in boxes.
  std::map<size_t, Type> boxed;
};

} // namespace

RankedTensorType unknownRankType(MLIRContext *context) {
  return RankedTensorType::get({}, BoxType::get(context, RankedTensorType()));
}

Expr unboxAs(ExprBuilder &builder, Value boxes, RankedTensorType type) {
  return builder(builder
                     .emit<UnboxOp>(type, openTypeOf(1, builder.getI64Type()), boxes,
                                    /*flattens=*/false, /*pads=*/false)
                     .getResult());
}

Expr checkElementsOf(ExprBuilder &builder, Value boxes, Type element) {
  auto [elements, shape] = takeApart(builder, boxes, element);
  return builder(builder.emit<BoxOp>(unknownRankType(builder.getContext()), elements, shape));
}

void convertAtAnyRank(NodeContext &node, const Converter &convert) {
  if (llvm::any_of(node.inputs, holdsBoxes))
    BoxOpener(node, convert).run();
  else
    convert(node);
  for (auto [index, output] : llvm::enumerate(node.outputs)) {
    Edge edge{&node.node, static_cast<int>(index)};
    Type element = boxedElementOf(edge, output);
    if (std::optional<Shape> shape =
            element ? declaredShapeOf(edge, node.importer.state.producer) : std::nullopt)
      output.value =
          unboxAs(node.builder, output.value,
                  fromTensorType(element.getContext(), {toElementType(element), *shape}));
  }
}

} // namespace dtf::import::tensorflow
