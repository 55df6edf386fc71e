// Puts dtf's dialect and passes into a tool of one's own. It is part of libdtf-compiler.so. The
// tool must link the same shared libMLIR and libLLVM as that does.

#ifndef DTF_C_MLIR_H
#define DTF_C_MLIR_H

#ifdef __cplusplus
extern "C" {
#endif

/// Adds the dialects that programs have at any stage to a `mlir::DialectRegistry *`, which is also
/// the `ptr` of an `MlirDialectRegistry`.
void dtf_mlir_register_dialects(void *registry);
/// Adds the passes and pipelines to MLIR's own registry. Calls after the first do nothing.
void dtf_mlir_register_passes(void);

#ifdef __cplusplus
}
#endif

#endif // DTF_C_MLIR_H
