#ifndef DTF_TRANSFORMS_PARALLEL_PASSES_H
#define DTF_TRANSFORMS_PARALLEL_PASSES_H

#include "dtf/Dialect/Dialect.h"
#include "dtf/Transforms/Parallel/Options.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dtf::parallel {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dtf/Transforms/Parallel/Passes.h.inc"

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_PASSES_H
