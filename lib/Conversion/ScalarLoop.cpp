#include "Kernel.h"
#include "ScalarOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace dtf {
namespace {

class ScalarEmitter {
public:
  ScalarEmitter(ImplicitLocOpBuilder &builder, Value failureFlag)
      : builder(builder), failureFlag(failureFlag) {}

  /// Returns what the block's terminator takes.
  SmallVector<Value> emit(Block &block) {
    for (Operation &op : block.without_terminator())
      scalars.map(op.getResults(), emit(&op));
    return scalarsOf(block.back().getOperands());
  }

  IRMapping scalars;

private:
  SmallVector<Value> scalarsOf(ValueRange tensors) const {
    return llvm::map_to_vector(tensors, [&](Value tensor) { return scalars.lookup(tensor); });
  }

  static SmallVector<Type> typesOf(TypeRange tensors) {
    return llvm::map_to_vector(
        tensors, [](Type tensor) { return computedType(getElementTypeOrSelf(tensor)); });
  }

  SmallVector<Value> emit(Operation *op) {
    SmallVector<Type> types = typesOf(op->getResultTypes());
    if (isa<UndefinedOp>(op))
      return {arith::ConstantOp::create(builder, builder.getZeroAttr(types.front()))};
    SmallVector<Value> operands = scalarsOf(op->getOperands());
    if (op->getNumRegions() == 0)
      return {emitScalarOp(builder, op, operands)};
    Operation *native = isa<IfOp>(op)
                            ? scf::IfOp::create(builder, types, operands.front())
                            : scf::WhileOp::create(builder, types, operands).getOperation();
    OpBuilder::InsertionGuard restore(builder);
    for (auto [from, to] : llvm::zip(op->getRegions(), native->getRegions())) {
      Block *block =
          builder.createBlock(&to, {}, typesOf(from.getArgumentTypes()),
                              SmallVector<Location>(from.getNumArguments(), builder.getLoc()));
      scalars.map(from.getArguments(), block->getArguments());
      SmallVector<Value> values = emit(from.front());
      if (isa<ConditionOp>(from.front().back()))
        scf::ConditionOp::create(builder, unlessCancelled(values.front()),
                                 ValueRange(values).drop_front());
      else
        scf::YieldOp::create(builder, values);
    }
    return native->getResults();
  }

  Value unlessCancelled(Value goesOn) {
    Value flag = LLVM::LoadOp::create(builder, builder.getI32Type(), failureFlag, /*alignment=*/4,
                                      /*isVolatile=*/true);
    Value isClear = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, flag,
                                          arith::ConstantIntOp::create(builder, 0, 32));
    return arith::AndIOp::create(builder, goesOn, isClear);
  }

  ImplicitLocOpBuilder &builder;
  Value failureFlag;
};

} // namespace

void emitScalarLoop(ImplicitLocOpBuilder &builder, FusionOp fusion, KernelFrame &frame) {
  ScalarEmitter emitter(builder, frame.failureFlag());
  Value first = arith::ConstantIndexOp::create(builder, 0);
  for (Value input : frame.inputs)
    emitter.scalars.map(
        input, fromStored(builder, memref::LoadOp::create(builder, frame.bufferOf(input), first),
                          getElementTypeOrSelf(input)));
  for (auto [index, result] : llvm::enumerate(emitter.emit(*fusion.getBody())))
    memref::StoreOp::create(builder, toStored(builder, result), frame.resultBuffer(index), first);
}

} // namespace dtf
