#include "Batch.h"

#include "dtf/Dialect/Expr.h"
#include "dtf/Support/Training.h"

using namespace mlir;

namespace dtf::parallel {

bool trains(func::FuncOp entry) {
  return entry
      .walk([](Operation *op) {
        bool updates = isa<UpdateOp, AssignSubOp, AssignRowsOp>(op) &&
                       isa<FloatType>(heldBy(op->getOperand(0).getType()).front().getElementType());
        return updates ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

bool canBeRepeated(Operation *op) {
  return op->getNumRegions() == 0 && op->getNumResults() > 0 && isPure(op) &&
         !isa<ResourceOpInterface>(op) && (!isEverywhere(op) || isa<JoinOp>(op));
}

/// The tensors that a name may mean: a feed, a variable's reads, or the last op of a node.
static std::map<std::string, SmallVector<Value>> tensorsByName(func::FuncOp entry) {
  std::map<std::string, SmallVector<Value>> found, reads;
  for (Operation &op : entry.front()) {
    auto tensors = llvm::filter_to_vector(ValueRange(op.getResults()), [](Value result) {
      return isa<RankedTensorType>(result.getType()) && typeOf(result).getRank() > 0;
    });
    if (tensors.empty())
      continue;
    found[nameIn(op.getLoc()).str()] = tensors;
    if (auto read = dyn_cast<ReadOp>(op))
      if (auto variable = read.getVariable().getDefiningOp<VariableOp>())
        reads[variable.getSharedName().str()].push_back(read.getResult());
  }
  for (const auto &[name, values] : reads)
    found[name] = values;
  for (BlockArgument feed : entry.getArguments())
    found[feedName(entry, feed.getArgNumber())] = {feed};
  return found;
}

FailureOr<Batch> findBatch(func::FuncOp entry, ArrayRef<BatchAxis> named) {
  Batch batch;
  if (isHelperEntry(entry.getName()))
    return batch;
  auto isRows = [](Value feed) { return typeOf(feed).getRank() > 0; };
  bool needsOne = trains(entry) || llvm::any_of(entry.getArguments(), isRows);
  for (Value feed : entry.getArguments())
    if (named.empty() && isRows(feed) && typeOf(feed).isDynamicDim(0))
      batch.sources.emplace_back(feed, 0);

  std::map<std::string, SmallVector<Value>> tensors = tensorsByName(entry);
  auto names = llvm::make_first_range(tensors);
  for (const auto &[name, axis] : named) {
    bool isFound = false;
    for (const auto &[candidate, values] : tensors) {
      for (Value value : isSameTensorName(candidate, name) ? values : SmallVector<Value>()) {
        if (axis >= typeOf(value).getRank())
          return emitError(value.getLoc()) << "'" << name << "' is " << value.getType()
                                           << ", which has no batch axis " << axis;
        if (!llvm::is_contained(llvm::make_first_range(batch.sources), value))
          batch.sources.emplace_back(value, axis);
        isFound = true;
      }
    }
    if (!isFound && trains(entry))
      return emitError(entry.getLoc())
             << "the batch axis names '" << name << "', but the run has no such tensor"
             << suggestNames(name, {names.begin(), names.end()});
  }
  if (batch.sources.empty() && needsOne)
    return emitError(entry.getLoc())
           << "'" << entry.getName() << "' has no known batch axis; pass --batch-axis=NAME for a "
           << "tensor that holds the batch, or leave a feed's first size open";
  return batch;
}

/// Puts `replacement`, which is made from `source`, in its place.
static void substitute(Value &source, Value replacement, ArrayRef<OpOperand *> uses) {
  for (OpOperand *use : uses)
    use->set(replacement);
  source = replacement;
}

static SmallVector<OpOperand *> usesOf(Value value) {
  return llvm::to_vector(llvm::make_pointer_range(value.getUses()));
}

/// A builder just after `value`, on its device.
static ExprBuilder builderAfter(Value value) {
  ExprBuilder builder(value.getContext(), value.getLoc());
  builder.setInsertionPointAfterValue(value);
  if (Operation *source = value.getDefiningOp())
    builder.device = deviceOf(source);
  if (!builder.device)
    builder.device = value.getParentBlock()->getParentOp()->getAttrOfType<DeviceAttr>(kCallerAttr);
  return builder;
}

static LogicalResult unifyKnownRows(Batch &batch, Value first, unsigned numPieces) {
  if (batch.rows < numPieces)
    return emitError(first.getLoc())
           << "a batch of " << batch.rows << " rows cannot be divided into " << numPieces;
  for (auto &[source, axis] : batch.sources) {
    auto shape = llvm::to_vector(typeOf(source).getShape());
    if (int64_t own = std::exchange(shape[axis], batch.rows);
        own != batch.rows && own != Layout::kOpen) {
      InFlightDiagnostic error = emitError(source.getLoc());
      error << "this has " << own << " rows, but the batch has " << batch.rows;
      error.attachNote(first.getLoc()) << "the batch is here";
      return error;
    }
    SmallVector<OpOperand *> uses = usesOf(source);
    ExprBuilder builder = builderAfter(source);
    substitute(source, builder.typed<IdentityOp>(typeOf(source).clone(shape), source, ValueRange()),
               uses);
  }
  return success();
}

static void unifyOpenRows(Batch &batch, unsigned numPieces) {
  // The size comes from the source that is there first.
  llvm::stable_sort(batch.sources, [](const auto &left, const auto &right) {
    Operation *first = left.first.getDefiningOp();
    Operation *second = right.first.getDefiningOp();
    return second && (!first || first->isBeforeInBlock(second));
  });
  for (auto &[source, axis] : batch.sources) {
    SmallVector<OpOperand *> uses = usesOf(source);
    ExprBuilder builder = builderAfter(source);
    if (batch.openRows && !source.getDefiningOp())
      builder.setInsertionPointAfterValue(batch.openRows);
    Expr own = builder(builder.emit<DimOp>(source, axis));
    bool isFirst = !batch.openRows;
    if (isFirst)
      batch.openRows = own;
    Expr rows = builder(batch.openRows);
    Value checked =
        isFirst ? builder.emit<AssertOp>(own.compare(Comparison::GreaterEqual, numPieces),
                                         strCat("a batch needs at least ", numPieces,
                                                " rows to be divided into as many, but this has"),
                                         ValueRange{own}, ValueRange())
                : builder.emit<AssertOp>(own.compare(Comparison::Equal, rows),
                                         "unless --batch-axis leaves it out, this must have as "
                                         "many rows as the batch; they have",
                                         ValueRange{own, rows}, ValueRange());
    Expr sound = builder.typed<IdentityOp>(source.getType(), source, checked);
    Exprs shape = sound.shape();
    shape[axis] = rows;
    substitute(source, sound.reshape(shape), uses);
  }
}

LogicalResult unifyRows(Batch &batch, unsigned numPieces) {
  for (auto [source, axis] : batch.sources) {
    batch.rows = typeOf(source).getDimSize(axis);
    if (batch.rows != Layout::kOpen)
      return unifyKnownRows(batch, source, numPieces);
  }
  unifyOpenRows(batch, numPieces);
  return success();
}

} // namespace dtf::parallel
