#include "dtf/Compiler/Pipelines.h"
#include "dtf/Compiler/SourceNames.h"
#include "dtf/Compiler/Threads.h"
#include "dtf/Dialect/Annotations.h"
#include "dtf/Support/CompileOptions.h"
#include "dtf/Support/Document.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/Flags.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

#include <iostream>

using namespace mlir;

namespace {

constexpr const char *kHelp = R"(dtf-opt FILE.mlir [PASSES] [-o FILE]

Runs passes on a program, as mlir-opt does.

  --dtf-partition-pipeline=OPTIONS  From source to partitions with sends and receives.
  --dtf-lowering-pipeline=OPTIONS   From partitions to instructions, and kernels in linalg.
  --dtf-kernel-pipeline=OPTIONS     From those kernels to the LLVM dialect.
  --PASS[=OPTIONS]                  Any one pass.
  -o FILE                           The file to write, with locations; by default standard output.
  --list-passes                     Lists the passes.
  --help=all                        Also lists their options, and MLIR's and LLVM's own.

Examples:
  dtf-opt model.mlir --dtf-partition-pipeline="cluster=cluster.json task=worker:0"
  dtf-opt model.mlir --inline --dtf-flatten-scopes --dtf-differentiate
)";

/// Answers what LLVM would answer for itself, and says whether there was any such question.
bool answerQuestions(MutableArrayRef<char *> arguments) {
  for (char *&argument : arguments) {
    StringRef name = StringRef(argument).starts_with("-") ? StringRef(argument).ltrim('-') : "";
    if (name == "help=all")
      *std::strchr(argument, '=') = '\0';
    if (name == "help" || name == "h")
      std::cout << kHelp;
    else if (name == "version")
      std::cout << "dtf-opt " << dtf::version() << '\n';
    else if (name == "list-passes")
      printRegisteredPasses();
    else
      continue;
    return true;
  }
  return false;
}

struct NameOpsPass : PassWrapper<NameOpsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(NameOpsPass)

  explicit NameOpsPass(StringRef source) : source(source) {}
  void runOnOperation() override { dtf::attachSourceNames(getOperation(), source); }

  StringRef source;
};

/// The output may be printed without locations.
struct NameStreamsPass : PassWrapper<NameStreamsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(NameStreamsPass)

  void runOnOperation() override { dtf::nameSharedStreams(getOperation()); }
};

/// The files that the passes' options name, as in `cluster=FILE`.
std::vector<std::string> filesOfPasses(ArrayRef<char *> arguments) {
  std::vector<std::string> files;
  for (StringRef argument : arguments)
    for (const dtf::OptionInfo &option : dtf::allOptions())
      if (size_t start = argument.find(dtf::strCat(option.name, "="));
          option.hasAny(dtf::OptionInfo::File) && start != StringRef::npos)
        files.push_back(
            llvm::getToken(argument.substr(start).split('=').second, " {}'\"").first.str());
  return files;
}

dtf::Status optimize(const std::string &input, const std::string &output,
                     DialectRegistry &registry) {
  DTF_ASSIGN(std::string source, dtf::readFile(input));
  source.erase(0, source.size() - dtf::withoutByteOrderMark(source).size());
  const MlirOptMainConfig given = MlirOptMainConfig::createFromCLOptions();
  MlirOptMainConfig config = given;
  dtf::CompilerThreads threads;
  config.setPassPipelineSetupFn([&](PassManager &passes) {
    threads.serve(*passes.getContext());
    passes.getContext()->printOpOnDiagnostic(false);
    // A whole pipeline given as text replaces what is there, so the names come first only
    // otherwise.
    passes.addPass(std::make_unique<NameOpsPass>(source));
    LogicalResult result = given.setupPassPipeline(passes);
    passes.addPass(std::make_unique<NameStreamsPass>());
    return result;
  });
  std::string text;
  llvm::raw_string_ostream stream(text);
  bool ran = succeeded(
      MlirOptMain(stream, llvm::MemoryBuffer::getMemBuffer(source, input), registry, config));
  if (ran || output == "-")
    DTF_TRY(dtf::writeFile(output, text));
  return ran ? dtf::Status() : dtf::invalidArgument();
}

} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv, /*InstallPipeSignalExitHandler=*/false);
  dtf::prepareTool();
  // Node names live in locations, so a file that may be compiled later must keep them.
  std::vector<char *> arguments(argv, argv + argc);
  std::string keepLocations = "--mlir-print-debuginfo";
  auto isGiven = [&](StringRef flag) {
    return llvm::any_of(arguments,
                        [&](StringRef argument) { return argument.split('=').first == flag; });
  };
  if (isGiven("-o") && !isGiven(keepLocations))
    arguments.push_back(keepLocations.data());

  DialectRegistry registry;
  dtf::registerDialects(registry);
  dtf::registerPassesAndPipelines();
  mlir::registerTransformsPasses();
  if (answerQuestions(arguments))
    return 0;
  namespace cl = llvm::cl;
  cl::opt<std::string> input(cl::Positional, cl::desc("<input file>"), cl::init("-"));
  cl::opt<std::string> output("o", cl::desc("The file to write"), cl::value_desc("file"),
                              cl::init("-"));
  std::string overview = registerCLIOptions("Runs passes on dtf programs\n", registry);
  if (!cl::ParseCommandLineOptions(static_cast<int>(arguments.size()), arguments.data(), overview,
                                   &llvm::errs()))
    return 2;
  std::vector<std::string> inputs = filesOfPasses(arguments);
  inputs.push_back(input);
  dtf::Status status = dtf::checkOutputs({output}, inputs);
  if (status.ok())
    status = optimize(input, output, registry);
  if (!status.message().empty())
    std::cerr << "dtf-opt: error: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
