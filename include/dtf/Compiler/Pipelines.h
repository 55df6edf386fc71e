#ifndef DTF_COMPILER_PIPELINES_H
#define DTF_COMPILER_PIPELINES_H

#include "dtf/Target/Gpu/Passes.h"
#include "dtf/Transforms/Parallel/Options.h"
#include "dtf/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

namespace dtf {

struct CompileOptions;

/// Adds the passes that rewrite a program on either side of its placement. Either may be null.
struct PlacementHooks {
  std::function<void(mlir::OpPassManager &)> before, after;
  /// Whether they look for the op by its name, so that no earlier pass may change it.
  std::function<bool(mlir::Operation *)> isNamed;
  /// With it, `dtf.weights` become constants first, which can then be folded and split.
  std::optional<std::string> weightsFolder;
  std::vector<CarryPattern> carried;
};

/// The passes that `options` ask for.
PlacementHooks parallelRewrites(parallel::Options options, const PlacementOptions &placement);

/// From source to one function for each device, with sends and receives. It leaves alone an entry
/// that is placed or partitioned already. `placer` comes from `createPlacePass`.
void buildPartitionPipeline(mlir::OpPassManager &passes, const PrunePassOptions &selection,
                            std::unique_ptr<mlir::Pass> placer,
                            const DifferentiatePassOptions &training = {},
                            const PlacementHooks &hooks = {});
/// Likewise, with the passes that `options` ask for, once they are settled.
void buildPartitionPipeline(mlir::OpPassManager &passes, const PrunePassOptions &selection,
                            const CompileOptions &options, const std::optional<TaskId> &caller);
/// Gives the cluster its hardware, and sets what the planner's objective implies for the options of
/// parallelism that were not given.
Status settleOptions(CompileOptions &options);

/// From partitions to schedules of instructions, a module of kernels in linalg for the CPUs, and
/// one in the gpu dialect for the GPUs.
void buildLoweringPipeline(mlir::OpPassManager &passes,
                           const gpu::ConvertToGpuPassOptions &forGpus = {});

/// Its two halves: up to fused loop nests, and from there on.
void buildFusingPipeline(mlir::OpPassManager &passes);
void buildSchedulingPipeline(mlir::OpPassManager &passes,
                             const gpu::ConvertToGpuPassOptions &forGpus);

/// Adds the dialects that dtf's programs have at any stage.
void registerDialects(mlir::DialectRegistry &registry);
/// Makes dtf's passes and pipelines known by name.
void registerPassesAndPipelines();

} // namespace dtf

#endif // DTF_COMPILER_PIPELINES_H
