#include "dtf/Compiler/Pipelines.h"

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
  passes.addNestedPass<func::FuncOp>(createFlattenScopesPass());
  passes.addPass(createDifferentiatePass(training));
  passes.addNestedPass<func::FuncOp>(createOrderEffectsPass());
  passes.addPass(createPrunePass(selection));
  passes.addNestedPass<func::FuncOp>(optimize::createOptimizePass(hooks.isNamed));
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

void buildLoweringPipeline(OpPassManager &passes, const gpu::ConvertToGpuPassOptions &forGpus) {
  buildFusingPipeline(passes);
  buildSchedulingPipeline(passes, forGpus);
}

void buildFusingPipeline(OpPassManager &passes) {
  OpPassManager &before = passes.nest<func::FuncOp>();
  before.addPass(createInsertChecksPass());
  before.addPass(createDecomposePass());
  addCleanUp(before);
  before.addPass(createFuseEpiloguesPass());
  before.addPass(optimize::createHoistConstantWorkPass());
  before.addPass(createFusePass());
  before.addPass(createFuseRowsPass());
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

struct PartitionOptions : PassPipelineOptions<PartitionOptions> {
  using Help = llvm::cl::desc;

  Option<std::string> entry{*this, "entry", Help("Keep only this entry")};
  ListOption<std::string> fetches{*this, "fetch", Help("Tensor results to keep")};
  ListOption<std::string> targets{*this, "target", Help("Token results to keep")};
  Option<std::string> cluster{*this, "cluster", Help("The cluster file")};
  Option<std::string> task{*this, "task", Help("The caller, as job:index")};
  Option<bool> allowSoftPlacement{*this, "allow-soft-placement",
                                  Help("Move an op whose device is absent or cannot run it")};
  Option<bool> clearDevices{*this, "clear-devices", Help("Ignore the program's requests")};
  ListOption<std::string> remaps{*this, "remap-device", Help("FROM=TO, to rewrite requests")};
  Option<std::string> rules{*this, "placement-rules", Help("A file of placement rules")};
  Option<std::string> replicaSetter{*this, "replica-setter", Help("round-robin or balanced")};
  Option<std::string> autoPlace{*this, "auto-place", Help("latency or throughput")};
  Option<unsigned> syncReplicas{*this, "sync-replicas",
                                Help("How many replicas each optimizer step waits for")};
};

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
  PassPipelineRegistration<PartitionOptions>(
      "dtf-partition-pipeline", "From source to partitions with sends and receives",
      [](OpPassManager &passes, const PartitionOptions &given) {
        buildPartitionPipeline(
            passes,
            {given.entry, {}, llvm::to_vector(given.fetches), llvm::to_vector(given.targets)},
            createPlacePass(PlacePassOptions{given.cluster, given.task, given.allowSoftPlacement,
                                             given.clearDevices, llvm::to_vector(given.remaps),
                                             given.rules, given.replicaSetter, given.autoPlace}),
            {given.syncReplicas});
      });
  PassPipelineRegistration<>("dtf-lowering-pipeline",
                             "From partitions to instructions and kernels in linalg",
                             [](OpPassManager &passes) { buildLoweringPipeline(passes); });
  PassPipelineRegistration<>("dtf-nvvm-pipeline", "From the GPUs' kernels to the NVVM dialect",
                             gpu::buildNvvmPipeline);
  PassPipelineRegistration<KernelOptions>("dtf-kernel-pipeline",
                                          "From the nested module of kernels to the LLVM dialect",
                                          [](OpPassManager &passes, const KernelOptions &given) {
                                            buildKernelPipeline(passes.nest<ModuleOp>(), given.cpu);
                                          });
}

} // namespace dtf
