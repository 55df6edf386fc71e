#ifndef DTF_TARGET_GPU_CODE_H
#define DTF_TARGET_GPU_CODE_H

#include "dtf/Support/Status.h"
#include "dtf/Target/Gpu/Options.h"
#include "dtf/program.pb.h"

#include "mlir/IR/BuiltinOps.h"

namespace dtf::gpu {

/// Gathers the GPU kernels of a bundle's entries. Equal names mean equal code.
class KernelCollection {
public:
  void add(mlir::ModuleOp lowered);
  /// Adds PTX to the bundle, and a cubin for each architecture if the Toolkit is there.
  Status compile(const CodeOptions &options, proto::Bundle &bundle);

private:
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_CODE_H
