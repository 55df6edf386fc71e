// Staging areas, and the maps in which sparse tensors wait to be batched. TensorFlow has no handle
// to either: each op names its area, which is on the op's own device.

#include "../FeedTypes.h"
#include "../GraphImporter.h"
#include "../Resources.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static bool isKeyedArea(const Node &node) { return StringRef(node.op()).contains("Map"); }

static std::string areaKeyOf(const Node &node) {
  const tf::AttrValue *container = node.attribute("container");
  return resourceKey(container ? container->s() : "", sharedNameOf(node));
}

static Value areaOf(NodeContext &node) {
  return node.builder.emit<StagingAreaOp>(node.builder.getType<AreaType>(), sharedNameOf(node.node),
                                          node.text("container"),
                                          /*is_private=*/false, node.integer("capacity"),
                                          node.integer("memory_limit"), isKeyedArea(node.node));
}

/// The nodes of the graph, needed or not, that are one of `ops` and name the same area.
static SmallVector<const Node *> fillersOf(NodeContext &node, ArrayRef<StringRef> ops) {
  SmallVector<const Node *> fillers;
  for (const Node &other : node.importer.state.model.graph->nodes())
    if (llvm::is_contained(ops, other.op()) && other.defect.ok() &&
        areaKeyOf(other) == areaKeyOf(node.node))
      fillers.push_back(&other);
  return fillers;
}

/// The input of a node that stages, which becomes that field of the item.
static std::optional<Edge> inputForField(const Node &stage, int64_t field,
                                         const ImportState &state) {
  auto position = static_cast<size_t>(field);
  if (isKeyedArea(stage)) {
    const tf::AttrValue *fields =
        stage.inputs.size() > 1 ? stage.inputs[1].node->attribute("value") : nullptr;
    Result<DecodedTensor> decoded =
        fields ? decodeTensor(fields->tensor(), state.model.wire) : invalidArgument();
    if (!decoded.ok() || decoded->value.type() != ElementType::I32)
      return std::nullopt;
    std::span<const int32_t> listed = decoded->value.values<int32_t>();
    position = 2 + (std::ranges::find(listed, field) - listed.begin());
  }
  return position < stage.inputs.size() ? std::optional(stage.inputs[position]) : std::nullopt;
}

/// An area does not say what it holds, so a field has the rank of what the graph puts there.
static int64_t rankOfField(NodeContext &node, int64_t field, size_t output) {
  ImportState &state = node.importer.state;
  if (auto shape = declaredShapeOf({&node.node, static_cast<int>(output)}, state.producer))
    return std::ssize(*shape);
  for (const Node *stage : fillersOf(node, {"Stage", "MapStage", "OrderedMapStage"}))
    if (std::optional<Edge> input = inputForField(*stage, field, state))
      if (RankedTensorType type = state.typeOfEdge(*input))
        return type.getRank();
  node.builder.fail("the rank of field ", field,
                    " must be known before the run, but no node of the graph stages it");
}

static void convertStage(NodeContext &node) {
  bool isKeyed = isKeyedArea(node.node);
  Value key = isKeyed ? node.input(0).wide().reshape({}) : Value();
  SmallVector<int64_t> fields = isKeyed ? node.constants(1) : SmallVector<int64_t>();
  size_t first = isKeyed ? 2 : 0;
  SmallVector<Value> values = node.inputRange(first, node.numInputs() - first);
  int64_t width = isKeyed ? node.attribute("dtypes").list().type_size() : 0;
  node.happened(node.builder.emit<StageOp>(areaOf(node), key, values, node.after(), fields, width));
}

static void convertUnstage(NodeContext &node) {
  StringRef name = node.node.op();
  bool givesKey = name.ends_with("NoKey");
  Value key = node.numInputs() > 0 && !givesKey ? node.input(0).wide().reshape({}) : Value();
  SmallVector<int64_t> fields =
      isKeyedArea(node.node) ? node.constants(givesKey ? 0 : 1) : SmallVector<int64_t>();
  const auto &elements = node.attribute("dtypes").list().type();
  if (!fields.empty() && std::ssize(fields) != elements.size())
    node.builder.fail("it has ", fields.size(), " indices for ", elements.size(), " types");
  SmallVector<Type> types;
  for (auto [index, element] : llvm::enumerate(elements)) {
    int64_t field = fields.empty() ? static_cast<int64_t>(index) : fields[index];
    types.push_back(
        fromTensorType(node.builder.getContext(),
                       {node.orFail(decodeElementType(static_cast<tf::DataType>(element))),
                        Shape(rankOfField(node, field, index + (givesKey ? 1 : 0)), kOpenDim)}));
  }
  auto op = node.builder.emit<UnstageOp>(RankedTensorType::get({}, node.builder.getI64Type()),
                                         types, node.builder.getType<TokenType>(), areaOf(node),
                                         key, node.after(), fields, name.ends_with("Peek"));
  node.happened(op.getDone());
  if (givesKey)
    node.output(op.getFoundKey());
  for (Value value : op.getValues())
    node.output(value);
}

template <unsigned result>
static void convertStagedCount(NodeContext &node) {
  auto op = node.builder.emit<StagedCountOp>(areaOf(node), node.after());
  node.happened(op.getDone());
  node.output(node.builder(op.getResult(result)).to(node.builder.getI32Type()));
}

static bool splitsRows(const Node &node) { return StringRef(node.op()).starts_with("AddMany"); }

static void convertStageSparse(NodeContext &node) {
  SmallVector<Value> parts = node.inputRange(0, 3);
  Type keys = RankedTensorType::get(
      SmallVector<int64_t>(splitsRows(node.node) ? 1 : 0, ShapedType::kDynamic),
      node.builder.getI64Type());
  auto op = node.builder.emit<StageSparseOp>(keys, node.builder.getType<TokenType>(), areaOf(node),
                                             parts[0], parts[1], parts[2], node.after());
  node.happened(op.getDone());
  node.output(op.getKeys());
}

static void convertUnstageSparse(NodeContext &node) {
  constexpr int64_t open = ShapedType::kDynamic;
  int64_t rank = open;
  for (const Node *filler : fillersOf(node, {"AddSparseToTensorsMap", "AddManySparseToTensorsMap"}))
    if (RankedTensorType shape = rank == open && filler->inputs.size() == 3
                                     ? node.importer.state.typeOfEdge(filler->inputs[2])
                                     : RankedTensorType();
        shape && shape.hasStaticShape())
      rank = shape.getNumElements() + (splitsRows(*filler) ? 0 : 1);
  Expr keys = node.input(0);
  Type integer = node.builder.getI64Type();
  auto op = node.builder.emit<UnstageSparseOp>(
      RankedTensorType::get({open, rank}, integer),
      RankedTensorType::get(open, node.element("dtype")), RankedTensorType::get(rank, integer),
      node.builder.getType<TokenType>(), areaOf(node), keys, node.after());
  node.happened(op.getDone());
  for (Value part : op->getResults().drop_back())
    node.output(part);
}

void addStagingOps(ConverterTable &table) {
  table.add("Stage MapStage OrderedMapStage", convertStage);
  table.add("Unstage StagePeek MapUnstage MapUnstageNoKey MapPeek OrderedMapUnstage "
            "OrderedMapUnstageNoKey OrderedMapPeek",
            convertUnstage);
  table.add("StageSize MapSize OrderedMapSize", convertStagedCount<0>);
  table.add("MapIncompleteSize OrderedMapIncompleteSize", convertStagedCount<1>);
  table.add("StageClear MapClear OrderedMapClear", [](NodeContext &node) {
    node.happened(node.builder.emit<ClearOp>(areaOf(node), node.after()));
  });
  table.add("AddSparseToTensorsMap AddManySparseToTensorsMap", convertStageSparse);
  table.add("TakeManySparseFromTensorsMap", convertUnstageSparse);
}

} // namespace dtf::import::tensorflow
