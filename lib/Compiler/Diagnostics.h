#ifndef DTF_COMPILER_DIAGNOSTICS_H
#define DTF_COMPILER_DIAGNOSTICS_H

#include "dtf/Compiler/Compiler.h"

#include "mlir/IR/Diagnostics.h"

namespace dtf {

/// Collects a context's diagnostics as text for users: by source line, or else by node name.
class DiagnosticLog {
public:
  DiagnosticLog(mlir::MLIRContext &context, const Source &source);

  /// What has been said since the last call.
  std::string take() { return std::exchange(text, ""); }
  Status failure();

private:
  void append(const mlir::Diagnostic &diagnostic, bool showsPlace);

  const Source &source;
  std::string text;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace dtf

#endif // DTF_COMPILER_DIAGNOSTICS_H
