#ifndef DTF_PLANNER_ROUTES_H
#define DTF_PLANNER_ROUTES_H

#include "dtf/Planner/Graph.h"

namespace dtf::planner {

/// Lists of integers, stored end to end.
class Lists {
public:
  /// `pairs` name a list and an item for it.
  Lists(size_t count, std::span<const std::pair<int32_t, int32_t>> pairs);
  Lists() = default;

  std::span<const int32_t> operator[](size_t list) const {
    return {items.data() + starts[list], items.data() + starts[list + 1]};
  }

private:
  std::vector<int32_t> starts, items;
};

/// Where a placement puts each value: one copy beside its producer, whose number is the value's,
/// and one on each other device that uses it.
struct Routes {
  using CopyId = int32_t;
  struct Copy {
    ValueId value;
    DeviceId device;
    /// The next copy of the same value.
    CopyId next = kNone;
    /// The copy that this one keeps alive.
    CopyId views = kNone;
    /// The nodes, transfers and views that need it.
    int32_t uses = 0;
  };

  Routes(const Graph &graph, const Placement &placement);

  std::vector<DeviceId> deviceOfNode;
  std::vector<Copy> copies;
  /// For each node, the copies that it reads and those that it makes; for each copy, its readers.
  Lists inputs, outputs, readers;
  /// For each node, those of the next step that wait for it.
  Lists heirs;
};

} // namespace dtf::planner

#endif // DTF_PLANNER_ROUTES_H
