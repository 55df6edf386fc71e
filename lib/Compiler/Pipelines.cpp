#include "dtf/Compiler/Pipelines.h"

#include "PipelineOptions.h"

#include "dtf/Conversion/Passes.h"
#include "dtf/Target/Passes.h"
#include "dtf/Transforms/Gpu/Passes.h"
#include "dtf/Transforms/Optimize/Passes.h"
#include "dtf/Transforms/Parallel/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

static void addCleanUp(OpPassManager &functions) {
  functions.addPass(createCanonicalizerPass(
      GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled)));
  functions.addPass(createCSEPass());
}

/// Accepts the ops that `options` name, which must still be there when the program is divided.
static std::function<bool(Operation *)> namedIn(const parallel::Options &options) {
  return [options](Operation *op) {
    StringRef name = nameIn(op->getLoc());
    auto isBatch = [&](const auto &axis) { return isSameTensorName(axis.name, name); };
    return llvm::any_of(options.batchAxes, isBatch) ||
           (isa<ConstantOp, MatmulOp>(op) && (parallel::isNamedBy(options.splitRows, name) ||
                                              parallel::isNamedBy(options.splitColumns, name)));
  };
}

PlacementHooks parallelRewrites(parallel::Options options, const PlacementOptions &placement) {
  for (const auto &[key, task] : placement.homes)
    options.settled.insert(key);
  auto split = [=](OpPassManager &passes) {
    if (options.tasksPerLayer)
      passes.addPass(parallel::createSplitLayersPass(*options.tasksPerLayer, placement));
    if (options.splits() || options.splitsToFit == true)
      passes.addPass(
          parallel::createSplitVariablesPass(options, placement.cluster, placement.assumedGpus));
  };
  if (!options.dividesBatch())
    return {split, nullptr, namedIn(options)};
  auto divide = [=](OpPassManager &passes) {
    passes.addPass(parallel::createDivideBatchPass(options, placement.cluster));
    addCleanUp(passes.nest<func::FuncOp>());
  };
  // The planner has to see the parts.
  if (placement.objective != Objective::None || options.splitsToFit == true)
    return {split, divide, namedIn(options)};
  // The batch comes first, so that each of its pieces asks a split table for its own rows.
  return {nullptr,
          [=](OpPassManager &passes) {
            divide(passes);
            split(passes);
          },
          namedIn(options)};
}

void buildPartitionPipeline(OpPassManager &passes, const PrunePassOptions &selection,
                            std::unique_ptr<Pass> placer, const DifferentiatePassOptions &training,
                            const PlacementHooks &hooks) {
  // Equal ops are not merged before placement, since they may have to go different ways.
  passes.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  passes.addPass(createSymbolDCEPass());
  passes.addPass(createFlattenScopesPass());
  passes.addPass(createDifferentiatePass(training));
  if (!hooks.carried.empty())
    passes.addPass(createCarryStatePass(hooks.carried));
  passes.addNestedPass<func::FuncOp>(createOrderEffectsPass());
  passes.addPass(createSynchronizePass({training.syncReplicas}));
  passes.addPass(createPrunePass(selection));
  if (hooks.weightsFolder)
    passes.addPass(createLoadWeightsPass({*hooks.weightsFolder}));
  passes.addNestedPass<func::FuncOp>(optimize::createOptimizePass(hooks.isNamed));
  passes.addNestedPass<func::FuncOp>(parallel::createMarkRowsApartPass());
  if (hooks.before)
    hooks.before(passes);
  passes.addPass(std::move(placer));
  addCleanUp(passes.nest<func::FuncOp>());
  if (hooks.after)
    hooks.after(passes);
  // A loop value that only feeds itself would cost a transfer in every turn.
  passes.addPass(createPrunePass());
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createSimplifyTokensPass());
  functions.addPass(createReduceTrafficPass());
  functions.addPass(createInsertSendRecvPass());
  passes.addPass(createPartitionPass());
  passes.addPass(createPrunePass());
  passes.addPass(createVerifyPlanPass());
}

Status settleOptions(CompileOptions &options) {
  if (options.hardware) {
    Cluster cluster = options.placement.cluster.value_or(options.hardware->withoutAddresses());
    DTF_ASSIGN(options.placement.cluster,
               cluster.describedBy(*options.hardware).within("hardware"));
  }
  parallel::Options &parallelism = options.parallelism;
  if (parallelism.tasksPerLayer.value_or(1) != 1 && parallelism.dividesBatch())
    return invalidArgument("split-layers: the layers cannot be split as well as the batch");
  if (options.placement.objective == Objective::Latency && !parallelism.splits() &&
      !parallelism.dividesBatch())
    parallelism.tasksPerLayer = parallelism.tasksPerLayer.value_or(0);
  // A synchronous round claims its variables whole.
  if (options.placement.objective != Objective::None && options.syncReplicas == 0)
    parallelism.splitsToFit = parallelism.splitsToFit.value_or(true);
  if (options.placement.objective != Objective::Throughput)
    return {};
  // Throughput comes from overlapping steps, or the parts of a batch whose axis is known.
  parallelism.stepsInFlight = parallelism.stepsInFlight.value_or(0);
  if (!parallelism.batchAxes.empty())
    parallelism.microBatches = parallelism.microBatches.value_or(0);
  options.placement.stepsInFlight = static_cast<int>(*parallelism.stepsInFlight);
  options.placement.hasMicroBatches = parallelism.microBatches.value_or(1) != 1;
  return {};
}

void buildPartitionPipeline(OpPassManager &passes, const PrunePassOptions &selection,
                            const CompileOptions &options, const std::optional<TaskId> &caller) {
  PlacementOptions placement = options.placement;
  placement.caller = caller;
  const parallel::Options &parallelism = options.parallelism;
  bool isPlanned = placement.objective != Objective::None;
  if ((parallelism.replicas > 1 || (parallelism.splitAbove && !isPlanned)) &&
      placement.replicaSetter == ReplicaSetter::Off)
    placement.replicaSetter = ReplicaSetter::Balanced;
  if (parallelism.splits())
    placement.willBeSplit = [parallelism](std::string_view key, int64_t bytes) {
      return bytes > parallelism.splitAbove.value_or(INT64_MAX) ||
             parallel::isNamedBy(parallelism.splitRows, key) ||
             parallel::isNamedBy(parallelism.splitColumns, key);
    };
  PlacementHooks rewrites = parallelRewrites(parallelism, placement);
  // The devices that a split gives its parts are not the program's, so they are not rewritten.
  if (rewrites.before && (parallelism.splits() || parallelism.splitsToFit == true)) {
    rewrites.before = [given = placement, split = rewrites.before](OpPassManager &passes) {
      passes.addNestedPass<func::FuncOp>(createRewriteRequestsPass(given));
      split(passes);
    };
    placement.clearDevices = false;
    placement.remaps.clear();
  }
  rewrites.weightsFolder = options.weightsFolder;
  rewrites.carried = options.request.carried;
  buildPartitionPipeline(passes, selection, createPlacePass(std::move(placement)),
                         {options.syncReplicas}, rewrites);
}

void buildLoweringPipeline(OpPassManager &passes, const gpu::ConvertToGpuPassOptions &forGpus) {
  buildFusingPipeline(passes);
  buildSchedulingPipeline(passes, forGpus);
}

void buildFusingPipeline(OpPassManager &passes) {
  OpPassManager &before = passes.nest<func::FuncOp>();
  before.addPass(createInsertChecksPass());
  before.addPass(createDecomposePass());
  addCleanUp(before);
  before.addPass(createUpdateInPlacePass());
  before.addPass(createFuseEpiloguesPass());
  before.addPass(createFuseRotationsPass());
  before.addPass(optimize::createHoistConstantWorkPass());
  before.addPass(createFusePass());
  before.addPass(createFuseRowsPass());
  before.addPass(createFuseReductionsPass());
  before.addPass(createFuseUpdatesPass());
  before.addPass(gpu::createOffloadPass());
}

void buildSchedulingPipeline(OpPassManager &passes, const gpu::ConvertToGpuPassOptions &forGpus) {
  passes.addPass(createConvertToLinalgPass());
  passes.addPass(gpu::createConvertToGpuPass(forGpus));
  OpPassManager &after = passes.nest<func::FuncOp>();
  after.addPass(gpu::createInsertCopiesPass());
  after.addPass(createSchedulePass());
  after.addPass(createPlanMemoryPass());
}

void registerDialects(DialectRegistry &registry) {
  registry.insert<DtfDialect, arith::ArithDialect, func::FuncDialect, linalg::LinalgDialect,
                  LLVM::LLVMDialect, math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                  vector::VectorDialect>();
  registry.insert<gpu::DtfGpuDialect, mlir::gpu::GPUDialect, NVVM::NVVMDialect>();
  func::registerInlinerExtension(registry);
  gpu::registerNvvmLowering(registry);
}

namespace {

Status addPartitioning(OpPassManager &passes, CompileOptions options) {
  if (options.callers.size() > 1)
    return invalidArgument("task: a module is partitioned for one caller, but got ",
                           options.callers.size());
  PrunePassOptions selection{options.entry};
  for (const Feed &feed : options.request.feeds)
    selection.feeds.push_back(feed.name);
  llvm::append_range(selection.fetches, options.request.fetches);
  llvm::append_range(selection.targets, options.request.targets);
  DTF_TRY(settleOptions(options));
  buildPartitionPipeline(passes, selection, options,
                         options.callers.empty() ? std::nullopt
                                                 : std::optional(options.callers[0]));
  return {};
}

Status addLowering(OpPassManager &passes, const CompileOptions &options) {
  buildLoweringPipeline(passes, {options.gpu.allowsTf32});
  if (std::optional<unsigned> steps = options.parallelism.stepsInFlight)
    passes.addPass(parallel::createOverlapStepsPass({*steps}));
  return {};
}

/// Without it, a pipeline for a nested module of kernels would just find none.
void requireKernels(OpPassManager &passes, StringRef pipeline) {
  passes.addPass(createCheckPass([pipeline](ModuleOp module) {
    return checkOrder(
        pipeline, module,
        {Stage::Decomposed, Stage::Fused, Stage::Offloaded, Stage::Launched, Stage::GpuLaunched});
  }));
}

struct KernelOptions : PassPipelineOptions<KernelOptions> {
  KernelOptions() {
    for (InstructionSet set : kInstructionSets)
      cpu.getParser().addLiteralOption(nameOf(set), set, "");
  }

  Option<InstructionSet> cpu{*this, "cpu", llvm::cl::desc("The instruction set"),
                             llvm::cl::init(InstructionSet::Avx2)};
};

} // namespace

void registerPassesAndPipelines() {
  dtf::registerTransformsPasses();
  registerConversionPasses();
  registerTargetPasses();
  optimize::registerOptimizePasses();
  parallel::registerParallelPasses();
  gpu::registerGpuTransformsPasses();
  gpu::registerGpuTargetPasses();
  registerPipeline("dtf-partition-pipeline", "From source to partitions with sends and receives",
                   OptionInfo::Partition, OptionInfo::Compile, addPartitioning);
  registerPipeline("dtf-lowering-pipeline", "From partitions to instructions and kernels in linalg",
                   OptionInfo::Lowering, OptionInfo::None, addLowering);
  PassPipelineRegistration<>("dtf-nvvm-pipeline", "From the GPUs' kernels to the NVVM dialect",
                             [](OpPassManager &passes) {
                               requireKernels(passes, "dtf-nvvm-pipeline");
                               gpu::buildNvvmPipeline(passes);
                             });
  PassPipelineRegistration<KernelOptions>("dtf-kernel-pipeline",
                                          "From the nested module of kernels to the LLVM dialect",
                                          [](OpPassManager &passes, const KernelOptions &given) {
                                            requireKernels(passes, "dtf-kernel-pipeline");
                                            buildKernelPipeline(passes.nest<ModuleOp>(), given.cpu);
                                          });
}

} // namespace dtf
