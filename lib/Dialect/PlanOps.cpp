#include "OpHelpers.h"

#include "dtf/Support/KernelAbi.h"

using namespace mlir;

namespace dtf {

LogicalResult FusionOp::verifyRegions() {
  return verifyYield(getRegion(), getResultTypes(), "result");
}

void LaunchOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (llvm::any_of(getInputs().getTypes(), llvm::IsaPred<VariableType>)) {
    effects.emplace_back(MemoryEffects::Read::get());
    effects.emplace_back(MemoryEffects::Write::get());
  }
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (!symbols.lookupNearestSymbolFrom(*this, getKernel()))
    return emitOpError() << "calls " << getKernel() << ", which does not exist";
  return success();
}

LogicalResult LaunchOp::verify() {
  int64_t steps = std::ssize(getDimSteps()) / 3;
  int64_t ranks = 0;
  for (Value value : getValues())
    ranks += typeOf(value).getRank();
  auto isStep = [&](int64_t index) { return index >= 0 && index < steps; };
  if (getDimSteps().size() % 3 != 0 || std::ssize(getResultDims()) != ranks ||
      !llvm::all_of(getLoopDims(), isStep) || !llvm::all_of(getResultDims(), isStep))
    return emitOpError() << "has sizes that do not fit its " << steps << " steps and its results";
  for (int64_t index : getOverwrites())
    if (index < 0 || index >= std::ssize(getInputs()) || getValues().empty())
      return emitOpError() << "cannot write a result over input " << index << " of "
                           << getInputs().size();
  return success();
}

} // namespace dtf
