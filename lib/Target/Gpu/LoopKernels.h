// The kernels of fusions and updates. Each function returns how to launch its own.

#ifndef DTF_TARGET_GPU_LOOPKERNELS_H
#define DTF_TARGET_GPU_LOOPKERNELS_H

#include "KernelSource.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace dtf::gpu {

/// For a kernel of one generic op. A reduction's rows of blocks share each sum, and each writes its
/// own copy of the reduced results, which the kernel `combine` then reduces.
Settings emitLoopKernel(mlir::gpu::GPUModuleOp module, llvm::StringRef name,
                        mlir::linalg::GenericOp op, size_t numVariables);

/// For a kernel that makes several passes over each of its `rows`.
Settings emitRowNestKernel(mlir::gpu::GPUModuleOp module, llvm::StringRef name,
                           mlir::scf::ForOp rows, size_t numResults);

/// Writes a kernel (result, partials, ..., count, shares) that reduces the first axis of each
/// pair's `partials`, which have the type of `neutral`.
void emitCombine(KernelBuilder &builder, mlir::Type resultType, Scalar neutral,
                 KernelBuilder::Combine combine, int64_t pairs = 1);

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_LOOPKERNELS_H
