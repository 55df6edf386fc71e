// Between floats and integers, and the products that read the integers where they are.

#include "Quantization.h"
#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

/// A vector of one element means a scalar.
static Expr asParameter(Expr x) {
  return x && x.rank() == 1 && x.type().getDimSize(0) == 1 ? x.squeeze(0) : x;
}

Quantized Quantized::of(NodeContext &node, size_t data, size_t scale, size_t zero, int64_t axis) {
  Quantized own{node.input(data), asParameter(node.optional(scale)),
                asParameter(node.optional(zero))};
  own.scale = own.scale ? own.scale : node.builder.scalar(node.builder.getF32Type(), 1);
  if (own.scale.rank() > 0 || (own.zero && own.zero.rank() > 0))
    own.axis = node.axis(axis, own.data.rank());
  own.narrowBits = node.flow(data).narrowBits;
  return own;
}

Expr Quantized::spread(Expr parameters) const {
  if (blockSize > 0 && parameters.rank() > 0)
    return parameters.gather(upTo(data.dim(axis)) / blockSize, axis);
  return parameters.rank() > 1 ? parameters : along(parameters, axis, data.rank());
}

Expr Quantized::centered() const {
  Type wide = data.builder().getI32Type();
  return zero ? data.to(wide) - spread(zero).to(wide) : data.to(wide);
}

Expr Quantized::dequantize() const {
  Expr factor = widen(spread(scale));
  return (centered().to(factor.element()) * factor).to(scale.element());
}

Expr Quantized::quantize(Expr floats, Type element) const {
  Expr divisor = spread(scale);
  return round(widen(floats.to(divisor.element()) / divisor), element);
}

Expr Quantized::round(Expr steps, Type element) const {
  if (!isa<IntegerType>(element) || element.getIntOrFloatBitWidth() > 16)
    steps.builder().fail(
        unimplemented("quantizing to ", toElementType(element), " is not supported"));
  int range = 1 << (narrowBits > 0 ? narrowBits : element.getIntOrFloatBitWidth());
  int least = element.isUnsignedInteger() ? 0 : -range / 2;
  auto within = [&](Expr x, int64_t first) {
    return clamp(x, x.like(static_cast<double>(first)),
                 x.like(static_cast<double>(first + range - 1)));
  };
  steps = apply<RoundOp>(steps);
  std::optional<int64_t> known = zero ? splatIntegerOf(zero.wide()) : 0;
  if (!known || (zero && zero.rank() > 0))
    return within(steps + spread(zero).to(steps.element()), least).to(element);
  // The zero comes last, so that `requantize` finds the centered steps.
  steps = within(steps, least - *known);
  return (*known == 0 ? steps : steps + static_cast<double>(*known)).to(element);
}

/// Undoes `unpackBits` for a matrix.
static Expr packBits(Expr numbers, int64_t bits) {
  if (bits == 8)
    return numbers;
  ExprBuilder &builder = numbers.builder();
  int64_t perByte = 8 / bits, count = llvm::divideCeilSigned(numbers.type().getDimSize(1), perByte);
  numbers =
      padAlong(numbers, 1, builder.integer(0), (count * perByte) - numbers.dim(1), numbers.like(0));
  Expr shifts = builder.iota(builder.integer(perByte), numbers.element()) * bits;
  return apply<ShiftLeftOp>(
             regroup(numbers, 1, 1, {builder.integer(count), builder.integer(perByte)}), shifts)
      .reduce(Reduction::Sum, 2);
}

Expr Quantized::multiply(Expr rows, bool isTransposed) const {
  ExprBuilder &builder = rows.builder();
  int64_t bits = narrowBits > 0 ? narrowBits : 8, deep = isTransposed ? 1 : 0;
  if (data.rank() != 2 || !data.type().hasStaticShape() || !data.element().isInteger(8) ||
      rows.rank() == 0 || rows.element() != scale.element() || !isFromConstants(data))
    return {};
  int64_t depth = data.type().getDimSize(deep), block = blockSize > 0 ? blockSize : depth;
  bool changes = scale.rank() > 0 || (zero && zero.rank() > 0);
  if (depth == 0 || depth % block != 0 || block * bits % 8 != 0 ||
      (changes && (axis == deep) != (blockSize > 0)) ||
      (blockSize == 0 && std::max(scale.rank(), zero ? zero.rank() : 0) > 1))
    return {};
  Expr columns = data.dim(1 - deep), blocks = builder.integer(depth / block);
  auto byColumns = [&](Expr x) { return x.rank() == 2 ? x.moveAxes(deep, 1, 1) : along(x, 0, 2); };
  auto withoutSign = [&](Expr x) {
    Type byte = builder.getIntegerType(8, /*isSigned=*/false);
    return x.element() == byte ? x : (x.to(builder.getI32Type()) + (1 << (bits - 1))).to(byte);
  };
  // Without a zero, it is the middle of the range, as that of signed integers is.
  Expr zeros = zero ? zero : data.like(0);
  bool isMiddle = splatIntegerOf(withoutSign(zeros).wide()) == 1 << (bits - 1);
  return builder.make<QuantizedMatmulOp>(
      withSize(rows, rows.rank() - 1, depth),
      packBits(withoutSign(byColumns(data)), bits)
          .reshape({columns, blocks, builder.integer(block * bits / 8)}),
      byColumns(scale).broadcast({columns, blocks}),
      isMiddle ? Expr()
               : packBits(withoutSign(byColumns(zeros)).broadcast({columns, blocks}), bits),
      bits, /*rounding=*/false);
}

Expr Quantized::gather(Expr indices, int64_t along) const {
  if (blockSize > 0 && axis == along)
    return {};
  Quantized rows = *this;
  rows.data = data.gather(indices, along);
  rows.axis += axis > along ? indices.rank() - 1 : 0;
  for (Expr *parameters : {&rows.scale, &rows.zero}) {
    if (!*parameters || parameters->rank() == 0)
      continue;
    if (blockSize > 0)
      *parameters = parameters->gather(indices, along);
    else if (axis == along)
      *parameters = onnx::along(*parameters, axis, data.rank())
                        .broadcast(shapeWith(data.like(0).expandDims(axesFrom(0, data.rank())),
                                             axis, data.dim(axis)))
                        .gather(indices, along);
  }
  return rows.dequantize();
}

static Quantized withGranularity(NodeContext &node) {
  Quantized own = Quantized::of(node, 0, 1, 2, node.integer("axis", 1));
  own.blockSize = node.integer("block_size", 0) == 0 ? 0 : node.count("block_size");
  if (own.scale.rank() > (own.blockSize > 0 ? own.data.rank() : 1))
    node.builder.fail("the scale ", own.scale.getType(), " does not fit ", own.data.getType());
  return own;
}

static void convertQuantizeLinear(NodeContext &node) {
  node.ignore("saturate");
  Quantized form = withGranularity(node);
  form.scale = form.scale.to(node.element("precision", form.scale.element()));
  Type element = node.element("output_dtype", form.zero ? form.zero.element()
                                                        : node.builder.getIntegerType(8, false));
  form.narrowBits = node.integer("output_dtype", 0) != 0
                        ? DataType::decode(node.integer("output_dtype", 0))->narrowBits
                        : node.flow(2).narrowBits;
  // What was only dequantized has many ties, which the division settles.
  node.output(node.flow(0).quantized ? form.quantize(form.data, element)
                                     : form.requantize(form.data, element))
      .narrowBits = form.narrowBits;
}

static void convertDequantizeLinear(NodeContext &node) {
  Quantized own = withGranularity(node);
  Type element = node.element("output_dtype", own.scale.element());
  if (element != own.scale.element()) {
    own.scale = widen(own.scale);
    node.output(own.dequantize().to(element));
    return;
  }
  node.output(own.dequantize()).quantized = std::make_shared<Quantized>(own);
}

Quantized quantizeDynamically(Expr x) {
  Type byte = x.builder().getIntegerType(8, /*isSigned=*/false);
  // Reducing the rows first lets threads share the work.
  auto extreme = [&](Reduction which) {
    return (x.rank() > 1 ? x.reduce(which, x.rank() - 1) : x).reduceAll(which);
  };
  Expr least = apply<MinimumOp>(extreme(Reduction::Min), 0),
       most = apply<MaximumOp>(extreme(Reduction::Max), 0);
  Expr scale = most.compare(Comparison::Equal, least).select(x.like(1), (most - least) / 255);
  Quantized form{x, scale, apply<RoundOp>(clamp(-least / scale, x.like(0), x.like(255))).to(byte)};
  form.data = form.quantize(x, byte);
  return form;
}

static void convertDynamicQuantizeLinear(NodeContext &node) {
  Quantized form = quantizeDynamically(node.input(0));
  for (Expr part : {form.data, form.scale, form.zero})
    node.output(part);
}

static void convertMatMulNBits(NodeContext &node) {
  // With this level, the model asks for its rows to be rounded to bytes.
  constexpr int64_t levelOfBytes = 4;
  bool isRounding = node.integer("accuracy_level", 0) == levelOfBytes;
  if (node.flag("weight_prepacked"))
    node.refuse("a MatMulNBits whose weights are packed for a GPU");
  ExprBuilder &builder = node.builder;
  int64_t bits = node.count("bits", 4), depth = node.count("K"), block = node.count("block_size");
  if (bits != 2 && bits != 4 && bits != 8)
    node.refuse("a MatMulNBits with ", bits, " bits");
  int64_t count = llvm::divideCeilSigned(depth, block);
  Expr columns = builder.integer(node.count("N")), blocks = builder.integer(count),
       rows = node.input(0);
  int64_t last = node.axis(-1, rows.rank());
  rows = padAlong(withSize(rows, last, depth), last, builder.integer(0),
                  builder.integer((count * block) - depth), rows.like(0));
  Expr weights = node.input(1).reshape({columns, blocks, builder.integer(block * bits / 8)});
  Expr scales = node.input(2).reshape({columns, blocks}), zeros = node.optional(3);
  bool isPacked = zeros && zeros.element().isInteger();
  if (isPacked)
    zeros = zeros.reshape({columns, builder.integer(llvm::divideCeilSigned(count * bits, 8))});
  // The kernel that rounds takes no zeros.
  if (isPacked && isRounding && bits == 4) {
    zeros = unpackBits(zeros, bits).sliceAlong(1, builder.integer(0), blocks).to(scales.element());
    isPacked = false;
  }
  Expr product = builder.make<QuantizedMatmulOp>(rows, weights, scales, isPacked ? zeros : Expr(),
                                                 bits, isRounding);
  // A zero that is a float differs from the usual one by the same for a whole block.
  if (zeros && !isPacked)
    product = product + matmul(regroup(rows, last, 1, {blocks, builder.integer(block)})
                                   .reduce(Reduction::Sum, last + 1),
                               ((1 << (bits - 1)) - zeros.reshape({columns, blocks})) * scales,
                               false, true);
  node.output(node.has(5) ? product + node.input(5, 1) : product);
}

static void convertGatherBlockQuantized(NodeContext &node) {
  Quantized table = Quantized::of(node, 0, 2, 3, node.integer("quantize_axis", 1));
  table.blockSize = node.count("block_size", 128);
  int64_t bits = node.count("bits", 4),
          along = node.axis(node.integer("gather_axis", 0), table.data.rank());
  Expr indices = wrapped(node.input(1), table.data.dim(along));
  if (table.axis == along || table.scale.rank() != table.data.rank() || 8 % bits != 0)
    node.refuse("this form of GatherBlockQuantized");
  if (table.narrowBits > 0) {
    node.output(table.gather(indices, along));
    return;
  }
  // Bytes hold several numbers along their last axis, and only the gathered ones are unpacked.
  Quantized rows{unpackBits(table.data.gather(indices, along), bits),
                 table.scale.gather(indices, along),
                 table.zero ? unpackBits(table.zero.gather(indices, along), bits)
                            : table.data.like(1 << (bits - 1)),
                 table.axis + (table.axis > along ? indices.rank() - 1 : 0), table.blockSize};
  node.output(rows.dequantize());
}

void addQuantizationOps(ConverterTable &table) {
  table.add("QuantizeLinear ms.QuantizeLinear", convertQuantizeLinear);
  table.add("DequantizeLinear ms.DequantizeLinear", convertDequantizeLinear);
  table.add("DynamicQuantizeLinear", convertDynamicQuantizeLinear);
  table.add("ms.MatMulNBits", convertMatMulNBits);
  table.add("ms.GatherBlockQuantized", convertGatherBlockQuantized);
}

} // namespace dtf::import::onnx
