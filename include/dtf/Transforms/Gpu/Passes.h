#ifndef DTF_TRANSFORMS_GPU_PASSES_H
#define DTF_TRANSFORMS_GPU_PASSES_H

#include "dtf/Dialect/Gpu/Dialect.h"
#include "dtf/Dialect/PassOrder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dtf::gpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dtf/Transforms/Gpu/Passes.h.inc"

} // namespace dtf::gpu

#endif // DTF_TRANSFORMS_GPU_PASSES_H
