#include "Complex.h"

#include "../GraphImporter.h"
#include "../Protos.h"
#include "Operands.h"

using namespace mlir;

namespace dtf::import::tensorflow {

Complex complexInput(NodeContext &node, size_t index) {
  Expr both = operands::ofLeastRank(node, index, 1);
  auto part = [&](int which) {
    return both.sliceAlong(0, node.builder.integer(which), node.builder.integer(1)).squeeze(0);
  };
  return {part(0), part(1)};
}

void outputComplex(NodeContext &node, const Complex &z) {
  Exprs shape = (z.real + z.imaginary).shape();
  node.output(node.builder.make<PackOp>(
      ValueRange{z.real.broadcast(shape), z.imaginary.broadcast(shape)}, 0));
}

/// What `plain` gives for one part of the first `count` inputs.
static Exprs convertPart(NodeContext &node, const Converter &plain, size_t count,
                         Expr Complex::*part) {
  NodeContext own = node;
  for (size_t i = 0; i < std::min(count, node.numInputs()); ++i)
    own.inputs[i].value = complexInput(node, i).*part;
  plain(own);
  node.control = own.control;
  return llvm::map_to_vector(own.outputs,
                             [&](const Flow &each) { return node.builder(each.value); });
}

static void convertComplexCast(NodeContext &node) {
  tf::DataType wanted = node.attribute("DstT").type();
  bool hasParts = isComplex(node.attribute("SrcT").type());
  if (!isComplex(wanted)) {
    node.output(complexInput(node, 0).real.to(node.element("DstT")));
    return;
  }
  Complex z = hasParts ? complexInput(node, 0) : Complex{node.input(0), node.input(0).like(0)};
  Type part = wanted == tf::DT_COMPLEX64 ? node.builder.getF32Type() : node.builder.getF64Type();
  outputComplex(node, z.map([&](Expr x) { return x.to(part); }));
}

/// Its elements are stored as pairs of reals, and a short list goes on with its last.
static void convertComplexConstant(NodeContext &node) {
  const tf::TensorProto &given = node.attribute("value").tensor();
  bool isSingle = given.dtype() == tf::DT_COMPLEX64;
  const WireReader &wire = node.importer.state.model.wire;
  tf::TensorProto pairs;
  pairs.set_dtype(isSingle ? tf::DT_FLOAT : tf::DT_DOUBLE);
  pairs.set_tensor_content(given.tensor_content());
  *pairs.mutable_float_val() = given.scomplex_val();
  *pairs.mutable_double_val() = given.dcomplex_val();
  Shape shape = decodeShape(given.tensor_shape()).value_or(Shape{kOpenDim});
  int64_t count = checkedProduct(shape).value_or(-1);
  int64_t listed =
      given.tensor_content().empty()
          ? std::max(std::max(given.scomplex_val_size(), given.dcomplex_val_size()) / 2, 1)
          : count;
  for (int64_t size : {listed, int64_t{2}})
    pairs.mutable_tensor_shape()->add_dim()->set_size(size);
  DecodedTensor decoded = node.orFail(decodeTensor(pairs, wire));
  ExprBuilder &builder = node.builder;
  Expr table = builder.constant(fromTensor(builder.getContext(), decoded.value))
                   .broadcast({builder.integer(listed), builder.integer(2)});
  Expr rows =
      apply<MinimumOp>(builder.iota(builder.integer(count), builder.getI64Type()), listed - 1);
  Exprs sizes = llvm::map_to_vector(shape, [&](int64_t size) { return builder.integer(size); });
  node.output(table.transpose({1, 0}).gather(rows.reshape(sizes), 1));
}

Converter withComplexNumbers(const Node &node, const Converter &plain) {
  StringRef op = node.op();
  auto isAmong = [&](StringRef ops) { return llvm::is_contained(llvm::split(ops, ' '), op); };
  auto namesComplex = [](const auto &each) { return isComplex(each.second.type()); };
  if (std::none_of(node.def->attr().begin(), node.def->attr().end(), namesComplex) ||
      op.contains("FFT") ||
      isAmong("Complex Real Imag ComplexAbs Angle Conj Identity StopGradient"))
    return plain;
  if (op == "Cast")
    return convertComplexCast;
  if (op == "Mul")
    return [](NodeContext &own) {
      Complex first = complexInput(own, 0);
      outputComplex(own, first * complexInput(own, 1));
    };
  if (op == "Exp")
    return [](NodeContext &own) {
      Complex z = complexInput(own, 0);
      Expr size = apply<ExpOp>(z.real);
      outputComplex(own, {size * apply<CosOp>(z.imaginary), size * apply<SinOp>(z.imaginary)});
    };
  if (op == "Const")
    return convertComplexConstant;
  if (isAmong("Shape Size Rank"))
    return [plain](NodeContext &own) { own.output(convertPart(own, plain, 1, &Complex::real)[0]); };
  // These do the same to both parts.
  size_t count = isAmong("Add AddV2 AddN Sub Pack") ? node.inputs.size()
                 : op == "ConcatV2"
                     ? node.inputs.size() - 1
                     : isAmong("Neg Reshape Transpose ExpandDims Squeeze Slice StridedSlice "
                               "GatherV2 Pad Tile ReverseV2 Roll Unpack Sum Mean ZerosLike");
  return [plain, count](NodeContext &own) {
    if (count == 0)
      own.builder.fail(unimplemented(own.node.op(), " is not supported on complex numbers"));
    Exprs reals = convertPart(own, plain, count, &Complex::real);
    for (auto [real, imaginary] :
         llvm::zip(reals, convertPart(own, plain, count, &Complex::imaginary)))
      outputComplex(own, {real, imaginary});
  };
}

void addComplexOps(ConverterTable &table) {
  table.add("Complex",
            [](NodeContext &node) { outputComplex(node, {node.input(0), node.input(1)}); });
  table.add("Real", [](NodeContext &node) { node.output(complexInput(node, 0).real); });
  table.add("Imag", [](NodeContext &node) { node.output(complexInput(node, 0).imaginary); });
  table.add("Conj", [](NodeContext &node) {
    Complex z = complexInput(node, 0);
    outputComplex(node, {z.real, -z.imaginary});
  });
  table.add("Angle", [](NodeContext &node) {
    Complex z = complexInput(node, 0);
    node.output(apply<Atan2Op>(z.imaginary, z.real));
  });
  table.add("ComplexAbs", [](NodeContext &node) {
    // The squares of f32 numbers might overflow or vanish.
    Complex z = complexInput(node, 0);
    Complex wide = z.map([&](Expr x) { return x.to(node.builder.getF64Type()); });
    node.output(apply<SqrtOp>((wide.real * wide.real) + (wide.imaginary * wide.imaginary))
                    .to(z.real.element()));
  });
}

} // namespace dtf::import::tensorflow
