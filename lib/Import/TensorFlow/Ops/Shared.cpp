// Queues, tables and accumulators.

#include "Items.h"
#include "Tables.h"

#include "../FeedTypes.h"
#include "../GraphImporter.h"
#include "../Resources.h"

#include "dtf/Support/QueueRanks.h"

using namespace mlir;

namespace dtf::import::tensorflow {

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

/// A queue without shapes holds tensors of any rank. Each goes in as two: its elements in a row,
/// and its shape.
static void convertQueue(NodeContext &node) {
  const auto &elements = node.attribute("component_types").list().type();
  const tf::AttrValue *shapes = node.node.attribute("shapes");
  bool hasShapes = shapes && shapes->list().shape_size() > 0;
  if (elements.empty() || (hasShapes && shapes->list().shape_size() != elements.size()))
    node.builder.fail("a queue needs components, and a shape for each component or for none");
  tf::TensorShapeProto row;
  row.add_dim()->set_size(-1);
  SmallVector<RankedTensorType> components;
  for (int i = 0; i < elements.size(); ++i) {
    components.push_back(typeFrom(node, static_cast<tf::DataType>(elements[i]),
                                  hasShapes ? shapes->list().shape(i) : row));
    if (!hasShapes)
      components.push_back(typeFrom(node, tf::DT_INT64, row));
  }
  int64_t capacity = node.integer("capacity", -1);
  StringRef op = node.node.op();
  declare<QueueOp>(node, QueueType::get(node.builder.getContext(), components),
                   capacity < 0 ? IntegerAttr() : node.builder.getI64IntegerAttr(capacity),
                   op.starts_with("Random")
                       ? node.builder.getI64IntegerAttr(node.integer("min_after_dequeue"))
                       : IntegerAttr(),
                   node.integer("seed"), node.integer("seed2"), op.starts_with("Padding"));
  if (hasShapes)
    return;
  Contents &contents = newContents(node);
  contents.fields.resize(elements.size());
  for (auto [index, field] : llvm::enumerate(contents.fields))
    field = &newContents(node, std::to_string(index));
  node.outputs.back().contents = &contents;
}

/// What goes into a queue without shapes.
static SmallVector<Value> flattenedInputs(NodeContext &node, bool isBatch) {
  ArrayRef<Contents *> fields = contentsOf(node, 0).fields;
  if (fields.size() != node.numInputs() - 1)
    node.builder.fail("the queue has ", fields.size(), " components, but gets ",
                      node.numInputs() - 1);
  SmallVector<Value> values;
  for (auto [index, field] : llvm::enumerate(fields)) {
    Expr x = node.input(index + 1);
    Exprs outer = isBatch ? Exprs{x.dim(0)} : Exprs();
    auto axes = llvm::to_vector(llvm::seq<int64_t>(std::ssize(outer), x.rank()));
    Exprs sizes = llvm::map_to_vector(axes, [&](int64_t axis) { return x.dim(axis); });
    auto rowsOf = [&](Expr length) {
      Exprs shape = outer;
      shape.push_back(length);
      return shape;
    };
    values.push_back(x.reshape(rowsOf(x.count(axes))));
    values.push_back(node.builder.pack(sizes, node.builder.getI64Type())
                         .broadcast(rowsOf(node.builder.integer(std::ssize(sizes)))));
    node.builder.contents.widen(
        *field, {.written = x.type().clone(x.type().getShape().drop_front(outer.size()))});
  }
  return values;
}

static void convertEnqueue(NodeContext &node) {
  Value queue = node.resource<QueueType>(0);
  bool isBatch = StringRef(node.node.op()).contains("Many");
  SmallVector<Value> values = node.flow(0).contents ? flattenedInputs(node, isBatch)
                                                    : node.inputRange(1, node.numInputs() - 1);
  node.happened(node.builder.emit<EnqueueOp>(queue, values, node.after(), isBatch));
}

/// The rank that the graph gives a component of a queue without shapes. A graph that only takes
/// from it gets the ranks that its session has found there, or else scalars.
static int64_t rankOfComponent(NodeContext &node, Value queue, size_t index) {
  ImportState &state = node.importer.state;
  if (std::optional<Shape> listed =
          declaredShapeOf({&node.node, static_cast<int>(index)}, state.producer))
    return std::ssize(*listed);
  if (SmallVector<int64_t> found = node.integers(kQueueRanksAttr); index < found.size())
    return std::clamp<int64_t>(found[index], 0, UINT8_MAX);
  Contents &field = *contentsOf(node, 0).fields[index];
  if (!field.written && !field.declared) {
    std::string key = resourceKey(queue.getDefiningOp<ResourceOpInterface>());
    field.declared = RankedTensorType::get(
        SmallVector<int64_t>(state.rankPutInto(key, index + 1).value_or(0), ShapedType::kDynamic),
        node.builder.getI1Type());
  }
  return (field.written ? field.written : field.declared).getRank();
}

/// Undoes `flattenedInputs`.
static void outputUnflattened(NodeContext &node, Value queue, ValueRange values) {
  ExprBuilder &builder = node.builder;
  for (size_t index = 0; index < values.size() / 2; ++index) {
    Expr rank = builder.integer(rankOfComponent(node, queue, index));
    Expr shape = builder(values[(2 * index) + 1]);
    node.check(shape.dim(0).compare(Comparison::Equal, rank),
               strCat("component ", index, " was expected to have rank ", *splatIntegerOf(rank),
                      "; give the queue its `shapes`, since an item has the shape"),
               shape);
    // So that the check comes first.
    shape = builder.typed<IdentityOp>(shape.type(), shape, node.after());
    node.output(builder(values[2 * index]).reshape(scalarsOf(shape.reshape(rank))));
  }
}

static void outputRanks(NodeContext &node, ValueRange values) {
  Exprs ranks;
  for (size_t shape = 1; shape < values.size(); shape += 2)
    ranks.push_back(node.builder(values[shape]).dim(0));
  node.output(node.builder.pack(ranks, node.builder.getI64Type()));
}

static void convertDequeue(NodeContext &node) {
  auto queue = node.resource<QueueType>(0);
  bool orFewer = StringRef(node.node.op()).contains("UpTo");
  Value count = node.numInputs() > 1 ? node.input(1).to(node.builder.getI64Type()) : Value();
  if (count && node.flow(0).contents)
    node.builder.fail("only a queue with shapes can give several items at once");
  SmallVector<int64_t> outer;
  if (count) {
    int64_t known = orFewer ? -1 : splatIntegerOf(count).value_or(-1);
    outer.push_back(known < 0 ? ShapedType::kDynamic : known);
  }
  auto types =
      llvm::map_to_vector(queue.getType().getComponents(),
                          [&](RankedTensorType item) -> Type { return stacked(outer, item); });
  bool isProbe = node.flow(0).contents && node.node.attribute(kQueueProbeAttr);
  auto op = node.builder.emit<DequeueOp>(types, token(node), queue, count, node.after(), orFewer,
                                         isProbe);
  node.happened(op.getDone());
  if (isProbe)
    return outputRanks(node, op.getValues());
  if (node.flow(0).contents)
    return outputUnflattened(node, queue, op.getValues());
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
  node.outputs.back().table = &node.node;
}

static void convertInsert(NodeContext &node) {
  Value table = node.resource<TableType>(0);
  Expr keys = node.input(1);
  Expr values = node.input(2);
  node.happened(node.builder.emit<InsertOp>(table, keys, values, node.after(), /*replaces=*/false));
}

static EntriesOp exportTable(NodeContext &node, TypedValue<TableType> table) {
  auto op = node.builder.emit<EntriesOp>(
      RankedTensorType::get({ShapedType::kDynamic}, table.getType().getKey()),
      stacked(ShapedType::kDynamic, table.getType().getValue()), token(node), table, node.after());
  node.happened(op.getDone());
  return op;
}

/// Fails the step if the table has other contents already.
static void checkSameOrEmpty(NodeContext &node, TypedValue<TableType> table, Expr keys,
                             Expr values) {
  ExprBuilder &builder = node.builder;
  EntriesOp entries = exportTable(node, table);
  auto found = builder.emit<LookupOp>(stacked(keys.type().getShape(), table.getType().getValue()),
                                      token(node), table, keys, values, node.after());
  node.happened(found.getDone());
  Expr old = builder(entries.getKeys());
  auto isAsMany = [&](Expr some) {
    return unique(some).first.dim(0).compare(Comparison::Equal, old.dim(0));
  };
  Expr agrees = apply<OrOp>(values.compare(Comparison::Equal, builder(found.getResult())),
                            values.compare(Comparison::NotEqual, values));
  Expr hasSameKeys =
      apply<AndOp>(isAsMany(keys.flatten()), isAsMany(concat({old, keys.flatten()}, 0)));
  node.check(apply<OrOp>(old.dim(0).compare(Comparison::Equal, 0),
                         apply<AndOp>(hasSameKeys, agrees.reduceAll(Reduction::Min))),
             strCat("table '", node.flow(0).table->name(),
                    "' is initialized already, with other data; pass another --namespace"));
}

void fillTable(NodeContext &node, Expr keys, Expr values) {
  auto table = node.resource<TableType>(0);
  const Node *declaration = node.flow(0).table;
  if (declaration && declaration->attribute(kMayClashAttr))
    checkSameOrEmpty(node, table, keys, values);
  node.happened(node.builder.emit<InsertOp>(table, keys, values, node.after(), /*replaces=*/true));
  if (const tf::AttrValue *name = declaration ? declaration->attribute(kPublicNameAttr) : nullptr) {
    Value copy = node.builder.emit<TableOp>(table.getType(), name->s(),
                                            table.getDefiningOp<TableOp>().getContainer(), false);
    node.happened(node.builder.emit<InsertOp>(copy, keys, values, node.after(), /*replaces=*/true));
  }
}

static void convertFind(NodeContext &node) {
  auto table = node.resource<TableType>(0);
  Expr keys = node.input(1);
  Expr fallback = node.input(2);
  if (const Node *declaration = node.flow(0).table;
      declaration && declaration->attribute(kHasKeysAttr)) {
    auto count = node.builder.emit<CountOp>(table, node.after());
    node.happened(count.getDone());
    node.check(
        node.builder(count.getResult()).compare(Comparison::Greater, 0),
        strCat("table '", declaration->name(), "' is not initialized; run its initializer first"));
  }
  auto op = node.builder.emit<LookupOp>(stacked(keys.type().getShape(), table.getType().getValue()),
                                        token(node), table, keys, fallback, node.after());
  node.happened(op.getDone());
  node.output(op.getResult());
}

static void convertExport(NodeContext &node) {
  EntriesOp op = exportTable(node, node.resource<TableType>(0));
  node.output(op.getKeys());
  node.output(op.getValues());
}

static void convertAccumulator(NodeContext &node) {
  tf::TensorShapeProto shape = node.attribute("shape").shape();
  if (std::optional<int64_t> rank =
          shape.unknown_rank()
              ? node.importer.state.rankPutInto(sharedKeyOf(node.node).value_or(""), 2)
              : std::nullopt) {
    shape.Clear();
    while (shape.dim_size() < *rank)
      shape.add_dim()->set_size(-1);
  }
  RankedTensorType held = typeFrom(node, node.attribute("dtype").type(), shape);
  declare<AccumulatorOp>(node, AccumulatorType::get(node.builder.getContext(), held),
                         node.text("reduction_type") == "SUM", /*sparse=*/false);
}

/// Its shape may give only the first sizes, or none, so the rank is that of the rows put in.
static void convertSparseAccumulator(NodeContext &node) {
  tf::TensorShapeProto shape = node.attribute("shape").shape();
  int64_t rank =
      node.importer.state.rankPutInto(sharedKeyOf(node.node).value_or(""), 3).value_or(1);
  shape.set_unknown_rank(false);
  while (shape.dim_size() < std::max<int64_t>(rank, 1))
    shape.add_dim()->set_size(-1);
  RankedTensorType held = typeFrom(node, node.attribute("dtype").type(), shape);
  declare<AccumulatorOp>(node, AccumulatorType::get(node.builder.getContext(), held),
                         node.text("reduction_type") == "SUM", /*sparse=*/true);
}

static void convertAccumulateRows(NodeContext &node) {
  auto accumulator = node.resource<AccumulatorType>(0);
  Expr step = node.input(1);
  Expr indices = node.input(2);
  Expr rows = node.input(3);
  RankedTensorType held = accumulator.getType().getHeld();
  for (int64_t axis = 0; node.flag("has_known_shape") && axis < held.getRank(); ++axis) {
    if (held.isDynamicDim(axis))
      continue;
    Expr size = simplifyShortIntegers(node.input(4).gather(node.builder.integer(axis)));
    Expr wanted = node.builder.integer(held.getDimSize(axis));
    node.check(size.compare(Comparison::Equal, wanted),
               "the gradient and the accumulator differ in a size:", {size, wanted});
  }
  node.happened(
      node.builder.emit<AccumulateRowsOp>(accumulator, indices, rows, step, node.after()));
}

static void convertTakeRows(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  auto accumulator = node.resource<AccumulatorType>(0);
  RankedTensorType held = accumulator.getType().getHeld();
  if (held.getRank() == 0)
    builder.fail("an accumulator of scalars has no rows");
  Expr count = node.input(1).wide();
  auto op = builder.emit<TakeRowsOp>(
      RankedTensorType::get({ShapedType::kDynamic}, count.element()),
      stacked(ShapedType::kDynamic, held.clone(held.getShape().drop_front())), token(node),
      accumulator, count, node.after());
  node.happened(op.getDone());
  node.output(op.getIndices());
  node.output(op.getRows());
  Exprs shape = builder(op.getRows()).shape();
  shape.front() = builder.integer(held.isDynamicDim(0) ? -1 : held.getDimSize(0));
  node.output(builder.pack(shape, count.element()));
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
  table.add("LookupTableInsert LookupTableInsertV2", convertInsert);
  table.add("InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2",
            [](NodeContext &node) {
              Expr keys = node.input(1);
              fillTable(node, keys, node.input(2));
            });
  table.add("LookupTableFind LookupTableFindV2", convertFind);
  table.add("LookupTableExport LookupTableExportV2", convertExport);
  table.add("LookupTableSize LookupTableSizeV2", convertCount<TableType, 64>);
  table.add("ConditionalAccumulator ResourceConditionalAccumulator", convertAccumulator);
  table.add("AccumulatorApplyGradient ResourceAccumulatorApplyGradient", convertAccumulate);
  table.add("AccumulatorTakeGradient ResourceAccumulatorTakeGradient", convertTake);
  table.add("SparseConditionalAccumulator", convertSparseAccumulator);
  table.add("SparseAccumulatorApplyGradient", convertAccumulateRows);
  table.add("SparseAccumulatorTakeGradient", convertTakeRows);
  table.add("AccumulatorSetGlobalStep ResourceAccumulatorSetGlobalStep", convertSetStep);
  table.add("AccumulatorNumAccumulated ResourceAccumulatorNumAccumulated",
            convertCount<AccumulatorType, 32>);
}

} // namespace dtf::import::tensorflow
