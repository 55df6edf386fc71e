#include "dtf/Dialect/Gpu/Roles.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Fusion.h"
#include "dtf/Dialect/Tensors.h"
#include "dtf/Support/KernelAbi.h"

using namespace mlir;

namespace dtf::gpu {

static bool isList(Type type) {
  auto variable = dyn_cast<VariableType>(type);
  return isa<BoxType>(getElementTypeOrSelf(variable ? variable.getHeld() : type));
}

static bool takesFloats(Operation *op) {
  return isa<FloatType>(getElementTypeOrSelf(op->getOperand(0)));
}

Role roleOf(Operation *op) {
  if (isa<IdentityOp, ReshapeOp, ExpandDimsOp, SqueezeOp>(op))
    return Role::View;
  if (isa<IfOp, WhileOp, YieldOp, ConditionOp, UndefinedOp, RecvOp, AwaitOp, DimOp, UploadOp,
          DownloadOp>(op))
    return Role::Carrier;
  if (isa<SendOp>(op) || offloadOf(op))
    return Role::Kernel;
  if (llvm::any_of(op->getOperandTypes(), isList) || llvm::any_of(op->getResultTypes(), isList))
    return isa<StackOp, UnstackOp>(op) ? Role::Host : Role::Carrier;
  if (isa<ConstantOp, WeightsOp, VariableOp, IsInitializedOp, JoinOp, TaskIndexOp, LaunchOp,
          SummaryOp, VersionOp>(op))
    return Role::Host;
  if (auto draw = dyn_cast<RandomOpInterface>(op))
    return draw.getPart().empty() ? Role::Kernel : Role::None;
  // Their results' sizes depend on the data, so the host must see it anyway.
  if (isa<UniqueOp, NonzeroOp>(op))
    return takesFloats(op) ? Role::None : Role::Host;
  if (isa<MatmulOp, FusedMatmulOp, ConvOp, FusedConvOp, ConvTransposeOp, ConvFilterOp>(op))
    return takesFloats(op) ? Role::Kernel : Role::None;
  if (auto fusion = dyn_cast<FusionOp>(op))
    return fusion.getOps<WhileOp>().empty() ? Role::Kernel : Role::Host;
  bool hasKernel =
      op->hasTrait<Elementwise>() || isIndexing(op) ||
      isa<ReduceOp, ArgMaxOp, ArgMinOp, SoftmaxOp, LogSoftmaxOp, CrossEntropyOp, ScanOp, TopKOp,
          PoolOp, UnpoolOp, SumToOp, ConcatOp, PackOp, SliceOp, GatherOp, ScatterOp, ReadOp,
          RefreshOp, AssignOp, AssignAddOp, AssignSubOp, AssignRowsOp, UpdateOp, AssertOp>(op);
  return hasKernel ? Role::Kernel : Role::None;
}

bool isForGpu(Operation *op) {
  DeviceAttr device = enclosingDeviceOf(op);
  return device && device.getName().type == "GPU";
}

bool isSize(OpOperand &operand) {
  Operation *op = operand.getOwner();
  unsigned index = operand.getOperandNumber();
  if (auto sized = dyn_cast<SizedOpInterface>(op); sized && !sized.getSizes().empty())
    if (unsigned first = sized.getSizes().getBeginOperandIndex();
        index >= first && index < first + sized.getSizes().size())
      return true;
  if (auto launch = dyn_cast<LaunchOp>(op)) {
    ArrayRef<int64_t> steps = launch.getDimSteps();
    for (size_t i = 0; i < steps.size(); i += 3)
      if (static_cast<DimStep>(steps[i]) == DimStep::InputValue && steps[i + 1] == index)
        return true;
    return false;
  }
  return isa<RandomIntOp>(op) ? index < 2 : isa<SliceOp, TopKOp>(op) && index > 0;
}

bool rowsFitRegisters(RankedTensorType type) {
  constexpr int64_t maxLength = 4096;
  return type.getRank() > 1 && type.getShape().back() > 1 && type.getShape().back() <= maxLength;
}

bool staysWhole(Operation *op) {
  if (isa<SoftmaxOp, LogSoftmaxOp>(op))
    return isForGpu(op) && !rowsFitRegisters(typeOf(op->getOperand(0)));
  return isa<MatmulOp>(op) && takesFloats(op) && isForGpu(op);
}

} // namespace dtf::gpu
