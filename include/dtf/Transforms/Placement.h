#ifndef DTF_TRANSFORMS_PLACEMENT_H
#define DTF_TRANSFORMS_PLACEMENT_H

#include "dtf/Planner/Trace.h"
#include "dtf/Support/Cluster.h"

#include <functional>

namespace dtf {

/// Gives a device to the nodes whose kind and name match two globs.
struct PlacementRule {
  /// Bounds the alternatives that braces in a glob may stand for.
  static constexpr size_t kMaxAlternatives = 64;

  std::string kind = "*", name = "*";
  DeviceName device;
};

/// Parses a rules file: on each line, `[kind GLOB] [name GLOB] on DEVICE`; or a list of such
/// strings, or of objects with those keys, in any form that `parseDocument` reads.
Result<std::vector<PlacementRule>> parsePlacementRules(std::string_view bytes);

/// A node, as a device function sees it.
struct NodeToPlace {
  std::string_view name;
  /// TensorFlow's name for the op, or the dialect's.
  std::string_view kind;
  bool isResource;
  /// What it and its colocation group ask for.
  DeviceName request;
};

enum class ReplicaSetter : uint8_t {
  Off,
  /// Each resource goes to the next ps task.
  RoundRobin,
  /// Each resource goes to the ps task with the fewest bytes so far.
  Balanced,
};

/// What the planner makes short: one step, or the time from one step's end to the next one's.
enum class Objective : uint8_t { None, Latency, Throughput };

/// What the planner and the predictions know of a program, beyond its text.
struct CostOptions {
  /// By canonical name. A negative size tells nothing.
  std::map<std::string, std::vector<int64_t>> feedShapes;
  /// By the name that an entry gives a size. They overrule the feeds' shapes.
  std::map<std::string, int64_t> namedSizes;
  /// What a tensor's first open dimension counts as, where those do not tell.
  int64_t openSize = 1;
  /// These replace the model's times.
  planner::Measurements measured;
};

struct PlacementOptions {
  /// By default the module's, or else one process on its own.
  std::optional<Cluster> cluster;
  /// By default the cluster's chief or first worker.
  std::optional<TaskId> caller;
  /// The GPUs of each task that declares none. If it is not zero, a task also has its default GPU.
  int assumedGpus = 0;
  bool allowSoftPlacement = false;

  /// These rewrite the program's own requests. The first remap whose `first` covers one applies.
  bool clearDevices = false;
  std::vector<std::pair<DeviceName, DeviceName>> remaps;

  /// These fill, in this order, what requests leave open. The module's rules follow `rules`.
  std::function<DeviceName(const NodeToPlace &)> deviceFunction;
  std::vector<PlacementRule> rules;
  ReplicaSetter replicaSetter = ReplicaSetter::Off;
  /// Whether a later pass splits the resource of this key and size, so that it burdens no one task.
  std::function<bool(std::string_view key, int64_t bytes)> willBeSplit;

  /// With one, the planner chooses what is then still open.
  Objective objective = Objective::None;
  CostOptions costs;
  /// For throughput, how many steps the runs will overlap. Zero is one more than the tasks.
  int stepsInFlight = 0;
  /// The batch will be divided, so that its parts overlap even in a step that trains.
  bool hasMicroBatches = false;
  /// By key, the tasks that hold state already, or that another entry's plan has chosen for it.
  std::map<std::string, TaskId> homes;

  /// `name` is that of a `DTF_PLACEMENT_OPTION` in CompileOptions.def.
  Status set(std::string_view name, const std::string &text);
};

} // namespace dtf

#endif // DTF_TRANSFORMS_PLACEMENT_H
