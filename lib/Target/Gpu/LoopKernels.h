#ifndef DTF_TARGET_GPU_LOOPKERNELS_H
#define DTF_TARGET_GPU_LOOPKERNELS_H

#include "Builtins.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dtf::gpu {

/// Writes a kernel of `dtf-convert-to-linalg` for the GPU, and returns how to launch it. Fails if
/// the function is no such kernel.
///
/// The parameters are the inputs that the setting `reads` lists, the results, the sizes that
/// `size_steps` lists, and for an update the failure flag. A reduction's rows of blocks share each
/// sum, and each writes its own copy of the first result, which `combine` then reduces.
mlir::FailureOr<Settings> emitLoopKernel(mlir::gpu::GPUModuleOp module, mlir::func::FuncOp source,
                                         llvm::StringRef name, size_t numVariables);

/// Writes a kernel (result, partials, count, shares) that reduces the first axis of `partials`.
void emitCombine(KernelBuilder &builder, Scalar neutral, KernelBuilder::Combine combine);

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_LOOPKERNELS_H
