// CSV, numbers, raw bytes, serialised tensors, images and files.

#include "../UnknownRanks.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static void convertDecodeCsv(NodeContext &node) {
  Expr rows = node.input(0);
  SmallVector<Value> defaults = node.inputRange(1, node.numInputs() - 1);
  auto types = llvm::map_to_vector(defaults, [&](Value given) -> Type {
    return rows.type().clone(getElementTypeOrSelf(given));
  });
  auto op = node.builder.emit<ParseCsvOp>(
      types, rows, defaults, node.node.attribute("field_delim") ? node.text("field_delim") : ",",
      node.text("na_value"), node.integers("select_cols"), !node.flag("use_quote_delim", true));
  for (Value column : op.getValues())
    node.output(column);
}

static void convertStringToNumber(NodeContext &node) {
  Expr texts = node.input(0);
  node.output(node.builder.typed<ParseNumberOp>(
      texts.type().clone(node.element("out_type", tf::DT_FLOAT)), texts));
}

static void convertDecodeRaw(NodeContext &node) {
  Expr strings = node.input(0);
  Type element = node.element("out_type");
  SmallVector<int64_t> shape(strings.type().getShape());
  shape.push_back(ShapedType::kDynamic);
  Value length;
  if (node.numInputs() > 1) {
    length = node.input(1).wide();
    auto width = static_cast<int64_t>(sizeOf(toElementType(element)));
    if (int64_t known = splatIntegerOf(length).value_or(0); known > 0 && known % width == 0)
      shape.back() = known / width;
  }
  node.output(node.builder.typed<DecodeRawOp>(RankedTensorType::get(shape, element), strings,
                                              length, !node.flag("little_endian", true)));
}

/// Only the bytes know the rank, so the result goes into a box.
static void convertParseTensor(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  auto op = builder.emit<ParseTensorOp>(
      RankedTensorType::get(ShapedType::kDynamic, node.element("out_type")),
      RankedTensorType::get(ShapedType::kDynamic, builder.getI64Type()), node.input(0));
  node.output(
      builder.emit<BoxOp>(unknownRankType(builder.getContext()), op.getElements(), op.getShape()));
}

static Expr decodedImageOf(NodeContext &node) {
  constexpr int64_t open = ShapedType::kDynamic;
  int64_t channels = node.integer("channels");
  Expr bytes = node.input(0);
  Value window = node.numInputs() > 1 ? node.input(1).wide() : Value();
  Type type = RankedTensorType::get({open, open, channels > 0 ? channels : open},
                                    node.element("dtype", tf::DT_UINT8));
  return node.builder.typed<DecodeImageOp>(type, bytes, window, channels, node.integer("ratio", 1),
                                           node.text("dct_method") == "INTEGER_ACCURATE",
                                           !node.flag("fancy_upscaling", true),
                                           node.flag("try_recover_truncated"));
}

static void convertJpegShape(NodeContext &node) {
  Type element = node.element("output_type", tf::DT_INT32);
  node.output(
      node.builder.pack(decodedImageOf(node).shape(), node.builder.getI64Type()).to(element));
}

/// TensorFlow 1's `decode_image` has a branch for each format. Those for GIF and BMP fail if they
/// are taken, and until then have the rank of the others.
static void convertOtherImage(NodeContext &node) {
  if (node.control.guard.empty())
    node.builder.fail(unimplemented("only JPEG and PNG images are supported"));
  node.check(node.builder.integer(0, node.builder.getI1Type()),
             "only JPEG and PNG images are supported");
  node.output(decodedImageOf(node));
}

static void convertReadFile(NodeContext &node) {
  Expr path = node.input(0);
  auto op = node.builder.emit<ReadFileOp>(path, node.after());
  node.happened(op.getDone());
  node.output(op.getResult());
}

static void convertMatchFiles(NodeContext &node) {
  Expr patterns = node.input(0);
  auto op =
      node.builder.emit<MatchFilesOp>(patterns.type().clone(ShapedType::kDynamic),
                                      node.builder.getType<TokenType>(), patterns, node.after());
  node.happened(op.getDone());
  node.output(op.getResult());
}

void addParserOps(ConverterTable &table) {
  table.add("DecodeCSV", convertDecodeCsv);
  table.add("StringToNumber", convertStringToNumber);
  table.add("DecodeRaw DecodePaddedRaw", convertDecodeRaw);
  table.add("ParseTensor", convertParseTensor);
  table.add("DecodeJpeg DecodeAndCropJpeg DecodePng DecodeImage",
            [](NodeContext &node) { node.output(decodedImageOf(node)); });
  table.add("ExtractJpegShape", convertJpegShape);
  table.add("DecodeGif DecodeBmp", convertOtherImage);
  table.add("ReadFile", convertReadFile);
  table.add("MatchingFiles", convertMatchFiles);
}

} // namespace dtf::import::tensorflow
