// From what a program asks for to what the options make of that.

#ifndef DTF_TRANSFORMS_PLACEMENT_REQUESTS_H
#define DTF_TRANSFORMS_PLACEMENT_REQUESTS_H

#include "Groups.h"

#include "dtf/Transforms/Placement.h"

#include "llvm/Support/GlobPattern.h"

#include <deque>

namespace dtf::placement {

/// A request for a device, and a clause for each thing that shaped it.
struct Request {
  DeviceName device;
  std::string reason;

  void explain(const std::string &clause) { reason += (reason.empty() ? "" : "; ") + clause; }
};

/// A request of the program, cleared or remapped.
DeviceName rewriteRequest(const DeviceName &written, const PlacementOptions &options);

class RequestShaper {
public:
  /// `options` have their cluster and caller.
  RequestShaper(const PlacementOptions &options, mlir::ModuleOp module);

  /// A node's own request, cleared or remapped.
  DeviceName ownRequestOf(NodeOp node);
  /// Fills what a group's request leaves open. Groups must come in the program's order.
  void complete(Request &request, llvm::ArrayRef<NodeOp> members);

private:
  struct Rule {
    PlacementRule source;
    llvm::GlobPattern kind, name;
  };

  const Rule *findRule(NodeOp node) const;
  void setReplica(Request &request, llvm::ArrayRef<NodeOp> members);

  const PlacementOptions &options;
  std::deque<Rule> rules;
  llvm::DenseMap<DeviceAttr, DeviceName> rewritten;
  std::vector<TaskId> parameterServers;
  /// For each of them, what the strategy balances: turns, or bytes.
  std::vector<int64_t> loads;
};

} // namespace dtf::placement

#endif // DTF_TRANSFORMS_PLACEMENT_REQUESTS_H
