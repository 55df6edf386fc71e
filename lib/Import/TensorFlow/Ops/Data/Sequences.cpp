// Stages without functions.

#include "Stages.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// A stage that passes elements on as they are.
template <typename Op, typename... More>
static Flow passingStage(NodeContext &node, const Flow &input, const StageSettings &settings,
                         More... more) {
  return emitStage<Op>(node, componentsIn(input), settings.dynamic, settings.values, input.value,
                       more...);
}

/// With the count `idle`, the stage does nothing. TensorFlow removes it then, so that the stages on
/// both sides count as neighbours.
template <typename Op, int64_t idle>
static void convertCounted(NodeContext &node) {
  Flow input = datasetInput(node);
  StageSettings settings{node.input(1)};
  node.outputs = {settings.values.front() == idle ? input
                                                  : passingStage<Op>(node, input, settings)};
}

template <typename Op>
static void convertPlain(NodeContext &node) {
  Flow input = datasetInput(node);
  node.outputs = {emitStage<Op>(node, componentsIn(input), input.value)};
}

static void convertShard(NodeContext &node) {
  Flow input = datasetInput(node);
  node.outputs = {passingStage<DataShardOp>(node, input, {node.input(2), node.input(1)})};
}

static void convertShuffleDataset(NodeContext &node) {
  // The graph version of TensorFlow 2.3. Before it, the fused form drew from one stream.
  constexpr int firstToReseed = 440;
  bool repeats = StringRef(node.node.op()).contains("Repeat");
  bool isFixed = !node.flag("reshuffle_each_iteration", true);
  bool continues = repeats && !isFixed && node.importer.state.producer < firstToReseed &&
                   !node.node.attribute("reshuffle_each_iteration");
  Flow input = datasetInput(node);
  node.outputs = {passingStage<DataShuffleOp>(
      node, input, {node.input(1), node.input(2), node.input(3)}, isFixed, continues)};
  if (repeats)
    node.outputs = {passingStage<DataRepeatOp>(node, node.outputs.front(), {node.input(4)})};
}

/// Of TensorFlow 1's optimisations, one changes a seeded order: it fuses a shuffle with the repeat
/// after it.
static void convertOptimize(NodeContext &node) {
  node.outputs = {datasetInput(node)};
  if (!llvm::is_contained(constantTexts(node, 1), "shuffle_and_repeat_fusion"))
    return;
  SetVector<Operation *> stages;
  auto follow = [&](Value value) {
    if (isa<DatasetType>(value.getType()) && value.getDefiningOp())
      stages.insert(value.getDefiningOp());
  };
  follow(node.outputs.front().value);
  for (size_t next = 0; next < stages.size(); ++next) {
    stages[next]->walk([&](Operation *op) { llvm::for_each(op->getOperands(), follow); });
    auto repeat = dyn_cast<DataRepeatOp>(stages[next]);
    auto shuffle = repeat ? repeat.getInput().getDefiningOp<DataShuffleOp>() : nullptr;
    if (shuffle && !shuffle.getFixed())
      shuffle.setContinues(true);
  }
}

static void convertZip(NodeContext &node) {
  Components joined;
  SmallVector<Value> inputs;
  for (size_t index = 0; index < node.numInputs(); ++index) {
    inputs.push_back(datasetInput(node, index).value);
    joined.append(componentsIn(node.flow(index)));
  }
  if (inputs.empty())
    node.builder.fail("it needs at least one dataset");
  node.outputs = {emitStage<DataZipOp>(node, joined, inputs)};
}

static void convertConcatenate(NodeContext &node) {
  Flow first = datasetInput(node, 0), second = datasetInput(node, 1);
  Components common = componentsIn(first), others = componentsIn(second);
  for (auto [own, other] : llvm::zip(common, others)) {
    Type both = commonType(own.type, other.type);
    if (!both)
      node.builder.fail("one dataset has ", own.type, " where the other has ", other.type,
                        ", but types and ranks must be known before the run");
    own = {cast<RankedTensorType>(both), node.builder.contents.unite(own.contents, other.contents)};
  }
  node.outputs = {emitStage<DataConcatOp>(node, common, ValueRange{first.value, second.value})};
}

static Components batchesOf(const Flow &input, const StageSettings &settings) {
  bool isExact = settings.values[0] > 0 && settings.values[1] == 1;
  Components batches = componentsIn(input);
  for (Component &batch : batches) {
    SmallVector<int64_t> shape{isExact ? settings.values[0] : ShapedType::kDynamic};
    llvm::append_range(shape, batch.type.getShape());
    batch.type = batch.type.clone(shape);
  }
  return batches;
}

Flow batchStage(NodeContext &node, const Flow &input, Expr size, Expr dropsRemainder) {
  StageSettings settings{size, dropsRemainder};
  return emitStage<DataBatchOp>(node, refinedByNode(node, batchesOf(input, settings)),
                                settings.dynamic, settings.values, input.value, ValueRange(),
                                ValueRange());
}

static void convertBatch(NodeContext &node) {
  Flow input = datasetInput(node);
  Expr size = node.input(1);
  node.outputs = {batchStage(node, input, size,
                             node.numInputs() > 2 ? node.input(node.numInputs() - 1)
                                                  : node.builder.integer(0))};
}

static void convertPaddedBatch(NodeContext &node) {
  Flow input = datasetInput(node);
  size_t count = componentsIn(input).size(), last = 2 + (2 * count);
  StageSettings settings{node.input(1),
                         node.numInputs() > last ? node.input(last) : node.builder.integer(0)};
  SmallVector<Value> shapes = node.inputRange(2, count);
  SmallVector<Value> padding = node.inputRange(2 + count, count);
  Components batches = batchesOf(input, settings);
  for (auto [batch, wanted] : llvm::zip(batches, shapes)) {
    SmallVector<int64_t> shape(batch.type.getShape());
    std::optional<SmallVector<int64_t>> known = knownIntegersOf(node.builder(wanted));
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      if (!known || known->size() + 1 != shape.size())
        shape[axis] = ShapedType::kDynamic;
      else if ((*known)[axis - 1] >= 0)
        shape[axis] = (*known)[axis - 1];
    }
    batch.type = batch.type.clone(shape);
  }
  node.outputs = {emitStage<DataBatchOp>(node, refinedByNode(node, batches), settings.dynamic,
                                         settings.values, input.value, padding, shapes)};
}

static void convertUnbatch(NodeContext &node) {
  Flow input = datasetInput(node);
  Components rows = componentsIn(input);
  for (Component &row : rows) {
    if (row.type.getRank() == 0)
      node.builder.fail("it cannot unbatch a scalar; all components need at least one dimension");
    row.type = row.type.clone(row.type.getShape().drop_front());
  }
  node.outputs = {emitStage<DataUnbatchOp>(node, refinedByNode(node, rows), input.value)};
}

void addDatasetStages(ConverterTable &table) {
  table.add("TakeDataset", convertCounted<DataTakeOp, -1>);
  table.add("SkipDataset", convertCounted<DataSkipOp, 0>);
  table.add("RepeatDataset", convertCounted<DataRepeatOp, 1>);
  table.add("PrefetchDataset", convertCounted<DataPrefetchOp, 0>);
  table.add("ShardDataset", convertShard);
  table.add("CacheDataset CacheDatasetV2", convertPlain<DataCacheOp>);
  table.add("IgnoreErrorsDataset ExperimentalIgnoreErrorsDataset",
            convertPlain<DataIgnoreErrorsOp>);
  table.add("ShuffleDataset ShuffleDatasetV3 ShuffleAndRepeatDataset ShuffleAndRepeatDatasetV2",
            convertShuffleDataset);
  table.add("ZipDataset", convertZip);
  table.add("ConcatenateDataset", convertConcatenate);
  table.add("BatchDataset BatchDatasetV2 ParallelBatchDataset", convertBatch);
  table.add("PaddedBatchDataset PaddedBatchDatasetV2", convertPaddedBatch);
  table.add("UnbatchDataset ExperimentalUnbatchDataset", convertUnbatch);
  table.add("OptimizeDataset", convertOptimize);
  // These tune TensorFlow's own runtime, and change no element.
  table.add("OptimizeDatasetV2 ModelDataset OptionsDataset RewriteDataset FinalizeDataset "
            "NonSerializableDataset "
            "ExperimentalNonSerializableDataset MaxIntraOpParallelismDataset "
            "ExperimentalMaxIntraOpParallelismDataset PrivateThreadPoolDataset "
            "ExperimentalPrivateThreadPoolDataset",
            [](NodeContext &node) { node.outputs = {datasetInput(node)}; });
  table.add("DummySeedGenerator DummyMemoryCache", [](NodeContext &node) { node.output({}); });
}

} // namespace dtf::import::tensorflow
