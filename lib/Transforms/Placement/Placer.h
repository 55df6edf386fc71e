#ifndef DTF_TRANSFORMS_PLACEMENT_PLACER_H
#define DTF_TRANSFORMS_PLACEMENT_PLACER_H

#include "dtf/Transforms/Placement.h"

#include "mlir/IR/BuiltinOps.h"

namespace dtf::placement {

/// Places the entries that have no caller yet. It reports all that cannot be placed.
mlir::LogicalResult place(mlir::ModuleOp module, PlacementOptions options);

} // namespace dtf::placement

#endif // DTF_TRANSFORMS_PLACEMENT_PLACER_H
