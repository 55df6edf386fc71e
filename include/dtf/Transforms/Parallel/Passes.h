#ifndef DTF_TRANSFORMS_PARALLEL_PASSES_H
#define DTF_TRANSFORMS_PARALLEL_PASSES_H

#include "dtf/Dialect/Dialect.h"
#include "dtf/Dialect/PassOrder.h"
#include "dtf/Support/Cluster.h"
#include "dtf/Transforms/Parallel/Options.h"
#include "dtf/Transforms/Placement.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dtf::parallel {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dtf/Transforms/Parallel/Passes.h.inc"

// The passes, with options that are already parsed. Without a cluster, they take the module's.
std::unique_ptr<mlir::Pass> createDivideBatchPass(Options options, std::optional<Cluster> cluster);
/// A task that declares no GPUs has `assumedGpus`.
std::unique_ptr<mlir::Pass>
createSplitVariablesPass(Options options, std::optional<Cluster> cluster, int assumedGpus);
std::unique_ptr<mlir::Pass> createSplitLayersPass(unsigned tasks, PlacementOptions placement);

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_PASSES_H
