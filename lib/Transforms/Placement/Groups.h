// The units that are placed, and the constraints that tie them together.

#ifndef DTF_TRANSFORMS_PLACEMENT_GROUPS_H
#define DTF_TRANSFORMS_PLACEMENT_GROUPS_H

#include "../Rewriting.h"

namespace dtf::placement {

/// A node, and the ops that go where it goes.
struct Unit {
  std::string name() { return "'" + node.getNodeName().str() + "'"; }

  NodeOp node;
  llvm::SmallVector<mlir::Operation *, 2> ops;
  /// It uses a resource, so its own request does not count.
  bool follows = false;
};

/// Units that must share a device.
struct Group {
  llvm::SmallVector<size_t, 1> members;
};

class Constraints {
public:
  /// Describes each op of the entries that has no node yet by a new one.
  explicit Constraints(llvm::ArrayRef<mlir::func::FuncOp> entries);

  /// Sentences that lead from one unit to another of its group.
  std::vector<std::string> explainTie(size_t from, size_t to);

  std::vector<Unit> units;
  /// In the order of their first members.
  std::vector<Group> groups;

private:
  enum class Tie : uint8_t { Colocated, Uses, SharesState };
  struct Link {
    size_t from, to;
    Tie tie;
    /// The group's name, if it is not a node's.
    mlir::StringAttr label;
  };

  void addEntry(mlir::func::FuncOp entry);
  size_t addUnit(NodeOp node);
  void tie(size_t from, size_t to, Tie tie, mlir::StringAttr label = {});
  size_t leaderOf(size_t unit);

  std::vector<size_t> leaders;
  /// A spanning tree of each group.
  std::vector<Link> links;
  llvm::DenseMap<mlir::StringAttr, size_t> byLabel, byKey;
};

/// Why a type of device cannot run `op`; empty if it can.
llvm::StringRef whyNotOn(llvm::StringRef deviceType, mlir::Operation *op);

} // namespace dtf::placement

#endif // DTF_TRANSFORMS_PLACEMENT_GROUPS_H
