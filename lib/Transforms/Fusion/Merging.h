#ifndef DTF_TRANSFORMS_FUSION_MERGING_H
#define DTF_TRANSFORMS_FUSION_MERGING_H

#include "dtf/Dialect/Fusion.h"

namespace dtf {

/// Replaces two fusions by one in front of `place`. It gives the results of `second`, and then
/// those of `first` that other ops use.
FusionOp mergeFusions(FusionOp first, FusionOp second, mlir::Operation *place);

} // namespace dtf

#endif // DTF_TRANSFORMS_FUSION_MERGING_H
