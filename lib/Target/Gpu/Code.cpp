// From kernels in the gpu dialect to PTX, and through ptxas to cubins.

#include "dtf/Target/Gpu/Code.h"

#include "../Backend.h"

#include "dtf/Support/CudaFolders.h"
#include "dtf/Support/FileLog.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/KernelAbi.h"
#include "dtf/Target/Gpu/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace dtf::gpu {

/// Later GPUs have nothing that the kernels use.
static constexpr Architecture kLatestPtxTarget = 90;

void KernelCollection::add(ModuleOp lowered) {
  auto kernels = lowered.lookupSymbol<mlir::gpu::GPUModuleOp>(kGpuKernelModule);
  if (!kernels || kernels.getBody()->empty())
    return;
  if (!module) {
    module = ModuleOp::create(kernels.getLoc());
    module->push_back(kernels->cloneWithoutRegions());
    module->getBody()->front().getRegion(0).emplaceBlock();
  }
  SymbolTable symbols(&module->getBody()->front());
  for (auto kernel : kernels.getOps<mlir::gpu::GPUFuncOp>())
    if (!symbols.lookup(kernel.getName()))
      symbols.insert(kernel.clone());
}

/// The lowering sends all of these to libdevice, though each is one instruction.
static void useInstructions(llvm::Module &module) {
  const std::array<std::pair<StringRef, llvm::Intrinsic::ID>, 7> exact = {{
      {"sqrt", llvm::Intrinsic::sqrt},
      {"fabs", llvm::Intrinsic::fabs},
      {"floor", llvm::Intrinsic::floor},
      {"ceil", llvm::Intrinsic::ceil},
      {"rint", llvm::Intrinsic::roundeven},
      {"fma", llvm::Intrinsic::fma},
      {"copysign", llvm::Intrinsic::copysign},
  }};
  for (auto [name, intrinsic] : exact) {
    for (StringRef suffix : {"", "f"}) {
      if (llvm::Function *function = module.getFunction(("__nv_" + name + suffix).str())) {
        function->replaceAllUsesWith(
            llvm::Intrinsic::getOrInsertDeclaration(&module, intrinsic, function->getReturnType()));
        function->eraseFromParent();
      }
    }
  }
}

static void useAbsInstruction(llvm::Module &module) {
  llvm::Function *function = module.getFunction("__nv_abs");
  if (!function)
    return;
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "", function));
  builder.CreateRet(
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::abs, function->getArg(0), builder.getFalse()));
  function->addFnAttr(llvm::Attribute::AlwaysInline);
  function->setLinkage(llvm::GlobalValue::InternalLinkage);
}

static std::optional<StringRef> findUndefined(const llvm::Module &module) {
  for (const llvm::Function &function : module)
    if (function.isDeclaration() && function.getName().starts_with("__nv_") &&
        !function.use_empty())
      return function.getName().drop_front(strlen("__nv_"));
  return std::nullopt;
}

static Status linkLibdevice(llvm::Module &module, const std::string &path) {
  std::optional<StringRef> needed = findUndefined(module);
  if (!needed)
    return {};
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> library =
      llvm::getLazyIRFileModule(path, problem, module.getContext());
  if (!library)
    return Status(StatusCode::FailedPrecondition, "'", needed->str(), "' on a GPU needs ", path,
                  " (", problem.getMessage().str(),
                  "); install the CUDA Toolkit or the wheel nvidia-cuda-nvcc, or name the "
                  "Toolkit's folder in CUDA_HOME");
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded))
    return Status(StatusCode::DataLoss, path, " could not be linked");

  // A call would put its arguments and the caller's registers in memory.
  for (llvm::Function &function : module) {
    if (function.isDeclaration() || function.getCallingConv() == llvm::CallingConv::PTX_Kernel)
      continue;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
  return {};
}

/// As on the CPU, but a GPU has no such mode for f64. LLVM would also apply it to arithmetic on
/// f16, whose subnormals are everyday numbers, so kernels on those go without.
static void flushSubnormals(llvm::Module &module) {
  auto givesHalf = [](const llvm::Instruction &instruction) {
    return instruction.getType()->getScalarType()->isHalfTy();
  };
  for (llvm::Function &function : module)
    if (function.getCallingConv() == llvm::CallingConv::PTX_Kernel &&
        llvm::none_of(llvm::instructions(function), givesHalf))
      function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
}

static llvm::Error addUsualPasses(llvm::PassBuilder &builder, llvm::ModulePassManager &passes) {
  passes = builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2);
  return llvm::Error::success();
}

static Result<std::string> emitPtx(Operation *kernels, Architecture architecture,
                                   const std::string &libdevice) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translateModuleToLLVMIR(kernels, context);
  if (!module)
    return Status(StatusCode::Internal, "the GPU kernels could not be translated to LLVM IR");
  DTF_ASSIGN(std::unique_ptr<llvm::TargetMachine> machine,
             aimAt(*module, "nvptx64-nvidia-cuda", strCat(kCubinPrefix, architecture), "+ptx78"));
  useInstructions(*module);
  useAbsInstruction(*module);
  DTF_TRY(linkLibdevice(*module, libdevice));
  flushSubnormals(*module);
  return optimizeAndEmit(*module, *machine, addUsualPasses, llvm::CodeGenFileType::AssemblyFile);
}

static void addCode(proto::Bundle &bundle, std::string name, std::string contents) {
  proto::Code &code = *bundle.add_code();
  code.set_instruction_set(std::move(name));
  code.set_kernel_abi(kKernelAbiVersion);
  code.set_shared_object(std::move(contents));
}

static Status addCubins(proto::Bundle &bundle, const std::string &ptx, const std::string &ptxas,
                        ArrayRef<Architecture> architectures) {
  DTF_ASSIGN(TemporaryFolder folder, TemporaryFolder::create());
  std::string input = folder.path("kernels.ptx");
  std::string output = folder.path("kernels.cubin");
  std::string log = folder.path("log");
  DTF_TRY(writeFile(input, ptx));
  for (Architecture architecture : architectures) {
    std::string name = strCat(kCubinPrefix, architecture);
    std::string problem;
    if (llvm::sys::ExecuteAndWait(ptxas, {ptxas, "--gpu-name", name, input, "-o", output}, {},
                                  {StringRef(), StringRef(log), StringRef(log)}, 0, 0,
                                  &problem) != 0) {
      Result<std::string> said = readFile(log);
      return Status(StatusCode::FailedPrecondition, ptxas, " failed for ", name, ": ", problem,
                    said.ok() ? strTrim(*said) : "");
    }
    DTF_ASSIGN(std::string cubin, readFile(output));
    addCode(bundle, name, std::move(cubin));
  }
  return {};
}

/// The first `file` in one of CUDA's folders. If there is none, it is where users would expect it.
static std::string findInToolkit(const CodeOptions &options, const char *file, bool isInput) {
  std::vector<std::filesystem::path> folders = cudaFolders(options.toolkit);
  for (const std::filesystem::path &folder : folders) {
    std::string path = folder / file;
    if (isInput)
      FileLog::noteUse(path);
    if (llvm::sys::fs::exists(path))
      return path;
  }
  return (folders.back() == kUsualCudaHome ? folders.back() : folders.front()) / file;
}

/// The later target has instructions for bf16, but they cannot flush subnormals, and LLVM asks them
/// to. The earlier one computes in f32.
static Architecture ptxTargetFor(ModuleOp kernels, const CodeOptions &options) {
  WalkResult search = kernels.walk([](Operation *op) {
    auto isBf16 = [](Type type) { return getElementTypeOrSelf(type).isBF16(); };
    return llvm::any_of(op->getResultTypes(), isBf16) ? WalkResult::interrupt()
                                                      : WalkResult::advance();
  });
  return *llvm::min_element(options.architectures) >= kLatestPtxTarget && !search.wasInterrupted()
             ? kLatestPtxTarget
             : kOldestArchitecture;
}

Status KernelCollection::compile(const CodeOptions &options, proto::Bundle &bundle) {
  if (!module || options.architectures.empty())
    return {};
  std::string libdevice =
      findInToolkit(options, "nvvm/libdevice/libdevice.10.bc", /*isInput=*/true);
  RewritePatternSet patterns(module->getContext());
  if (!llvm::sys::fs::exists(libdevice))
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      return llvm::is_contained({"math.exp", "math.log", "math.tanh", "math.erf"}, name);
    });
  Architecture target = ptxTargetFor(*module, options);
  PassManager passes(module->getContext());
  buildNvvmPipeline(passes);
  if (failed(applyPatternsGreedily(*module, std::move(patterns))) || failed(passes.run(*module)))
    return Status(StatusCode::Internal, "the GPU kernels could not be lowered");

  DTF_ASSIGN(std::string ptx, emitPtx(&module->getBody()->front(), target, libdevice));
  addCode(bundle, strCat(kPtxPrefix, target), ptx);
  std::string ptxas = findInToolkit(options, "bin/ptxas", /*isInput=*/false);
  return options.makesCubins && llvm::sys::fs::can_execute(ptxas)
             ? addCubins(bundle, ptx, ptxas, options.architectures)
             : Status();
}

} // namespace dtf::gpu
