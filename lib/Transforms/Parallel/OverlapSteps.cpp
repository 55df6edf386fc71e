#include "../Rewriting.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Gpu/Roles.h"
#include "dtf/Transforms/Parallel/Passes.h"

#include <map>

using namespace mlir;

namespace dtf::parallel {

#define GEN_PASS_DEF_OVERLAPSTEPSPASS
#include "dtf/Transforms/Parallel/Passes.h.inc"

namespace {

/// How a step uses something that outlives it.
struct Usage {
  /// The ops, and the branches and loops around them.
  SetVector<Operation *> ops, outermost;
  bool changes = false;
};

/// The keys of what `op` uses. Those that are not a resource's begin with a space.
SmallVector<std::string> lastingStateOf(Operation *op) {
  if (isa<PrintOp>(op))
    return {" output"};
  if (isa<SaveOp, RestoreOp, MergeSavedOp>(op))
    return {" files"};
  if (auto draw = dyn_cast<RandomOpInterface>(op); draw && !draw.getKey())
    return {" random " + streamOf(draw)};
  SmallVector<std::string> keys;
  for (Value operand : op->getOperands())
    if (auto resource = operand.getDefiningOp<ResourceOpInterface>())
      keys.push_back(resourceKey(resource));
  return keys;
}

/// A token for an op's end. A branch or a loop is one instruction, so any token of it will do.
Value endOf(Operation *&op) {
  if (auto ordered = dyn_cast<OrderedOpInterface>(op))
    return ordered.getDone();
  if (auto token = llvm::find_if(op->getResults(), isToken); token != op->result_end())
    return *token;
  SmallVector<Type> types(op->getResultTypes());
  types.push_back(TokenType::get(op->getContext()));
  bool isLoop = isa<WhileOp>(op);
  if (isLoop)
    op->getRegion(1).addArgument(types.back(), op->getLoc());
  for (Region &region : op->getRegions().take_front(isLoop ? 1 : 2)) {
    Operation *end = region.front().getTerminator();
    OpBuilder builder(end);
    end->insertOperands(end->getNumOperands(),
                        JoinOp::create(builder, op->getLoc(), ValueRange()).getResult());
  }
  Operation *extended = rebuild(op, op->getOperands(), types);
  op->replaceAllUsesWith(extended->getResults().drop_back());
  std::exchange(op, extended)->erase();
  return op->getResults().back();
}

/// `nextTurn` counts through all partitions of an entry.
void takeTurns(Block &body, uint64_t &nextTurn) {
  llvm::MapVector<std::string, Usage, std::map<std::string, unsigned>> usages;
  for (Operation &outer : body) {
    outer.walk([&](OrderedOpInterface op) {
      for (const std::string &key : lastingStateOf(op)) {
        Usage &usage = usages[key];
        usage.ops.insert(op);
        usage.outermost.insert(&outer);
        usage.changes |= hasEffect<MemoryEffects::Write>(op);
      }
    });
  }
  DenseMap<Operation *, Value> ends;
  for (auto &[key, usage] : usages)
    for (Operation *op : usage.changes ? usage.outermost.getArrayRef() : ArrayRef<Operation *>())
      ends.try_emplace(op);
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(body)))
    if (auto end = ends.find(op); end != ends.end())
      end->second = endOf(op);

  for (auto &[key, usage] : usages) {
    if (!usage.changes)
      continue;
    auto tokens = llvm::map_to_vector(usage.outermost, [&](Operation *op) { return ends[op]; });
    Location location = usage.ops.front()->getLoc();
    OpBuilder builder(tokens.front().getDefiningOp());
    Value taken = TakeTurnOp::create(builder, location, nextTurn, ValueRange());
    for (Operation *op : usage.ops)
      cast<OrderedOpInterface>(op).getAfterMutable().append(taken);
    builder.setInsertionPointAfterValue(tokens.back());
    PassTurnOp::create(builder, location, nextTurn++, tokens);
  }
}

/// Then the other partitions only hand on feeds and fetches, and the host runs ahead of the GPU
/// without any turns.
bool worksOnOneGpu(ArrayRef<func::FuncOp> partitions) {
  auto works = [](func::FuncOp partition) {
    return gpu::isForGpu(partition) ||
           !llvm::all_of(partition.front(), llvm::IsaPred<OriginOp, ConstantOp, IdentityOp, SendOp,
                                                          RecvOp, JoinOp, func::ReturnOp>);
  };
  return llvm::count_if(partitions, works) == 1 && llvm::any_of(partitions, gpu::isForGpu);
}

/// Each step of a sequence needs all of the one before. Several sequences overlap without turns.
bool carriesState(func::FuncOp partition) {
  return partition.walk([](CarryOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// Each GPU is one, and so is each task that uses none.
int64_t countStages(ArrayRef<func::FuncOp> partitions) {
  std::map<TaskId, int64_t> gpusOfTask;
  for (func::FuncOp partition : partitions)
    gpusOfTask[deviceOf(partition).getName().taskId()] += gpu::isForGpu(partition);
  int64_t stages = 0;
  for (const auto &[task, gpus] : gpusOfTask)
    stages += std::max<int64_t>(gpus, 1);
  return stages;
}

struct OverlapStepsPass : impl::OverlapStepsPassBase<OverlapStepsPass> {
  using Base::Base;

  void runInOrder() override {
    for (func::FuncOp entry : entriesOf(getOperation()))
      overlap(entry);
  }

  void overlap(func::FuncOp entry) {
    SmallVector<func::FuncOp> partitions = partitionsOf(entry);
    auto planned = entry->getAttrOfType<IntegerAttr>(kStepsInFlightAttr);
    if (steps == 1 || partitions.size() == 1 || (planned && !planned.getValue().isOne()) ||
        worksOnOneGpu(partitions) || llvm::any_of(partitions, carriesState))
      return;
    uint64_t nextTurn = 0;
    for (func::FuncOp partition : partitions)
      takeTurns(partition.front(), nextTurn);
    numTurns += nextTurn;
    int64_t inFlight = steps > 0 ? steps.getValue() : countStages(partitions) + 1;
    entry->setAttr(kStepsInFlightAttr, Builder(entry).getI64IntegerAttr(inFlight));
  }
};

} // namespace
} // namespace dtf::parallel
