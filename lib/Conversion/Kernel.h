// Writing the body of one kernel.

#ifndef DTF_CONVERSION_KERNEL_H
#define DTF_CONVERSION_KERNEL_H

#include "NestShapes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dtf {

/// A kernel's function, and what its arguments stand for.
struct KernelFrame {
  mlir::Value bufferOf(mlir::Value input) {
    return function.getArgument(llvm::find(inputs, input) - inputs.begin());
  }
  mlir::Value resultBuffer(size_t index) { return function.getArgument(inputs.size() + index); }
  mlir::Value sizes() { return function.getArgument(function.getNumArguments() - 4); }
  mlir::Value failureFlag() { return function.getArgument(function.getNumArguments() - 3); }

  mlir::Value part() { return function.getArgument(function.getNumArguments() - 2); }
  mlir::Value parts() { return function.getArgument(function.getNumArguments() - 1); }

  mlir::func::FuncOp function;
  llvm::SmallVector<mlir::Value> inputs;
};

/// Writes a fusion or an update as a `linalg.generic`, and says whether it has a parallel loop.
bool emitLoopNest(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *nest, KernelFrame &frame,
                  const NestShapes &shapes);

/// Writes a fusion that goes by rows, as a loop over this part's share of them.
void emitRowNest(mlir::ImplicitLocOpBuilder &builder, FusionOp fusion, KernelFrame &frame,
                 const NestShapes &shapes);

/// Writes a fusion that holds a `dtf.while` of scalars.
void emitScalarLoop(mlir::ImplicitLocOpBuilder &builder, FusionOp fusion, KernelFrame &frame);

} // namespace dtf

#endif // DTF_CONVERSION_KERNEL_H
