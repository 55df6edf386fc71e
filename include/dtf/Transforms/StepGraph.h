// From the ops of an entry to the planner's plain graph.

#ifndef DTF_TRANSFORMS_STEPGRAPH_H
#define DTF_TRANSFORMS_STEPGRAPH_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/Planner/Graph.h"
#include "dtf/Transforms/LikelyShapes.h"

namespace dtf {

/// What one run of an op does. Before lowering, it leaves out the memory traffic that fusion is
/// likely to save.
planner::Work workOf(mlir::Operation *op, const LikelyShapes &shapes);

/// Notes on each loop nest what its ops do. Its launch keeps the note, and `workOf` reads that.
void noteWorkOfNests(mlir::ModuleOp module, const CostOptions &options);

/// Whether a value of a function that is not lowered yet is likely to live only within a loop nest.
bool willBeFused(mlir::Value value);

/// How often each loop turns, by its location, where constants tell.
using LoopTurns = llvm::DenseMap<mlir::Location, double>;
LoopTurns countTurns(llvm::ArrayRef<mlir::func::FuncOp> functions);

/// One step. Branches and loops are flat: their ops count as often as they are expected to run.
struct StepGraph {
  /// An entry that is not partitioned yet, or all the partitions of one, lowered or not.
  llvm::ArrayRef<mlir::func::FuncOp> functions;
  const planner::CostModel &model;
  const CostOptions &options;
  const LoopTurns &turns;
  /// Is asked about the ops that work, and about the entry itself for the feeds and fetches.
  llvm::function_ref<planner::GroupId(mlir::Operation *)> groupOf;
  /// No variable has a value before the step.
  bool initializes = false;

  /// Fills in the rest, but for the graph's groups and their devices.
  void build();

  planner::Graph graph;
  /// For each node.
  std::vector<mlir::Operation *> ops;
  /// A dimension is open, or a loop's turns are not known.
  bool isRough = false;
};

/// The entry whose plan gives the variables their homes: `main`, or else the largest.
mlir::func::FuncOp leadingEntryOf(llvm::ArrayRef<mlir::func::FuncOp> entries);

/// Whether all that the functions do with variables begins with assigning them.
bool isInitializer(llvm::ArrayRef<mlir::func::FuncOp> functions);

} // namespace dtf

#endif // DTF_TRANSFORMS_STEPGRAPH_H
