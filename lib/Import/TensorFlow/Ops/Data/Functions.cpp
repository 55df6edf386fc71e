// Stages whose functions become regions.

#include "Stages.h"

#include <map>

using namespace mlir;

namespace dtf::import::tensorflow {

/// What the node's one function captures, which follows its input.
static Flows capturedBy(NodeContext &node, size_t first = 1) {
  return flowsOfInputs(node, first, lengthOf(node, "Targuments"));
}

/// Fills the region with a function that the node names, which takes elements of `input`.
static Flows writeCallOnElements(NodeContext &node, Region &region, const Flow &input,
                                 const std::string &attribute, ArrayRef<Flow> captured) {
  Block holder;
  return writeFunction(
      node, region, parametersFor(componentsIn(input), holder),
      [&](Flows element) { return callFunction(node, attribute, element, captured); });
}

Flow mapStage(NodeContext &node, const Flow &input, Expr parallel, bool mayEnd,
              FunctionWriter write, bool givesNodeOutput) {
  StageSettings settings{parallel ? parallel : node.builder.integer(1)};
  auto op = beginStage<DataMapOp>(node, settings.dynamic, settings.values, input.value, mayEnd);
  Block holder;
  Components results = componentsFrom(
      node, writeFunction(node, op.getRegion(), parametersFor(componentsIn(input), holder), write));
  return finishStage(node, op, givesNodeOutput ? refinedByNode(node, results) : results);
}

static void convertMap(NodeContext &node) {
  Flow input = datasetInput(node);
  Flows captured = capturedBy(node);
  size_t rest = 1 + captured.size();
  bool batches = StringRef(node.node.op()).contains("AndBatch");
  Expr parallel = node.numInputs() > rest ? node.input(rest + (batches ? 1 : 0)) : Expr();
  Flow mapped = mapStage(
      node, input, parallel, !node.flag("preserve_cardinality"),
      [&](Flows element) {
        return withDeclaredRanks(node, callFunction(node, "f", element, captured), 0,
                                 batches ? 1 : 0);
      },
      !batches);
  node.outputs = {batches ? batchStage(node, mapped, node.input(rest), node.input(rest + 2))
                          : mapped};
}

static void convertFilter(NodeContext &node) {
  Flow input = datasetInput(node);
  Flows captured = capturedBy(node);
  auto op =
      beginStage<DataFilterOp>(node, input.value, StringRef(node.node.op()).contains("While"));
  writeCallOnElements(node, op.getRegion(), input, "predicate", captured);
  node.outputs = {finishStage(node, op, componentsIn(input))};
}

static void convertInterleave(NodeContext &node) {
  Flow input = datasetInput(node);
  Flows captured = capturedBy(node);
  size_t rest = 1 + captured.size();
  bool isFlatMap = node.numInputs() == rest;
  StageSettings settings{isFlatMap ? node.builder.integer(1) : node.input(rest),
                         isFlatMap ? node.builder.integer(1) : node.input(rest + 1),
                         node.builder.integer(node.numInputs() > rest + 2 ? 1 : 0)};
  auto op = beginStage<DataInterleaveOp>(node, settings.dynamic, settings.values, input.value);
  Flow inner = onlyDataset(node, writeCallOnElements(node, op.getRegion(), input, "f", captured));
  node.outputs = {finishStage(node, op, refinedByNode(node, componentsIn(inner)))};
}

static void convertGroupByWindow(NodeContext &node) {
  Flow input = datasetInput(node);
  std::map<std::string, Flows> captured;
  size_t next = 1;
  for (const char *name : {"key_func", "reduce_func", "window_size_func"}) {
    captured[name] =
        flowsOfInputs(node, next, lengthOf(node, strCat("T", name, "_other_arguments")));
    next += captured[name].size();
  }
  Flow key{node.builder.integer(0)};
  auto op = beginStage<DataGroupOp>(node, input.value);
  auto write = [&](Region &region, const std::string &name, ArrayRef<Flow> parameters) {
    return writeFunction(node, region, parameters, [&](Flows arguments) {
      return callFunction(node, name, arguments, captured[name]);
    });
  };
  writeCallOnElements(node, op.getKeyRegion(), input, "key_func", captured["key_func"]);
  write(op.getSizeRegion(), "window_size_func", key);
  Flow reduced = onlyDataset(node, write(op.getReduceRegion(), "reduce_func", {key, input}));
  node.outputs = {finishStage(node, op, refinedByNode(node, componentsIn(reduced)))};
}

/// The function is written again until the types of its state settle.
static void convertScanDataset(NodeContext &node) {
  Flow input = datasetInput(node);
  Flows initial = flowsOfInputs(node, 1, lengthOf(node, "Tstate"));
  Flows captured = capturedBy(node, 1 + initial.size());
  Components parameters = componentsFrom(node, initial);
  parameters.append(componentsIn(input));
  auto op = beginStage<DataScanOp>(
      node, input.value, llvm::map_to_vector(initial, [](const Flow &flow) { return flow.value; }));
  while (true) {
    Block holder;
    Components results = componentsFrom(
        node,
        writeFunction(node, op.getRegion(), parametersFor(parameters, holder), [&](Flows given) {
          return withDeclaredRanks(node, callFunction(node, "f", given, captured), initial.size());
        }));
    if (results.size() <= initial.size())
      node.builder.fail("its function must give a new state and an element");
    bool isSettled = true;
    for (size_t index = 0; index < initial.size(); ++index) {
      RankedTensorType &type = parameters[index].type;
      Type common = commonType(type, results[index].type);
      if (!common)
        node.builder.fail("its state changes from ", type, " to ", results[index].type,
                          ", but types and ranks must be known before the run");
      isSettled &= std::exchange(type, cast<RankedTensorType>(common)) == common;
    }
    results.erase(results.begin(), results.begin() + initial.size());
    if (isSettled) {
      node.outputs = {finishStage(node, op, refinedByNode(node, results))};
      return;
    }
    op.getRegion().dropAllReferences();
    op.getRegion().getBlocks().clear();
  }
}

static void convertGenerator(NodeContext &node) {
  std::map<std::string, Flows> captured;
  size_t next = 0;
  for (const char *name : {"init_func", "next_func", "finalize_func"}) {
    captured[name] = flowsOfInputs(node, next, lengthOf(node, strCat("T", name, "_args")));
    next += captured[name].size();
  }
  auto op = beginStage<DataGenerateOp>(node);
  auto write = [&](Region &region, const std::string &name, ArrayRef<Flow> parameters) {
    return writeFunction(node, region, parameters, [&](Flows arguments) {
      Flows results = callFunction(node, name, arguments, captured[name]);
      if (name == "next_func")
        return withDeclaredRanks(node, results);
      return name == "finalize_func" ? Flows() : results;
    });
  };
  Flows generator = write(op.getInitRegion(), "init_func", {});
  Flows element = write(op.getNextRegion(), "next_func", generator);
  write(op.getFinalRegion(), "finalize_func", generator);
  node.outputs = {finishStage(node, op, refinedByNode(node, componentsFrom(node, element)))};
}

/// The components are in the order of their keys, and each sparse one is a variant.
static Flows parseExamples(NodeContext &node, const Flow &records, ArrayRef<Flow> defaults) {
  ExprBuilder &builder = node.builder;
  const auto &sparseKeys = node.attribute("sparse_keys").list().s();
  const auto &denseKeys = node.attribute("dense_keys").list().s();
  tf::NodeDef parse;
  parse.set_op("ParseExample");
  for (const char *name : {"sparse_types", "Tdense", "dense_shapes"})
    (*parse.mutable_attr())[name] = node.attribute(name);
  (*parse.mutable_attr())["Nsparse"].set_i(sparseKeys.size());
  (*parse.mutable_attr())["Ndense"].set_i(denseKeys.size());
  Type text = StringType::get(builder.getContext());
  Flows inputs{records, {builder.scalar(text, 0).broadcast(builder.integer(0))}};
  for (const auto *keys : {&sparseKeys, &denseKeys})
    for (const std::string &key : *keys)
      inputs.push_back({builder.constant(
          DenseElementsAttr::get(RankedTensorType::get({}, text), StringRef(key)))});
  inputs.append(defaults.begin(), defaults.end());
  Flows parsed = convertPart(node, parse, inputs, {});

  std::map<std::string, Flow> byKey;
  size_t numSparse = sparseKeys.size();
  for (auto [index, key] : llvm::enumerate(sparseKeys)) {
    tf::NodeDef serialize;
    serialize.set_name(std::to_string(index));
    serialize.set_op("SerializeSparse");
    (*serialize.mutable_attr())["out_type"].set_type(tf::DT_VARIANT);
    (*serialize.mutable_attr())["T"].set_type(
        node.attribute("sparse_types").list().type(static_cast<int>(index)));
    byKey[key] =
        convertPart(node, serialize,
                    {parsed[index], parsed[numSparse + index], parsed[(2 * numSparse) + index]}, {})
            .front();
  }
  for (auto [index, key] : llvm::enumerate(denseKeys))
    byKey[key] = parsed[(3 * numSparse) + index];
  return Flows(llvm::make_second_range(byKey));
}

static void convertParseExampleDataset(NodeContext &node) {
  if (lengthOf(node, "ragged_value_types") > 0)
    node.builder.fail(unimplemented("it cannot give ragged features; map tf.io.parse_example"));
  if (std::cmp_not_equal(node.attribute("sparse_keys").list().s_size(),
                         lengthOf(node, "sparse_types")))
    node.builder.fail("it needs a type for each sparse key");
  Flow input = datasetInput(node);
  Expr parallel = node.input(1);
  Flows defaults = flowsOfInputs(node, 2, node.attribute("dense_keys").list().s_size());
  node.outputs = {mapStage(node, input, parallel, false, [&](Flows element) {
    return parseExamples(node, element.front(), defaults);
  })};
}

void addDatasetFunctions(ConverterTable &table) {
  table.add("MapDataset ExperimentalMapDataset ParallelMapDataset ParallelMapDatasetV2 "
            "MapAndBatchDataset ExperimentalMapAndBatchDataset ExperimentalNumaMapAndBatchDataset",
            convertMap);
  table.add("FilterDataset ParallelFilterDataset TakeWhileDataset ExperimentalTakeWhileDataset",
            convertFilter);
  table.add(
      "FlatMapDataset InterleaveDataset ParallelInterleaveDataset ParallelInterleaveDatasetV2 "
      "ParallelInterleaveDatasetV3 ParallelInterleaveDatasetV4 "
      "ExperimentalParallelInterleaveDataset LegacyParallelInterleaveDatasetV2",
      convertInterleave);
  table.add("GroupByWindowDataset ExperimentalGroupByWindowDataset", convertGroupByWindow);
  table.add("ScanDataset ExperimentalScanDataset", convertScanDataset);
  table.add("GeneratorDataset", convertGenerator);
  table.add("ParseExampleDataset ParseExampleDatasetV2 ExperimentalParseExampleDataset",
            convertParseExampleDataset);
}

} // namespace dtf::import::tensorflow
