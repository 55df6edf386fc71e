#include "Layouts.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf::parallel {

std::optional<Layout> Layouts::of(Value value) const {
  auto found = layouts.find(value);
  return found == layouts.end() ? std::nullopt : std::optional(found->second);
}

const Division *Layouts::divisionOf(Operation *op) const {
  auto found = divisions.find(op);
  return found == divisions.end() ? nullptr : &found->second;
}

bool Layouts::crosses(Operation *op, const Factor &factor) const {
  return llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
    std::optional<Layout> layout = of(use.get());
    return layout && layout->axis != factor.operands[use.getOperandNumber()];
  });
}

bool Layouts::divide(Operation *op, const Factor &factor, int64_t units) {
  auto canBeCut = [&](Value value, int64_t axis) {
    return axis == Factor::kNone || units == Layout::kOpen || typeOf(value).isDynamicDim(axis) ||
           typeOf(value).getDimSize(axis) % units == 0;
  };
  Value result = op->getResult(0);
  if (!canBeCut(result, factor.result) ||
      !llvm::all_of(llvm::zip(op->getOperands(), factor.operands),
                    [&](auto pair) { return std::apply(canBeCut, pair); }))
    return false;
  divisions[op] = {factor, units};
  if (!factor.reduces())
    layouts[result] = {factor.result, units};
  // One that may have size 1 there is cut only once the run has shown that it does not.
  for (auto [use, axis] : llvm::zip(op->getOpOperands(), factor.operands))
    if (axis != Factor::kNone && (!factor.broadcasts || !typeOf(use.get()).isDynamicDim(axis) ||
                                  dims.of(use.get(), axis) == dims.of(result, factor.result)))
      want(use, {axis, units});
  return true;
}

bool Layouts::divideAlong(Operation *op, Layout result) {
  return llvm::any_of(shardingRuleOf(op, dims).factors, [&](const Factor &factor) {
    return factor.result == result.axis && divide(op, factor, result.units);
  });
}

bool Layouts::followOperands(Operation *op, Policy policy) {
  SmallVector<OpOperand *> divided;
  for (OpOperand &use : op->getOpOperands())
    if (layouts.contains(use.get()))
      divided.push_back(&use);
  if (divided.empty())
    return false;
  // Where they disagree, the largest stays as it is.
  llvm::stable_sort(divided, [](OpOperand *left, OpOperand *right) {
    return knownBytesOf(left->get().getType()) > knownBytesOf(right->get().getType());
  });
  SmallVector<Factor> factors = shardingRuleOf(op, dims).factors;
  for (OpOperand *use : divided) {
    Layout layout = layouts[use->get()];
    for (const Factor &factor : factors)
      if (factor.operands[use->getOperandNumber()] == layout.axis &&
          policy(op, factor, Cause::Operand) && divide(op, factor, layout.units))
        return true;
  }
  return false;
}

bool Layouts::followBranches(IfOp branch) {
  bool hasChanged = false;
  for (OpResult result : branch->getResults()) {
    auto yielded = llvm::map_to_vector(branch->getRegions(), [&](Region &region) {
      return &region.front().back().getOpOperand(result.getResultNumber());
    });
    std::optional<Layout> first = of(yielded[0]->get());
    std::optional<Layout> second = of(yielded[1]->get());
    Layout layout = first.value_or(second.value_or(Layout()));
    // The other branch may give anything, and only a size that both share is sure to fit the cuts.
    auto fits = [&](OpOperand *use) {
      return of(use->get()) == layout || use->get().getDefiningOp<UndefinedOp>();
    };
    if (layouts.contains(result) || (!first && !second) ||
        (!llvm::all_of(yielded, fits) &&
         dims.of(yielded[0]->get(), layout.axis) != dims.of(yielded[1]->get(), layout.axis)))
      continue;
    layouts[result] = layout;
    for (OpOperand *use : yielded)
      want(*use, layout);
    hasChanged = true;
  }
  return hasChanged;
}

bool Layouts::followUsers(Operation *op, Policy policy) {
  if (op->getNumResults() == 0 || !isa<RankedTensorType>(op->getResult(0).getType()))
    return false;
  std::optional<Layout> common;
  for (OpOperand &use : op->getResult(0).getUses()) {
    if (isa<DimOp, AwaitOp>(use.getOwner()))
      continue;
    auto found = wanted.find(&use);
    if (found == wanted.end() || common.value_or(found->second) != found->second)
      return false;
    common = found->second;
  }
  return common && llvm::any_of(shardingRuleOf(op, dims).factors, [&](const Factor &factor) {
           return factor.result == common->axis && policy(op, factor, Cause::Users) &&
                  divide(op, factor, common->units);
         });
}

void Layouts::propagate(Block &block, Policy policy) {
  SmallVector<Operation *> ops;
  // A branch comes after what is in it.
  block.walk([&](Operation *op) {
    if (!isa<UpdateOp, OriginOp>(op->getParentOp()))
      ops.push_back(op);
  });
  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    for (Operation *op : ops) {
      if (auto branch = dyn_cast<IfOp>(op))
        hasChanged |= followBranches(branch);
      else if (!divisions.contains(op))
        hasChanged |= followOperands(op, policy);
    }
    for (Operation *op : llvm::reverse(ops))
      if (!divisions.contains(op))
        hasChanged |= followUsers(op, policy);
  }
}

} // namespace dtf::parallel
