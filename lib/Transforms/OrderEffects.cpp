#include "Rewriting.h"

#include "dtf/Dialect/Datasets.h"
#include "dtf/Transforms/Passes.h"

#include <map>
#include <set>

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_ORDEREFFECTSPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

/// What has happened to one resource so far.
struct History {
  Value lastWrite;
  SmallVector<Value> readsSince;

  /// What a write must wait for.
  SmallVector<Value> all() const {
    return readsSince.empty() && lastWrite ? SmallVector<Value>{lastWrite} : readsSince;
  }
};

/// By a resource's key. The output that prints share has the empty key. Arrays cannot be told
/// apart before the run, so they all share one.
using Histories = std::map<std::string, History>;
using Keys = std::set<std::string>;

Keys resourcesOf(Operation *root) {
  Keys keys;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    // A function's effects happen when an iterator calls it.
    if (hasFunctions(op))
      return WalkResult::skip();
    if (!isa<OrderedOpInterface>(op))
      return WalkResult::advance();
    if (isa<PrintOp>(op))
      keys.insert("");
    if (op->hasTrait<ArrayAccess>())
      keys.insert(" arrays");
    if (auto draw = dyn_cast<RandomOpInterface>(op); draw && !draw.getStream().empty())
      keys.insert(" random " + streamOf(draw));
    for (Value operand : operandsAndCapturedResourcesOf(op)) {
      if (auto resource = operand.getDefiningOp<ResourceOpInterface>())
        keys.insert(resourceKey(resource));
      // One that is found by its string may be any of them.
      if (isa<IteratorType>(operand.getType()))
        keys.insert(" iterators");
    }
    return WalkResult::advance();
  });
  return keys;
}

/// Builds, in front of `op`, one token for each resource's history.
SmallVector<Value> tokensFor(const Keys &keys, Histories &histories, Operation *op) {
  OpBuilder builder(op);
  return llvm::map_to_vector(keys, [&](const std::string &key) {
    return builder.createOrFold<JoinOp>(op->getLoc(), histories[key].all());
  });
}

void order(Block &block, Histories &histories);

void orderControlFlow(Operation *op, const Keys &keys, Histories &histories) {
  Type token = TokenType::get(op->getContext());
  bool isLoop = isa<WhileOp>(op);
  SmallVector<Value> operands = op->getOperands();
  if (isLoop)
    llvm::append_range(operands, tokensFor(keys, histories, op));
  for (Region &region : op->getRegions()) {
    Histories inside;
    for (const std::string &key : keys)
      inside[key] = isLoop ? History{region.addArgument(token, op->getLoc())} : histories[key];
    order(region.front(), inside);
    Operation *end = region.front().getTerminator();
    end->insertOperands(end->getNumOperands(), tokensFor(keys, inside, end));
  }
  SmallVector<Type> types(op->getResultTypes());
  types.append(keys.size(), token);
  Operation *extended = rebuild(op, operands, types);
  for (auto [key, result] : llvm::zip(keys, extended->getResults().take_back(keys.size())))
    histories[key] = {result};
  op->replaceAllUsesWith(extended->getResults().drop_back(keys.size()));
  op->erase();
}

void orderEffect(OrderedOpInterface op, History &history) {
  bool writes = hasEffect<MemoryEffects::Write>(op);
  for (Value token : writes ? history.all() : History{history.lastWrite}.all())
    if (!llvm::is_contained(op->getOperands(), token))
      op.getAfterMutable().append(token);
  if (writes)
    history = {op.getDone()};
  else
    history.readsSince.push_back(op.getDone());
}

void order(Block &block, Histories &histories) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    Keys keys = resourcesOf(&op);
    if (auto ordered = dyn_cast<OrderedOpInterface>(op))
      for (const std::string &key : keys)
        orderEffect(ordered, histories[key]);
    else if (!keys.empty())
      orderControlFlow(&op, keys, histories);
  }
}

struct OrderEffectsPass : impl::OrderEffectsPassBase<OrderEffectsPass> {
  void runInOrder() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || !function.getOps<OriginOp>().empty() || deviceOf(function))
      return markAllAnalysesPreserved();
    nameSharedStreams(function);
    Histories histories;
    order(function.front(), histories);
    function.walk([](Operation *op) {
      for (Region &region : hasFunctions(op) ? op->getRegions() : MutableArrayRef<Region>()) {
        Histories own;
        order(region.front(), own);
      }
    });
  }
};

} // namespace
} // namespace dtf
