#include "dtf/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_TILEANDVECTORIZEPASS
#include "dtf/Target/Passes.h.inc"

namespace {

/// An operand of the generic op: a flat buffer, and its stride along each loop, or null.
struct Access {
  Value buffer, offset;
  SmallVector<Value> strides;
};

/// Where in the loops the code that is being written stands.
struct Position {
  /// Null for the loops that have yet to be entered.
  SmallVector<Value> indices;
  /// Null in a whole vector.
  Value mask;
  /// The inputs that have been loaded by here.
  IRMapping values;
};

/// The loop of a sum that goes by blocks, and the turns that it takes in each.
struct Blocking {
  size_t depth;
  int64_t turns;
};

class Vectorizer {
public:
  Vectorizer(linalg::GenericOp op, Value neutral, Value part, Value parts, int vectorBytes)
      : builder(op.getLoc(), op), op(op), body(*op.getBody()), neutral(neutral),
        sizes(op.getNumLoops()) {
    for (OpOperand &operand : op->getOpOperands())
      accesses.push_back(accessOf(operand));
    orderLoops();
    chooseWidth(vectorBytes);
    tile(part, parts);
    chooseBlocks();
  }

  void run() { emitLoops(0, {SmallVector<Value>(sizes.size())}, {}); }

private:
  Value index(int64_t value) { return arith::ConstantIndexOp::create(builder, value); }

  template <typename Op>
  Value apply(Value left, Value right) {
    return builder.createOrFold<Op>(left, right);
  }

  Access accessOf(OpOperand &operand) {
    auto view = operand.get().getDefiningOp<memref::ReinterpretCastOp>();
    Access access{
        view.getSource(),
        getValueOrCreateConstantIndexOp(builder, op.getLoc(), view.getMixedOffsets().front()),
        SmallVector<Value>(sizes.size())};
    for (auto [result, size, stride] : llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                                                 view.getMixedSizes(), view.getMixedStrides())) {
      unsigned loop = cast<AffineDimExpr>(result).getPosition();
      sizes[loop] = getValueOrCreateConstantIndexOp(builder, op.getLoc(), size);
      access.strides[loop] = getValueOrCreateConstantIndexOp(builder, op.getLoc(), stride);
    }
    return access;
  }

  bool isReduction(unsigned loop) {
    return linalg::isReductionIterator(op.getIteratorTypesArray()[loop]);
  }

  /// The last loop is the one over vectors. Parallel loops go outside, so that sums stay in
  /// registers.
  void orderLoops() {
    order = llvm::to_vector(llvm::seq<unsigned>(sizes.size()));
    numParallel = llvm::count_if(order, [&](unsigned loop) { return !isReduction(loop); });
    llvm::stable_sort(order,
                      [&](unsigned a, unsigned b) { return !isReduction(a) && isReduction(b); });
  }

  bool isVectorLoop(unsigned loop) const { return loop + 1 == sizes.size(); }

  void chooseWidth(int vectorBytes) {
    if (sizes.empty())
      return;
    unsigned bits = 32;
    for (BlockArgument argument : body.getArguments())
      if (!argument.use_empty())
        bits = std::max(bits, argument.getType().getIntOrFloatBitWidth());
    width = vectorBytes * 8 / bits;
    std::optional<int64_t> length = getConstantIntValue(sizes.back());
    // Several registers of partial results hide the latency of adding to them.
    // Across a reduced loop, they also use up each cache line.
    if (neutral && length &&
        (*length >= 8 * width || (!isReduction(sizes.size() - 1) && *length % (4 * width) == 0)))
      width *= 4;
    // To gather the three colours of a pixel takes many times as long as to load each.
    constexpr int64_t fewLanes = 4;
    auto isStrided = [](const Access &access) {
      return varies(access) && getConstantIntValue(access.strides.back()) != 1;
    };
    if (length && *length <= fewLanes && llvm::any_of(accesses, isStrided))
      width = 1;
    if (length)
      width = std::min<int64_t>(
          width, static_cast<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(*length, 1))));
  }

  /// Gives this part its tile of the outermost parallel loop that is long enough to share. An open
  /// size, such as the batch's, may turn out too short, and then the next best loop is shared.
  void tile(Value part, Value parts) {
    for (Value size : sizes)
      bounds.emplace_back(index(0), size);
    SmallVector<unsigned> candidates = part ? loopsToShare() : SmallVector<unsigned>();
    Value isOpen;
    for (unsigned loop : candidates) {
      Value unit = index(isVectorLoop(loop) ? width : 1);
      Value units = apply<arith::CeilDivUIOp>(sizes[loop], unit);
      Value isShared = isOpen;
      if (loop != candidates.back()) {
        // A thread has eight parts, so this asks for two turns for each thread.
        Value isLong = arith::CmpIOp::create(builder, arith::CmpIPredicate::uge,
                                             apply<arith::MulIOp>(units, index(4)), parts);
        isShared = isOpen ? apply<arith::AndIOp>(isOpen, isLong) : isLong;
        isOpen = apply<arith::XOrIOp>(isOpen ? isOpen : arith::ConstantIntOp::create(builder, 1, 1),
                                      isShared);
      }
      auto startOf = [&](Value number, Value otherwise) -> Value {
        Value first = apply<arith::DivUIOp>(apply<arith::MulIOp>(units, number), parts);
        Value start = apply<arith::MinUIOp>(apply<arith::MulIOp>(first, unit), sizes[loop]);
        return isShared ? arith::SelectOp::create(builder, isShared, start, otherwise) : start;
      };
      bounds[loop] = {startOf(part, index(0)),
                      startOf(apply<arith::AddIOp>(part, index(1)), sizes[loop])};
    }
  }

  /// The loops of open size, and after them the best static one, unless that comes first.
  SmallVector<unsigned> loopsToShare() {
    constexpr int64_t enough = 16;
    SmallVector<unsigned> loops;
    std::optional<unsigned> best;
    int64_t longest = 0;
    for (unsigned loop : ArrayRef(order).take_front(numParallel)) {
      std::optional<int64_t> length = getConstantIntValue(sizes[loop]);
      int64_t turns = length.value_or(0) / (isVectorLoop(loop) ? width : 1);
      if (!length)
        loops.push_back(loop);
      else if (!best || turns > longest)
        std::tie(best, longest) = std::pair(loop, turns);
      if (longest >= enough)
        break;
    }
    // A short innermost loop is faster with the constant bounds that sharing would take from it.
    if (best && (loops.empty() || longest >= (*best == order.back() ? enough : 2)))
      loops.push_back(*best);
    return loops;
  }

  /// Each addition to a float sum rounds away more of its terms as the sum grows. So a long one
  /// starts afresh for each block of turns, and the blocks are added in f64.
  void chooseBlocks() {
    constexpr int64_t maxTurns = 1024, turnsPerBlock = 128;
    if (!neutral || !body.back().getOperand(0).getDefiningOp<arith::AddFOp>())
      return;
    int64_t inner = 1;
    std::optional<Blocking> first;
    for (size_t depth = order.size(); depth-- > numParallel;) {
      int64_t length = getConstantIntValue(sizes[order[depth]]).value_or(INT32_MAX);
      int64_t turns = llvm::divideCeilSigned(std::min<int64_t>(length, INT32_MAX),
                                             isVectorLoop(order[depth]) ? width : 1);
      if (!first && inner * turns > turnsPerBlock)
        first = {depth, turnsPerBlock / inner};
      if (inner *= turns; inner > maxTurns) {
        blocking = first;
        return;
      }
    }
  }

  bool isBlocked(size_t depth) const { return blocking && blocking->depth == depth; }

  /// Between the elements' type and that of the sum of the blocks.
  Value convertSum(Value sum, Type element) {
    if (getElementTypeOrSelf(sum) == element)
      return sum;
    return element.isF64() ? Value(arith::ExtFOp::create(builder, vectorOf(element), sum))
                           : arith::TruncFOp::create(builder, vectorOf(element), sum);
  }

  Value addBlock(Value total, Value block) {
    return arith::AddFOp::create(builder, total, convertSum(block, builder.getF64Type()));
  }

  VectorType vectorOf(Type element) const { return VectorType::get({width}, element); }

  Value spread(Value value) {
    return isa<VectorType>(value.getType()) || sizes.empty()
               ? value
               : vector::BroadcastOp::create(builder, vectorOf(value.getType()), value);
  }

  Value offsetOf(const Access &access, const Position &at) {
    Value offset = access.offset;
    for (auto [stride, position] : llvm::zip(access.strides, at.indices))
      if (stride)
        offset = apply<arith::AddIOp>(offset, apply<arith::MulIOp>(position, stride));
    return offset;
  }

  static bool varies(const Access &access) {
    return !access.strides.empty() && access.strides.back();
  }

  Value load(const Access &access, const Position &at) {
    Value offset = offsetOf(access, at);
    if (!varies(access))
      return memref::LoadOp::create(builder, access.buffer, offset);
    VectorType type = vectorOf(getElementTypeOrSelf(access.buffer));
    Value stride = access.strides.back();
    Value zeros = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
    auto loadAdjacent = [&]() -> Value {
      if (at.mask)
        return vector::MaskedLoadOp::create(builder, type, access.buffer, offset, at.mask, zeros);
      return vector::LoadOp::create(builder, type, access.buffer, offset);
    };
    auto gather = [&]() -> Value {
      Value lanes = apply<arith::MulIOp>(
          vector::StepOp::create(builder, vectorOf(builder.getIndexType())), spread(stride));
      Value mask = at.mask ? at.mask : spread(arith::ConstantIntOp::create(builder, 1, 1));
      return vector::GatherOp::create(builder, type, access.buffer, offset, lanes, mask, zeros);
    };
    if (width == 1)
      return loadAdjacent();
    if (std::optional<int64_t> known = getConstantIntValue(stride))
      return *known == 1 ? loadAdjacent() : gather();
    return choose(arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, stride, index(1)),
                  loadAdjacent, gather);
  }

  /// Either function may give null, if both do.
  Value choose(Value condition, function_ref<Value()> ifTrue, function_ref<Value()> ifFalse) {
    auto side = [&](function_ref<Value()> emit) {
      return [&, emit](OpBuilder &inside, Location) {
        OpBuilder::InsertionGuard restore(builder);
        builder.restoreInsertionPoint(inside.saveInsertionPoint());
        Value value = emit();
        scf::YieldOp::create(builder, value ? ValueRange(value) : ValueRange());
      };
    };
    auto branch = scf::IfOp::create(builder, condition, side(ifTrue), side(ifFalse));
    return branch.getNumResults() > 0 ? branch.getResult(0) : Value();
  }

  void store(Value value, const Access &access, const Position &at) {
    Value offset = offsetOf(access, at);
    if (!varies(access))
      memref::StoreOp::create(builder, value, access.buffer, offset);
    else if (at.mask)
      vector::MaskedStoreOp::create(builder, access.buffer, offset, at.mask, spread(value));
    else
      vector::StoreOp::create(builder, spread(value), access.buffer, offset);
  }

  /// Loads each input as soon as its loops have been entered, which is as far out as it can be.
  void loadInputs(Position &at) {
    for (auto [argument, access] : llvm::zip(op.getRegionInputArgs(), accesses)) {
      bool isIndexed = llvm::all_of(llvm::zip(access.strides, at.indices), [](auto pair) {
        return !std::get<0>(pair) || std::get<1>(pair);
      });
      if (isIndexed && !argument.use_empty() && !at.values.contains(argument))
        at.values.map(argument, load(access, at));
    }
  }

  /// What is the same in every lane stays scalar.
  Value vectorize(Operation &scalar, Position &at) {
    if (auto counter = dyn_cast<linalg::IndexOp>(scalar)) {
      Value first = at.indices[counter.getDim()];
      if (!isVectorLoop(counter.getDim()))
        return first;
      return apply<arith::AddIOp>(spread(first),
                                  vector::StepOp::create(builder, vectorOf(first.getType())));
    }
    Operation *copy = builder.clone(scalar, at.values);
    if (llvm::any_of(copy->getOperandTypes(), llvm::IsaPred<VectorType>)) {
      OpBuilder::InsertionGuard restore(builder);
      builder.setInsertionPoint(copy);
      for (OpOperand &operand : copy->getOpOperands())
        operand.set(spread(operand.get()));
      copy->getResult(0).setType(vectorOf(copy->getResult(0).getType()));
    }
    return copy->getResult(0);
  }

  Value emitBody(Position &at, Value total) {
    if (total)
      at.values.map(op.getRegionOutputArgs().front(), total);
    for (Operation &scalar : body.without_terminator())
      at.values.map(scalar.getResult(0), vectorize(scalar, at));
    for (auto [number, result] : llvm::enumerate(body.back().getOperands()))
      if (number > 0 || !total)
        store(at.values.lookupOrDefault(result), accesses[op.getNumDpsInputs() + number], at);
    if (!total)
      return {};
    Value next = at.values.lookup(body.back().getOperand(0));
    return at.mask ? arith::SelectOp::create(builder, at.mask, next, total) : next;
  }

  /// Writes the loops from `depth` on. `total` is a reduction's partial result, once there is one.
  Value emitLoops(size_t depth, Position at, Value total) {
    loadInputs(at);
    if (neutral && !total && depth == numParallel) {
      total = spread(neutral);
      total = emitLoops(depth, at, blocking ? convertSum(total, builder.getF64Type()) : total);
      total = convertSum(total, neutral.getType());
      const Access &result = accesses[op.getNumDpsInputs()];
      if (!sizes.empty() && !varies(result))
        total = vector::ReductionOp::create(
            builder, *linalg::getCombinerOpKind(body.back().getOperand(0).getDefiningOp()), total,
            arith::FastMathFlags::reassoc);
      store(total, result, at);
      return {};
    }
    if (depth == order.size())
      return emitBody(at, total);

    unsigned loop = order[depth];
    auto [begin, end] = bounds[loop];
    if (!isVectorLoop(loop))
      return emitLoop(depth, at, total, begin, end, 1);
    Value left = apply<arith::RemUIOp>(apply<arith::SubIOp>(end, begin), index(width));
    Value wholeEnd = apply<arith::SubIOp>(end, left);
    std::optional<int64_t> length = getConstantIntValue(sizes[loop]);
    if (!length || *length >= width)
      total = emitLoop(depth, at, total, begin, wholeEnd, width);
    if (length && *length % width == 0)
      return total;
    at.indices[loop] = wholeEnd;
    at.mask = vector::CreateMaskOp::create(builder, vectorOf(builder.getI1Type()),
                                           length ? index(*length % width) : left);
    return choose(
        builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ne, left, index(0)),
        [&] {
          return isBlocked(depth) ? addBlock(total, emitLoops(depth + 1, at, spread(neutral)))
                                  : emitLoops(depth + 1, at, total);
        },
        [&] { return total; });
  }

  Value emitLoop(size_t depth, Position at, Value total, Value begin, Value end, int64_t step) {
    auto emitTurn = [&](Value position, Value sum) {
      at.indices[order[depth]] = position;
      return emitLoops(depth + 1, at, sum);
    };
    if (!blocking || blocking->depth != depth)
      return emitFor(begin, end, step, total, emitTurn);
    int64_t length = blocking->turns * step;
    return emitFor(begin, end, length, total, [&](Value first, Value sum) {
      Value last = apply<arith::MinUIOp>(apply<arith::AddIOp>(first, index(length)), end);
      return addBlock(sum, emitFor(first, last, step, spread(neutral), emitTurn));
    });
  }

  Value emitFor(Value begin, Value end, int64_t step, Value total,
                function_ref<Value(Value position, Value total)> emitTurn) {
    auto loop = scf::ForOp::create(builder, begin, end, index(step),
                                   total ? ValueRange(total) : ValueRange());
    OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToStart(loop.getBody());
    Value next = emitTurn(loop.getInductionVar(), total ? loop.getRegionIterArg(0) : Value());
    if (!total)
      return {};
    scf::YieldOp::create(builder, next);
    return loop.getResult(0);
  }

  ImplicitLocOpBuilder builder;
  linalg::GenericOp op;
  Block &body;
  /// What the first result is reduced from; null if it is not reduced.
  Value neutral;
  SmallVector<Value> sizes;
  SmallVector<Access> accesses;
  SmallVector<std::pair<Value, Value>> bounds;
  SmallVector<unsigned> order;
  size_t numParallel = 0;
  int64_t width = 1;
  std::optional<Blocking> blocking;
};

struct TileAndVectorizePass : impl::TileAndVectorizePassBase<TileAndVectorizePass> {
  using Base::Base;

  void runInOrder() override {
    func::FuncOp kernel = getOperation();
    SmallVector<linalg::GenericOp> ops;
    kernel.walk([&](linalg::GenericOp op) { ops.push_back(op); });
    for (linalg::GenericOp op : ops) {
      auto isView = [](Value operand) {
        return operand.getDefiningOp<memref::ReinterpretCastOp>();
      };
      if (kernel.getNumArguments() < 2 || !llvm::all_of(op->getOperands(), isView)) {
        emitError(op.getLoc()) << "expected a kernel from dtf-convert-to-linalg";
        return signalPassFailure();
      }
      auto users = op.getOutputs().front().getUsers();
      auto found = llvm::find_if(users, llvm::IsaPred<linalg::FillOp>);
      auto fill = found == users.end() ? nullptr : cast<linalg::FillOp>(*found);
      // A loop over rows has taken its share already.
      ValueRange share = kernel.getArguments().take_back(2);
      Vectorizer(op, fill ? fill.value() : Value(),
                 op->getParentOp() == kernel ? share[0] : Value(), share[1], vectorBytes)
          .run();
      op.erase();
      if (fill)
        fill.erase();
    }
  }
};

} // namespace
} // namespace dtf
