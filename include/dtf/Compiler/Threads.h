#ifndef DTF_COMPILER_THREADS_H
#define DTF_COMPILER_THREADS_H

#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/ThreadPool.h"

namespace dtf {

/// As many threads as the process's CPU quota allows, where MLIR would take one for each core. They
/// must outlive the contexts that they serve.
class CompilerThreads {
public:
  CompilerThreads();

  /// A context whose threads are turned off stays so.
  void serve(mlir::MLIRContext &context);
  /// For the contexts that MLIR's own drivers make.
  void serve(mlir::DialectRegistry &registry);

private:
  llvm::DefaultThreadPool pool;
};

} // namespace dtf

#endif // DTF_COMPILER_THREADS_H
