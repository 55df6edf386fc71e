#include "UpdatePhase.h"

#include "dtf/Dialect/Tensors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::gradients {

Expr markGradient(Expr gradient) {
  ExprBuilder &builder = gradient.builder();
  llvm::SaveAndRestore<Location> named(
      builder.location, NameLoc::get(builder.getStringAttr("gradients/value"), builder.location));
  return builder(builder.emit<IdentityOp>(gradient.getType(), gradient, ValueRange()).getResult());
}

bool computesGradient(Operation *op) {
  // A scope that is opened again gets a number.
  return llvm::any_of(llvm::split(nameIn(op->getLoc()).rsplit('/').first, '/'),
                      [](StringRef scope) {
                        scope = scope.rtrim("_0123456789");
                        return scope == "gradients" || scope == "gradient_tape";
                      });
}

static bool isVariable(Value value) { return isa<VariableType>(value.getType()); }

static bool writesVariable(Operation *op) {
  return llvm::any_of(op->getOperands(), isVariable) && hasEffect<MemoryEffects::Write>(op);
}

/// Whether it, or an op inside, gets a tensor from elsewhere than its inputs and the variables.
static bool takesOwnData(Operation *root) {
  WalkResult walk = root->walk([](Operation *op) {
    bool gives = isa<OrderedOpInterface>(op) && op->getNumResults() > 1 &&
                 llvm::none_of(op->getOperands(), isVariable);
    return gives || isa<TaskIndexOp, ReplicaOp>(op) ? WalkResult::interrupt()
                                                    : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

static SmallVector<Value> tensorInputsOf(Operation *op) {
  return llvm::filter_to_vector(inputsOf(op),
                                [](Value input) { return isa<RankedTensorType>(input.getType()); });
}

static bool isBroadcast(RankedTensorType from, RankedTensorType to) {
  return from.getRank() < to.getRank() ||
         llvm::any_of(
             llvm::zip(from.getShape(), to.getShape()),
             [](auto sizes) { return std::get<0>(sizes) == 1 && std::get<1>(sizes) != 1; });
}

namespace {

/// Goes back from a write, through the ops that an optimizer applies to each element, until it
/// finds what the backward pass has made.
class GradientSearch {
public:
  using Found = llvm::MapVector<Value, Pooling>;

  GradientSearch(const UpdatePhase &phase, Block &top) : phase(phase), top(top) {}

  /// False if a replica's own data is used as it is, or a gradient is made inside a region.
  bool visit(Value value, Pooling how) {
    Operation *op = value.getDefiningOp();
    if (isa<BlockArgument>(value) && isa<UpdateOp>(value.getParentBlock()->getParentOp()))
      return true;
    bool isOuter = value.getParentBlock() == &top;
    if (!seen.insert(value).second || (isOuter && !phase.varies(value)) ||
        (op && (phase.isStateful(op) || isa<ConstantOp, ReadOp, UpdateOp>(op))))
      return true;
    if (op && (!isOuter || !computesGradient(op))) {
      size_t before = found.size();
      std::optional<bool> passed = passThrough(cast<OpResult>(value), how);
      if (passed.value_or(false))
        return true;
      // Then this value is pooled in place of what lies behind it.
      while (found.size() > before)
        found.pop_back();
      if (passed)
        seen = {value};
    }
    if (isOuter)
      found.try_emplace(value, how);
    return isOuter && (how != Pooling::Mean || (op && !isa<OrderedOpInterface>(op)));
  }

  bool visitRows(Value indices, ValueRange rows) {
    // Rows at the same indices in every replica are as good as dense.
    if (indices.getParentBlock() == &top && !phase.varies(indices))
      return llvm::all_of(rows, [&](Value each) { return visit(each, Pooling::Mean); });
    return typeOf(indices).getRank() > 0 && visit(indices, Pooling::Indices) &&
           llvm::all_of(rows, [&](Value each) { return visit(each, Pooling::Rows); });
  }

  Found found;

private:
  /// Nothing if the op is not an optimizer's.
  std::optional<bool> passThrough(OpResult result, Pooling how) {
    Operation *op = result.getOwner();
    if (how == Pooling::Indices && isa<UniqueOp>(op))
      return visit(op->getOperand(0), how);
    if (auto scatter = dyn_cast<ScatterOp>(op); scatter && makesSum(scatter, how))
      return visitRows(scatter.getIndices(), scatter.getRows());
    // A sum by segments may have a spare row, for the ids that name none.
    if (isa<SliceOp>(op) && how == Pooling::Mean && op->getOperand(0).getDefiningOp<ScatterOp>())
      return visit(op->getOperand(0), how);
    if (isa<IfOp>(op) && how == Pooling::Mean)
      return llvm::all_of(op->getRegions(), [&](Region &region) {
        return visit(region.front().getTerminator()->getOperand(result.getResultNumber()), how);
      });
    if (!op->hasTrait<Elementwise>() && !isa<IdentityOp>(op))
      return std::nullopt;
    return llvm::all_of(tensorInputsOf(op), [&](Value input) {
      // What is broadcast scales the gradient, and is none itself.
      if (isBroadcast(typeOf(input), typeOf(result)))
        return how != Pooling::Indices || !phase.varies(input);
      bool isFixed = input.getParentBlock() == &top && !phase.varies(input);
      return (how == Pooling::Mean || !isFixed) && visit(input, how);
    });
  }

  /// Whether it makes a sparse gradient dense, or adds up its rows that repeat.
  static bool makesSum(ScatterOp scatter, Pooling how) {
    Value indices = scatter.getIndices();
    while (isa_and_present<CastOp, IdentityOp>(indices.getDefiningOp()))
      indices = indices.getDefiningOp()->getOperand(0);
    return scatter.getCombining() == Combining::Add &&
           (how == Pooling::Mean || (how == Pooling::Rows && indices.getDefiningOp<UniqueOp>()));
  }

  const UpdatePhase &phase;
  Block &top;
  DenseSet<Value> seen;
};

} // namespace

UpdatePhase::UpdatePhase(func::FuncOp entry) {
  Block &block = entry.front();
  SmallVector<Operation *> writes;
  entry.walk([&](Operation *op) {
    if (!writesVariable(op))
      return;
    writes.push_back(op);
    writers.insert(block.findAncestorOpInBlock(*op));
    for (Value handle : llvm::make_filter_range(op->getOperands(), isVariable)) {
      if (!handle.getDefiningOp<VariableOp>())
        ExprBuilder(op).fail("synchronous replicas need the name of each variable that they write, "
                             "but ",
                             describe(handle.getLoc()), " is passed in");
      written.insert(handle.getDefiningOp<VariableOp>());
    }
  });
  followDependences(block);
  for (Operation *write : writes)
    findPooled(write);
  findDerived(block);
}

SmallVector<VariableOp> UpdatePhase::variablesOf(Operation *op) const {
  SetVector<VariableOp> used;
  for (Value input : inputsOf(op))
    if (auto variable = input.getDefiningOp<VariableOp>(); variable && written.contains(variable))
      used.insert(variable);
  return {used.begin(), used.end()};
}

void UpdatePhase::followDependences(Block &block) {
  DenseMap<Operation *, unsigned> numbers;
  for (auto [number, variable] : llvm::enumerate(written))
    numbers[variable] = number;
  varying.insert_range(block.getArguments());
  DenseMap<Operation *, BitVector> writtenBy;
  for (Operation &op : block.without_terminator()) {
    BitVector before(written.size());
    bool differs = takesOwnData(&op);
    SmallVector<VariableOp> variables = variablesOf(&op);
    bool usesState = !variables.empty();
    for (Value input : inputsOf(&op)) {
      before |= writtenBy.lookup(input.getDefiningOp());
      differs |= !isToken(input) && varies(input);
      usesState |= !isToken(input) && dependsOnState(input);
    }
    if (before.any())
      late.insert(&op);
    for (VariableOp variable : variables) {
      if (writers.contains(&op) || before[numbers[variable]])
        stateful.insert(&op);
      if (writers.contains(&op))
        before.set(numbers[variable]);
    }
    writtenBy[&op] = std::move(before);
    // What a write gives back is the shared state.
    if (differs && !writers.contains(&op))
      varying.insert_range(op.getResults());
    if (usesState)
      fromState.insert_range(op.getResults());
  }
}

void UpdatePhase::findPooled(Operation *write) {
  Block &top = write->getParentOfType<func::FuncOp>().front();
  Value indices;
  if (auto update = dyn_cast<UpdateOp>(write))
    indices = update.getRows();
  if (auto assign = dyn_cast<AssignRowsOp>(write))
    indices = assign.getIndices();
  RankedTensorType held = cast<VariableType>(write->getOperand(0).getType()).getHeld();
  SmallVector<Value> values = llvm::filter_to_vector(tensorInputsOf(write), [&](Value input) {
    return input != indices && typeOf(input).getRank() >= held.getRank();
  });

  GradientSearch search(*this, top);
  bool isFound =
      indices ? search.visitRows(indices, values)
              : llvm::all_of(values, [&](Value each) { return search.visit(each, Pooling::Mean); });
  if (!isFound && (indices || write->getBlock() != &top))
    ExprBuilder(write).fail("synchronous replicas cannot find the gradient of this update of ",
                            describe(write->getOperand(0).getLoc()),
                            "; compute it outside of branches and loops, with a vector of indices");
  for (auto [value, how] : search.found)
    if (pooled.try_emplace(value, how).first->second != how)
      ExprBuilder(write).fail(
          describe(value.getLoc()),
          " is both a dense gradient and a part of a sparse one, so synchronous "
          "replicas cannot pool it");
}

void UpdatePhase::findDerived(Block &block) {
  for (Value value : llvm::make_first_range(pooled))
    derived.insert(value);
  for (Operation &op : block.without_terminator()) {
    SmallVector<Value> inputs = tensorInputsOf(&op);
    auto isDerived = [&](Value input) { return followsFromPooled(input); };
    auto isOwnTensor = [&](Value input) {
      return varies(input) && !isDerived(input) && typeOf(input).getRank() > 0;
    };
    bool follows = llvm::any_of(inputs, isDerived) && llvm::none_of(inputs, isOwnTensor) &&
                   !takesOwnData(&op) && !computesGradient(&op);
    if (follows || isStateful(&op))
      derived.insert_range(op.getResults());
    // Beside the gradient of a scalar, a norm of all gradients has looked like one more.
    if (follows && llvm::all_of(inputs, [&](Value x) { return isDerived(x) || !varies(x); }))
      for (Value result : op.getResults())
        pooled.erase(result);
  }
}

} // namespace dtf::gradients
