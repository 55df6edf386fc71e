#include "BatchDivider.h"

#include "../Rewriting.h"

using namespace mlir;

namespace dtf::parallel {

BatchDivider::BatchDivider(func::FuncOp entry, Layouts &layouts, const Batch &batch,
                           ArrayRef<DeviceAttr> replicas, unsigned microBatches,
                           DenseSet<Operation *> onOwnStatistics)
    : Divider(entry, layouts, std::max<size_t>(replicas.size(), 1) * microBatches),
      replicas(replicas), microBatches(microBatches),
      units(Layout::along(0, batch.rows, count).units),
      onOwnStatistics(std::move(onOwnStatistics)) {
  openUnits = batch.openRows;
  entry.walk([&](Operation *op) {
    if (const Division *division = layouts.divisionOf(op))
      for (auto [operand, axis] : llvm::zip(op->getOperands(), division->factor.operands))
        if (axis != Factor::kNone)
          cutValues.insert(operand);
  });
}

unsigned BatchDivider::replicaOf(Operation *op) const {
  while (isa<UpdateOp>(op->getParentOp()))
    op = op->getParentOp();
  unsigned piece = numberOf(op);
  return piece == kWhole ? kWhole : piece / microBatches;
}

void BatchDivider::enterReplica(Operation *op, unsigned replica) {
  enter(op, {replicas[replica]}, ((replica + 1) * microBatches) - 1);
}

/// What the entry has on other tasks stays there, and serves all replicas.
Site BatchDivider::siteOf(Operation *op, unsigned piece) {
  DeviceAttr own = deviceOf(op);
  if (replicas.empty())
    return {own ? own : function->getAttrOfType<DeviceAttr>(kCallerAttr)};
  DeviceAttr replica = replicas[piece / microBatches];
  if (!own || own == replicas.front())
    return {replica};
  DeviceName name = own.getName();
  if (name.taskId() != replicas.front().getName().taskId() || name.type != "CPU")
    return {own};
  return {DeviceAttr::get(op->getContext(), DeviceName::of(replica.getName().taskId(), "CPU", 0))};
}

Value BatchDivider::copyOf(Value value, unsigned piece) {
  auto found = copies.find(value);
  return found == copies.end() ? wholeOf(value) : found->second[piece];
}

Value BatchDivider::copyFor(Value value, unsigned replica) {
  return copyOf(value, ((replica + 1) * microBatches) - 1);
}

Value BatchDivider::inputFor(Value value, unsigned piece) {
  auto found = ownVersions.find(value);
  return found == ownVersions.end() ? copyOf(value, piece) : found->second[piece];
}

void BatchDivider::noteVersions(Value whole, const Pieces &versions) { copies[whole] = versions; }

/// A table stays one tensor, so that gathers from it can go to it.
bool BatchDivider::isWorthRepeating(Operation *op) const {
  return canBeRepeated(op) &&
         (!isa<IdentityOp>(op) || llvm::none_of(op->getUses(), [](OpOperand &use) {
           return isa<GatherOp>(use.getOwner()) && use.getOperandNumber() == 0;
         }));
}

void BatchDivider::visitWhole(Operation *op) {
  bool isOwn = onOwnStatistics.contains(op);
  if (!isOwn && !isWorthRepeating(op))
    return Divider::visitWhole(op);
  SmallVector<Operation *> clones;
  for (unsigned piece : llvm::seq(count)) {
    enter(op, siteOf(op, piece), piece);
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return isOwn ? inputFor(operand, piece) : copyOf(operand, piece);
    });
    clones.push_back(clone(op));
    clones.back()->setOperands(operands);
  }
  Divider::visitWhole(op);
  for (OpResult result : op->getResults()) {
    auto versions = llvm::map_to_vector<4>(clones, [&](Operation *each) -> Value {
      return each->getResult(result.getResultNumber());
    });
    if (isOwn)
      averageOwnVersions(op, versions);
    else
      copies[result] = versions;
  }
}

void BatchDivider::averageOwnVersions(Operation *op, const Pieces &versions) {
  Value result = op->getResult(0);
  if (!isa<FloatType>(getElementTypeOrSelf(result))) {
    ownVersions[result] = versions;
    return;
  }
  Division mean{{.reduction = Reduction::Mean}, units};
  BatchDivider::reduce(op, mean, versions);
}

/// Fused into one loop, a chain of large additions would keep all its terms until the last.
static Value keptApart(Expr sum) {
  constexpr int64_t smallBytes = 64 << 10;
  if (knownBytesOf(sum.getType()) <= smallBytes)
    return sum;
  Value computed = sum.builder().emit<AwaitOp>(sum);
  return sum.builder().emit<IdentityOp>(sum.getType(), sum, computed);
}

/// Each replica adds up its own micro-batches, each as soon as it is there.
void BatchDivider::reduce(Operation *op, const Division &division, const Pieces &terms) {
  Reduction reduction = division.factor.reduction;
  bool isFloat = isa<FloatType>(getElementTypeOrSelf(terms.front()));
  Pieces perReplica, estimates;
  for (unsigned piece : llvm::seq(count)) {
    enter(op, siteOf(op, piece), piece);
    Expr term = builder(terms[piece]);
    // A piece's own statistics stand for those of the whole batch.
    estimates.push_back(reduction == Reduction::Sum && isFloat && onOwnStatistics.contains(op)
                            ? term / shareOf(term, division.units, piece)
                            : term);
    if (reduction == Reduction::Mean)
      term = term * shareOf(term, division.units, piece);
    if (piece % microBatches == 0)
      perReplica.push_back(term);
    else
      perReplica.back() = combine(reduction, builder(perReplica.back()), term);
    if (piece % microBatches > 0 && (piece + 1) % microBatches > 0)
      perReplica.back() = keptApart(builder(perReplica.back()));
  }
  enter(op, Site::of(op), kWhole);
  Expr total = builder(perReplica.front());
  for (Value term : llvm::drop_begin(perReplica))
    total = combine(reduction, total, builder(term));
  Value result = op->getResult(0);
  total = builder(builder.emit<IdentityOp>(result.getType(), total, ValueRange()));
  result.replaceAllUsesWith(total);
  if (onOwnStatistics.contains(op))
    ownVersions[total] = estimates;
  if (isFloat && (reduction == Reduction::Sum || reduction == Reduction::Mean))
    sums.push_back({total, perReplica});
}

void BatchDivider::sort() {
  Block &body = function.front();
  auto ops = llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));
  auto turnOf = [&](Operation *op) {
    unsigned piece = numberOf(op);
    return isa<OriginOp>(op) ? 0 : piece == kWhole ? kWhole : 1 + (piece % microBatches);
  };
  if (microBatches > 1)
    llvm::stable_sort(ops, [&](Operation *a, Operation *b) { return turnOf(a) < turnOf(b); });
  DenseSet<Operation *> seen;
  SmallVector<std::pair<Operation *, bool>> pending;
  for (Operation *op : llvm::reverse(ops))
    pending.emplace_back(op, false);
  while (!pending.empty()) {
    auto [op, hasItsInputs] = pending.pop_back_val();
    if (hasItsInputs) {
      op->moveBefore(body.getTerminator());
    } else if (seen.insert(op).second) {
      pending.emplace_back(op, true);
      SmallVector<Operation *> producers = producersOf(op);
      for (Operation *producer : llvm::reverse(producers))
        pending.emplace_back(producer, false);
    }
  }
}

} // namespace dtf::parallel
