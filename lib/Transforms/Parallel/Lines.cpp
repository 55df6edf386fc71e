#include "Lines.h"

#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf::parallel {

namespace {

constexpr int64_t kNone = Line::kNone;

class LineFinder {
public:
  LineFinder(Operation *op, Dims &dims)
      : op(op), dims(dims), result(op->getResult(0)), rank(typeOf(result).getRank()) {}

  SmallVector<Line> run() {
    if (op->hasTrait<Elementwise>())
      addBroadcasting(op->getNumOperands(), rank);
    else if (isa<RandomOpInterface, IotaOp>(op))
      addSources();
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](BroadcastOp) { addBroadcasting(1, rank); })
        .Case([&](CrossEntropyOp) { addBroadcasting(2, rank, /*extraAxes=*/1); })
        .Case<IdentityOp, TransposeOp, SqueezeOp, ExpandDimsOp>([&](auto) { addMoved(); })
        .Case<SoftmaxOp, LogSoftmaxOp, TopKOp>([&](auto) { addAllBut(rank - 1, 1); })
        .Case([&](ScanOp scan) { addAllBut(scan.getAxisAttr().getInt(), 1); })
        .Case([&](ConcatOp join) { addAllBut(join.getAxisAttr().getInt(), op->getNumOperands()); })
        .Case<ArgMaxOp, ArgMinOp>([&](auto arg) { addArg(arg.getAxisAttr().getInt()); })
        .Case<ConvOp, ConvTransposeOp>([&](auto) { add({0}, 0); })
        .Case([&](ConvFilterOp) { add({0, 0}, kNone); })
        .Case<PoolOp, UnpoolOp>([&](auto pool) { add({0, pool.getGuide() ? 0 : kNone}, 0); })
        .Case<PackOp, ReduceOp, SumToOp, ReshapeOp, SliceOp, GatherOp, ScatterOp, MatmulOp>(
            [&](auto specific) { addLinesOf(specific); });
    return lines;
  }

private:
  Line &add(ArrayRef<int64_t> operands, int64_t resultAxis) {
    Line &line = lines.emplace_back(Line{llvm::to_vector<3>(operands), resultAxis});
    line.operands.resize(op->getNumOperands(), kNone);
    return line;
  }

  RankedTensorType operandType(unsigned index) const { return typeOf(op->getOperand(index)); }

  /// For the first `axes` of the result, with which the operands' are aligned from the end.
  void addBroadcasting(unsigned numOperands, int64_t axes, int64_t extraAxes = 0) {
    for (int64_t axis : llvm::seq(axes)) {
      auto aligned = llvm::map_to_vector(llvm::seq(numOperands), [&](unsigned index) {
        int64_t own = axis + operandType(index).getRank() - rank - extraAxes;
        return own < 0 || operandType(index).getDimSize(own) == 1 ? kNone : own;
      });
      add(aligned, axis).broadcasts = true;
    }
  }

  void addSources() {
    // A part of a draw is not divided again.
    if (auto draw = dyn_cast<RandomOpInterface>(op); draw && !draw.getPart().empty())
      return;
    for (int64_t axis : llvm::seq(rank))
      add({}, axis);
  }

  void addMoved() {
    for (auto [axis, source] : llvm::enumerate(inputAxesOf(op)))
      if (source >= 0)
        add(source, static_cast<int64_t>(axis));
  }

  void addAllBut(int64_t mixed, unsigned numOperands) {
    for (int64_t axis : llvm::seq(rank))
      if (axis != mixed)
        add(SmallVector<int64_t>(numOperands, axis), axis);
  }

  void addArg(int64_t searched) {
    for (int64_t axis : llvm::seq(rank))
      add(axis + (axis >= searched ? 1 : 0), axis);
  }

  void addLinesOf(PackOp pack) {
    int64_t added = pack.getAxisAttr().getInt();
    for (int64_t axis : llvm::seq(rank - 1))
      add(SmallVector<int64_t>(op->getNumOperands(), axis), axis + (axis >= added ? 1 : 0));
  }

  void addLinesOf(ReduceOp reduce) {
    addMoved();
    // A mean of integers is rounded.
    if (reduce.getReduction() != Reduction::Mean || isa<FloatType>(getElementTypeOrSelf(result)))
      for (int64_t axis : reduce.getAxes())
        add(axis, kNone).reduction = reduce.getReduction();
  }

  void addLinesOf(SumToOp sum) {
    for (int64_t axis : llvm::seq(rank)) {
      if (dims.of(result, axis) == dims.of(sum.getInput(), axis))
        add(axis, axis);
      else if (typeOf(result).getDimSize(axis) == 1)
        add(axis, kNone);
    }
  }

  /// An axis goes on as the one that has as many elements before it.
  void addLinesOf(ReshapeOp reshape) {
    SmallVector<Dim> from = dims.shapeOf(reshape.getInput());
    SmallVector<Dim> to = dims.shapeOf(result);
    auto haveOneProduct = [](ArrayRef<Dim> left, ArrayRef<Dim> right) {
      auto factor = [](ArrayRef<Dim> all, SmallVector<Dim> &open) {
        uint64_t known = 1;
        for (const Dim &dim : all)
          dim.isKnown() ? void(known *= dim.size) : open.push_back(dim);
        return known;
      };
      std::array<SmallVector<Dim>, 2> open;
      return factor(left, open[0]) == factor(right, open[1]) &&
             std::ranges::is_permutation(open[0], open[1]);
    };
    for (int64_t source : llvm::seq<int64_t>(std::ssize(from)))
      for (int64_t axis : llvm::seq(rank))
        if (from[source].size != 1 && to[axis].size != 1 &&
            haveOneProduct(ArrayRef(from).take_front(source), ArrayRef(to).take_front(axis)))
          add(source, axis);
  }

  void addLinesOf(SliceOp slice) {
    for (int64_t axis : llvm::seq(rank))
      if (slice.getSteps()[axis] == 1 && splatIntegerOf(slice.getStarts()[axis]) == 0 &&
          dims.of(result, axis) == dims.of(slice.getInput(), axis))
        add(axis, axis);
  }

  void addLinesOf(GatherOp gather) {
    int64_t picked = gather.getAxisAttr().getInt();
    auto shared = static_cast<int64_t>(gather.getBatchDims());
    int64_t end = picked + operandType(1).getRank() - shared;
    for (int64_t axis : llvm::seq(rank)) {
      if (axis < picked)
        add({axis, axis < shared ? axis : kNone}, axis);
      else if (axis < end)
        add({kNone, axis - picked + shared}, axis);
      else
        add({axis - end + picked + 1}, axis);
    }
  }

  void addLinesOf(ScatterOp) {
    for (int64_t axis = 1; axis < rank; ++axis)
      add({axis, kNone, axis - 1 + operandType(1).getRank()}, axis);
  }

  void addLinesOf(MatmulOp matmul) {
    auto axisOf = [&](unsigned index, bool isLast) {
      bool isTransposed = index == 0 ? matmul.getTransposeA() : matmul.getTransposeB();
      return operandType(index).getRank() - (isLast != isTransposed ? 1 : 2);
    };
    addBroadcasting(2, rank - 2);
    add({axisOf(0, false), kNone}, rank - 2);
    add({kNone, axisOf(1, true)}, rank - 1);
    add({axisOf(0, true), axisOf(1, false)}, kNone);
  }

  Operation *op;
  Dims &dims;
  Value result;
  int64_t rank;
  SmallVector<Line> lines;
};

} // namespace

SmallVector<Line> linesThrough(Operation *op, Dims &dims) {
  if (op->getNumResults() == 0 || op->getNumRegions() > 0)
    return {};
  auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!type || isa<BoxType>(type.getElementType()))
    return {};
  return LineFinder(op, dims).run();
}

} // namespace dtf::parallel
