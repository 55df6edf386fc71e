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

bool Layouts::crosses(Operation *op, const Line &line) const {
  return llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
    std::optional<Layout> layout = of(use.get());
    return layout && layout->axis != line.operands[use.getOperandNumber()];
  });
}

bool Layouts::divide(Operation *op, const Line &line, int64_t units) {
  auto canBeCut = [&](Value value, int64_t axis) {
    return axis == Line::kNone || units == Layout::kOpen || typeOf(value).isDynamicDim(axis) ||
           typeOf(value).getDimSize(axis) % units == 0;
  };
  Value result = op->getResult(0);
  if (!canBeCut(result, line.result) ||
      !llvm::all_of(llvm::zip(op->getOperands(), line.operands),
                    [&](auto pair) { return std::apply(canBeCut, pair); }))
    return false;
  divisions[op] = {line, units};
  if (!line.reduces())
    layouts[result] = {line.result, units};
  // One that may have size 1 there is cut only once the run has shown that it does not.
  for (auto [use, axis] : llvm::zip(op->getOpOperands(), line.operands))
    if (axis != Line::kNone && (!line.broadcasts || !typeOf(use.get()).isDynamicDim(axis) ||
                                dims.of(use.get(), axis) == dims.of(result, line.result)))
      want(use, {axis, units});
  return true;
}

bool Layouts::divideAlong(Operation *op, Layout result) {
  return llvm::any_of(linesThrough(op, dims), [&](const Line &line) {
    return line.result == result.axis && divide(op, line, result.units);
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
  SmallVector<Line> lines = linesThrough(op, dims);
  for (OpOperand *use : divided) {
    Layout layout = layouts[use->get()];
    for (const Line &line : lines)
      if (line.operands[use->getOperandNumber()] == layout.axis &&
          policy(op, line, Cause::Operand) && divide(op, line, layout.units))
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
  return common && llvm::any_of(linesThrough(op, dims), [&](const Line &line) {
           return line.result == common->axis && policy(op, line, Cause::Users) &&
                  divide(op, line, common->units);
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
