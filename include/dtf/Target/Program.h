#ifndef DTF_TARGET_PROGRAM_H
#define DTF_TARGET_PROGRAM_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/program.pb.h"

namespace dtf {

/// Writes a lowered entry and its partitions as the runtime's program. On failure, it emits
/// diagnostics.
mlir::LogicalResult emitProgram(mlir::func::FuncOp entry, proto::Entry &program);

} // namespace dtf

#endif // DTF_TARGET_PROGRAM_H
