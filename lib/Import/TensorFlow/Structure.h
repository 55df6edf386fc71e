// From guarded ops to `dtf.if` and `dtf.while`.

#ifndef DTF_IMPORT_TENSORFLOW_STRUCTURE_H
#define DTF_IMPORT_TENSORFLOW_STRUCTURE_H

#include "Flow.h"

namespace dtf::import::tensorflow {

/// Puts an op that uses the guard's predicates in front of each guarded op. From then on, whatever
/// replaces a predicate replaces it there too.
void holdPredicates(GuardedBuilder &builder, mlir::Block &block);
/// Moves the guarded ops of `block` into as few branches as their order allows. The block has its
/// terminator, and its predicates are held.
void structureBranches(GuardedBuilder &builder, mlir::Block &block);

/// One turn of a loop, written flat. Ops of the body are guarded by `Literal::ofLoop(true)`.
struct LoopTurn {
  mlir::Value predicate;
  /// The carried values for the next turn.
  Flows next;
  /// What leaves the loop.
  Flows exits;
};

/// Builds a loop that starts after `entry`, and returns its exits. `writeTurn` is called again
/// whenever a carried value turns out to need a less exact type, or a token.
Flows buildLoop(GuardedBuilder &builder, const Flow &entry, llvm::ArrayRef<Flow> initial,
                llvm::function_ref<LoopTurn(llvm::ArrayRef<Flow> carried)> writeTurn);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_STRUCTURE_H
