// The passes that share a GPU's partition between the GPU and its host.

include "dtf/Dialect/PassOrder.td"

def OffloadPass : OrderedPass<"dtf-offload", "::mlir::func::FuncOp",
                              ["OnOneDevice", "Decomposed", "Fused"]> {
  let summary = "Chooses the ops of a GPU's partition that run on the GPU";
  let description = [{
    Requires: the function is a partition, and is fused.
    Ensures: in a GPU's partition, every op that has a kernel is marked `dtfgpu.offload`, but for
    shape arithmetic: work on a few integers or bools that the host has already. So sizes, loop
    counters and their predicates never make the host wait for the GPU. Nor do the indices of lists.
    Example: test/Transforms/offload.mlir
  }];
  let dependentDialects = ["::dtf::DtfDialect", "::dtf::gpu::DtfGpuDialect"];
  let statistics = [Statistic<"numOffloaded", "offloaded", "Ops that run on a GPU">];
}

def InsertCopiesPass : OrderedPass<"dtf-insert-copies", "::mlir::func::FuncOp",
                                   ["Offloaded", "Launched", "GpuLaunched"]> {
  let summary = "Copies tensors between a GPU and its host";
  let description = [{
    Requires: `dtf-convert-to-gpu` has run.
    Ensures: each op finds its operands where it needs them. A tensor is copied once for all its
    users, outside any loop that it comes from outside of, but inside a branch that alone needs it.
    A constant is put on the GPU when the program is loaded.
    Example: test/Transforms/insert-copies.mlir
  }];
  let dependentDialects = ["::dtf::gpu::DtfGpuDialect"];
  let statistics = [Statistic<"numCopies", "copies", "Uploads and downloads created">];
}
