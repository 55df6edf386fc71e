// The passes that spread one program over devices, and overlap its parts in time.

include "dtf/Dialect/PassOrder.td"

def OverlapStepsPass : OrderedPass<"dtf-overlap-steps", "::mlir::ModuleOp", ["Partitioned"]> {
  let summary = "Lets several steps of a run be in flight, with the results of one after the other";
  let description = [{
    Requires: entries are partitioned. No later pass merges or removes ops with effects.
    Ensures: each entry has `dtf.steps_in_flight`. Whatever a step changes and the next one could
    see (a resource, a stream of random numbers, files, the output) is used between a
    `dtf.take_turn` and a `dtf.pass_turn`. An entry with one partition is left alone, and so is one
    whose work is all on one GPU.
    Example: test/Transforms/Parallel/overlap-steps.mlir
  }];
  let options = [
    Option<"steps", "steps", "unsigned", "0", "How many; by default one more than the stages">,
  ];
  let dependentDialects = ["::dtf::DtfDialect"];
  let statistics = [Statistic<"numTurns", "turns", "Turns created">];
}

def DivideBatchPass : OrderedPass<"dtf-divide-batch", "::mlir::ModuleOp", ["Placed"]> {
  let summary = "Divides a batch among replicas, and each replica's share into micro-batches";
  let description = [{
    Requires: entries are differentiated and placed, and not yet partitioned.
    Ensures: the ops along the batch axis run once for each piece, a replica's on its own device,
    and sums over the batch are added up from the pieces'. So the results are the same up to
    rounding, unless statistics are per replica. With an all-reduce, each replica updates its own
    mirrors of the variables. An entry that neither trains nor has feeds needs no batch.
    Example: test/Transforms/Parallel/divide-batch.mlir
  }];
  let options = [
    Option<"replicas", "replicas", "std::string", "", "How many devices share the batch">,
    Option<"microBatches", "micro-batches", "std::string", "", "How many each has, or auto">,
    ListOption<"batchAxes", "batch-axis", "std::string", "NAME or NAME=AXIS, of a tensor with the batch">,
    Option<"statistics", "batch-statistics", "std::string", "", "refuse, per-replica or shared">,
    Option<"exchange", "gradient-exchange", "std::string", "", "auto, ps or all-reduce">,
    Option<"bucketSize", "bucket-size", "std::string", "", "The bytes that an all-reduce takes together">,
    Option<"clusterFile", "cluster", "std::string", "", "The cluster file, for its speeds and links">,
  ];
  let dependentDialects = ["::dtf::DtfDialect"];
}

def MarkRowsApartPass : OrderedPass<"dtf-mark-rows-apart", "::mlir::func::FuncOp",
                                    ["Flattened", "Differentiated"]> {
  let summary = "Marks the entries whose callers' rows may be joined into one batch";
  let description = [{
    Requires: entries are pruned, and not yet divided or partitioned.
    Ensures: an entry has `dtf.rows_apart` only if it changes no state, and each row of each fetch
    depends on no other row of the feeds whose first size is open, nor on how many there are. An op
    whose sharding rule does not show that leaves the entry unmarked. Nothing else changes.
    Example: test/Transforms/Parallel/mark-rows-apart.mlir
  }];
  let options = [
    Option<"explains", "explain", "bool", "false", "Says which op keeps an entry from being marked">,
  ];
  let dependentDialects = ["::dtf::DtfDialect"];
}

def SplitVariablesPass : OrderedPass<"dtf-split-variables", "::mlir::ModuleOp",
                                     ["Inlined", "Flattened", "Differentiated", "Ordered"]> {
  let summary = "Splits variables and products over devices";
  let description = [{
    Requires: effects are ordered. Entries may be placed, but not partitioned.
    Ensures: each chosen variable is one variable `NAME/part_I` on each device, which checkpoints
    hold as a part of `NAME`. Initializers, updates and gathers run beside the parts. For `rows` and
    `columns`, so do products and what follows from them. The results are the same up to rounding.
    Example: test/Transforms/Parallel/split-variables.mlir
  }];
  let options = [
    Option<"above", "above", "std::string", "", "Split variables of more bytes over the ps tasks; or fit, for those that crowd a task">,
    ListOption<"rows", "rows", "std::string", "Variables or matmuls to split over the workers by rows">,
    ListOption<"columns", "columns", "std::string", "Those to split by columns">,
    Option<"clusterFile", "cluster", "std::string", "", "The cluster file, with the tasks' memory; by default the module's cluster">,
  ];
  let dependentDialects = ["::dtf::DtfDialect"];
}

def SplitLayersPass : OrderedPass<"dtf-split-layers", "::mlir::ModuleOp",
                                  ["Inlined", "Flattened", "Differentiated", "Ordered"]> {
  let summary = "Divides attention heads and feed-forward layers among tasks, where that is faster";
  let description = [{
    Requires: entries are pruned and optimized, and not placed.
    Ensures: products with constant weights are divided by columns, together with all that follows
    from them, up to the products that then sum over those columns. Each task has a share that suits its
    speed and its memory, and does the small work between such layers itself. Unless the number of tasks
    is given, it is the one for which the planner predicts the shortest step, which may be to divide
    nothing. The results are the same up to rounding.
    Example: test/Transforms/Parallel/split-layers.mlir
  }];
  let options = [
    Option<"tasks", "tasks", "unsigned", "0", "How many tasks share a layer; by default as many as are fastest">,
    Option<"clusterFile", "cluster", "std::string", "", "The cluster file, with speeds, links and caps">,
  ];
  let dependentDialects = ["::dtf::DtfDialect"];
}
