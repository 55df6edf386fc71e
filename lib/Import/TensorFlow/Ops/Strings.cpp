// Editing, matching, splitting and joining strings.

#include "Operands.h"

using namespace mlir;

namespace dtf::import::tensorflow {

using namespace operands;

static Expr textOf(NodeContext &node, const std::string &attribute) {
  return node.builder.constant(
      DenseElementsAttr::get(stringsOf(node, {}), StringRef(node.attribute(attribute).s())));
}

static bool countsCharacters(NodeContext &node) {
  std::string unit = node.text("unit");
  if (!unit.empty() && unit != "BYTE" && unit != "UTF8_CHAR")
    node.builder.fail("its unit must be BYTE or UTF8_CHAR, not '", unit, "'");
  return unit == "UTF8_CHAR";
}

template <StringEdit edit>
static void convertEdit(NodeContext &node) {
  std::string encoding = node.text("encoding");
  if (!encoding.empty() && encoding != "utf-8")
    node.builder.fail("its encoding must be 'utf-8' or empty, not '", encoding, "'");
  Expr x = node.input(0);
  node.output(node.builder.typed<EditStringsOp>(x.type(), edit, x, !encoding.empty()));
}

static void convertLength(NodeContext &node) {
  Expr x = node.input(0);
  node.output(
      node.builder
          .typed<StringLengthOp>(integersOf(node, x.type().getShape()), x, countsCharacters(node))
          .to(node.builder.getI32Type()));
}

static void convertSubstr(NodeContext &node) {
  Expr x = node.input(0);
  Expr start = node.input(1).wide();
  Expr length = ofRank(node, 2, start.rank()).wide();
  for (int64_t axis : llvm::seq(start.rank()))
    node.check(
        start.dim(axis).compare(Comparison::Equal, length.dim(axis)),
        "the positions and the lengths differ in size:", {start.dim(axis), length.dim(axis)});
  if (start.rank() > 0) {
    Exprs shape = (x.positions() + start).shape();
    x = x.broadcast(shape);
    start = start.broadcast(shape);
    length = length.broadcast(shape);
  }
  node.output(node.builder.typed<SubstringOp>(x.type(), x, start, length, countsCharacters(node)));
}

/// The static forms have as attributes what the others have as inputs.
static Expr regexOperand(NodeContext &node, size_t index, const std::string &attribute) {
  return StringRef(node.node.op()).starts_with("Static") ? textOf(node, attribute)
                                                         : ofRank(node, index, 0);
}

static void convertFullMatch(NodeContext &node) {
  Expr x = node.input(0);
  node.output(node.builder.typed<RegexMatchOp>(x.type().clone(node.builder.getI1Type()), x,
                                               regexOperand(node, 1, "pattern")));
}

static void convertReplace(NodeContext &node) {
  Expr x = node.input(0);
  Expr pattern = regexOperand(node, 1, "pattern");
  node.output(node.builder.typed<RegexReplaceOp>(
      x.type(), x, pattern, regexOperand(node, 2, "rewrite"), !node.flag("replace_global", true)));
}

static void convertStringSplit(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Expr x = ofRank(node, 0, 1);
  bool cutsAtBytes = node.node.op() == "StringSplit";
  int64_t limit = node.integer("maxsplit", -1);
  auto op = builder.emit<SplitStringsOp>(
      integersOf(node, {kOpen, 2}), stringsOf(node, {kOpen}), integersOf(node, {2}), x,
      ofRank(node, 1, 0), cutsAtBytes, cutsAtBytes && node.flag("skip_empty", true),
      limit >= 0 ? builder.getI64IntegerAttr(limit) : IntegerAttr());
  node.output(op.getIndices());
  node.output(op.getValues());
  // The number of rows is the input's, which later shapes can then be traced to.
  node.output(builder.pack({x.dim(0), scalarsOf(builder(op.getShape()))[1]}, builder.getI64Type()));
}

/// Joins along the first `numAxes` axes, which `segments` has flattened.
static Expr joinSegments(NodeContext &node, Expr x, int64_t numAxes, Expr segments, Expr count) {
  Expr rows = x.reshape({x.count(llvm::to_vector(llvm::seq(numAxes))),
                         x.count(llvm::to_vector(llvm::seq(numAxes, x.rank())))});
  return node.builder.typed<JoinSegmentsOp>(stringsOf(node, {kOpen, rows.type().getDimSize(1)}),
                                            rows, segments, count, node.text("separator"));
}

static void convertReduceJoin(NodeContext &node) {
  Expr x = node.input(0);
  SetVector<int64_t> joined;
  for (int64_t axis : node.constants(1))
    if (!joined.insert(node.axis(axis, x.rank())))
      node.builder.fail("it names axis ", axis, " twice");
  // The axis that is named first is joined first, and so varies fastest.
  auto order = llvm::to_vector(llvm::reverse(joined));
  Expr zeros = node.builder.integer(0).broadcast(x.count(order));
  Exprs shape;
  for (int64_t axis : llvm::seq(x.rank())) {
    if (!joined.contains(axis)) {
      order.push_back(axis);
      shape.push_back(x.dim(axis));
    } else if (node.flag("keep_dims")) {
      shape.push_back(node.builder.integer(1));
    }
  }
  node.output(
      joinSegments(node, x.transpose(order), std::ssize(joined), zeros, node.builder.integer(1))
          .reshape(shape));
}

static void convertSegmentJoin(NodeContext &node) {
  Expr segments = node.input(1).wide();
  Expr x = ofLeastRank(node, 0, segments.rank());
  for (int64_t axis : llvm::seq(segments.rank()))
    node.check(
        x.dim(axis).compare(Comparison::Equal, segments.dim(axis)),
        "the strings and the segment ids differ in size:", {x.dim(axis), segments.dim(axis)});
  Exprs shape{ofRank(node, 2, 0).wide()};
  llvm::append_range(shape, llvm::drop_begin(x.shape(), segments.rank()));
  if (node.text("separator").empty()) {
    node.output(
        joinSegments(node, x, segments.rank(), segments.flatten(), shape[0]).reshape(shape));
    return;
  }
  // TensorFlow puts no separator after the empty strings that a result begins with, so those go.
  ExprBuilder &builder = node.builder;
  node.checkIndices(segments, shape[0], "a segment id");
  Expr width = x.count(llvm::to_vector(llvm::seq(segments.rank(), x.rank())));
  Expr count = shape[0] * width;
  Expr targets = segments.flatten().expandDims(1) * width;
  targets = (targets + builder.iota(width, width.element())).flatten();
  x = x.flatten();
  Expr lengths = builder.typed<StringLengthOp>(integersOf(node, x.type().getShape()), x);
  Expr places = x.positions(), never = builder.integer(INT64_MAX);
  Expr firsts = never.broadcast(count).scatter(
      Combining::Min, targets, lengths.compare(Comparison::Greater, 0).select(places, never));
  Expr kept =
      builder.make<NonzeroOp>(places.compare(Comparison::GreaterEqual, firsts.gather(targets)))
          .squeeze(1);
  x = x.gather(kept);
  node.output(joinSegments(node, x, 1, targets.gather(kept), count).reshape(shape));
}

static void convertNgrams(NodeContext &node) {
  Expr words = ofRank(node, 0, 1);
  Expr splits = ofRank(node, 1, 1);
  auto op = node.builder.emit<NgramsOp>(
      stringsOf(node, {kOpen}), integersOf(node, splits.type().getShape()), words, splits.wide(),
      node.integers("ngram_widths"), node.text("separator"), node.integer("pad_width"),
      node.text("left_pad"), node.text("right_pad"), node.flag("preserve_short_sequences"));
  node.output(op.getNgrams());
  node.output(node.builder(op.getNgramSplits()).to(splits.element()));
}

static UnicodeErrors errorsOf(NodeContext &node, const std::string &encodingAttribute) {
  std::string encoding = node.text(encodingAttribute);
  if (!StringRef(encoding).equals_insensitive("utf-8") &&
      !StringRef(encoding).equals_insensitive("utf8"))
    node.builder.fail(unimplemented("the encoding '", std::string(encoding),
                                    "' is not supported, but only UTF-8"));
  std::string name = node.node.attribute("errors") ? node.text("errors") : "replace";
  std::optional<UnicodeErrors> errors = symbolizeUnicodeErrors(name);
  if (!errors)
    node.builder.fail("its errors must be 'strict', 'replace' or 'ignore', not '", name, "'");
  return *errors;
}

static int64_t replacementOf(NodeContext &node) { return node.integer("replacement_char", 0xFFFD); }

static void convertUnicodeDecode(NodeContext &node) {
  Expr x = node.input(0).flatten();
  int64_t rows = x.type().getDimSize(0);
  RankedTensorType starts = integersOf(node, {kOpen});
  auto op = node.builder.emit<DecodeUtf8Op>(integersOf(node, {rows == kOpen ? kOpen : rows + 1}),
                                            starts.clone(node.builder.getI32Type()), starts, x,
                                            errorsOf(node, "input_encoding"), replacementOf(node),
                                            node.flag("replace_control_characters"));
  node.output(node.builder(op.getSplits()).to(node.element("Tsplits", tf::DT_INT64)));
  node.output(op.getPoints());
  if (node.node.op() == "UnicodeDecodeWithOffsets")
    node.output(op.getStarts());
}

static void convertUnicodeEncode(NodeContext &node) {
  Expr points = ofRank(node, 0, 1);
  Expr splits = ofRank(node, 1, 1).wide();
  int64_t numSplits = splits.type().getDimSize(0);
  node.output(node.builder.typed<EncodeUtf8Op>(
      stringsOf(node, {numSplits > 0 ? numSplits - 1 : kOpen}), points, splits,
      errorsOf(node, "output_encoding"), replacementOf(node)));
}

void addStringOps(ConverterTable &table) {
  table.add("StringLower", convertEdit<StringEdit::Lower>);
  table.add("StringUpper", convertEdit<StringEdit::Upper>);
  table.add("StringStrip", convertEdit<StringEdit::Strip>);
  table.add("StringLength", convertLength);
  table.add("Substr", convertSubstr);
  table.add("RegexFullMatch StaticRegexFullMatch", convertFullMatch);
  table.add("RegexReplace StaticRegexReplace", convertReplace);
  table.add("StringSplit StringSplitV2", convertStringSplit);
  table.add("ReduceJoin", convertReduceJoin);
  table.add("UnsortedSegmentJoin", convertSegmentJoin);
  table.add("StringNGrams", convertNgrams);
  table.add("UnicodeDecode UnicodeDecodeWithOffsets", convertUnicodeDecode);
  table.add("UnicodeEncode", convertUnicodeEncode);
}

} // namespace dtf::import::tensorflow
