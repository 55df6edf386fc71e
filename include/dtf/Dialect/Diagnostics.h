// Diagnostics that carry data beside their words. A plain `emitError` means an invalid argument.

#ifndef DTF_DIALECT_DIAGNOSTICS_H
#define DTF_DIALECT_DIAGNOSTICS_H

#include "dtf/Support/Status.h"

#include "mlir/IR/Diagnostics.h"

namespace dtf {

/// What a program may need to know of a diagnostic. It travels as the diagnostic's metadata.
struct DiagnosticCause {
  StatusCode code = StatusCode::InvalidArgument;
  /// An op asks for a GPU that the cluster, as it was described, does not have.
  bool missesGpu = false;

  /// The defaults, unless one was attached.
  static DiagnosticCause of(mlir::Diagnostic &diagnostic) {
    llvm::ArrayRef<mlir::DiagnosticArgument> data = diagnostic.getMetadata();
    if (data.empty())
      return {};
    return {static_cast<StatusCode>(data[0].getAsInteger()), data[1].getAsInteger() != 0};
  }

  void attachTo(mlir::InFlightDiagnostic &diagnostic) const {
    for (int64_t field : {static_cast<int64_t>(code), static_cast<int64_t>(missesGpu)})
      diagnostic.getUnderlyingDiagnostic()->getMetadata().emplace_back(field);
  }
};

/// As `emitError`, but the compilation fails with the status's code.
inline mlir::InFlightDiagnostic emitStatus(mlir::Location location, const Status &status) {
  mlir::InFlightDiagnostic diagnostic = mlir::emitError(location) << status.message();
  DiagnosticCause{status.code()}.attachTo(diagnostic);
  return diagnostic;
}

/// For what is valid, but dtf does not support.
template <typename... Parts>
Status unimplemented(const Parts &...parts) {
  return Status(StatusCode::Unimplemented, parts...);
}

} // namespace dtf

#endif // DTF_DIALECT_DIAGNOSTICS_H
