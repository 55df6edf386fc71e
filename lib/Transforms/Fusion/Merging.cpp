#include "Merging.h"

#include "../Rewriting.h"

using namespace mlir;

namespace dtf {

/// Two fusions may each have computed the same value for itself.
static void mergeEqualOps(Block &body) {
  SmallVector<Operation *> distinct;
  for (Operation &op : llvm::make_early_inc_range(body.without_terminator())) {
    auto *same = llvm::find_if(distinct, [&](Operation *earlier) {
      return OperationEquivalence::isEquivalentTo(earlier, &op,
                                                  OperationEquivalence::exactValueMatch, nullptr,
                                                  OperationEquivalence::IgnoreLocations);
    });
    // Each result needs a value of its own.
    if (same == distinct.end() || llvm::is_contained(op.getUsers(), &body.back())) {
      distinct.push_back(&op);
    } else {
      op.replaceAllUsesWith(*same);
      op.erase();
    }
  }
}

FusionOp mergeFusions(FusionOp first, FusionOp second, Operation *place) {
  Operation *yield = &second.getBody()->back();
  SmallVector<Value> replaced(second.getResults());
  for (auto [outside, inside] :
       llvm::zip(first.getResults(), first.getBody()->back().getOperands())) {
    outside.replaceUsesWithIf(inside,
                              [&](OpOperand &use) { return second->isAncestor(use.getOwner()); });
    if (outside.use_empty())
      continue;
    replaced.push_back(outside);
    yield->insertOperands(yield->getNumOperands(), inside);
  }
  first.getBody()->back().erase();
  second.getBody()->getOperations().splice(second.getBody()->begin(),
                                           first.getBody()->getOperations());
  if (gpu::isForGpu(second))
    mergeEqualOps(*second.getBody());
  Operation *merged = rebuild(second, {}, ValueRange(replaced).getTypes());
  merged->moveBefore(place);
  for (auto [result, replacement] : llvm::zip(replaced, merged->getResults()))
    result.replaceAllUsesWith(replacement);
  second.erase();
  first.erase();
  return cast<FusionOp>(merged);
}

} // namespace dtf
