include "dtf/Dialect/PassOrder.td"

def ConvertToGpuPass : OrderedPass<"dtf-convert-to-gpu", "::mlir::ModuleOp",
                                   ["Fused", "Offloaded", "Launched"]> {
  let summary = "Writes the kernels that offloaded ops need";
  let description = [{
    Requires: `dtf-offload` and `dtf-convert-to-linalg` have run.
    Ensures: the module `@gpu_kernels` has a `gpu.func` for each distinct kernel, and each op's
    `dtfgpu.offload` names its own. In a loop nest, neighbouring threads take neighbouring vectors of
    16 bytes, and a reduction combines through warp shuffles and then shared memory.
    Example: test/Target/convert-to-gpu.mlir
  }];
  let options = [Option<"allowsTf32", "tf32", "bool", "false", "Let products round f32 to TF32">];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
                           "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
                           "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
                           "::mlir::NVVM::NVVMDialect", "::mlir::vector::VectorDialect"];
  let statistics = [Statistic<"numKernels", "kernels", "Distinct kernels">];
}
