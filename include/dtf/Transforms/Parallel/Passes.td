// The passes that spread one program over devices, and overlap its parts in time.

include "mlir/Pass/PassBase.td"

def OverlapStepsPass : Pass<"dtf-overlap-steps", "::mlir::ModuleOp"> {
  let summary = "Lets several steps of a run be in flight, with the results of one after the other";
  let description = [{
    Requires: entries are partitioned. No later pass merges or removes ops with effects.
    Ensures: each entry has `dtf.steps_in_flight`. Whatever a step changes and the next one could
    see (a resource, a stream of random numbers, files, the output) is used between a
    `dtf.take_turn` and a `dtf.pass_turn`. An entry with one partition, or with one on a GPU, is
    left alone.
    Example: test/Transforms/Parallel/overlap-steps.mlir
  }];
  let options = [
    Option<"steps", "steps", "unsigned", "0", "How many; by default one more than the tasks">,
  ];
  let dependentDialects = ["::dtf::DtfDialect"];
  let statistics = [Statistic<"numTurns", "turns", "Turns created">];
}
