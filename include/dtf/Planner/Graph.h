// One step of a program, as the planner sees it. Times are in seconds, and sizes in bytes.

#ifndef DTF_PLANNER_GRAPH_H
#define DTF_PLANNER_GRAPH_H

#include "dtf/Planner/CostModel.h"

namespace dtf::planner {

using NodeId = int32_t;
using ValueId = int32_t;
using GroupId = int32_t;
constexpr int32_t kNone = -1;

struct Node {
  std::string name;
  GroupId group = 0;
  /// On each kind of device.
  std::vector<float> seconds;
  std::vector<ValueId> inputs;
  /// The weights that it reads from memory, for which the tasks of one host take turns.
  float streamedBytes = 0;
};

/// A tensor, or with no bytes, just an order between two nodes.
struct Value {
  enum class Storage : uint8_t {
    /// From its node's start until its last use.
    Temporary,
    /// It takes no memory of its own beside its node.
    Borrowed,
    /// As borrowed, and it is there from the step's start, so copies of it are too.
    State,
    /// It stays when the step ends.
    Kept,
  };

  NodeId producer = 0;
  /// What travels each time, and how often in a step.
  double bytes = 0, times = 1;
  /// The memory that one copy takes.
  double allocation = 0;
  Storage storage = Storage::Temporary;
  /// An input of its node that stays alive for as long as it does.
  ValueId views = kNone;
  /// An input of its node whose memory it takes over, if that has no other use left.
  ValueId overwrites = kNone;
};

/// Memory that a group takes whether or not its nodes run.
struct Resident {
  std::string name;
  GroupId group = 0;
  double bytes = 0;
  /// Each step in flight has its own.
  bool isPerStep = false;
};

struct Graph {
  /// For a search, each comes after the producers of its inputs.
  std::vector<Node> nodes;
  std::vector<Value> values;
  std::vector<Resident> residents;
  /// The second node of each pair waits for the first one of the step before, on the same device.
  std::vector<std::pair<NodeId, NodeId>> carried;
  /// Among the nodes that are ready, the earliest runs first, and not the one that has waited
  /// longest.
  bool keepsOrder = false;
  /// The nodes of a group share a device. For each group, the `deviceSets` entry to choose from.
  std::vector<int32_t> groups;
  /// Each is sorted, and not empty.
  std::vector<std::vector<DeviceId>> deviceSets;
};

/// A device for each group.
using Placement = std::vector<DeviceId>;

} // namespace dtf::planner

#endif // DTF_PLANNER_GRAPH_H
