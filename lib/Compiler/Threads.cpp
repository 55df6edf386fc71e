#include "dtf/Compiler/Threads.h"

#include "dtf/Dialect/Dialect.h"
#include "dtf/Support/ControlGroups.h"

using namespace mlir;

namespace dtf {
namespace {

struct UseThreads : DialectExtension<UseThreads, DtfDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UseThreads)

  explicit UseThreads(CompilerThreads &threads) : threads(threads) {}
  void apply(MLIRContext *context, DtfDialect *) const override { threads.serve(*context); }

  CompilerThreads &threads;
};

} // namespace

CompilerThreads::CompilerThreads() : pool(llvm::hardware_concurrency(usableCores())) {}

void CompilerThreads::serve(MLIRContext &context) {
  if (!context.isMultithreadingEnabled())
    return;
  context.disableMultithreading();
  context.setThreadPool(pool);
}

void CompilerThreads::serve(DialectRegistry &registry) {
  registry.addExtension(TypeID::get<UseThreads>(), std::make_unique<UseThreads>(*this));
}

} // namespace dtf
