#include "OpHelpers.h"

#include "dtf/Support/KernelAbi.h"

using namespace mlir;

namespace dtf {

LogicalResult FusionOp::verifyRegions() {
  return verifyYield(getRegion(), getResultTypes(), "result");
}

SizeRule FusionOp::getSizeRule(unsigned result, int64_t axis) {
  return SizeRule::of(getBody()->back().getOperand(result), axis);
}

/// The host runs a loop of scalars.
gpu::Role FusionOp::getGpuRole() {
  return getOps<WhileOp>().empty() ? gpu::Role::Kernel : gpu::Role::Host;
}

bool FusionOp::isReadByHost(unsigned) { return false; }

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
  for (int64_t index : getRowInputs())
    if (index < 0 || index >= std::ssize(getInputs()) || !getSparse() || getLoopDims().empty())
      return emitOpError() << "cannot take input " << index << " of " << getInputs().size()
                           << " row by row";
  if (getProduct() &&
      (*getProduct() + 1 >= getInputs().size() || getSparse() || getLoopDims().size() != 2))
    return emitOpError() << "cannot take input " << *getProduct() << " of " << getInputs().size()
                         << " as a factor";
  return success();
}

void LaunchOp::estimateWork(WorkEstimate &work) {
  work.computeNest(/*usesVectors=*/!getDimSteps().empty());
  if (std::optional<uint64_t> factor = getProduct())
    work.multiplyBeside(getInputs()[*factor], work.dimsOf(getInputs().back()).back());
  if (getSparse())
    work.bytes =
        work.bytesOf(getResult(0)) * static_cast<double>(getInputs().size() + getValues().size());
}

/// A launch for the GPU is made from a nest that is offloaded already.
gpu::Role LaunchOp::getGpuRole() { return gpu::Role::Host; }

bool LaunchOp::isReadByHost(unsigned index) {
  ArrayRef<int64_t> steps = getDimSteps();
  for (size_t i = 0; i < steps.size(); i += 3)
    if (static_cast<DimStep>(steps[i]) == DimStep::InputValue && steps[i + 1] == index)
      return true;
  return false;
}

} // namespace dtf
