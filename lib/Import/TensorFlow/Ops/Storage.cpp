// Summaries, the ops of savers, and tables that are read from files.

#include "Tables.h"

#include "../GraphImporter.h"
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

static StringRef constantString(NodeContext &node, size_t index) {
  SmallVector<StringRef> strings = constantStrings(node, index);
  if (strings.size() != 1)
    node.builder.fail("input ", index, " must be one string, but has ", strings.size());
  return strings.front();
}

static Value summarize(NodeContext &node, SummaryKind kind, StringRef tag, Expr value,
                       const SummaryOp::Properties &more = {}) {
  auto op = node.builder.emit<SummaryOp>(textType(node), node.builder.getType<TokenType>(), kind,
                                         tag, value, node.after(), more.limit, more.bad_color,
                                         more.rate, more.metadata);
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

static void convertImageSummary(NodeContext &node) {
  SummaryOp::Properties more;
  more.limit = node.builder.getI64IntegerAttr(node.integer("max_images", 3));
  if (const tf::AttrValue *given = node.node.attribute("bad_color")) {
    DecodedTensor color =
        node.orFail(decodeTensor(given->tensor(), node.importer.state.model.wire));
    // Only the first four count.
    if (color.value.type() != ElementType::U8 || color.shape.size() != 1)
      node.builder.fail("its bad_color must be a vector of uint8");
    SmallVector<int64_t> channels;
    for (int64_t i = 0; i < std::min<int64_t>(color.shape[0], 4); ++i)
      channels.push_back(color.value.integerAt(std::min(i, color.value.size() - 1)));
    more.bad_color = node.builder.getDenseI64ArrayAttr(channels);
  }
  StringRef tag = constantString(node, 0);
  node.output(summarize(node, SummaryKind::Image, tag, node.input(1), more));
}

static void convertAudioSummary(NodeContext &node) {
  double rate = node.real("sample_rate", 0);
  if (node.numInputs() > 2) {
    auto constant = node.input(2).getDefiningOp<ConstantOp>();
    auto given = constant ? dyn_cast<DenseFPElementsAttr>(constant.getValue()) : nullptr;
    if (!given || given.size() != 1)
      node.builder.fail("its sample rate must be one number that is known before the run");
    rate = (*given.begin()).convertToDouble();
  }
  SummaryOp::Properties more;
  more.limit = node.builder.getI64IntegerAttr(node.integer("max_outputs", 3));
  more.rate = node.builder.getF64FloatAttr(rate);
  StringRef tag = constantString(node, 0);
  node.output(summarize(node, SummaryKind::Audio, tag, node.input(1), more));
}

/// The first version has no tag, and TensorBoard takes the node's name for one.
static void convertTensorSummary(NodeContext &node) {
  bool hasTag = node.node.op() != "TensorSummary";
  SummaryOp::Properties more;
  more.metadata = node.builder.getStringAttr(hasTag ? constantString(node, 2) : "");
  StringRef tag = hasTag ? constantString(node, 0) : StringRef(node.node.name());
  node.output(summarize(node, SummaryKind::Whole, tag, node.input(hasTag ? 1 : 0), more));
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
  table.add("ImageSummary", convertImageSummary);
  table.add("AudioSummary AudioSummaryV2", convertAudioSummary);
  table.add("TensorSummary TensorSummaryV2", convertTensorSummary);
  table.add("MergeSummary",
            [](NodeContext &node) { outputMerged(node, node.inputRange(0, node.numInputs())); });
  table.add("SaveV2", convertSave);
  table.add("RestoreV2", convertRestore);
  table.add("MergeV2Checkpoints", convertMerge);
  table.add("ShardedFilename", convertShardedFilename);
  table.add("InitializeTableFromTextFile InitializeTableFromTextFileV2", convertTableFromFile);
}

} // namespace dtf::import::tensorflow
