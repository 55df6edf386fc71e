#ifndef DTF_TARGET_MATMUL_ROUTINEBUILDER_H
#define DTF_TARGET_MATMUL_ROUTINEBUILDER_H

#include "dtf/Dialect/Tensors.h"
#include "dtf/Support/Tiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace dtf::matmul {

/// Writes functions over pointers and registers, for one instruction set and element type.
class RoutineBuilder {
public:
  RoutineBuilder(mlir::ModuleOp module, InstructionSet set, ElementType type)
      : builder(mlir::ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody())),
        module(module), element(fromElementType(module.getContext(), type)), bytes(sizeOf(type)),
        set(set), lanes(vectorBytesOf(set) / static_cast<int>(bytes)),
        vectorType(mlir::VectorType::get({lanes}, element)),
        pointerType(mlir::LLVM::LLVMPointerType::get(module.getContext())) {}

protected:
  using Values = llvm::SmallVector<mlir::Value>;

  /// Starts a function of pointers and then integers, and returns its arguments.
  template <size_t pointers, size_t integers>
  std::array<mlir::Value, pointers + integers> begin(llvm::StringRef name) {
    llvm::SmallVector<mlir::Type> types(pointers, pointerType);
    types.append(integers, builder.getI64Type());
    builder.setInsertionPointToEnd(module.getBody());
    auto function = mlir::func::FuncOp::create(builder, name, builder.getFunctionType(types, {}));
    builder.setInsertionPointToStart(function.addEntryBlock());
    builder.setInsertionPoint(mlir::func::ReturnOp::create(builder));
    std::array<mlir::Value, pointers + integers> arguments;
    llvm::copy(function.getArguments(), arguments.begin());
    return arguments;
  }

  mlir::Value number(int64_t value) {
    return mlir::arith::ConstantIntOp::create(builder, value, 64);
  }
  mlir::Value times(mlir::Value left, mlir::Value right) {
    return mlir::arith::MulIOp::create(builder, left, right);
  }
  mlir::Value plus(mlir::Value left, mlir::Value right) {
    return mlir::arith::AddIOp::create(builder, left, right);
  }
  mlir::Value isEqual(mlir::Value left, mlir::Value right) {
    return mlir::arith::CmpIOp::create(builder, mlir::arith::CmpIPredicate::eq, left, right);
  }
  void prefetch(mlir::Value pointer) {
    mlir::LLVM::Prefetch::create(builder, pointer, /*rw=*/0, /*hint=*/2, /*cache=*/1);
  }
  mlir::Value minus(mlir::Value left, mlir::Value right) {
    return mlir::arith::SubIOp::create(builder, left, right);
  }
  mlir::Value isLess(mlir::Value left, mlir::Value right) {
    return mlir::arith::CmpIOp::create(builder, mlir::arith::CmpIPredicate::slt, left, right);
  }
  mlir::Value zeros() {
    return mlir::arith::ConstantOp::create(builder, builder.getZeroAttr(vectorType));
  }
  mlir::Value at(mlir::Value pointer, mlir::Value offset) {
    return mlir::LLVM::GEPOp::create(builder, pointerType, element, pointer, offset);
  }

  mlir::Value maskOf(mlir::Value count) {
    mlir::Value atMostAll = mlir::arith::MinSIOp::create(builder, count, number(lanes));
    return mlir::vector::CreateMaskOp::create(
        builder, vectorType.clone(builder.getI1Type()),
        mlir::Value(mlir::arith::IndexCastOp::create(builder, builder.getIndexType(), atMostAll)));
  }

  mlir::Value load(mlir::Value pointer, mlir::Value mask = {}) {
    if (mask)
      return mlir::LLVM::MaskedLoadOp::create(builder, vectorType, pointer, mask, zeros(), bytes);
    return mlir::LLVM::LoadOp::create(builder, vectorType, pointer, bytes);
  }

  void store(mlir::Value value, mlir::Value pointer, mlir::Value mask = {}) {
    if (mask)
      mlir::LLVM::MaskedStoreOp::create(builder, value, pointer, mask, bytes);
    else
      mlir::LLVM::StoreOp::create(builder, value, pointer, bytes);
  }

  Values loop(mlir::Value end, mlir::Value step, mlir::ValueRange initial,
              llvm::function_ref<Values(mlir::Value, mlir::ValueRange)> emitBody) {
    auto op = mlir::scf::ForOp::create(builder, number(0), end, step, initial);
    mlir::OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToStart(op.getBody());
    Values next = emitBody(op.getInductionVar(), op.getRegionIterArgs());
    if (!initial.empty())
      mlir::scf::YieldOp::create(builder, next);
    return op.getResults();
  }

  void when(mlir::Value condition, llvm::function_ref<void()> ifTrue,
            llvm::function_ref<void()> ifFalse) {
    auto op = mlir::scf::IfOp::create(builder, condition, /*withElseRegion=*/true);
    mlir::OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToStart(op.thenBlock());
    ifTrue();
    builder.setInsertionPointToStart(op.elseBlock());
    ifFalse();
  }

  /// What `change` makes of the values if the condition holds, and else the values.
  Values update(mlir::Value condition, const Values &values,
                llvm::function_ref<void(Values &)> change) {
    auto op = mlir::scf::IfOp::create(builder, mlir::ValueRange(values).getTypes(), condition,
                                      /*withElseRegion=*/true);
    mlir::OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToStart(op.thenBlock());
    Values changed = values;
    change(changed);
    mlir::scf::YieldOp::create(builder, changed);
    builder.setInsertionPointToStart(op.elseBlock());
    mlir::scf::YieldOp::create(builder, values);
    return op.getResults();
  }

  mlir::ImplicitLocOpBuilder builder;
  mlir::ModuleOp module;
  mlir::Type element;
  unsigned bytes;
  InstructionSet set;
  int lanes;
  mlir::VectorType vectorType;
  mlir::Type pointerType;
};

} // namespace dtf::matmul

#endif // DTF_TARGET_MATMUL_ROUTINEBUILDER_H
