// Keras spells an optimizer as `m.assign(m * 0.9 - g)` and `w.assign_add(m)`. Each write, in order,
// takes in the snapshots that only it needs, with the ops in between.

#include "../Waits.h"

#include "dtf/Dialect/Tensors.h"
#include "dtf/Transforms/Passes.h"

#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_UPDATEINPLACEPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

using OpSets = DenseMap<Operation *, BitVector>;

/// Whether another step or device can tell that the op has run.
bool isVisible(Operation *op) {
  if (op->hasTrait<OpTrait::IsTerminator>())
    return !isa<func::ReturnOp>(op);
  return !isMemoryEffectFree(op) && !isa<ReadOp, AssertOp, AwaitOp, RandomOpInterface>(op);
}

/// For each op of a block, which of the block's visible ops come after it, itself included.
OpSets findWitnesses(Block &block) {
  OpSets found;
  unsigned count = 0;
  for (Operation &op : llvm::reverse(block)) {
    BitVector own = found[&op];
    if (isVisible(&op)) {
      own.resize(++count);
      found[&op] = own.set(count - 1);
    }
    for (Operation *producer : producersOf(&op))
      found[producer] |= own;
  }
  return found;
}

/// The elementwise ops through which a snapshot reaches `write`, in order. Nothing if it reaches
/// any other op, or changes its shape.
std::optional<SmallVector<Operation *>> pathFrom(ReadOp read, Operation *write) {
  SetVector<Operation *> path;
  path.insert(read);
  for (size_t next = 0; next < path.size(); ++next) {
    for (Operation *user : path[next]->getResult(0).getUsers()) {
      bool isInside = user->getParentOp() == write;
      if (user == write || (isInside && isa<YieldOp>(user)))
        continue;
      bool isBefore = user->getBlock() == write->getBlock() && user->isBeforeInBlock(write);
      if (!user->hasTrait<Elementwise>() || (!isInside && !isBefore) ||
          typeOf(user->getResult(0)).getShape() != typeOf(read.getResult()).getShape())
        return std::nullopt;
      path.insert(user);
    }
  }
  auto ops = llvm::filter_to_vector(llvm::drop_begin(path),
                                    [&](Operation *op) { return op->getParentOp() != write; });
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  return ops;
}

/// Those whose snapshots reach the op through elementwise ops.
SmallVector<ReadOp> readsBefore(Operation *write) {
  SetVector<Operation *> above;
  above.insert(write);
  SmallVector<ReadOp> reads;
  for (size_t next = 0; next < above.size(); ++next) {
    if (auto read = dyn_cast<ReadOp>(above[next]))
      reads.push_back(read);
    else if (next == 0 || above[next]->hasTrait<Elementwise>())
      for (Value input : inputsOf(above[next]))
        if (Operation *source = input.getDefiningOp();
            source && !isToken(input) && source->getBlock() == write->getBlock())
          above.insert(source);
  }
  return reads;
}

/// Its body has the arguments, and no ops yet.
UpdateOp createUpdate(Operation *model, ValueRange variables, ValueRange after) {
  auto types = llvm::map_to_vector(variables.getTypes(), [](Type handle) -> Type {
    return cast<VariableType>(handle).getHeld();
  });
  OpBuilder builder(model);
  auto update = UpdateOp::create(builder, model->getLoc(), types,
                                 TokenType::get(model->getContext()), variables, Value(), after);
  update->setDiscardableAttrs(model->getDiscardableAttrDictionary());
  builder.createBlock(&update.getRegion(), {}, types,
                      SmallVector<Location>(types.size(), model->getLoc()));
  return update;
}

UpdateOp asUpdate(Operation *write) {
  auto assign = dyn_cast<AssignOp>(write);
  if (!assign)
    return cast<UpdateOp>(write);
  UpdateOp update = createUpdate(assign, assign.getVariable(), assign.getAfter());
  OpBuilder inside = OpBuilder::atBlockEnd(update.getBody());
  YieldOp::create(inside, assign.getLoc(), assign.getValue());
  assign.getDone().replaceAllUsesWith(update.getDone());
  assign.erase();
  return update;
}

/// One update in the place of `second`, whose variables come first.
UpdateOp join(UpdateOp first, UpdateOp second) {
  SetVector<Value> after;
  after.insert_range(llvm::concat<Value>(first.getAfter(), second.getAfter()));
  after.remove(first.getDone());
  UpdateOp whole = createUpdate(
      second, llvm::to_vector(llvm::concat<Value>(second.getVariables(), first.getVariables())),
      after.getArrayRef());
  SmallVector<Value> yielded;
  for (UpdateOp part : {second, first}) {
    Block &body = *part.getBody();
    for (auto [i, argument, value] : llvm::enumerate(body.getArguments(), part.getValues())) {
      argument.replaceAllUsesWith(whole.getBody()->getArgument(yielded.size() + i));
      value.replaceAllUsesWith(whole.getValues()[yielded.size() + i]);
    }
    llvm::append_range(yielded, body.back().getOperands());
    body.back().erase();
    whole.getBody()->getOperations().splice(whole.getBody()->begin(), body.getOperations());
    part.getDone().replaceAllUsesWith(whole.getDone());
    part.erase();
  }
  OpBuilder inside = OpBuilder::atBlockEnd(whole.getBody());
  YieldOp::create(inside, whole.getLoc(), yielded);
  return whole;
}

/// Whether an update can wait for a later write, to which the only snapshot between them leads.
bool canPostpone(UpdateOp earlier, ReadOp read, Operation *write) {
  Block &block = *write->getBlock();
  auto isNotBetween = [&](Operation *user) {
    user = block.findAncestorOpInBlock(*user);
    return !user || user == read || !earlier->isBeforeInBlock(user) ||
           !user->isBeforeInBlock(write);
  };
  auto isLeftAlone = [&](Value value) { return llvm::all_of(value.getUsers(), isNotBetween); };
  return earlier && !earlier.getRows() && earlier->getBlock() == &block &&
         earlier->isBeforeInBlock(read) && earlier.getValues().use_empty() &&
         isLeftAlone(earlier.getDone()) && isLeftAlone(read.getDone()) &&
         llvm::all_of(earlier.getVariables(), isLeftAlone);
}

class UpdateFormer {
public:
  explicit UpdateFormer(func::FuncOp function) {
    function.walk([&](VariableOp variable) { ++numHandles[variable.getSharedName()]; });
  }

  size_t run(Block &block) {
    waits = findWaits(block);
    witnesses = findWitnesses(block);
    size_t count = 0;
    for (Operation *write : llvm::to_vector(llvm::make_pointer_range(block)))
      if (Value variable = variableOf(write); variable && soleWriterOf(variable) == write)
        for (ReadOp read : readsBefore(write))
          count += takeIn(read, variable) ? 1 : 0;
    return count;
  }

private:
  /// The first variable, if the op replaces all its elements and keeps its static shape.
  static Value variableOf(Operation *op) {
    auto update = dyn_cast_if_present<UpdateOp>(op);
    if (update ? update.getRows() != nullptr : !isa_and_present<AssignOp>(op))
      return {};
    RankedTensorType held = cast<VariableType>(op->getOperand(0).getType()).getHeld();
    // A step that is undone takes an update of a lone number for an addition, and any other write
    // for none.
    bool fits = held.hasStaticShape() && held.getNumElements() > 1 &&
                isPlain(toTensorType(held).element) &&
                (update || op->getOperand(1).getType() == held);
    return fits ? op->getOperand(0) : Value();
  }

  /// Null unless all other ops of the function only read the variable.
  Operation *soleWriterOf(Value handle) const {
    auto variable = handle.getDefiningOp<VariableOp>();
    auto writers = llvm::make_filter_range(handle.getUsers(), std::not_fn(llvm::IsaPred<ReadOp>));
    return variable && numHandles.lookup(variable.getSharedName()) == 1 &&
                   llvm::hasSingleElement(writers)
               ? *writers.begin()
               : nullptr;
  }

  bool takeIn(ReadOp read, Value variable) {
    if (typeOf(read.getResult()).getShape() !=
        cast<VariableType>(variable.getType()).getHeld().getShape())
      return false;
    Operation *write = soleWriterOf(variable), *source = soleWriterOf(read.getVariable());
    bool isOwn = source == write;
    std::optional<SmallVector<Operation *>> path = pathFrom(read, write);
    // Whoever learns that the variable has been read may write it, so nobody must before the
    // update.
    bool mayComeLater = isOwn
                            ? witnesses.lookup(read).subsetOf(witnesses.lookup(write))
                            : isa<UpdateOp>(write) &&
                                  canPostpone(dyn_cast_if_present<UpdateOp>(source), read, write) &&
                                  waits.lookup(write).subsetOf(waits.lookup(source));
    if (!path || !mayComeLater)
      return false;

    BitVector ownWaits = waits.lookup(write), ownWitnesses = witnesses.lookup(write);
    ownWitnesses |= witnesses.lookup(source);
    UpdateOp update = asUpdate(write);
    for (Operation *op : llvm::reverse(*path))
      op->moveBefore(update.getBody(), update.getBody()->begin());
    SetVector<Value> after;
    after.insert_range(llvm::concat<Value>(update.getAfter(), read.getAfter()));
    after.remove(read.getDone());
    update.getAfterMutable().assign(after.getArrayRef());
    if (!isOwn) {
      update = join(cast<UpdateOp>(source), update);
      read.getDone().replaceAllUsesWith(update.getDone());
    } else if (OpBuilder builder(read); !read.getDone().use_empty()) {
      read.getDone().replaceAllUsesWith(JoinOp::create(builder, read.getLoc(), read.getAfter()));
    }
    size_t index =
        llvm::find(update.getVariables(), read.getVariable()) - update.getVariables().begin();
    Block &body = *update.getBody();
    read.getResult().replaceAllUsesWith(isOwn ? body.getArgument(index)
                                              : body.back().getOperand(index));
    read.erase();
    waits[update] = std::move(ownWaits);
    witnesses[update] = std::move(ownWitnesses);
    return true;
  }

  llvm::StringMap<int> numHandles;
  OpSets waits, witnesses;
};

struct UpdateInPlacePass : impl::UpdateInPlacePassBase<UpdateInPlacePass> {
  void runInOrder() override {
    if (getOperation().isExternal())
      return markAllAnalysesPreserved();
    UpdateFormer former(getOperation());
    forEachScheduledBlock(getOperation().front(),
                          [&](Block &block) { numSpared += former.run(block); });
  }
};

} // namespace
} // namespace dtf
