#ifndef DTF_TRANSFORMS_PASSES_H
#define DTF_TRANSFORMS_PASSES_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/PassOrder.h"
#include "dtf/Support/CarryPattern.h"
#include "dtf/Transforms/Placement.h"

#include "mlir/Pass/Pass.h"

namespace dtf {

#define GEN_PASS_DECL
#include "dtf/Transforms/Passes.h.inc"

/// `dtf-carry-state`, with options that are already parsed.
std::unique_ptr<mlir::Pass> createCarryStatePass(std::vector<CarryPattern> patterns);
/// `dtf-place`, with options that are already parsed.
std::unique_ptr<mlir::Pass> createPlacePass(PlacementOptions options);
/// The part of `dtf-place` that clears or remaps the program's requests. It runs apart where a pass
/// in between makes requests of its own.
std::unique_ptr<mlir::Pass> createRewriteRequestsPass(const PlacementOptions &options);

#define GEN_PASS_REGISTRATION
#include "dtf/Transforms/Passes.h.inc"

} // namespace dtf

#endif // DTF_TRANSFORMS_PASSES_H
