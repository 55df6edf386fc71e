// Queues, tables and accumulators.

#include "../Converter.h"
#include "../Resources.h"

using namespace mlir;

namespace dtf::import {

static Type token(NodeContext &node) { return TokenType::get(node.builder.getContext()); }

static RankedTensorType typeFrom(NodeContext &node, tf::DataType element,
                                 const tf::TensorShapeProto &shape) {
  std::optional<Shape> dims = decodeShape(shape);
  if (!dims)
    node.builder.fail("the rank of what it holds must be known before the run");
  return fromTensorType(node.builder.getContext(),
                        {node.orFail(decodeElementType(element)), *dims});
}

static RankedTensorType stacked(ArrayRef<int64_t> outer, RankedTensorType item) {
  return item.clone(llvm::to_vector(llvm::concat<const int64_t>(outer, item.getShape())));
}

template <typename Op, typename... More>
static void declare(NodeContext &node, Type type, More... more) {

  node.output(node.builder.emit<Op>(type, sharedNameOf(node.node), node.text("container"),
                                    isPrivate(node.node), more...));
}

static void convertQueue(NodeContext &node) {
  const auto &elements = node.attribute("component_types").list().type();
  if (elements.empty() || !node.node.attribute("shapes") ||
      node.attribute("shapes").list().shape_size() != elements.size())
    node.builder.fail(
        "a queue needs a shape for each component, since ranks must be known before the run");
  SmallVector<RankedTensorType> components;
  for (auto [element, shape] : llvm::zip(elements, node.attribute("shapes").list().shape()))
    components.push_back(typeFrom(node, static_cast<tf::DataType>(element), shape));
  int64_t capacity = node.integer("capacity", -1);
  StringRef op = node.node.op();
  declare<QueueOp>(node, QueueType::get(node.builder.getContext(), components),
                   capacity < 0 ? IntegerAttr() : node.builder.getI64IntegerAttr(capacity),
                   op.starts_with("Random")
                       ? node.builder.getI64IntegerAttr(node.integer("min_after_dequeue"))
                       : IntegerAttr(),
                   node.integer("seed"), node.integer("seed2"), op.starts_with("Padding"));
}

static void convertEnqueue(NodeContext &node) {
  Value queue = node.resource<QueueType>(0);
  SmallVector<Value> values = node.inputRange(1, node.numInputs() - 1);
  node.happened(node.builder.emit<EnqueueOp>(queue, values, node.after(),
                                             StringRef(node.node.op()).contains("Many")));
}

static void convertDequeue(NodeContext &node) {
  auto queue = node.resource<QueueType>(0);
  bool orFewer = StringRef(node.node.op()).contains("UpTo");
  Value count = node.numInputs() > 1 ? node.input(1).to(node.builder.getI64Type()) : Value();
  SmallVector<int64_t> outer;
  if (count) {
    int64_t known = orFewer ? -1 : splatIntegerOf(count).value_or(-1);
    outer.push_back(known < 0 ? ShapedType::kDynamic : known);
  }
  auto types =
      llvm::map_to_vector(queue.getType().getComponents(),
                          [&](RankedTensorType item) -> Type { return stacked(outer, item); });
  auto op = node.builder.emit<DequeueOp>(types, token(node), queue, count, node.after(), orFewer);
  node.happened(op.getDone());
  for (Value value : op.getValues())
    node.output(value);
}

static void convertClose(NodeContext &node) {
  Value queue = node.resource<QueueType>(0);
  node.happened(
      node.builder.emit<CloseOp>(queue, node.after(), node.flag("cancel_pending_enqueues")));
}

template <typename Resource, unsigned bits>
static void convertCount(NodeContext &node) {
  Value resource = node.resource<Resource>(0);
  auto op = node.builder.emit<CountOp>(resource, node.after());
  node.happened(op.getDone());
  node.output(node.builder(op.getResult()).to(node.builder.getIntegerType(bits)));
}

static void convertTable(NodeContext &node) {
  const tf::AttrValue *shape = node.node.attribute("value_shape");
  RankedTensorType value = typeFrom(node, node.attribute("value_dtype").type(),
                                    shape ? shape->shape() : tf::TensorShapeProto());
  Type type = TableType::getChecked(node.builder.location, node.builder.getContext(),
                                    node.element("key_dtype"), value);
  if (!type)
    throw InvalidOp();
  declare<TableOp>(node, type);
}

template <bool replaces>
static void convertInsert(NodeContext &node) {
  Value table = node.resource<TableType>(0);
  Expr keys = node.input(1);
  Expr values = node.input(2);
  node.happened(node.builder.emit<InsertOp>(table, keys, values, node.after(), replaces));
}

static void convertFind(NodeContext &node) {
  auto table = node.resource<TableType>(0);
  Expr keys = node.input(1);
  Expr fallback = node.input(2);
  auto op = node.builder.emit<LookupOp>(stacked(keys.type().getShape(), table.getType().getValue()),
                                        token(node), table, keys, fallback, node.after());
  node.happened(op.getDone());
  node.output(op.getResult());
}

static void convertExport(NodeContext &node) {
  auto table = node.resource<TableType>(0);
  auto op = node.builder.emit<EntriesOp>(
      RankedTensorType::get({ShapedType::kDynamic}, table.getType().getKey()),
      stacked(ShapedType::kDynamic, table.getType().getValue()), token(node), table, node.after());
  node.happened(op.getDone());
  node.output(op.getKeys());
  node.output(op.getValues());
}

static void convertAccumulator(NodeContext &node) {
  RankedTensorType held =
      typeFrom(node, node.attribute("dtype").type(), node.attribute("shape").shape());
  declare<AccumulatorOp>(node, AccumulatorType::get(node.builder.getContext(), held),
                         node.text("reduction_type") == "SUM");
}

static void convertAccumulate(NodeContext &node) {
  Value accumulator = node.resource<AccumulatorType>(0);
  Expr step = node.input(1);
  Expr gradient = node.input(2);
  node.happened(node.builder.emit<AccumulateOp>(accumulator, gradient, step, node.after()));
}

static void convertTake(NodeContext &node) {
  Value accumulator = node.resource<AccumulatorType>(0);
  Expr count = node.input(1).to(node.builder.getI64Type());
  auto op = node.builder.emit<TakeOp>(accumulator, count, node.after());
  node.happened(op.getDone());
  node.output(op.getResult());
}

static void convertSetStep(NodeContext &node) {
  Value accumulator = node.resource<AccumulatorType>(0);
  Expr step = node.input(1);
  node.happened(node.builder.emit<SetStepOp>(accumulator, step, node.after()));
}

void addSharedOps(ConverterTable &table) {
  table.add("FIFOQueue FIFOQueueV2 PaddingFIFOQueue PaddingFIFOQueueV2 RandomShuffleQueue "
            "RandomShuffleQueueV2",
            convertQueue);
  table.add("QueueEnqueue QueueEnqueueV2 QueueEnqueueMany QueueEnqueueManyV2", convertEnqueue);
  table.add("QueueDequeue QueueDequeueV2 QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo "
            "QueueDequeueUpToV2",
            convertDequeue);
  table.add("QueueClose QueueCloseV2", convertClose);
  table.add("QueueSize QueueSizeV2", convertCount<QueueType, 32>);
  table.add("HashTable HashTableV2 MutableHashTable MutableHashTableV2 MutableHashTableOfTensors "
            "MutableHashTableOfTensorsV2",
            convertTable);
  table.add("LookupTableInsert LookupTableInsertV2", convertInsert<false>);
  table.add("InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2",
            convertInsert<true>);
  table.add("LookupTableFind LookupTableFindV2", convertFind);
  table.add("LookupTableExport LookupTableExportV2", convertExport, "keys values");
  table.add("LookupTableSize LookupTableSizeV2", convertCount<TableType, 64>);
  table.add("ConditionalAccumulator ResourceConditionalAccumulator", convertAccumulator);
  table.add("AccumulatorApplyGradient ResourceAccumulatorApplyGradient", convertAccumulate);
  table.add("AccumulatorTakeGradient ResourceAccumulatorTakeGradient", convertTake);
  table.add("AccumulatorSetGlobalStep ResourceAccumulatorSetGlobalStep", convertSetStep);
  table.add("AccumulatorNumAccumulated ResourceAccumulatorNumAccumulated",
            convertCount<AccumulatorType, 32>);
}

} // namespace dtf::import
