// The passes that take a module of kernels to the LLVM dialect.

include "dtf/Dialect/PassOrder.td"

def TileAndVectorizePass : OrderedPass<"dtf-tile-and-vectorize", "::mlir::func::FuncOp",
                                       ["InKernels"]> {
  let summary = "Turns a kernel's `linalg.generic` into loops over vectors";
  let description = [{
    Requires: the function is a kernel from `dtf-convert-to-linalg`.
    Ensures: each part of the kernel computes its own tile of one parallel loop. The innermost loop
    goes by whole vectors and then one masked vector, and a reduction stays in registers. A long sum
    of floats is made in blocks, which are added in f64.
    Example: test/Target/tile-and-vectorize.mlir
  }];
  let options = [Option<"vectorBytes", "vector-bytes", "int", "32", "The width of a register">];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}

def PrefetchRowsPass : OrderedPass<"dtf-prefetch-rows", "::mlir::func::FuncOp",
                                   ["InKernels", "Vectorized", "MathExpanded"]> {
  let summary = "Fetches a kernel's next row while it computes on this one";
  let description = [{
    Requires: the kernel is vectorised. Its math is expanded, since ops are counted as time.
    Ensures: where a kernel makes several passes over long rows, the passes that take longest
    prefetch the next row of each tensor that it reads or writes.
    Example: test/Target/prefetch-rows.mlir
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect"];
  let statistics = [Statistic<"numStreams", "streams", "Tensors whose rows are prefetched">];
}

def ExpandMathPass : OrderedPass<"dtf-expand-math", "::mlir::ModuleOp",
                                 ["InKernels", "Vectorized"]> {
  let summary = "Chooses how each mathematical function is computed";
  let description = [{
    Requires: the kernels are vectorised.
    Ensures: exp, expm1, log, log1p, tanh, erf, sin, cos and pow of f32 are polynomials that vectorise.
    The last three leave extreme arguments to the C library, which also gets the functions for which
    LLVM has no accurate intrinsic. A vector goes there by way of a private function that all kernels
    share. In a module with more than 512 such ops, the largest kernels call the polynomials too.
    Example: test/Target/expand-math.mlir
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def ExportKernelsPass : OrderedPass<"dtf-export-kernels", "::mlir::ModuleOp",
                                    ["InKernels", "InLlvm"]> {
  let summary = "Gives each kernel the runtime's calling convention";
  let description = [{
    Requires: the kernels are in the LLVM dialect.
    Ensures: each kernel's name is a function of `dtf::GeneratedKernel`'s type.
    Example: test/Target/kernel-pipeline.mlir
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}
