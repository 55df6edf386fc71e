// A kernel that makes several passes over each row touches memory only in some of them. The
// hardware then fetches nothing during the others, and those few wait for all of it.

#include "dtf/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_PREFETCHROWSPASS
#include "dtf/Target/Passes.h.inc"

namespace {

constexpr int64_t kCacheLine = 64;
/// The hardware looks ahead far enough for shorter rows.
constexpr int64_t kLeastRowBytes = 2048;

int64_t elementBytesOf(Value buffer) {
  return getElementTypeOrSelf(buffer).getIntOrFloatBitWidth() / 8;
}

/// A loop along the row.
struct Sweep {
  scf::ForOp loop;
  int64_t length, step;
  int64_t numStreams = 0;

  /// How long it would have for each stream, if it took on one more.
  int64_t spareTime() {
    return std::distance(loop.getBody()->begin(), loop.getBody()->end()) * length /
           (numStreams + 1);
  }
};

/// The buffer and the row's offset in it, if `op` walks along a row of one of the kernel's tensors.
std::optional<std::pair<Value, Value>> streamOf(Operation &op, scf::ForOp sweep) {
  auto along = [&](auto access) -> std::optional<std::pair<Value, Value>> {
    auto index = access.getIndices().front().template getDefiningOp<arith::AddIOp>();
    if (!isa<BlockArgument>(access.getBase()) || !index ||
        index.getRhs() != sweep.getInductionVar() ||
        index.getLhs().getParentBlock() != sweep->getBlock())
      return std::nullopt;
    return std::pair<Value, Value>(access.getBase(), index.getLhs());
  };
  if (auto load = dyn_cast<vector::LoadOp>(op))
    return along(load);
  if (auto store = dyn_cast<vector::StoreOp>(op))
    return along(store);
  return std::nullopt;
}

/// Computes `value` again at the builder's place, from what `changes` maps the row's number to.
Value recompute(OpBuilder &builder, Value value, IRMapping &changes) {
  Operation *op = value.getDefiningOp();
  if (op && op->getBlock() == builder.getBlock() && !changes.contains(value)) {
    for (Value operand : op->getOperands())
      recompute(builder, operand, changes);
    builder.clone(*op, changes);
  }
  return changes.lookupOrDefault(value);
}

size_t prefetchNextRow(scf::ForOp rows) {
  SmallVector<Sweep> sweeps;
  llvm::MapVector<Value, Value> streams;
  for (scf::ForOp loop : rows.getOps<scf::ForOp>()) {
    std::optional<int64_t> length = getConstantIntValue(loop.getUpperBound());
    std::optional<int64_t> step = getConstantIntValue(loop.getStep());
    if (!length || !step)
      continue;
    sweeps.push_back({loop, *length, *step});
    for (Operation &op : *loop.getBody())
      if (auto stream = streamOf(op, loop);
          stream && *length * elementBytesOf(stream->first) >= kLeastRowBytes)
        streams.insert(*stream);
  }
  if (sweeps.size() < 2 || streams.empty())
    return 0;

  auto builder = ImplicitLocOpBuilder::atBlockBegin(rows.getLoc(), rows.getBody());
  auto number = [&](int64_t value) { return arith::ConstantIndexOp::create(builder, value); };
  Value last = arith::SubIOp::create(builder, rows.getUpperBound(), rows.getStep());
  Value next = arith::AddIOp::create(builder, rows.getInductionVar(), rows.getStep());
  IRMapping changes;
  changes.map(rows.getInductionVar(), arith::MinUIOp::create(builder, next, last));
  for (auto [buffer, offset] : streams) {
    Value start = recompute(builder, offset, changes);
    Sweep &sweep =
        *llvm::max_element(sweeps, [](Sweep a, Sweep b) { return a.spareTime() < b.spareTime(); });
    ++sweep.numStreams;
    OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToStart(sweep.loop.getBody());
    Value first = arith::AddIOp::create(builder, start, sweep.loop.getInductionVar());
    for (int64_t skip = 0; skip < sweep.step; skip += kCacheLine / elementBytesOf(buffer))
      memref::PrefetchOp::create(builder, buffer,
                                 ValueRange(arith::AddIOp::create(builder, first, number(skip))),
                                 /*isWrite=*/false, /*localityHint=*/2, /*isDataCache=*/true);
  }
  return streams.size();
}

struct PrefetchRowsPass : impl::PrefetchRowsPassBase<PrefetchRowsPass> {
  void runInOrder() override {
    for (scf::ForOp rows : getOperation().getOps<scf::ForOp>())
      numStreams += prefetchNextRow(rows);
  }
};

} // namespace
} // namespace dtf
