#ifndef DTF_COMPILER_TRAINERS_H
#define DTF_COMPILER_TRAINERS_H

#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace dtf {

/// For each entry that only uses what another one trains, that other one. Both by name.
std::map<std::string, std::string> findTrainers(mlir::ModuleOp module);

} // namespace dtf

#endif // DTF_COMPILER_TRAINERS_H
