#ifndef DTF_CONVERSION_PASSES_H
#define DTF_CONVERSION_PASSES_H

#include "dtf/Dialect/PassOrder.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dtf {

/// The nested module that holds the kernels. A kernel's arguments are its flat inputs and results,
/// the sizes of its steps, a pointer to the step's failure flag, its part and the number of parts.
constexpr llvm::StringLiteral kKernelModule = "kernels";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dtf/Conversion/Passes.h.inc"

} // namespace dtf

#endif // DTF_CONVERSION_PASSES_H
