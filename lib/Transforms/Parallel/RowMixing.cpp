// A sum over the batch that ends in an update or a fetch is what dividing a batch expects. One that
// comes back to the rows, as a batch norm's mean does, makes each row depend on the others.

#include "Batch.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf::parallel {
namespace {

bool isOneNumber(Value value) {
  return typeOf(value).hasStaticShape() && typeOf(value).getNumElements() == 1;
}

class MixingFinder {
public:
  MixingFinder(func::FuncOp entry, const Layouts &layouts) : layouts(layouts) {
    forEachScheduledOp(entry.front(), [&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops)
      if (isStatistic(op) || (passesOn(op) && llvm::any_of(op->getOperands(), [&](Value operand) {
                                return derived.contains(operand.getDefiningOp());
                              })))
        derived.insert(op);
    for (Operation *op : llvm::reverse(ops))
      if (derived.contains(op) && llvm::any_of(op->getUsers(), [&](Operation *user) {
            return layouts.divisionOf(user) || comeBack.contains(user) || isInBranchOfRows(user);
          }))
        comeBack.insert(op);
  }

  /// The first reduction that comes back to the rows.
  Operation *firstStatistic() const {
    const auto *found =
        llvm::find_if(ops, [&](Operation *op) { return isStatistic(op) && comeBack.contains(op); });
    return found == ops.end() ? nullptr : *found;
  }

  /// The first op that must see all rows side by side to compute any.
  Operation *firstUndividable() const {
    Dims dims;
    const auto *found = llvm::find_if(ops, [&](Operation *op) {
      return !layouts.divisionOf(op) &&
             llvm::any_of(op->getOperands(), [&](Value x) { return layouts.of(x).has_value(); }) &&
             shardingRuleOf(op, dims).mixesOtherAxes;
    });
    return found == ops.end() ? nullptr : *found;
  }

  /// Beside what comes back, whatever combines that with other statistics, as the gradient of a
  /// batch norm's scale does. All else takes the mean over the pieces.
  DenseSet<Operation *> opsOnOwnStatistics() const {
    DenseSet<Operation *> own = comeBack;
    for (Operation *op : llvm::reverse(ops)) {
      SetVector<Operation *> sources;
      for (Value operand :
           derived.contains(op) && !isStatistic(op) ? op->getOperands() : ValueRange())
        if (derived.contains(operand.getDefiningOp()) &&
            (own.contains(op) || !isOneNumber(operand)))
          sources.insert(operand.getDefiningOp());
      if (sources.size() > 1 &&
          llvm::any_of(sources, [&](Operation *source) { return comeBack.contains(source); }))
        own.insert(op);
      if (own.contains(op))
        own.insert_range(sources);
    }
    return own;
  }

private:
  /// One number, such as the count that a loss is divided by, is cheap to share exactly.
  bool isStatistic(Operation *op) const {
    const Division *division = layouts.divisionOf(op);
    return division && division->factor.reduces() && !isOneNumber(op->getResult(0));
  }

  bool passesOn(Operation *op) const {
    return canBeRepeated(op) && !layouts.divisionOf(op) && !isa<DimOp, JoinOp>(op);
  }

  /// A statistic that leaves a branch together with rows, as under a switch for training.
  bool isInBranchOfRows(Operation *user) const {
    return isa<YieldOp>(user) && isa<IfOp>(user->getParentOp()) &&
           llvm::any_of(user->getParentOp()->getResults(), [&](Value result) {
             return !layouts.of(result) &&
                    llvm::any_of(
                        result.getUsers(),
                        [&](Operation *next) { return layouts.divisionOf(next) != nullptr; }) &&
                    derived.contains(
                        user->getOperand(cast<OpResult>(result).getResultNumber()).getDefiningOp());
           });
  }

  const Layouts &layouts;
  SmallVector<Operation *> ops;
  /// The ops whose results come from statistics; and of those, the ones that rows depend on.
  DenseSet<Operation *> derived, comeBack;
};

} // namespace

FailureOr<DenseSet<Operation *>> checkRowMixing(func::FuncOp entry, const Layouts &layouts,
                                                BatchStatistics statistics) {
  if (statistics == BatchStatistics::Shared)
    return DenseSet<Operation *>();
  MixingFinder finder(entry, layouts);
  Operation *statistic = statistics == BatchStatistics::Refuse ? finder.firstStatistic() : nullptr;
  Operation *mixer = statistic ? statistic : finder.firstUndividable();
  if (!mixer)
    return finder.opsOnOwnStatistics();
  InFlightDiagnostic error = emitError(mixer->getLoc());
  StringRef name = nameIn(mixer->getLoc());
  error << "'" << (name.empty() ? mixer->getName().getStringRef() : name)
        << "' mixes the rows of the batch, which therefore cannot be divided";
  if (statistic)
    error.attachNote() << "pass --batch-statistics=per-replica to let each replica and "
                          "micro-batch use its own, which changes the results";
  error.attachNote() << "pass --batch-statistics=shared to make them all wait for each other "
                        "here, which does not";
  return error;
}

} // namespace dtf::parallel
