#include "OpHelpers.h"

using namespace mlir;

namespace dtf {

void OnceOp::getSuccessorRegions(RegionBranchPoint point,
                                 SmallVectorImpl<RegionSuccessor> &regions) {
  if (point.isParent())
    regions.emplace_back(&getRegion());
  else
    regions.emplace_back(getOperation(), getResults());
}

LogicalResult OnceOp::verify() {
  auto function = (*this)->getParentOfType<func::FuncOp>();
  if (!function || !deviceOf(function))
    return emitOpError() << "must be in a partition; dtf-hoist-constant-work creates it there";
  // Such regions run one at a time, so the inner one would wait for ever.
  if ((*this)->getParentOfType<OnceOp>())
    return emitOpError() << "cannot be inside another";
  for (Operation &op : *getBody())
    if (!isMemoryEffectFree(&op))
      return emitOpError() << "cannot hold '" << op.getName() << "', which has effects";
  return verifyYield(getRegion(), getResultTypes(), "result");
}

} // namespace dtf
