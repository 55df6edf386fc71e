#ifndef DTF_SUPPORT_CLUSTER_H
#define DTF_SUPPORT_CLUSTER_H

#include "dtf/Support/DeviceName.h"

#include <map>
#include <vector>

namespace dtf {

/// Rates and times by name. docs/planner.md lists them.
using Figures = std::map<std::string, double>;

struct TaskSpec {
  TaskId id;
  /// `host:port`. Empty for a process on its own, and in compiled programs.
  std::string address;
  int cpus = 1;
  int gpus = 0;
  /// The GPU that a request without an index gets.
  int defaultGpu = 0;
  /// The bytes that its tensors may take on the host, and on each GPU. Zero is no cap.
  uint64_t memory = 0, gpuMemory = 0;
  /// Of its `cpu`, and of each `gpu`.
  std::map<std::string, Figures> speeds;
  /// Of its links to a task (`job:index`), to a job, to all others (`*`), and to its own `gpu`s.
  std::map<std::string, Figures> links;

  bool operator==(const TaskSpec &) const = default;
};

/// The tasks of a cluster, ordered by job and index.
class Cluster {
public:
  /// One process on its own, as `localhost:0`.
  static Cluster local();
  /// Parses a cluster file or a TF_CONFIG value.
  static Result<Cluster> parse(std::string_view text);
  static Result<Cluster> read(const std::string &path);

  /// Adds a job from a comma-separated list of addresses.
  Status addJob(const std::string &job, std::string_view addresses);
  Status addTask(TaskSpec task);

  const std::vector<TaskSpec> &tasks() const { return taskList; }
  const TaskSpec *find(const TaskId &id) const;
  std::vector<TaskId> tasksOf(std::string_view job) const;
  /// Every device, by complete name.
  std::vector<DeviceName> devices() const;

  /// Finds the task that the flags name. A job of one task needs no index.
  Result<TaskId> resolve(const std::string &job, std::optional<int> index) const;
  /// The task that runs a program when none is named: the chief, or else the first worker.
  TaskId defaultCaller() const;
  /// The task that a TF_CONFIG value named as this process.
  const std::optional<TaskId> &ownTask() const { return self; }

  /// The devices alone, which is all that a compiled program depends on.
  Cluster withoutAddresses() const;
  /// With the speeds, links and caps that `hardware` gives its tasks. It fails if that has others.
  Result<Cluster> describedBy(const Cluster &hardware) const;
  /// As a cluster file.
  std::string json() const;

private:
  std::vector<TaskSpec> taskList;
  std::optional<TaskId> self;
};

/// Checks `host:port`, and strips spaces and a leading `grpc://`.
Result<std::string> parseAddress(std::string_view text);

/// Parses a number of bytes, as in `4096`, `512M` or `8G`.
Result<uint64_t> parseByteCount(std::string_view text);

} // namespace dtf

#endif // DTF_SUPPORT_CLUSTER_H
