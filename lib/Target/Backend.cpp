#include "Backend.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

namespace dtf {

/// All at once, since LLVM's list of targets must not grow while another thread searches it.
static void registerTargets() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

Result<std::unique_ptr<llvm::TargetMachine>> aimAt(llvm::Module &module, llvm::StringRef triple,
                                                   llvm::StringRef cpu, llvm::StringRef features,
                                                   std::optional<llvm::Reloc::Model> relocation) {
  static std::once_flag registered;
  std::call_once(registered, registerTargets);
  module.setTargetTriple(llvm::Triple(triple));
  std::string problem;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(module.getTargetTriple(), problem);
  if (!target)
    return Status(StatusCode::Internal, problem);
  std::unique_ptr<llvm::TargetMachine> machine(
      target->createTargetMachine(module.getTargetTriple(), cpu, features, {}, relocation));
  module.setDataLayout(machine->createDataLayout());
  return machine;
}

static Status optimize(llvm::Module &module, llvm::TargetMachine &machine, AddPasses addPasses) {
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
  llvm::ModulePassManager passes;
  if (llvm::Error error = addPasses(builder, passes))
    return Status(StatusCode::Internal, llvm::toString(std::move(error)));
  passes.run(module, modules);
  return {};
}

Result<std::string> optimizeAndEmit(llvm::Module &module, llvm::TargetMachine &machine,
                                    AddPasses addPasses, llvm::CodeGenFileType type) {
  DTF_TRY(optimize(module, machine, addPasses));
  llvm::SmallString<0> contents;
  llvm::raw_svector_ostream stream(contents);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, type))
    return Status(StatusCode::Internal, "LLVM cannot write code for ",
                  machine.getTargetTriple().str());
  passes.run(module);
  return std::string(contents);
}

} // namespace dtf
