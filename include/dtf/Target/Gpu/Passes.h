#ifndef DTF_TARGET_GPU_PASSES_H
#define DTF_TARGET_GPU_PASSES_H

#include "dtf/Dialect/PassOrder.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace dtf::gpu {

constexpr llvm::StringLiteral kGpuKernelModule = "gpu_kernels";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dtf/Target/Gpu/Passes.h.inc"

/// Adds what `buildNvvmPipeline` and the translation of its result need.
void registerNvvmLowering(mlir::DialectRegistry &registry);
/// From the kernels of a module's `gpu.module` to the NVVM and LLVM dialects.
void buildNvvmPipeline(mlir::OpPassManager &passes);

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_PASSES_H
