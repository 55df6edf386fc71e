#include "dtf/Compiler/Compiler.h"

#include "AnyCaller.h"
#include "BatchMetrics.h"
#include "Diagnostics.h"
#include "Forecast.h"
#include "Homes.h"
#include "Limits.h"
#include "Reports.h"
#include "Trainers.h"

#include "dtf/Compiler/Pipelines.h"
#include "dtf/Compiler/SourceNames.h"
#include "dtf/Compiler/Threads.h"
#include "dtf/Conversion/Passes.h"
#include "dtf/Import/Import.h"
#include "dtf/Support/Flags.h"
#include "dtf/Support/Hash.h"
#include "dtf/Support/KernelAbi.h"
#include "dtf/Support/TensorNames.h"
#include "dtf/Support/Training.h"
#include "dtf/Target/Gpu/Code.h"
#include "dtf/Target/NativeCode.h"
#include "dtf/Target/Program.h"
#include "dtf/Transforms/Parallel/Passes.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace dtf {
namespace {

DialectRegistry allDialects() {
  DialectRegistry registry;
  registerDialects(registry);
  return registry;
}

class Job {
public:
  Job(const Source &source, CompileOptions options)
      : source(source), options(std::move(options)), context(allDialects()), log(context, source),
        kernels(ModuleOp::create(UnknownLoc::get(&context))), kernelSymbols(*kernels) {
    threads.serve(context);
    this->options.weightsFolder = llvm::sys::path::parent_path(source.path).str();
  }

  Result<Compilation> run() {
    bool isGraph = isModel(source);
    if (Status status = isGraph ? Status() : checkNesting(source.contents); !status.ok())
      return invalidArgument(source.path, ":", status.message());
    if (isGraph && !options.initializer.empty())
      options.request.targets.push_back(options.initializer);
    OwningOpRef<ModuleOp> module =
        isGraph ? importModel(context, source, options.request) : parse();
    if (!module || failed(checkSize(*module)))
      return log.failure();
    if (isGraph)
      options.entry = entriesOf(*module).front().getName();
    if (!isGraph && !module->lookupSymbol(options.initializer) &&
        module->lookupSymbol(kSetupPrefix + options.initializer))
      options.entry = kSetupPrefix + options.initializer;
    else if (!isGraph && !options.initializer.empty())
      (module->lookupSymbol(options.initializer) ? options.entry
                                                 : options.request.targets.emplace_back()) =
          options.initializer;
    DTF_ASSIGN(std::vector<PrunePassOptions> selections, selectEntries(*module, isGraph));
    std::vector<std::optional<TaskId>> callers(options.callers.begin(), options.callers.end());
    if (callers.empty())
      callers.push_back(options.placement.caller);
    DTF_TRY(settleOptions(options).within(source.path, ": error"));
    findHomes(*module, selections.front(), callers.front());
    for (const std::optional<TaskId> &caller : callers)
      for (const PrunePassOptions &selection : selections)
        if (failed(compileEntry(OwningOpRef<ModuleOp>(module->clone()).get(), selection, caller,
                                caller == callers.front())))
          return log.failure();
    DTF_TRY(annotateEntries(*module, isGraph));
    markEntriesForAnyCaller(*module, options.placement, compilation.bundle);
    DTF_TRY(checkExplained());
    DTF_TRY(generateCode());
    compilation.bundle.set_producer(strCat("dtf ", version()));
    return std::move(compilation);
  }

private:
  OwningOpRef<ModuleOp> parse() {
    context.loadDialect<DtfDialect>();
    OwningOpRef<ModuleOp> module =
        parseSourceString<ModuleOp>(source.text(), &context, source.path);
    if (module)
      attachSourceNames(*module, source.text());
    return module;
  }

  bool offersAllAsked(func::FuncOp entry) const {
    TensorNames offered;
    for (unsigned index = 0; index < entry.getNumResults(); ++index)
      offered.add(resultName(entry, index));
    return llvm::all_of(
        llvm::concat<const std::string>(options.request.fetches, options.request.targets),
        [&](const std::string &name) { return offered.find(name).has_value(); });
  }

  Result<std::string> chooseEntry(const std::vector<std::string> &names, ModuleOp module) const {
    std::vector<std::string> fitting;
    for (func::FuncOp entry : entriesOf(module))
      if (offersAllAsked(entry))
        fitting.push_back(entry.getName().str());
    if (fitting.size() > 1)
      llvm::erase_if(fitting, isHelperEntry);
    // If none fits, pruning the likeliest says what it lacks.
    const std::vector<std::string> &candidates = fitting.empty() ? names : fitting;
    if (candidates.size() == 1 || llvm::is_contained(candidates, "main"))
      return candidates.size() == 1 ? candidates.front() : "main";
    return invalidArgument(source.path,
                           ": error: there is no entry 'main'; pass --entry with one of ",
                           strJoin(candidates));
  }

  /// The entry that a run would get comes first.
  Result<std::vector<PrunePassOptions>> selectEntries(ModuleOp module, bool isGraph) const {
    std::vector<std::string> names;
    for (func::FuncOp entry : entriesOf(module))
      names.push_back(entry.getName().str());
    if (names.empty())
      return invalidArgument(source.path, ": error: the program has no public function to run");
    const ImportRequest &request = options.request;
    std::vector<PrunePassOptions> selections;
    if (options.entry.empty() && !options.isForOneRun && request.fetches.empty() &&
        request.targets.empty()) {
      std::ranges::stable_partition(names, [](const std::string &name) { return name == "main"; });
      for (const std::string &name : names)
        selections.push_back({name});
      return selections;
    }
    PrunePassOptions selection{options.entry};
    if (selection.entry.empty()) {
      DTF_ASSIGN(selection.entry, chooseEntry(names, module));
    }
    // The importer has made its selection already.
    if (!isGraph) {
      for (const Feed &feed : request.feeds)
        selection.feeds.push_back(feed.name);
      selection.fetches.assign(request.fetches.begin(), request.fetches.end());
      selection.targets.assign(request.targets.begin(), request.targets.end());
    }
    selections.push_back(selection);
    for (const std::string &name : names) {
      bool isWanted =
          name == kInitEntry ? options.withInit : name == kLocalInitEntry || request.isSupervised;
      // A bundle cannot tell what its runs will need.
      if (isHelperEntry(name) && name != selection.entry && (isWanted || !options.isForOneRun))
        selections.push_back({name});
    }
    return selections;
  }

  void findHomes(ModuleOp module, const PrunePassOptions &first,
                 const std::optional<TaskId> &caller) {
    // If that entry is at fault, only a run that needs it has to hear.
    if (auto leading = planToPrecede(module, first, caller, options.placement)) {
      (void)partition(OwningOpRef<ModuleOp>(module.clone()).get(), *leading, std::nullopt);
      log.take();
    }
  }

  LogicalResult runUnlessStopped(PassManager &passes, ModuleOp module) const {
    return options.stop.stop_requested() ? failure() : passes.run(module);
  }

  LogicalResult partition(ModuleOp module, const PrunePassOptions &selection,
                          const std::optional<TaskId> &caller) {
    PassManager partitioning(&context);
    buildPartitionPipeline(partitioning, selection, options, caller);
    if (failed(runUnlessStopped(partitioning, module)))
      return failure();
    noteHomes(module, options.placement);
    return success();
  }

  LogicalResult lower(ModuleOp module, bool isForForecast) {
    PassManager fusing(&context);
    buildFusingPipeline(fusing);
    if (failed(runUnlessStopped(fusing, module)))
      return failure();
    if (isForForecast)
      noteWorkOfNests(module, options.placement.costs);
    PassManager lowering(&context);
    buildSchedulingPipeline(lowering, {options.gpu.allowsTf32});
    if (std::optional<unsigned> steps = options.parallelism.stepsInFlight)
      lowering.addPass(parallel::createOverlapStepsPass({*steps}));
    return runUnlessStopped(lowering, module);
  }

  LogicalResult report(ModuleOp module, bool explains, bool draws) {
    if (!explains && !draws)
      return success();
    OwningOpRef<ModuleOp> lowered(module.clone());
    if (failed(lower(*lowered, /*isForForecast=*/true)))
      return failure();
    func::FuncOp entry = entriesOf(module).front();
    Forecast forecast(entry, entriesOf(*lowered).front(), options.placement);
    if (explains)
      compilation.explanation += explain(entry, forecast, options.explainedNodes, explained);
    if (draws)
      compilation.plan = drawPlan(entry, forecast);
    return success();
  }

  LogicalResult compileEntry(ModuleOp module, const PrunePassOptions &selection,
                             const std::optional<TaskId> &caller, bool reports) {
    if (failed(partition(module, selection, caller)) ||
        failed(report(module, reports && options.explains,
                      options.drawsPlan && compilation.plan.empty())))
      return failure();
    if (options.instructionSets.empty()) {
      // There is no entry to hold the remarks.
      compilation.explanation += options.explains ? log.take() : "";
      return success();
    }

    proto::Entry &program = *compilation.bundle.add_entries();
    if (failed(lower(module, /*isForForecast=*/false)) ||
        failed(emitProgram(entriesOf(module).front(), program)))
      return failure();
    program.set_misses_gpu(log.missesGpu());
    if (std::string remarks = log.take(); !remarks.empty())
      program.add_remarks(remarks);
    gpuKernels.add(module);
    if (auto own = module.lookupSymbol<ModuleOp>(kKernelModule))
      for (auto kernel : own.getOps<func::FuncOp>())
        if (!kernelSymbols.lookup(kernel.getName()))
          kernelSymbols.insert(kernel.clone());
    return success();
  }

  /// Adds what only the whole source tells.
  Status annotateEntries(ModuleOp module, bool isGraph) {
    for (proto::Entry &entry : *compilation.bundle.mutable_entries())
      markBatchMetrics(module, entry);
    if (options.isForOneRun && !options.request.isSupervised)
      return {};
    // Comments, spacing and the names of values make no other program.
    std::string text;
    if (llvm::raw_string_ostream stream(text); !isGraph)
      module.print(stream);
    DTF_ASSIGN(std::string hash, isGraph ? source.digest() : sha256(text));
    std::map<std::string, std::string> trainers = findTrainers(module);
    for (proto::Entry &entry : *compilation.bundle.mutable_entries()) {
      entry.set_source_hash(hash);
      entry.set_trained_by(trainers[entry.name()]);
    }
    return {};
  }

  Status checkExplained() const {
    for (const std::string &name : options.explainedNodes)
      if (!llvm::is_contained(explained, name))
        return invalidArgument(source.path, ": error: the run needs no node '", name, "'",
                               suggestNames(name, explained));
    return {};
  }

  Status generateCode() {
    if (Status status = gpuKernels.compile(options.gpu, compilation.bundle); !status.ok())
      return Status(status.code(), log.take(), source.path, ": error: ", status.message());
    if (kernels->getBody()->empty())
      return {};
    std::set<InstructionSet> sets;
    for (InstructionSet set : options.instructionSets)
      sets.insert(vectorSetOf(set));
    for (InstructionSet set : sets) {
      if (options.stop.stop_requested())
        return log.failure();
      Result<std::string> object =
          compileKernels(OwningOpRef<ModuleOp>(kernels->clone()).get(), set);
      if (!object.ok())
        return Status(object.status().code(), log.take(), source.path,
                      ": error: ", object.status().message());
      proto::Code &code = *compilation.bundle.add_code();
      code.set_instruction_set(std::string(nameOf(set)));
      code.set_kernel_abi(kKernelAbiVersion);
      code.set_shared_object(std::move(*object));
    }
    return {};
  }

  const Source &source;
  CompileOptions options;
  CompilerThreads threads;
  MLIRContext context;
  DiagnosticLog log;
  /// Those of all entries. Equal names mean equal code.
  OwningOpRef<ModuleOp> kernels;
  SymbolTable kernelSymbols;
  gpu::KernelCollection gpuKernels;
  /// The names of all nodes that the explanation could account for.
  std::vector<std::string> explained;
  Compilation compilation;
};

} // namespace

Result<Compilation> compile(const Source &source, const CompileOptions &options) {
  return Job(source, options).run();
}

} // namespace dtf
