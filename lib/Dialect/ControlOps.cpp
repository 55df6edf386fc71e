#include "OpHelpers.h"

using namespace mlir;

namespace dtf {

SmallVector<Value> incomingValuesOf(Value value) {
  SmallVector<Value> incoming;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (auto owner = dyn_cast<RegionBranchOpInterface>(argument.getOwner()->getParentOp()))
      owner.getPredecessorValues(argument.getParentRegion(),
                                 static_cast<int>(argument.getArgNumber()), incoming);
  } else if (auto owner = value.getDefiningOp<RegionBranchOpInterface>()) {
    owner.getPredecessorValues({owner, owner->getResults()},
                               static_cast<int>(cast<OpResult>(value).getResultNumber()), incoming);
  }
  return incoming;
}

void IfOp::getSuccessorRegions(RegionBranchPoint point, SmallVectorImpl<RegionSuccessor> &regions) {
  if (point.isParent())
    regions.append({&getThenRegion(), &getElseRegion()});
  else
    regions.emplace_back(getOperation(), getResults());
}

void IfOp::getEntrySuccessorRegions(ArrayRef<Attribute> operands,
                                    SmallVectorImpl<RegionSuccessor> &regions) {
  if (std::optional<int64_t> predicate = splatIntegerOf(operands.front()))
    regions.emplace_back(*predicate ? &getThenRegion() : &getElseRegion());
  else
    getSuccessorRegions(RegionBranchPoint::parent(), regions);
}

LogicalResult IfOp::verify() {
  return success(succeeded(verifyYield(getThenRegion(), getResultTypes(), "result")) &&
                 succeeded(verifyYield(getElseRegion(), getResultTypes(), "result")));
}

/// A branch without effects can only pass on tokens from outside, and waits for all of those
/// anyway. Taking them around it keeps them from travelling to its devices and back.
static LogicalResult bypassTokens(IfOp op, PatternRewriter &rewriter) {
  auto tokens = llvm::filter_to_vector(
      op.getResults(), [](Value result) { return isToken(result) && !result.use_empty(); });
  if (tokens.empty() || !isMemoryEffectFree(op))
    return failure();
  Value all =
      rewriter.createOrFold<JoinOp>(op.getLoc(), llvm::filter_to_vector(inputsOf(op), isToken));
  for (Value token : tokens)
    rewriter.replaceAllUsesWith(token, all);
  return success();
}

/// Replaces a branch on a constant by the region that it takes.
LogicalResult IfOp::canonicalize(IfOp op, PatternRewriter &rewriter) {
  std::optional<int64_t> predicate = splatIntegerOf(op.getPredicate());
  if (!predicate)
    return bypassTokens(op, rewriter);
  Block &taken = op->getRegion(*predicate ? 0 : 1).front();
  Operation *yield = taken.getTerminator();
  if (!llvm::equal(yield->getOperandTypes(), op.getResultTypes()) || deviceOf(op) || groupOf(op))
    return failure();
  rewriter.inlineBlockBefore(&taken, op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
  return success();
}

ConditionOp WhileOp::getCondition() {
  return cast<ConditionOp>(getConditionRegion().front().back());
}

YieldOp WhileOp::getYield() { return cast<YieldOp>(getBodyRegion().front().back()); }

MutableOperandRange ConditionOp::getMutableSuccessorOperands(RegionSuccessor) {
  return getValuesMutable();
}

OperandRange WhileOp::getEntrySuccessorOperands(RegionSuccessor) { return getInitial(); }

void WhileOp::getSuccessorRegions(RegionBranchPoint point,
                                  SmallVectorImpl<RegionSuccessor> &regions) {
  if (isa_and_present<ConditionOp>(point.getTerminatorPredecessorOrNull())) {
    regions.emplace_back(getOperation(), getResults());
    regions.emplace_back(&getBodyRegion(), getBodyRegion().getArguments());
  } else {
    regions.emplace_back(&getConditionRegion(), getConditionRegion().getArguments());
  }
}

LogicalResult WhileOp::verify() {
  Block &test = getConditionRegion().front();
  if (test.empty() || !isa<ConditionOp>(test.back()) || test.back().getNumOperands() == 0)
    return emitOpError() << "region 0 must end in 'dtf.condition'";
  if (!llvm::equal(getBodyRegion().getArgumentTypes(), getResultTypes()))
    return emitOpError() << "has the results (" << getResultTypes() << "), but its body takes ("
                         << getBodyRegion().getArgumentTypes() << ")";
  TypeRange carried = test.getArgumentTypes();
  return success(succeeded(verifyFlow(*this, getInitial(), carried, "loop value")) &&
                 succeeded(verifyFlow(getCondition(), getCondition().getValues(), getResultTypes(),
                                      "result")) &&
                 succeeded(verifyYield(getBodyRegion(), carried, "loop value")));
}

LogicalResult ScopeOp::verifyRegions() {
  Operation *yield = getBody()->getTerminator();
  if (!llvm::equal(yield->getOperandTypes(), getResultTypes()))
    return emitOpError() << "has the results (" << getResultTypes() << "), but yields ("
                         << yield->getOperandTypes() << ")";
  return success();
}

} // namespace dtf
