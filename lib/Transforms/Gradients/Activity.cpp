#include "Activity.h"

using namespace mlir;

namespace dtf::gradients {

static bool canBeActive(Value value) {
  return isa<RankedTensorType>(value.getType()) &&
         isa<FloatType, BoxType>(getElementTypeOrSelf(value));
}

static DenseSet<Value> dependentsOf(Operation *end, ValueRange sources) {
  DenseSet<Value> active(sources.begin(), sources.end());
  auto activate = [&](ValueRange values) {
    for (Value value : values)
      if (canBeActive(value))
        active.insert(value);
  };
  auto visit = [&](Operation *op) {
    if (isa<StopGradientOp>(op) ||
        llvm::none_of(inputsOf(op), [&](Value input) { return active.contains(input); }))
      return;
    activate(op->getResults());
    if (isa<WhileOp>(op))
      for (Region &region : op->getRegions())
        activate(region.getArguments());
  };
  for (Operation &op : llvm::make_range(end->getBlock()->begin(), end->getIterator())) {
    visit(&op);
    if (isControlFlow(&op))
      for (Region &region : op.getRegions())
        forEachScheduledOp(region.front(), visit);
  }
  return active;
}

/// For an `op` in a branch or a loop, the ops outside that are not differentiated.
static void checkNothingOutside(ExprBuilder &builder, Operation *op, Value output,
                                ValueRange sources) {
  SmallVector<Operation *> ancestors;
  for (Operation *each = op->getParentOp(); isControlFlow(each); each = each->getParentOp())
    ancestors.push_back(each);
  SmallVector<Value> outside(sources);
  for (Operation *ancestor : llvm::reverse(ancestors))
    outside = llvm::to_vector(dependentsOf(ancestor, outside));
  llvm::erase_if(outside, [&](Value value) { return llvm::is_contained(sources, value); });
  if (!outside.empty() && dependentsOf(op, outside).contains(output))
    builder.fail(
        "the gradient would leave out ops that are outside this branch or loop; move them ",
        "inside, or pass their results through 'dtf.stop_gradient'");
}

/// Whether the first operand is an array, or a resource other than a variable. Each read of a
/// variable is a new start, so that one update can follow another.
static bool usesContainer(Operation *op) {
  if (op->getNumOperands() == 0)
    return false;
  Type first = op->getOperand(0).getType();
  return op->hasTrait<ArrayAccess>() || (isResource(first) && !isa<VariableType>(first));
}

/// Handles that may be the same container have one of these in common.
static SmallVector<const void *> identitiesOf(Value handle) {
  if (auto resource = handle.getDefiningOp<ResourceOpInterface>())
    return {StringAttr::get(handle.getContext(), resourceKey(resource)).getAsOpaquePointer()};
  SetVector<Value> found;
  found.insert(handle);
  for (size_t i = 0; i < found.size(); ++i) {
    if (auto identity = found[i].getDefiningOp<IdentityOp>())
      found.insert(identity.getInput());
    else
      found.insert_range(incomingValuesOf(found[i]));
  }
  return llvm::map_to_vector(found, [](Value x) -> const void * { return x.getAsOpaquePointer(); });
}

/// Whether `output` depends on the results of `reader` that are not sources themselves.
static bool reaches(Operation *reader, Operation *request, Value output, ValueRange sources) {
  SmallVector<Value> seeds = llvm::filter_to_vector(ValueRange(reader->getResults()), [&](Value x) {
    return canBeActive(x) && !llvm::is_contained(sources, x);
  });
  if (seeds.empty())
    return false;
  for (Operation *op = reader; op->getBlock() != request->getBlock();) {
    op = op->getParentOp();
    llvm::append_range(seeds, llvm::make_filter_range(op->getResults(), canBeActive));
  }
  return dependentsOf(request, seeds).contains(output);
}

/// No operand leads from what takes a value out of a container back to what put it in.
static void checkNothingStored(Operation *request, Value output, ValueRange sources,
                               const DenseSet<Value> &active) {
  DenseMap<const void *, Operation *> writers;
  auto noteWrite = [&](Operation *op) {
    if (usesContainer(op) && hasEffect<MemoryEffects::Write>(op) &&
        llvm::any_of(op->getOperands().drop_front(), [&](Value x) { return active.contains(x); }))
      for (const void *identity : identitiesOf(op->getOperand(0)))
        writers.try_emplace(identity, op);
  };
  auto checkRead = [&](Operation *op) {
    for (const void *identity : identitiesOf(op->getOperand(0))) {
      Operation *writer = writers.lookup(identity);
      if (!writer || !reaches(op, request, output, sources))
        continue;
      InFlightDiagnostic error = emitError(op->getLoc());
      error << "'" << op->getName() << "' has no gradient, but may give back what '"
            << writer->getName() << "' stored; put that through dtf.stop_gradient first";
      error.attachNote(writer->getLoc()) << "it is stored here";
      return WalkResult::interrupt();
    }
    return WalkResult::advance();
  };
  for (Operation &outer : llvm::make_range(request->getBlock()->begin(), request->getIterator())) {
    WalkResult walk = outer.walk<WalkOrder::PreOrder>([&](Operation *op) {
      // In a loop, a read may see what comes after it.
      if (isa<WhileOp>(op))
        op->walk(noteWrite);
      noteWrite(op);
      return usesContainer(op) ? checkRead(op) : WalkResult::advance();
    });
    if (walk.wasInterrupted())
      throw InvalidOp();
  }
}

DenseSet<Value> findActive(ExprBuilder &builder, Operation *request, Value output,
                           ValueRange sources) {
  checkNothingOutside(builder, request, output, sources);
  DenseSet<Value> active = dependentsOf(request, sources);
  checkNothingStored(request, output, sources, active);
  return active;
}

} // namespace dtf::gradients
