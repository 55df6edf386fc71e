// LLVM's optimiser and code generators, for the CPU and the GPU alike.

#ifndef DTF_TARGET_BACKEND_H
#define DTF_TARGET_BACKEND_H

#include "dtf/Support/Status.h"

#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

namespace dtf {

/// Returns the code generator for x86 or NVPTX, and gives `module` its triple and data layout.
Result<std::unique_ptr<llvm::TargetMachine>>
aimAt(llvm::Module &module, llvm::StringRef triple, llvm::StringRef cpu, llvm::StringRef features,
      std::optional<llvm::Reloc::Model> relocation = std::nullopt);

using AddPasses = llvm::function_ref<llvm::Error(llvm::PassBuilder &, llvm::ModulePassManager &)>;

/// Runs the passes that `addPasses` chooses, and returns the contents of the file.
Result<std::string> optimizeAndEmit(llvm::Module &module, llvm::TargetMachine &machine,
                                    AddPasses addPasses, llvm::CodeGenFileType type);

} // namespace dtf

#endif // DTF_TARGET_BACKEND_H
