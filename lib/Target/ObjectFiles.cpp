#include "ObjectFiles.h"

#include "dtf/Support/Files.h"
#include "dtf/Target/NativeCode.h"
#include "dtf/Target/Passes.h"

#include "lld/Common/Driver.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <mutex>
#include <thread>

LLD_HAS_DRIVER(elf)

using namespace mlir;

namespace dtf {

Result<std::unique_ptr<llvm::Module>> translateToLLVM(ModuleOp module, llvm::LLVMContext &context) {
  // Without the instruction, an exact fused multiply-add would be a slow call.
  module.walk([](LLVM::FMAOp op) {
    IRRewriter(op).replaceOpWithNewOp<LLVM::FMulAddOp>(op, op.getType(), op.getOperands());
  });
  registerBuiltinDialectTranslation(*module.getContext());
  registerLLVMDialectTranslation(*module.getContext());
  std::unique_ptr<llvm::Module> translated = translateModuleToLLVMIR(module, context);
  if (!translated)
    return Status(StatusCode::Internal, "the kernels could not be translated to LLVM IR");
  return translated;
}

void setInstructionSet(llvm::Function &function, InstructionSet set) {
  constexpr std::array levels = {"x86-64", "x86-64-v3", "x86-64-v4"};
  function.addFnAttr("target-cpu", levels[static_cast<size_t>(set)]);
  function.addFnAttr("prefer-vector-width", std::to_string(vectorBytesOf(set) * 8));
  function.setDoesNotThrow();
}

static Status optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  // The loops arrive tiled and vectorised, so a short clean-up is all that pays for its time.
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(
          passes,
          "cgscc(inline),globaldce,function(instcombine<no-verify-fixpoint>,simplifycfg,early-cse,"
          "loop-mssa(loop-rotate,licm),instcombine<no-verify-fixpoint>,simplifycfg)"))
    return Status(StatusCode::Internal, llvm::toString(std::move(error)));
  passes.run(module, modules);
  return {};
}

Result<std::string> emitObject(llvm::Module &module) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
  llvm::Triple triple("x86_64-unknown-linux-gnu");
  std::string problem;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!target)
    return Status(StatusCode::Internal, problem);
  std::unique_ptr<llvm::TargetMachine> machine(
      target->createTargetMachine(triple, "x86-64", "", {}, llvm::Reloc::PIC_));
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  DTF_TRY(optimize(module, *machine));

  SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile))
    return Status(StatusCode::Internal, "LLVM cannot write object files");
  passes.run(module);
  return std::string(object);
}

/// Reads a pipe that does not block, until it is empty and no more is to come.
static std::string drain(int pipe, const std::stop_token &isWritten) {
  std::string bytes;
  std::array<char, 1 << 16> piece{};
  pollfd readable{pipe, POLLIN, 0};
  while (true) {
    bool isLast = isWritten.stop_requested();
    if (ssize_t count = read(pipe, piece.data(), piece.size()); count > 0)
      bytes.append(piece.data(), count);
    else if (isLast)
      return bytes;
    else
      poll(&readable, 1, /*timeout=*/100);
  }
}

Result<std::string> linkSharedObject(std::string_view object) {
  DTF_ASSIGN(TemporaryFolder folder, TemporaryFolder::create());
  std::string input = folder.path("kernels.o");
  DTF_TRY(writeFile(input, object));
  // lld keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  // For a regular file, LLVM would take over the process's signals, so as to remove it on a crash.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    return fileFailure("create", "a pipe");
  std::string output = strCat("/proc/self/fd/", ends[1]), library, log;
  std::jthread reader([&](const std::stop_token &stop) { library = drain(ends[0], stop); });
  llvm::raw_string_ostream stream(log);
  lld::Result linked = lld::lldMain(
      {"ld.lld", "-shared", "--strip-all", "--threads=1", "-o", output.c_str(), input.c_str()},
      stream, stream, {{lld::Gnu, &lld::elf::link}});
  reader.request_stop();
  close(ends[1]);
  reader.join();
  close(ends[0]);
  if (linked.retCode != 0)
    return Status(StatusCode::Internal, "the kernels could not be linked: ", log);
  return library;
}

/// LLVM keeps a lone bf16 in an f32 register, and calls this to get it back, which is exact. Not
/// every host's libraries have it.
static void defineBFloat16Narrowing(llvm::Module &module) {
  llvm::IRBuilder<> builder(module.getContext());
  auto *function = llvm::Function::Create(
      llvm::FunctionType::get(builder.getBFloatTy(), builder.getFloatTy(), false),
      llvm::GlobalValue::ExternalLinkage, "__truncsfbf2", module);
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  llvm::Value *upper =
      builder.CreateLShr(builder.CreateBitCast(function->getArg(0), builder.getInt32Ty()), 16);
  builder.CreateRet(builder.CreateBitCast(builder.CreateTrunc(upper, builder.getInt16Ty()),
                                          builder.getBFloatTy()));
}

Result<std::string> compileKernels(ModuleOp kernels, InstructionSet set) {
  PassManager passes(kernels.getContext());
  buildKernelPipeline(passes, set);
  if (failed(passes.run(kernels)))
    return Status(StatusCode::Internal, "the kernels could not be lowered");
  llvm::LLVMContext context;
  DTF_ASSIGN(std::unique_ptr<llvm::Module> module, translateToLLVM(kernels, context));
  defineBFloat16Narrowing(*module);
  for (llvm::Function &function : *module)
    if (!function.isDeclaration())
      setInstructionSet(function, set);
  DTF_ASSIGN(std::string object, emitObject(*module));
  return linkSharedObject(object);
}

} // namespace dtf
