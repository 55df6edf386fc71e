#ifndef DTF_TARGET_PASSES_H
#define DTF_TARGET_PASSES_H

#include "dtf/Dialect/PassOrder.h"
#include "dtf/Support/InstructionSet.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace dtf {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dtf/Target/Passes.h.inc"

/// From loops over vectors to the LLVM dialect.
void addLoweringToLLVM(mlir::OpPassManager &passes);
/// From a module of kernels in linalg to the LLVM dialect.
void buildKernelPipeline(mlir::OpPassManager &passes, InstructionSet set);

} // namespace dtf

#endif // DTF_TARGET_PASSES_H
