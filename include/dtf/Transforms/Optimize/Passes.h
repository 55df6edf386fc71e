#ifndef DTF_TRANSFORMS_OPTIMIZE_PASSES_H
#define DTF_TRANSFORMS_OPTIMIZE_PASSES_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/PassOrder.h"

#include "mlir/Pass/Pass.h"

namespace dtf::optimize {

#define GEN_PASS_DECL
#include "dtf/Transforms/Optimize/Passes.h.inc"

/// `dtf-optimize`, which leaves alone the ops that `isKept` accepts. That may be null.
std::unique_ptr<mlir::Pass> createOptimizePass(std::function<bool(mlir::Operation *)> isKept);

#define GEN_PASS_REGISTRATION
#include "dtf/Transforms/Optimize/Passes.h.inc"

} // namespace dtf::optimize

#endif // DTF_TRANSFORMS_OPTIMIZE_PASSES_H
