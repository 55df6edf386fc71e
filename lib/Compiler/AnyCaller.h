#ifndef DTF_COMPILER_ANYCALLER_H
#define DTF_COMPILER_ANYCALLER_H

#include "dtf/Dialect/Dialect.h"
#include "dtf/Transforms/Placement.h"
#include "dtf/program.pb.h"

namespace dtf {

/// Marks the entries that any task could run in their caller's place: they use no other task, and
/// neither the `source` nor the options tie them to that one.
void markEntriesForAnyCaller(mlir::ModuleOp source, const PlacementOptions &options,
                             proto::Bundle &bundle);

} // namespace dtf

#endif // DTF_COMPILER_ANYCALLER_H
