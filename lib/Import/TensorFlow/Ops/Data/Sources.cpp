// Datasets that come from tensors, ranges and files.

#include "Stages.h"

#include "../SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static Flow slicesStage(NodeContext &node, ArrayRef<Flow> tensors, bool isWhole) {
  Components components = componentsFrom(node, tensors);
  for (Component &component : components) {
    if (!isWhole && component.type.getRank() == 0)
      node.builder.fail("it cannot slice a scalar; all components need at least one dimension");
    component.type = component.type.clone(component.type.getShape().drop_front(isWhole ? 0 : 1));
  }
  auto values = llvm::map_to_vector(tensors, [](const Flow &flow) { return flow.value; });
  return emitStage<DataSlicesOp>(node, refinedByNode(node, components), values, isWhole);
}

static void convertTensors(NodeContext &node) {
  node.outputs = {slicesStage(node, flowsOfInputs(node, 0, node.numInputs()),
                              node.node.op() == "TensorDataset")};
}

Flow rangeStage(NodeContext &node, Expr from, Expr to, Expr step) {
  StageSettings settings{from, to, step};
  return emitStage<DataRangeOp>(node, {{RankedTensorType::get({}, node.builder.getI64Type())}},
                                settings.dynamic, settings.values);
}

static void convertRangeDataset(NodeContext &node) {
  Expr from = node.input(0), to = node.input(1), step = node.input(2);
  node.outputs = {rangeStage(node, from, to, step)};
  tf::DataType wanted = lengthOf(node, "output_types") == 1
                            ? node.attribute("output_types").list().type(0)
                            : tf::DT_INT64;
  if (wanted == tf::DT_INT64)
    return;
  Type element = fromElementType(node.builder.getContext(), node.orFail(decodeElementType(wanted)));
  node.outputs = {mapStage(node, node.outputs.front(), {}, false, [&](Flows number) {
    return Flows{{node.builder(number.front().value).to(element)}};
  })};
}

/// Each element is a row of the sparse tensor, as its three tensors.
static void convertSparseSlices(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  SparseTensor whole = sparseInput(node, 0);
  Expr zero = builder.integer(0), one = builder.integer(1);
  Expr numRows = whole.shape.gather(zero), rows = columnOf(whole.indices, 0);
  Expr earlier = concat({zero.expandDims(0), rows}, 0).sliceAlong(0, zero, rows.dim(0));
  node.check(rows.compare(Comparison::GreaterEqual, earlier),
             "the sparse tensor must be ordered along its first dimension");
  Expr counts = countsOf(rows, numRows, rows.element()), starts = splitsOf(counts);
  Expr inner = trimmed(whole.indices, 1, 1, 0), innerShape = trimmed(whole.shape, 0, 1, 0);
  Flow numbers = rangeStage(node, zero, numRows, one);
  node.outputs = {mapStage(node, numbers, {}, false, [&](Flows number) {
    Expr row = builder(number.front().value);
    Expr start = starts.gather(row), count = counts.gather(row);
    return Flows{{inner.sliceAlong(0, start, count)},
                 {whole.values.sliceAlong(0, start, count)},
                 {innerShape}};
  })};
}

static Components recordComponents(NodeContext &node) {
  return {{RankedTensorType::get({}, StringType::get(node.builder.getContext()))}};
}

template <typename Op>
static void convertRecords(NodeContext &node) {
  if (node.numInputs() > 3 &&
      llvm::any_of(node.constants(3), [](int64_t offset) { return offset != 0; }))
    node.builder.fail(unimplemented("reading from byte offsets is not supported"));
  Expr files = node.input(0);
  node.outputs = {emitStage<Op>(node, recordComponents(node), files, constantText(node, 1))};
}

static void convertFixedLength(NodeContext &node) {
  Expr files = node.input(0);
  StageSettings settings{node.input(2), node.input(1), node.input(3)};
  node.outputs = {emitStage<DataFixedRecordsOp>(node, recordComponents(node), settings.dynamic,
                                                settings.values, files,
                                                node.numInputs() > 5 ? constantText(node, 5) : "")};
}

static void convertCsv(NodeContext &node) {
  constexpr size_t firstDefault = 8;
  size_t count = lengthOf(node, "output_types");
  SmallVector<Value> defaults = node.inputRange(firstDefault, count);
  SmallVector<int64_t> columns = node.constants(7);
  SmallVector<int64_t> excluded;
  if (node.numInputs() > firstDefault + count)
    excluded = node.constants(firstDefault + count);
  if (!columns.empty() && !excluded.empty())
    node.builder.fail("it may select columns or exclude them, but not both");
  for (int64_t column = 0; !excluded.empty() && columns.size() < count; ++column)
    if (!llvm::is_contained(excluded, column))
      columns.push_back(column);
  Components fields;
  for (Value fallback : defaults)
    fields.push_back({typeOf(fallback).clone(ArrayRef<int64_t>())});
  Expr files = node.input(0);
  StageSettings settings{node.input(3), apply<NotOp>(node.input(5))};
  std::string compression = constantText(node, 1), delimiter = constantText(node, 4);
  node.outputs = {emitStage<DataCsvOp>(node, fields, settings.dynamic, settings.values, files,
                                       defaults, compression, delimiter, constantText(node, 6),
                                       columns)};
}

static void convertMatchingFilesDataset(NodeContext &node) {
  tf::NodeDef part;
  part.set_op("MatchingFiles");
  Flows names = convertPart(node, part, flowsOfInputs(node, 0, 1), node.control);
  node.happened(names.front().token);
  node.outputs = {slicesStage(node, names, /*isWhole=*/false)};
}

void addDatasetSources(ConverterTable &table) {
  table.add("TensorDataset TensorSliceDataset", convertTensors);
  table.add("SparseTensorSliceDataset", convertSparseSlices);
  table.add("RangeDataset", convertRangeDataset);
  table.add("TextLineDataset", convertRecords<DataLinesOp>);
  table.add("TFRecordDataset TFRecordDatasetV2", convertRecords<DataTfRecordsOp>);
  table.add("FixedLengthRecordDataset FixedLengthRecordDatasetV2", convertFixedLength);
  table.add("CSVDataset CSVDatasetV2 ExperimentalCSVDataset", convertCsv);
  table.add("MatchingFilesDataset ExperimentalMatchingFilesDataset", convertMatchingFilesDataset);
}

} // namespace dtf::import::tensorflow
