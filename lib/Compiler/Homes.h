// The planner sees one entry at a time, while a variable has one home for all entries and callers.
// So the leading entry is planned first, for the cluster's usual caller, and the others follow it.

#ifndef DTF_COMPILER_HOMES_H
#define DTF_COMPILER_HOMES_H

#include "dtf/Transforms/Passes.h"

namespace dtf {

/// What must be planned before `first` is, for `caller`; nothing if that is the leading plan
/// itself.
std::optional<PrunePassOptions> planToPrecede(mlir::ModuleOp module, const PrunePassOptions &first,
                                              const std::optional<TaskId> &caller,
                                              const PlacementOptions &options);

/// Adds where the state of a placed module is to the options' homes.
void noteHomes(mlir::ModuleOp module, PlacementOptions &options);

} // namespace dtf

#endif // DTF_COMPILER_HOMES_H
