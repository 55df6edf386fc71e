#ifndef DTF_SUPPORT_DEVICENAME_H
#define DTF_SUPPORT_DEVICENAME_H

#include "dtf/Support/Status.h"

#include <compare>

namespace dtf {

/// One process of a cluster.
struct TaskId {
  std::string job;
  int index = 0;

  /// Parses `job:index`.
  static Result<TaskId> parse(std::string_view text);
  /// As `job:index`.
  std::string key() const { return strCat(job, ":", index); }
  /// As `/job:J/replica:0/task:T`.
  std::string name() const { return strCat("/job:", job, "/replica:0/task:", index); }

  auto operator<=>(const TaskId &) const = default;
};

/// Whether `name` can stand after `/job:`.
bool isJobName(std::string_view name);

/// A request for a device, `/job:J/replica:R/task:T/device:TYPE:N`, with any part left open.
struct DeviceName {
  std::optional<std::string> job;
  std::optional<int> replica;
  std::optional<int> task;
  std::optional<std::string> type;
  std::optional<int> index;

  /// A failure's message shows the name with the faulty part marked.
  static Result<DeviceName> parse(std::string_view text);
  static DeviceName of(const TaskId &task, std::string type, int index) {
    return {task.job, 0, task.index, std::move(type), index};
  }

  std::string str() const;
  bool isEmpty() const { return *this == DeviceName(); }
  bool isComplete() const { return job && replica && task && type && index; }
  /// Requires the job and the task.
  TaskId taskId() const { return {*job, *task}; }

  /// This name, with its open parts taken from `outer`.
  DeviceName inside(const DeviceName &outer) const;
  /// Whether some device could satisfy both names.
  bool agreesWith(const DeviceName &other) const;
  /// Whether `other` gives every part that this name gives, alike.
  bool covers(const DeviceName &other) const { return inside(other) == other; }
  /// This name, with the parts that `parts` gives left open.
  DeviceName without(const DeviceName &parts) const;

  auto operator<=>(const DeviceName &) const = default;
};

inline std::ostream &operator<<(std::ostream &out, const DeviceName &name) {
  return out << name.str();
}

} // namespace dtf

#endif // DTF_SUPPORT_DEVICENAME_H
