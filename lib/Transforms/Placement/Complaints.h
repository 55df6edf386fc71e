#ifndef DTF_TRANSFORMS_PLACEMENT_COMPLAINTS_H
#define DTF_TRANSFORMS_PLACEMENT_COMPLAINTS_H

#include "dtf/Dialect/Dialect.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace dtf::placement {

/// One fault, told of its first node, with the others that share it.
struct Complaint {
  bool isError = true;
  bool missesGpu = false;
  std::string message;
  /// The other party, if there is one.
  NodeOp related;
  std::vector<std::string> notes;
  std::vector<NodeOp> nodes;
};

/// Collects faults, so that one run reports them all without repeating itself.
class Complaints {
public:
  /// Adds `node` to the complaint called `key`. A new one has no message yet.
  Complaint &about(const std::string &key, NodeOp node);
  /// Fails if any is an error.
  mlir::LogicalResult emit();

private:
  llvm::MapVector<std::string, Complaint, std::map<std::string, unsigned>> complaints;
};

} // namespace dtf::placement

#endif // DTF_TRANSFORMS_PLACEMENT_COMPLAINTS_H
