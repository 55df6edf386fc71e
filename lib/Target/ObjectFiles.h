// From the LLVM dialect to machine code.

#ifndef DTF_TARGET_OBJECTFILES_H
#define DTF_TARGET_OBJECTFILES_H

#include "dtf/Support/InstructionSet.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Module.h"

namespace dtf {

Result<std::unique_ptr<llvm::Module>> translateToLLVM(mlir::ModuleOp module,
                                                      llvm::LLVMContext &context);
void setInstructionSet(llvm::Function &function, InstructionSet set);
/// Optimises and compiles.
Result<std::string> emitObject(llvm::Module &module);
} // namespace dtf

#endif // DTF_TARGET_OBJECTFILES_H
