#include "dtf/Dialect/Gpu/Roles.h"

using namespace mlir;

namespace dtf::gpu {

static bool isList(Type type) {
  auto variable = dyn_cast<VariableType>(type);
  return isa<BoxType>(getElementTypeOrSelf(variable ? variable.getHeld() : type));
}

Role roleOf(Operation *op) {
  auto described = dyn_cast<GpuOpInterface>(op);
  Role role = described ? described.getGpuRole() : Role::None;
  if (role == Role::View || role == Role::Carrier)
    return role;
  if (offloadOf(op))
    return Role::Kernel;
  // An op for any tensor only hands on the items of a list. These have to reach them.
  bool hasList =
      llvm::any_of(op->getOperandTypes(), isList) || llvm::any_of(op->getResultTypes(), isList);
  bool opensItems =
      isa<SendOp, StackOp, UnstackOp, SplitItemsOp, ConcatItemsOp, EncodeItemsOp, DecodeItemsOp>(
          op);
  return hasList && !opensItems ? Role::Carrier : role;
}

bool isSize(OpOperand &operand) {
  Operation *op = operand.getOwner();
  unsigned index = operand.getOperandNumber();
  if (auto sized = dyn_cast<SizedOpInterface>(op); sized && !sized.getSizes().empty())
    if (unsigned first = sized.getSizes().getBeginOperandIndex();
        index >= first && index < first + sized.getSizes().size())
      return true;
  auto described = dyn_cast<GpuOpInterface>(op);
  return described && described.isReadByHost(index);
}

} // namespace dtf::gpu
