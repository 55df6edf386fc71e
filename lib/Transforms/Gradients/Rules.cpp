// The gradient of each op. Throughout, x is an operand, y the result and dy its adjoint.

#include "Adjoints.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace dtf::gradients {

static Expr masked(Expr mask, Expr value) { return mask.select(value, value.like(0)); }

static Expr ofUnary(Operation *op, Expr x, Expr y, Expr dy) {
  auto bell = [&] { return 2 * std::numbers::inv_sqrtpi * apply<ExpOp>(-(x * x)); };
  return llvm::TypeSwitch<Operation *, Expr>(op)
      .Case([&](NegOp) { return -dy; })
      .Case([&](AbsOp) { return dy * apply<SignOp>(x); })
      .Case([&](SqrtOp) { return masked(dy.compare(Comparison::NotEqual, 0), dy * 0.5 / y); })
      .Case([&](ExpOp) { return dy * y; })
      .Case([&](Expm1Op) { return dy * (y + 1); })
      .Case([&](LogOp) { return dy / x; })
      .Case([&](Log1pOp) { return dy / (x + 1); })
      .Case([&](SinOp) { return dy * apply<CosOp>(x); })
      .Case([&](CosOp) { return -dy * apply<SinOp>(x); })
      .Case([&](TanOp) { return dy * (1 + (y * y)); })
      .Case([&](AsinOp) { return dy / apply<SqrtOp>(1 - (x * x)); })
      .Case([&](AcosOp) { return -dy / apply<SqrtOp>(1 - (x * x)); })
      .Case([&](AtanOp) { return dy / (1 + (x * x)); })
      .Case([&](SinhOp) { return dy * apply<CoshOp>(x); })
      .Case([&](CoshOp) { return dy * apply<SinhOp>(x); })
      .Case([&](TanhOp) { return dy * (1 - (y * y)); })
      .Case([&](SigmoidOp) { return dy * y * (1 - y); })
      .Case([&](ErfOp) { return dy * bell(); })
      .Case([&](ErfcOp) { return -dy * bell(); })
      .Case([&](CastOp) { return dy.to(x.element()); })
      // Steps are flat.
      .Default([](Operation *) { return Expr(); });
}

/// The gradient of the first operand, or else the second, before it is summed to that operand's
/// shape.
static Expr ofBinary(Operation *op, bool isFirst, Expr a, Expr b, Expr y, Expr dy) {
  // A tie goes to the first.
  auto ofChoice = [&](Comparison firstWins) {
    Expr wins = a.compare(firstWins, b);
    return masked(isFirst ? wins : apply<NotOp>(wins), dy);
  };
  return llvm::TypeSwitch<Operation *, Expr>(op)
      .Case([&](AddOp) { return dy; })
      .Case([&](SubOp) { return isFirst ? dy : -dy; })
      .Case([&](MulOp) { return dy * (isFirst ? b : a); })
      .Case([&](DivOp) { return isFirst ? dy / b : -dy * y / b; })
      .Case<RemOp, FloorModOp>(
          [&](Operation *) { return isFirst ? dy : -dy * apply<RoundOp>((a - y) / b); })
      .Case([&](PowOp) {
        return isFirst ? dy * masked(b.compare(Comparison::NotEqual, 0), b * apply<PowOp>(a, b - 1))
                       : dy * y * masked(a.compare(Comparison::Greater, 0), apply<LogOp>(a));
      })
      .Case([&](MaximumOp) { return ofChoice(Comparison::GreaterEqual); })
      .Case([&](MinimumOp) { return ofChoice(Comparison::LessEqual); })
      .Case([&](Atan2Op) { return dy * (isFirst ? b : -a) / ((a * a) + (b * b)); })
      .Default([](Operation *) { return Expr(); });
}

static Expr ofReduce(ReduceOp op, Expr x, Expr y, Expr dy) {
  ArrayRef<int64_t> axes = op.getAxes();
  Expr spread = dy.expandDims(axes);
  if (op.getReduction() == Reduction::Sum)
    return spread.broadcast(x.shape());
  if (op.getReduction() == Reduction::Mean)
    return (spread / x.count(axes).to(x.element())).broadcast(x.shape());
  if (op.getReduction() != Reduction::Product) {
    // Multiplying, unlike selecting, keeps a NaN visible.
    Expr isExtreme = x.compare(Comparison::Equal, y.expandDims(axes)).to(x.element());
    return isExtreme * (spread / isExtreme.reduce(Reduction::Sum, axes, /*keepDims=*/true));
  }
  // The product of the others. Dividing the whole by x would fail wherever that is 0 or infinite.
  for (int64_t axis : axes) {
    spread =
        spread * (x.scan(Reduction::Product, axis, /*isExclusive=*/true, /*isReversed=*/false) *
                  x.scan(Reduction::Product, axis, /*isExclusive=*/true, /*isReversed=*/true));
    x = x.reduce(Reduction::Product, axis, /*keepDims=*/true);
  }
  return spread;
}

static Expr ofMatmul(MatmulOp op, bool isFirst, Expr a, Expr b, Expr dy) {
  bool flipsA = op.getTransposeA();
  bool flipsB = op.getTransposeB();
  ExprBuilder &builder = dy.builder();
  if (isFirst)
    return flipsA ? builder.make<MatmulOp>(b, dy, flipsB, true)
                  : builder.make<MatmulOp>(dy, b, false, !flipsB);
  return flipsB ? builder.make<MatmulOp>(dy, a, true, flipsA)
                : builder.make<MatmulOp>(a, dy, !flipsA, false);
}

/// The batch dimensions and the axis become one, with each batch's indices in a range of its own.
static Expr ofGather(GatherOp op, Expr table, Expr indices, Expr dy) {
  auto axis = static_cast<int64_t>(op.getAxis());
  auto batchDims = static_cast<int64_t>(op.getBatchDims());
  if (batchDims == 0)
    return dy.ungather(indices, axis, table.dim(axis));
  ExprBuilder &builder = dy.builder();
  Expr batches = table.count(llvm::to_vector(llvm::seq(batchDims)));
  Exprs batchShape(ArrayRef(table.shape()).take_front(batchDims));
  Expr offsets = (builder.iota(batches, batches.element()) * table.dim(axis)).reshape(batchShape);
  Expr flat = indices.to(offsets.element()) +
              offsets.expandDims(llvm::to_vector(llvm::seq(batchDims, indices.rank())));
  Expr sums = dy.moveAxes(axis, indices.rank() - batchDims, batchDims)
                  .ungather(flat, 0, batches * table.dim(axis));
  return sums.reshape(table.moveAxes(axis, 1, batchDims).shape()).moveAxes(batchDims, 1, axis);
}

static Expr ofSlice(SliceOp op, Expr x, Expr dy) {
  ExprBuilder &builder = dy.builder();
  for (auto [axis, start, step] : llvm::zip(llvm::seq(x.rank()), op.getStarts(), op.getSteps())) {
    if (Dims dims; step == 1 && dims.of(x, axis) == dims.of(op.getResult(), axis))
      continue;
    Expr indices =
        builder(start) + (builder.iota(dy.dim(axis), builder.getI64Type()) * builder.integer(step));
    dy = dy.ungather(indices, axis, x.dim(axis));
  }
  return dy;
}

/// The part of `dy` that came from operand `index` of a concatenation or a stack.
static Expr ofJoin(Operation *op, unsigned index, Expr dy) {
  ExprBuilder &builder = dy.builder();
  int64_t axis = op->getAttrOfType<IntegerAttr>("axis").getInt();
  auto sizeOf = [&](Value part) {
    return isa<PackOp>(op) ? builder.integer(1) : builder(part).dim(axis);
  };
  Expr start = builder.integer(0);
  for (Value earlier : op->getOperands().take_front(index))
    start = start + sizeOf(earlier);
  Expr part = dy.sliceAlong(axis, start, sizeOf(op->getOperand(index)));
  return isa<PackOp>(op) ? part.squeeze(axis) : part;
}

/// All that equal the extreme share its gradient.
static Expr ofScatteredExtreme(ScatterOp op, bool isBase, Expr dy) {
  ExprBuilder &builder = dy.builder();
  Expr indices = builder(op.getIndices());
  Expr y = builder(op.getResult());
  Expr baseWins = builder(op.getBase()).compare(Comparison::Equal, y);
  Expr rowWins = builder(op.getRows()).compare(Comparison::Equal, y.gather(indices));
  Expr share =
      dy / baseWins.to(dy.element()).scatter(Combining::Add, indices, rowWins.to(dy.element()));
  return isBase ? masked(baseWins, share) : masked(rowWins, share.gather(indices));
}

static Expr ofScatter(ScatterOp op, bool isBase, Expr dy) {
  Combining combining = op.getCombining();
  if (combining == Combining::Max || combining == Combining::Min)
    return ofScatteredExtreme(op, isBase, dy);
  Expr rows = dy.builder()(op.getRows());
  Expr indices = dy.builder()(op.getIndices());
  if (isBase)
    return combining != Combining::Replace
               ? dy
               : dy.scatter(combining, indices, rows.like(0).broadcast(rows.shape()));
  Expr taken = dy.gather(indices);
  if (combining != Combining::Replace)
    return combining == Combining::Subtract ? -taken : taken;
  // Of the rows that go to one index, only the last is left.
  Expr numbers = indices.positions();
  Expr lasts = numbers.like(0).broadcast(dy.dim(0)).scatter(combining, indices, numbers);
  Expr isLast = lasts.gather(indices).compare(Comparison::Equal, numbers);
  return masked(isLast.expandDims(llvm::to_vector(llvm::seq(indices.rank(), taken.rank()))), taken);
}

static Expr ofScan(ScanOp op, Expr x, Expr y, Expr dy) {
  auto axis = static_cast<int64_t>(op.getAxis());
  auto sumsBack = [&](Expr terms) {
    return terms.scan(Reduction::Sum, axis, op.getExclusive(), !op.getReverse());
  };
  if (op.getReduction() == Reduction::Sum)
    return sumsBack(dy);
  // The first zero cannot be divided by: it gets the products with 1 in its place. Later ones get
  // 0.
  Expr isZero = x.compare(Comparison::Equal, 0);
  Expr isFirstZero = apply<AndOp>(isZero, isZero.wide()
                                              .scan(Reduction::Sum, axis, true, op.getReverse())
                                              .compare(Comparison::Equal, 0));
  Expr others = isFirstZero.select(x.like(1), x)
                    .scan(Reduction::Product, axis, op.getExclusive(), op.getReverse());
  return isZero.select(masked(isFirstZero, sumsBack(dy * others)), sumsBack(dy * y) / x);
}

/// The three ops are one trilinear form of an image, a filter and an output, each solved for one.
static Expr ofConvolution(Operation *op, unsigned index, Expr dy) {
  ExprBuilder &builder = dy.builder();
  Window window = cast<WindowOpInterface>(op).getWindow();
  Expr first = builder(op->getOperand(0));
  Expr second = builder(op->getOperand(1));
  Expr image = isa<ConvTransposeOp>(op) ? dy : first;
  Expr filter = isa<ConvFilterOp>(op) ? dy : second;
  Expr output = isa<ConvOp>(op) ? dy : isa<ConvFilterOp>(op) ? second : first;
  if (index == 0 && !isa<ConvTransposeOp>(op))
    return convTranspose(output, filter, image.shape(), window);
  if (index == 1 && !isa<ConvFilterOp>(op))
    return convFilter(image, output, filter.shape(), window);
  return builder.make<ConvOp>(image, filter, window);
}

/// A guide only chooses, so nothing flows back to it.
static Expr ofPool(PoolOp op, Expr x, Expr dy) {
  Expr guide = op.getGuide()                         ? dy.builder()(op.getGuide())
               : op.getReduction() == Reduction::Max ? x
                                                     : Expr();
  return unpool(op.getReduction(), dy, guide, x.shape(), op.getWindow());
}

static Expr rowSums(Expr x) { return x.reduce(Reduction::Sum, x.rank() - 1, /*keepDims=*/true); }

/// Null if nothing flows back to operand `index`.
static Expr ofOperand(Operation *op, unsigned index, Expr dy) {
  ExprBuilder &builder = dy.builder();
  auto operand = [&](unsigned number) { return builder(op->getOperand(number)); };
  Expr x = operand(index);
  Expr y = builder(op->getResult(0));
  auto unbroadcast = [&](Expr gradient) { return gradient ? gradient.sumTo(x.shape()) : gradient; };
  if (isa<SelectOp>(op))
    return unbroadcast(masked(index == 1 ? operand(0) : apply<NotOp>(operand(0)), dy));
  if (op->hasTrait<Elementwise>())
    return op->getNumOperands() == 1
               ? ofUnary(op, x, y, dy)
               : unbroadcast(ofBinary(op, index == 0, operand(0), operand(1), y, dy));
  return llvm::TypeSwitch<Operation *, Expr>(op)
      .Case([&](ReshapeOp) { return dy.reshape(x.shape()); })
      .Case([&](BroadcastOp) { return unbroadcast(dy); })
      .Case([&](SumToOp) { return dy.broadcast(x.shape()); })
      .Case([&](ExpandDimsOp expand) { return dy.squeeze(expand.getAxes()); })
      .Case([&](SqueezeOp squeeze) { return dy.expandDims(squeeze.getAxes()); })
      .Case([&](TransposeOp transpose) { return dy.transpose(inverseOf(transpose.getAxes())); })
      .Case([&](ScanOp scan) { return ofScan(scan, x, y, dy); })
      .Case<ConvOp, ConvTransposeOp, ConvFilterOp>(
          [&](Operation *) { return ofConvolution(op, index, dy); })
      .Case([&](PoolOp pooled) { return index == 0 ? ofPool(pooled, x, dy) : Expr(); })
      .Case([&](UnpoolOp spread) {
        return index == 0
                   ? pool(spread.getReduction(), dy, builder(spread.getGuide()), spread.getWindow())
                   : Expr();
      })
      .Case<ConcatOp, PackOp>([&](Operation *) { return ofJoin(op, index, dy); })
      .Case([&](SliceOp slice) { return ofSlice(slice, x, dy); })
      .Case([&](GatherOp gather) { return ofGather(gather, x, operand(1), dy); })
      .Case([&](ScatterOp scatter) { return ofScatter(scatter, index == 0, dy); })
      .Case([&](MatmulOp matmul) {
        return unbroadcast(ofMatmul(matmul, index == 0, operand(0), operand(1), dy));
      })
      .Case([&](ReduceOp reduce) { return ofReduce(reduce, x, y, dy); })
      .Case([&](SoftmaxOp) { return (dy - rowSums(dy * y)) * y; })
      .Case([&](LogSoftmaxOp) { return dy - (apply<ExpOp>(y) * rowSums(dy)); })
      .Case([&](CrossEntropyOp) {
        Expr weighted = dy.expandDims(dy.rank()) * operand(1);
        Expr logits = operand(0);
        if (index == 1)
          return unbroadcast(-dy.expandDims(dy.rank()) * apply<LogSoftmaxOp>(logits));
        return unbroadcast((apply<SoftmaxOp>(logits) * rowSums(weighted)) - weighted);
      })
      .Default([&](Operation *) -> Expr {
        builder.fail("'", op->getName(),
                     "' has no gradient; put its result through dtf.stop_gradient");
      });
}

void differentiateOp(Backward &backward, Operation *op) {
  ExprBuilder &builder = backward.builder;
  Value result = op->getResult(0);
  if (isa<ReadOp, IdentityOp>(op))
    return backward.add(op->getOperand(0), backward.adjointOf(result));
  if (isa<OrderedOpInterface, UniqueOp, ItemOp, AppendOp, StackOp, UnstackOp, GradientsOp,
          FusionOp>(op))
    builder.fail("'", op->getName(), "' has no gradient; put its result through dtf.stop_gradient");
  Expr dy = backward.denseOf(result);
  if (auto gather = dyn_cast<GatherOp>(op); gather && gather.getAxis() == 0)
    return backward.add(gather.getTable(), Adjoint{{}, {{builder(gather.getIndices()), dy}}});
  for (OpOperand &operand : op->getOpOperands())
    if (backward.isActive(operand.get()))
      if (Expr gradient = ofOperand(op, operand.getOperandNumber(), dy))
        backward.add(operand.get(), gradient);
}

} // namespace dtf::gradients
