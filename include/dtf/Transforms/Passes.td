// The passes from `dtf` to `dtf`, in the order of the pipelines.

include "dtf/Dialect/PassOrder.td"

// A function may hold none of the dialect's ops before such a pass, and some after it.
class DtfPass<string name, string operation, list<string> needs = []>
    : OrderedPass<name, operation, needs> {
  let dependentDialects = ["::dtf::DtfDialect"];
}

def FlattenScopesPass : DtfPass<"dtf-flatten-scopes", "::mlir::ModuleOp", ["Inlined"]> {
  let summary = "Gives each op the request and the group of the scopes around it";
  let description = [{
    Requires: calls are inlined.
    Ensures: there is no `dtf.scope`, and no branch or loop of an unplaced function has a request.
    Example: test/Transforms/flatten-scopes.mlir
  }];
}

def DifferentiatePass : DtfPass<"dtf-differentiate", "::mlir::ModuleOp", ["Inlined", "Flattened"]> {
  let summary = "Replaces requests for gradients and for optimizer steps by the ops that compute them";
  let description = [{
    Requires: scopes are flattened, and effects are not yet ordered.
    Ensures: there is no `dtf.gradients`, `dtf.minimize` or `dtf.stop_gradient`. Branches and loops
    save what their gradients need, and the entry `init` initializes the optimizers' slots.
    With `sync-replicas`, each optimizer step waits for that many replicas' gradients, and applies
    their mean once. One that clips by a global norm is left to `dtf-synchronize`.
    Example: test/Transforms/differentiate.mlir
  }];
  let options = [
    Option<"syncReplicas", "sync-replicas", "unsigned", "0",
           "How many replicas each optimizer step waits for; any more are backups">,
  ];
}

def OrderEffectsPass : DtfPass<"dtf-order-effects", "::mlir::func::FuncOp",
                               ["Flattened", "Differentiated"]> {
  let summary = "Adds the tokens that make a hand-written function follow program order";
  let description = [{
    Requires: scopes are flattened, and gradients are expanded.
    Ensures: ops on one resource happen in program order, though reads may overlap. So do prints,
    and ops on arrays. A function with a `dtf.origin` has all its edges already, and is left alone.
    Example: test/Transforms/order-effects.mlir
  }];
}

def SynchronizePass : DtfPass<"dtf-synchronize", "::mlir::ModuleOp",
                              ["Inlined", "Flattened", "Differentiated", "Ordered"]> {
  let summary = "Makes replicas apply a training step's own updates once, to their mean gradients";
  let description = [{
    Requires: effects are ordered.
    Ensures: in each entry that trains, and whose replicas do not meet yet, all writes to variables
    happen once in a round. What they take from a replica's data is averaged where it meets them,
    so that clipping sees the mean gradient. A key that comes from such a variable differs between
    the replicas. Ops in a name scope `gradients` or `gradient_tape` are taken to compute gradients.
    Example: test/Transforms/synchronize.mlir
  }];
  let options = [
    Option<"syncReplicas", "sync-replicas", "unsigned", "0",
           "How many replicas each round waits for; any more are backups">,
  ];
}

def CarryStatePass : DtfPass<"dtf-carry-state", "::mlir::ModuleOp", ["Inlined", "Flattened"]> {
  let summary = "Turns pairs of an entry's results and arguments into state that a sequence carries";
  let description = [{
    Requires: entries are not placed.
    Ensures: each such argument is a `dtf.carried`, and each such result goes to a `dtf.carry`. Where
    the result is the argument with more appended, the state has that axis first, and grows in place
    by a `dtf.extend`.
    Example: test/Transforms/carry-state.mlir
  }];
  let options = [ListOption<"pairs", "carry", "std::string", "OUTPUT=INPUT, where each * stands for the same text">];
  let dependentDialects = ["::dtf::DtfDialect"];
}

def PrunePass : DtfPass<"dtf-prune", "::mlir::ModuleOp",
                        ["Inlined", "Flattened", "Differentiated", "Ordered"]> {
  let summary = "Removes what the run does not need";
  let description = [{
    Requires: effects are ordered.
    Ensures: every op, branch result and loop value serves a result or an effect. Given fetches or
    targets, the entry returns just those, and keeps only the effects that they wait for. Whatever
    was removed but constrains placement stays as an unused `dtf.node`.
    Example: test/Transforms/prune.mlir
  }];
  let options = [
    Option<"entry", "entry", "std::string", "", "Keep only this entry">,
    ListOption<"feeds", "feed", "std::string", "Arguments to keep even if they are unused">,
    ListOption<"fetches", "fetch", "std::string", "Tensor results to keep">,
    ListOption<"targets", "target", "std::string", "Token results to keep">,
  ];
}

def PlacePass : DtfPass<"dtf-place", "::mlir::ModuleOp",
                        ["Inlined", "Flattened", "Differentiated", "Ordered"]> {
  let summary = "Chooses a device for every op";
  let description = [{
    Requires: scopes are flattened, gradients are expanded, and effects are ordered.
    Ensures: every op has a complete device, but for those that each device has for free; each entry
    has a `dtf.caller`, and a `dtf.node` that says where each of its ops went and why. An entry that
    has a caller already is left alone. docs/placement.md gives the rules.
    Example: test/Transforms/place.mlir
  }];
  let options = [
    Option<"clusterFile", "cluster", "std::string", "", "The cluster file, if the module names no cluster">,
    Option<"task", "task", "std::string", "", "The caller, as job:index">,
    Option<"allowSoftPlacement", "allow-soft-placement", "bool", "false",
           "Move an op whose device is absent or cannot run it">,
    Option<"clearDevices", "clear-devices", "bool", "false", "Ignore the program's requests">,
    ListOption<"remaps", "remap-device", "std::string", "FROM=TO, to rewrite requests">,
    Option<"rulesFile", "placement-rules", "std::string", "", "A file of placement rules">,
    Option<"replicaSetter", "replica-setter", "std::string", "",
           "Spread resources over the ps tasks: round-robin or balanced">,
    Option<"autoPlace", "auto-place", "std::string", "",
           "Plan the rest, as dtf-auto-place does: latency or throughput">,
  ];
}

def AutoPlacePass : DtfPass<"dtf-auto-place", "::mlir::ModuleOp",
                            ["Inlined", "Flattened", "Differentiated", "Ordered"]> {
  let summary = "Places as `dtf-place` does, but lets the planner choose what requests leave open";
  let description = [{
    Requires: what `dtf-place` does, and the entries are pruned.
    Ensures: what `dtf-place` does. Among the placements that keep to the requests, the groups and
    the tasks' memory, it is the fastest that the planner has found, and the same each time.
    docs/planner.md gives the model and the search.
    Example: test/Transforms/auto-place.mlir
  }];
  let options = [
    Option<"objective", "objective", "std::string", "\"latency\"", "latency or throughput">,
    Option<"clusterFile", "cluster", "std::string", "", "The cluster file, with speeds and caps">,
    Option<"task", "task", "std::string", "", "The caller, as job:index">,
    Option<"openSize", "open-size", "int64_t", "1", "What an open dimension counts as">,
    Option<"traceFile", "op-costs", "std::string", "", "A trace whose times replace the model's">,
  ];
}

def SimplifyTokensPass : DtfPass<"dtf-simplify-tokens", "::mlir::func::FuncOp", ["Placed"]> {
  let summary = "Drops token edges between devices that other edges imply";
  let description = [{
    Requires: every op is placed.
    Ensures: the order of ops is the same, and fewer control messages keep it.
    Example: test/Transforms/simplify-tokens.mlir
  }];
  let statistics = [Statistic<"numDropped", "dropped", "Token edges dropped">];
}

def ReduceTrafficPass : DtfPass<"dtf-reduce-traffic", "::mlir::func::FuncOp", ["Placed"]> {
  let summary = "Moves and copies cheap ops, so that small tensors travel instead of large ones";
  let description = [{
    Requires: every op is placed.
    Ensures: fills and ranges are made where they are used, a size is taken beside its tensor, and a
    gather runs beside its table. An id that repeats goes to another task once, and so do its row and
    the sum of its gradients.
    Example: test/Transforms/reduce-traffic.mlir
  }];
}

def InsertSendRecvPass : DtfPass<"dtf-insert-send-recv", "::mlir::func::FuncOp", ["Placed"]> {
  let summary = "Turns edges between devices into send/recv pairs";
  let description = [{
    Requires: every op is placed.
    Ensures: values are used only on their own device, and reach each device once. Each device with
    work in a branch or a loop has its own copy of it, and only those devices get its predicate.
    Example: test/Transforms/insert-send-recv.mlir
  }];
  let statistics = [Statistic<"numChannels", "channels", "Send/recv pairs created">];
}

def PartitionPass : DtfPass<"dtf-partition", "::mlir::ModuleOp", ["Placed", "Transferred"]> {
  let summary = "Gives each device a function of its own";
  let description = [{
    Requires: sends and receives are inserted.
    Ensures: the entry is its caller's partition, and lists the others in `dtf.partitions`. The
    functions have devices, and their ops have none.
    Example: test/Transforms/partition.mlir
  }];
}

def VerifyPlanPass : DtfPass<"dtf-verify-plan", "::mlir::ModuleOp", ["Placed", "Transferred"]> {
  let summary = "Checks the whole program's transfers";
  let description = [{
    Requires: sends and receives are inserted. The entries may be partitioned.
    Ensures: it changes nothing, and fails unless every op is on a device of the cluster, every
    channel has one send and one receive of the same type in matching branches and loops, and no
    receive waits for itself.
    Example: test/Transforms/verify-plan.mlir
  }];
}

def LoadWeightsPass : DtfPass<"dtf-load-weights", "::mlir::ModuleOp"> {
  let summary = "Reads the constants that are kept out of the text";
  let description = [{
    Requires: the entries are placed, so that a constant has no request to keep.
    Ensures: there is no `dtf.weights`. An archive that is not where the op says is looked for, by its
    name, in `folder`.
    Example: test/Transforms/load-weights.py
  }];
  let options = [Option<"folder", "folder", "std::string", "\".\"", "The program's folder">];
}

def InsertChecksPass : DtfPass<"dtf-insert-checks", "::mlir::func::FuncOp",
                               ["Differentiated", "OnOneDevice"]> {
  let summary = "Makes an integer divisor of 0, or a negative integer exponent, fail the step";
  let description = [{
    Requires: the function is a partition, or has no devices.
    Ensures: each such op waits for a `dtf.assert`, unless its operand is known to be fine. A loop of
    scalars stays free of effects: it ends early, and the assertions follow it.
    Example: test/Transforms/insert-checks.mlir
  }];
}

def DecomposePass : DtfPass<"dtf-decompose", "::mlir::func::FuncOp", ["Differentiated"]> {
  let summary = "Rewrites compound ops as the few that have loops or kernels";
  let description = [{
    Requires: gradients are expanded.
    Ensures: softmax, cross-entropy, argmax and mean are elementwise ops and reductions, and
    accumulation is `dtf.update`. Narrow types are widened for products and sums. What a GPU runs
    whole stays so in its partition.
    Example: test/Transforms/decompose.mlir
  }];
}

def UpdateInPlacePass : DtfPass<"dtf-update-in-place", "::mlir::func::FuncOp",
                                ["Differentiated", "OnOneDevice", "Decomposed"]> {
  let summary = "Makes one `dtf.update` of the reads and writes in which an optimizer is spelled out";
  let description = [{
    Requires: the function is decomposed, and is a partition or has no devices.
    Ensures: a snapshot that only leads, element by element, to its variable's new value is not taken.
    It would keep the variable from being written in place. An update whose result only leads to
    another, as Adam's moments lead to its weights, is a part of that one.
    Example: test/Transforms/update-in-place.mlir
  }];
  let statistics = [Statistic<"numSpared", "spared", "Snapshots that are no longer taken">];
}

def FuseEpiloguesPass : DtfPass<"dtf-fuse-epilogues", "::mlir::func::FuncOp",
                                ["Differentiated", "OnOneDevice"]> {
  let summary = "Moves a scale, a bias, a residual and a clamp into the matmul or convolution before them";
  let description = [{
    Requires: the function is a partition, or has no devices.
    Ensures: such ops are part of a `dtf.fused_matmul` or a `dtf.fused_conv`, unless another op needs
    a value between them. A GPU needs a second kernel for all but a bias after a matrix product, so
    there the rest is left to a fusion if only elementwise ops follow. A residual is a whole
    tensor that is added. It joins only a large product on a CPU, and never makes that wait for a receive.
    Example: test/Transforms/fuse-epilogues.mlir
  }];
  let statistics = [Statistic<"numFused", "fused", "Products that got an epilogue">];
}

def FuseRotationsPass : DtfPass<"dtf-fuse-rotations", "::mlir::func::FuncOp",
                                ["Differentiated", "OnOneDevice"]> {
  let summary = "Makes one op of the slices and products that spell a rotary embedding";
  let description = [{
    Requires: the function is a partition, or has no devices.
    Ensures: each such embedding in f32, or on a GPU in 16 bits, is a `dtf.rotary`, which reads through
    a transpose before it. No loop can take in slices, so each embedding would be six instructions for each token.
    Example: test/Transforms/fuse-rotations.mlir
  }];
  let statistics = [Statistic<"numFused", "fused", "Embeddings that became one op">];
}

def FusePass : DtfPass<"dtf-fuse", "::mlir::func::FuncOp",
                       ["Differentiated", "OnOneDevice", "Decomposed"]> {
  let summary = "Gathers elementwise ops and reductions into loop nests";
  let description = [{
    Requires: the function is decomposed, and is a partition or has no devices.
    Ensures: every op that needs generated code is in a `dtf.fusion` or a `dtf.update`, and so is
    every loop of up to 1,024 ops on scalars. No result waits for a receive that it did not wait for before.
    The gradients of one attention are the results of one `dtf.attention_gradient`. Several nests may
    each compute a value that would cost more to store, which on a GPU holds for many.
    Example: test/Transforms/fuse.mlir
  }];
  let statistics = [Statistic<"numFusions", "fusions", "Loop nests created">];
}

def FuseRowsPass : DtfPass<"dtf-fuse-rows", "::mlir::func::FuncOp", ["Decomposed", "Fused"]> {
  let summary = "Merges the fusions around reductions along the last axis, as in a softmax or a layer norm";
  let description = [{
    Requires: the function is fused. 
    Ensures: a fusion may hold several such reductions and use their results, each row for itself. It
    then reads and writes memory once. Only rows of a known and moderate length are merged.
    Example: test/Transforms/fuse-rows.mlir
  }];
  let statistics = [Statistic<"numMerged", "merged", "Fusions merged into others">];
}

def FuseReductionsPass : DtfPass<"dtf-fuse-reductions", "::mlir::func::FuncOp", ["Decomposed", "Fused"]> {
  let summary = "Merges a GPU's reductions that read the same tensor, as the sums of a batch norm do";
  let description = [{
    Requires: the function is fused.
    Ensures: up to four reductions of one kind in f32, along the same axes, make one pass over the
    memory that they share. Those along the last axis alone are left to `dtf-fuse-rows`.
    Example: test/Transforms/fuse-reductions.mlir
  }];
  let statistics = [Statistic<"numMerged", "merged", "Fusions merged into others">];
}

def FuseUpdatesPass : DtfPass<"dtf-fuse-updates", "::mlir::func::FuncOp", ["Decomposed", "Fused"]> {
  let summary = "Makes an optimizer's update the epilogue of the product that gives its gradient";
  let description = [{
    Requires: the function is fused.
    Ensures: on a CPU, the update of a large matrix holds that product, if the batch may be small and
    nothing else needs the gradient. The update then waits for the other products that read its
    variables, so that it can work in place.
    Example: test/Transforms/fuse-updates.mlir
  }];
  let statistics = [Statistic<"numFused", "fused", "Updates that took in a product">];
}

def SchedulePass : DtfPass<"dtf-schedule", "::mlir::func::FuncOp", ["OnOneDevice"]> {
  let summary = "Puts first the work that other devices wait for";
  let description = [{
    Requires: the function is a partition, or has no devices.
    Ensures: in each block, what leads to a send comes before what does not. Among the ops that are
    ready, the runtime prefers the earlier.
    Example: test/Transforms/schedule.mlir
  }];
}

def PlanMemoryPass : DtfPass<"dtf-plan-memory", "::mlir::func::FuncOp", ["Fused", "Launched"]> {
  let summary = "Gives temporaries their places in each block's arena";
  let description = [{
    Requires: fusions have become launches.
    Ensures: `dtf.arena_offsets` place the results of static shape that no view, variable, transfer
    or region keeps. Two share memory only if no order of execution has both alive.
    Example: test/Transforms/plan-memory.mlir
  }];
  let statistics = [Statistic<"numBytes", "bytes", "Bytes of arena">];
}
