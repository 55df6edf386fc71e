// What is split, and where its pieces go, follows from the options, the cluster and the variables'
// declarations alone. So all entries agree, even if they are compiled apart.

#ifndef DTF_TRANSFORMS_PARALLEL_DECLARATIONS_H
#define DTF_TRANSFORMS_PARALLEL_DECLARATIONS_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/Support/Cluster.h"

namespace dtf::parallel {

/// What the module says of a variable.
struct Declaration {
  mlir::RankedTensorType type;
  mlir::StringAttr savedAs;
  /// It is a part already.
  bool isPart = false;
  /// It asks for a worker though there are ps tasks, or for any one task. So does a slot of one.
  bool isLocal = false, isPinned = false;
};

/// By key.
using Declarations = std::map<std::string, Declaration>;

Declarations findDeclarations(mlir::ModuleOp module, bool hasServers);

/// The entry's constants that are weights, unlike fills, sizes and the like.
llvm::SmallVector<ConstantOp> findConstantWeights(mlir::func::FuncOp entry);

/// Each worker's GPUs if all have some, and otherwise their CPUs.
std::vector<DeviceName> workersDevices(const Cluster &cluster, int assumedGpus);

/// The tasks' memory, against that of the variables and constants.
class Room {
public:
  Room() = default;
  Room(const Cluster &cluster, const Declarations &declarations, mlir::ModuleOp module);

  /// Whether the variables do not fit one task, and this one is too large to be moved about whole.
  /// Constants do not count, since the entries differ in them.
  bool isCrowdedBy(const Declaration &variable) const;
  /// The same, with the constants.
  bool isCrowdedBy(ConstantOp constant) const;

  /// The CPUs of the tasks that have room for an equal part.
  std::vector<DeviceName> devices;

private:
  bool isCrowded(mlir::RankedTensorType weights, double allBytes) const;

  double largestCap = HUGE_VAL, variableBytes = 0, constantBytes = 0;
};

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_DECLARATIONS_H
