#ifndef DTF_COMPILER_PIPELINEOPTIONS_H
#define DTF_COMPILER_PIPELINEOPTIONS_H

#include "dtf/Compiler/Compiler.h"
#include "dtf/Support/CompileOptions.h"

#include "mlir/Pass/PassManager.h"

namespace dtf {

/// Registers a pipeline that has the options of CompileOptions.def with the trait `own`. It also
/// accepts those with one of the traits `later`, and says where they take effect.
void registerPipeline(llvm::StringRef name, llvm::StringRef description, OptionInfo::Traits own,
                      unsigned later,
                      std::function<Status(mlir::OpPassManager &, CompileOptions)> build);

/// A pass without a name, which only looks at the module.
std::unique_ptr<mlir::Pass>
createCheckPass(std::function<mlir::LogicalResult(mlir::ModuleOp)> check);

} // namespace dtf

#endif // DTF_COMPILER_PIPELINEOPTIONS_H
