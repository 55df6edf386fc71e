#include "dtf/Dialect/Gpu/Roles.h"
#include "dtf/Dialect/Optimizers.h"
#include "dtf/Support/Tiles.h"
#include "dtf/Transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "dtf/Transforms/Passes.h.inc"

/// Sums of 16-bit floats are made in f32.
static Expr widened(Expr x) {
  return isa<Float16Type, BFloat16Type>(x.element()) ? x.to(x.builder().getF32Type()) : x;
}

static Expr alongRows(Reduction reduction, Expr x) {
  return x.reduce(reduction, x.rank() - 1, /*keepDims=*/true);
}

static Expr softmax(Expr x) {
  Expr powers = apply<ExpOp>(x - alongRows(Reduction::Max, x));
  return powers * (1 / alongRows(Reduction::Sum, powers));
}

static Expr logSoftmax(Expr x) {
  if (gpu::isForGpu(x.builder().getInsertionBlock()->getParentOp()) &&
      !gpu::rowsFitRegisters(x.type()))
    return apply<LogSoftmaxOp>(x);
  Expr shifted = x - alongRows(Reduction::Max, x);
  return shifted - apply<LogOp>(alongRows(Reduction::Sum, apply<ExpOp>(shifted)));
}

/// The least index at which the extreme occurs.
static Expr indexOf(Reduction extreme, Expr x, int64_t axis) {
  if (isa<FloatType>(x.element()))
    x = x.compare(Comparison::Equal, x)
            .select(x, x.like(extreme == Reduction::Max ? -HUGE_VAL : HUGE_VAL));
  Expr size = x.dim(axis);
  Expr indices = x.builder().iota(size, size.element()).expandDims(axesBut(axis, x.rank()));
  return x.compare(Comparison::Equal, x.reduce(extreme, axis, /*keepDims=*/true))
      .select(indices, x.builder().integer(INT64_MAX))
      .reduce(Reduction::Min, axis);
}

/// Returns nothing if the reduction is fine as it is.
static Expr decomposeReduction(ReduceOp op, ExprBuilder &builder) {
  constexpr int64_t elementsWorthThreads = 1 << 17;
  Expr input = builder(op.getInput());
  ArrayRef<int64_t> axes = op.getAxes();
  bool isMean = op.getReduction() == Reduction::Mean;
  Reduction reduction = isMean ? Reduction::Sum : op.getReduction();
  // Threads share a reduction's parallel loops. One to a scalar has none, and one to an image's
  // channels would have each thread go through all of it. So the first axis is left until last.
  int64_t perItem = input.rank() > 1
                        ? knownBytesOf(input.type().clone(input.type().getShape().drop_front(),
                                                          builder.getI8Type()))
                        : 0;
  bool splits = axes.size() > 1 &&
                llvm::all_of(llvm::seq(input.rank() - 1),
                             [&](int64_t axis) { return llvm::is_contained(axes, axis); }) &&
                (input.type().isDynamicDim(0) ? 32 : input.type().getDimSize(0)) * perItem >=
                    elementsWorthThreads;
  if (!isMean && !splits && !isa<Float16Type, BFloat16Type>(input.element()))
    return {};
  Expr wide = isMean && isa<IntegerType>(input.element()) && !input.element().isInteger(64)
                  ? input.to(builder.getI64Type())
                  : widened(input);
  Expr total =
      splits ? wide.reduce(reduction,
                           llvm::filter_to_vector(axes, [](int64_t axis) { return axis > 0; }))
                   .reduce(reduction, 0)
             : wide.reduce(reduction, axes);
  return isMean ? total / input.count(axes).to(total.element()) : total;
}

/// A small whole exponent is a few multiplications.
static Expr decomposePower(PowOp op, ExprBuilder &builder) {
  APFloat exponent(0.0);
  if (typeOf(op.getRhs()).getRank() > 0 || !matchPattern(op.getRhs(), m_ConstantFloat(&exponent)))
    return {};
  double count = exponent.convertToDouble();
  if (count != 2 && count != 3 && count != 4)
    return {};
  Expr x = widened(builder(op.getLhs()));
  Expr square = x * x;
  return count == 2 ? square : square * (count == 3 ? x : square);
}

/// The runtime computes in four element types. An op on any other is done in a wider one.
static Expr inWideType(Operation *op, ExprBuilder &builder) {
  RankedTensorType type = typeOf(op->getResult(0));
  Type element = type.getElementType();
  if (llvm::is_contained(tiles::kElementTypes, toElementType(element)))
    return {};
  Type wide = isa<FloatType>(element)
                  ? Type(builder.getF32Type())
                  : builder.getIntegerType(element.getIntOrFloatBitWidth() < 32 ? 32 : 64);
  IRMapping operands;
  for (Value operand : op->getOperands())
    if (getElementTypeOrSelf(operand) == element)
      operands.map(operand, builder(operand).to(wide));
  Operation *copy = builder.clone(*op, operands);
  copy->getResult(0).setType(type.clone(wide));
  return builder(copy->getResult(0));
}

/// A maximum starts from the lowest finite value, which must be that of the type that was asked
/// for.
static Expr decomposePool(PoolOp op, ExprBuilder &builder) {
  Expr wide = inWideType(op, builder);
  auto real = dyn_cast<FloatType>(op.getType().getElementType());
  if (!wide || !real || op.getReduction() != Reduction::Max || op.getGuide())
    return wide;
  return apply<MaximumOp>(
      wide, APFloat::getLargest(real.getFloatSemantics(), /*Negative=*/true).convertToDouble());
}

/// The quotient of 16-bit floats is rounded to their type first, so that 1 over 0.1 is 10.
static Expr decomposeFloorDiv(Expr x, Expr y) {
  return isa<Float16Type, BFloat16Type>(x.element()) ? apply<FloorOp>(x / y) : Expr();
}

static Exprs declaredShapeOf(Operation *op, ExprBuilder &builder) {
  auto open = cast<SizedOpInterface>(op).getSizes().begin();
  return llvm::map_to_vector(typeOf(op->getResult(0)).getShape(), [&](int64_t size) {
    return ShapedType::isDynamic(size) ? builder(*open++) : builder.integer(size);
  });
}

/// The depthwise kernels have one output for each channel. For several, the channels are repeated.
static Expr withoutMultiplier(Operation *op, ExprBuilder &builder) {
  Expr first = builder(op->getOperand(0));
  Expr second = builder(op->getOperand(1));
  Expr image = isa<ConvTransposeOp>(op) ? builder(op->getResult(0)) : first;
  RankedTensorType filter = typeOf(isa<ConvFilterOp>(op) ? builder(op->getResult(0)) : second);
  int64_t channels = image.type().getDimSize(3);
  if (!isa<FloatType>(image.element()) || filter.getDimSize(2) != 1 || channels < 2 ||
      filter.getDimSize(3) <= channels)
    return {};
  Window window = cast<WindowOpInterface>(op).getWindow();
  Exprs shape = isa<ConvTransposeOp>(op) ? declaredShapeOf(op, builder) : Exprs(image.shape());
  Exprs split = shape;
  split.push_back(builder.integer(filter.getDimSize(3) / channels));
  shape[3] = builder.integer(filter.getDimSize(3));
  if (isa<ConvTransposeOp>(op))
    return convTranspose(widened(first), widened(second), shape, window)
        .reshape(split)
        .reduce(Reduction::Sum, 4);
  Expr repeated = widened(image).expandDims(4).broadcast(split).reshape(shape);
  return isa<ConvOp>(op)
             ? builder.make<ConvOp>(repeated, widened(second), window)
             : convFilter(repeated, widened(second), declaredShapeOf(op, builder), window);
}

template <typename Combine, typename Op>
static void decomposeAccumulation(Op op, ExprBuilder &builder) {
  Type held = op.getVariable().getType().getHeld();
  Value change = op.getValue();
  if (!refines(change.getType(), held))
    change = builder.typed<IdentityOp>(held, change, ValueRange());
  UpdateOp update = optimizers::buildUpdate(
      builder, op.getVariable(), {}, op.getAfter(),
      [&](const Exprs &state) { return Exprs{apply<Combine>(state[0], builder(change))}; });
  op.replaceAllUsesWith(update.getDone());
  op.erase();
}

static void decompose(Operation *op) {
  if (gpu::staysWhole(op))
    return;
  ExprBuilder builder(op);
  if (auto add = dyn_cast<AssignAddOp>(op))
    return decomposeAccumulation<AddOp>(add, builder);
  if (auto subtract = dyn_cast<AssignSubOp>(op))
    return decomposeAccumulation<SubOp>(subtract, builder);
  auto operand = [&](unsigned index) { return builder(op->getOperand(index)); };
  Expr result =
      llvm::TypeSwitch<Operation *, Expr>(op)
          .Case([&](SoftmaxOp) { return softmax(widened(operand(0))); })
          .Case([&](LogSoftmaxOp) { return logSoftmax(widened(operand(0))); })
          .Case([&](CrossEntropyOp) {
            Expr logs = logSoftmax(widened(operand(0)));
            Expr terms = widened(operand(1)) * -logs;
            return terms.reduce(Reduction::Sum, terms.rank() - 1);
          })
          .Case([&](ArgMaxOp arg) {
            return indexOf(Reduction::Max, widened(operand(0)),
                           static_cast<int64_t>(arg.getAxis()));
          })
          .Case([&](ArgMinOp arg) {
            return indexOf(Reduction::Min, widened(operand(0)),
                           static_cast<int64_t>(arg.getAxis()));
          })
          .Case([&](ReduceOp reduce) { return decomposeReduction(reduce, builder); })
          .Case([&](PowOp power) { return decomposePower(power, builder); })
          .Case<ConvOp, ConvTransposeOp, ConvFilterOp>([&](Operation *) {
            Expr depthwise = withoutMultiplier(op, builder);
            return depthwise ? depthwise : inWideType(op, builder);
          })
          .Case([&](FloorDivOp) { return decomposeFloorDiv(operand(0), operand(1)); })
          .Case([&](PoolOp pooled) { return decomposePool(pooled, builder); })
          .Case<MatmulOp, UnpoolOp, ScanOp>([&](Operation *) { return inWideType(op, builder); })
          .Default([](Operation *) { return Expr(); });
  if (!result)
    return;
  RankedTensorType type = typeOf(op->getResult(0));
  op->getResult(0).replaceAllUsesWith(
      builder.typed<IdentityOp>(type, result.to(type.getElementType()), ValueRange()));
  op->erase();
}

namespace {

struct DecomposePass : impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    try {
      if (!getOperation().isExternal())
        forEachScheduledOp(getOperation().front(), decompose);
    } catch (const InvalidOp &) {
      signalPassFailure();
    }
  }
};

} // namespace
} // namespace dtf
