include "dtf/Dialect/PassOrder.td"

def ConvertToLinalgPass : OrderedPass<"dtf-convert-to-linalg", "::mlir::ModuleOp",
                                      ["Decomposed", "Fused", "Offloaded"]> {
  let summary = "Turns fusions and updates into kernels, and launches of them";
  let description = [{
    Requires: the partitions are fused, and those of GPUs are offloaded.
    Ensures: the nested module `@kernels` has a function for each distinct loop nest, named by its
    contents. Each holds one `linalg.generic` over strided views, a loop over rows with one for each
    pass over a row, or a loop of scalars.
    Example: test/Conversion/convert-to-linalg.mlir
  }];
  let dependentDialects = ["::dtf::DtfDialect", "::mlir::arith::ArithDialect",
                           "::mlir::func::FuncDialect", "::mlir::linalg::LinalgDialect",
                           "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
                           "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"];
  let statistics = [Statistic<"numKernels", "kernels", "Distinct kernels">];
}
