#ifndef DTF_TARGET_INSTRUCTIONS_H
#define DTF_TARGET_INSTRUCTIONS_H

#include "dtf/Dialect/Dialect.h"
#include "dtf/program.pb.h"

namespace dtf {

/// Sets the name and the attributes of the op's instruction. Fails if it has none on its device.
mlir::LogicalResult encodeInstruction(mlir::Operation *op, proto::Instruction &encoded);

/// Completes the instruction of a `dtf.constant` with its place among its task's constants.
void setConstantIndex(int64_t index, proto::Instruction &encoded);

} // namespace dtf

#endif // DTF_TARGET_INSTRUCTIONS_H
