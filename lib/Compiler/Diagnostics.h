#ifndef DTF_COMPILER_DIAGNOSTICS_H
#define DTF_COMPILER_DIAGNOSTICS_H

#include "dtf/Compiler/Compiler.h"
#include "dtf/Dialect/Diagnostics.h"

namespace dtf {

/// Collects a context's diagnostics as text for users: by source line, or else by node name.
class DiagnosticLog {
public:
  DiagnosticLog(mlir::MLIRContext &context, const Source &source);

  /// Whether any of what `take` would give is about a GPU that the cluster lacks.
  bool missesGpu() const { return cause.missesGpu; }
  /// What has been said since the last call.
  std::string take();
  /// Takes that, with the first code that says more than `InvalidArgument`.
  Status failure();

private:
  void append(mlir::Diagnostic &diagnostic, bool showsPlace);

  const Source &source;
  std::string text;
  DiagnosticCause cause;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace dtf

#endif // DTF_COMPILER_DIAGNOSTICS_H
