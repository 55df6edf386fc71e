// Summaries, the ops of savers, and tables that are read from files.

#include "Tables.h"

#include "../Models/SavedNames.h"
#include "../Protos.h"

#include "dtf/Support/Files.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static RankedTensorType textType(NodeContext &node, ArrayRef<int64_t> shape = {}) {
  return RankedTensorType::get(shape, node.builder.getType<StringType>());
}

static Expr text(NodeContext &node, StringRef contents) {
  return node.builder.constant(DenseElementsAttr::get(textType(node), contents));
}

static SmallVector<StringRef> constantStrings(NodeContext &node, size_t index) {
  auto constant = node.input(index).getDefiningOp<ConstantOp>();
  auto strings =
      constant ? dyn_cast<DenseStringElementsAttr>(constant.getValue()) : DenseStringElementsAttr();
  if (!strings)
    node.builder.fail("input ", index, " must be strings that are known before the run");
  return llvm::to_vector(strings.getValues<StringRef>());
}

static Value summarize(NodeContext &node, SummaryKind kind, StringRef tag, Expr value) {
  auto op = node.builder.emit<SummaryOp>(textType(node), node.builder.getType<TokenType>(), kind,
                                         tag, value, node.after());
  node.happened(op.getDone());
  return op.getEncoded();
}

/// Serialised summaries merge by concatenation.
static void outputMerged(NodeContext &node, ValueRange summaries) {
  node.output(summaries.empty() ? text(node, "") : node.builder.make<JoinStringsOp>(summaries));
}

static void convertScalarSummary(NodeContext &node) {
  SmallVector<StringRef> tags = constantStrings(node, 0);
  ExprBuilder &builder = node.builder;
  Expr values = node.input(1).reshape(builder.integer(std::ssize(tags)));
  SmallVector<Value> summaries;
  for (auto [index, tag] : llvm::enumerate(tags)) {
    Expr value = values.slice(builder.integer(static_cast<int64_t>(index)), builder.integer(1), 1)
                     .reshape({});
    summaries.push_back(summarize(node, SummaryKind::Scalar, tag, value));
  }
  outputMerged(node, summaries);
}

static void convertHistogramSummary(NodeContext &node) {
  SmallVector<StringRef> tags = constantStrings(node, 0);
  if (tags.size() != 1)
    node.builder.fail("it needs one tag, but has ", tags.size());
  node.output(summarize(node, SummaryKind::Histogram, tags.front(), node.input(1)));
}

static void convertSave(NodeContext &node) {
  Expr prefix = node.input(0).reshape({});
  ArrayAttr names = node.builder.getStrArrayAttr(constantStrings(node, 1));
  ArrayAttr parts = node.builder.getStrArrayAttr(constantStrings(node, 2));
  SmallVector<Value> values = node.inputRange(3, node.numInputs() - 3);
  node.happened(node.builder.emit<SaveOp>(prefix, names, parts, values, node.after()));
}

static void convertRestore(NodeContext &node) {
  Expr prefix = node.input(0).reshape({});
  SmallVector<StringRef> names = constantStrings(node, 1);
  ArrayAttr parts = node.builder.getStrArrayAttr(constantStrings(node, 2));
  const tf::AttrValue *shapes = node.node.attribute(kRestoredShapesAttr);
  SmallVector<Type> types;
  for (int element : node.attribute("dtypes").list().type()) {
    auto index = static_cast<int>(types.size());
    std::optional<Shape> dims = shapes && index < shapes->list().shape_size()
                                    ? decodeShape(shapes->list().shape(index))
                                    : std::nullopt;
    if (!dims)
      node.builder.fail(
          "its output ", index,
          " is assigned to no variable or table, so its rank is not known before the run");
    types.push_back(fromTensorType(
        node.builder.getContext(),
        {node.orFail(decodeElementType(static_cast<tf::DataType>(element))), *dims}));
  }
  auto op = node.builder.emit<RestoreOp>(types, node.builder.getType<TokenType>(), prefix,
                                         node.builder.getStrArrayAttr(names), parts, node.after());
  node.happened(op.getDone());
  for (Value value : op.getValues())
    node.output(value);
}

static void convertMerge(NodeContext &node) {
  Expr sources = node.input(0);
  Expr prefix = node.input(1);
  node.happened(node.builder.emit<MergeSavedOp>(sources, prefix, node.after()));
}

static void convertShardedFilename(NodeContext &node) {
  SmallVector<Value> inputs = node.inputRange(0, 3);
  auto padded = [&](Value number) { return node.builder.make<ToStringOp>(number, "%05d"); };
  node.output(node.builder.make<JoinStringsOp>(ValueRange{
      inputs[0], text(node, "-"), padded(inputs[1]), text(node, "-of-"), padded(inputs[2])}));
}

/// One column of a text file as keys or values. A negative `index` is the line's number, or the
/// whole line.
static Expr columnOf(NodeContext &node, ArrayRef<StringRef> lines, int64_t index, Type element) {
  constexpr int64_t lineNumber = -1;
  std::string delimiter = node.node.attribute("delimiter") ? node.text("delimiter") : "\t";
  Tensor column = node.orFail(Tensor::allocate(toElementType(element), {std::ssize(lines)}));
  for (auto [row, line] : llvm::enumerate(lines)) {
    SmallVector<StringRef> fields{line};
    if (index >= 0)
      line.split(fields = {}, delimiter);
    std::string field = index == lineNumber ? strCat(row + node.integer("offset")) : "";
    if (index >= std::ssize(fields))
      node.builder.fail("line ", row + 1, " of its file has no column ", index);
    if (index != lineNumber)
      field = fields[std::max<int64_t>(index, 0)];
    if (column.type() == ElementType::String) {
      column.values<TensorString>()[row] = field;
      continue;
    }
    visitPlain(column.type(), [&]<typename T>(T) {
      std::conditional_t<std::is_integral_v<T>, int64_t, double> number = 0;
      if (!(std::istringstream(field) >> number))
        node.builder.fail("line ", row + 1, " of its file has '", field, "' for a number");
      column.values<T>()[row] = T(number);
    });
  }
  return node.builder.constant(fromTensor(node.builder.getContext(), column));
}

/// The file becomes part of the program, so no task needs to have it.
static void convertTableFromFile(NodeContext &node) {
  auto table = node.resource<TableType>(0);
  SmallVector<StringRef> paths = constantStrings(node, 1);
  std::string contents = node.orFail(readFile(paths.empty() ? "" : paths.front().str()));
  llvm::erase(contents, '\r');
  SmallVector<StringRef> lines;
  StringRef(contents).split(lines, '\n');
  if (lines.back().empty())
    lines.pop_back();
  if (int64_t wanted = node.integer("vocab_size", -1); wanted > std::ssize(lines))
    node.builder.fail("it wants ", wanted, " lines, but its file has ", lines.size());
  else if (wanted >= 0)
    lines.truncate(wanted);
  if (const auto *blank = llvm::find(lines, ""); blank != lines.end() || lines.empty())
    node.builder.fail("its file ", paths.front(), " has nothing on line ",
                      blank - lines.begin() + 1);
  Expr keys = columnOf(node, lines, node.integer("key_index"), table.getType().getKey());
  Expr values = columnOf(node, lines, node.integer("value_index"),
                         table.getType().getValue().getElementType());
  fillTable(node, keys, values);
}

void addStorageOps(ConverterTable &table) {
  table.add("ScalarSummary", convertScalarSummary);
  table.add("HistogramSummary", convertHistogramSummary);
  table.add("MergeSummary",
            [](NodeContext &node) { outputMerged(node, node.inputRange(0, node.numInputs())); });
  table.add("SaveV2", convertSave);
  table.add("RestoreV2", convertRestore);
  table.add("MergeV2Checkpoints", convertMerge);
  table.add("ShardedFilename", convertShardedFilename);
  table.add("InitializeTableFromTextFile InitializeTableFromTextFileV2", convertTableFromFile);
}

} // namespace dtf::import::tensorflow
