#ifndef DTF_TRANSFORMS_PLACEMENT_AUTOPLACER_H
#define DTF_TRANSFORMS_PLACEMENT_AUTOPLACER_H

#include "Groups.h"

#include "dtf/Transforms/Placement.h"

namespace dtf::placement {

/// Where a group may go.
struct Latitude {
  DeviceName request;
  bool isCpuOnly = false;
  /// Where it goes without the planner, and then where it does go.
  DeviceName device;
  /// Why the planner has put it there; empty if that had no choice.
  std::string reason;
};

/// Chooses among what each group's latitude allows, for the options' objective. The entries are
/// planned one after the other, the leading one first, and what they share stays where that put it.
/// It reports an entry that fits nowhere.
mlir::LogicalResult placeAutomatically(llvm::ArrayRef<mlir::func::FuncOp> entries,
                                       const Constraints &constraints,
                                       llvm::MutableArrayRef<Latitude> latitudes,
                                       const PlacementOptions &options);

} // namespace dtf::placement

#endif // DTF_TRANSFORMS_PLACEMENT_AUTOPLACER_H
