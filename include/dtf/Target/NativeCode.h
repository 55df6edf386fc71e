#ifndef DTF_TARGET_NATIVECODE_H
#define DTF_TARGET_NATIVECODE_H

#include "dtf/Support/InstructionSet.h"

#include "mlir/IR/BuiltinOps.h"

namespace dtf {

/// Compiles a module of kernels in linalg, which it consumes, to a shared object. It needs no tools
/// from outside this process.
Result<std::string> compileKernels(mlir::ModuleOp kernels, InstructionSet set);

/// The object file that defines `dtf_matmul_kernels`, for every instruction set.
Result<std::string> generateMatmulKernels(mlir::MLIRContext &context);

} // namespace dtf

#endif // DTF_TARGET_NATIVECODE_H
