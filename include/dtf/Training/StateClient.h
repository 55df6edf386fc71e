#ifndef DTF_TRAINING_STATECLIENT_H
#define DTF_TRAINING_STATECLIENT_H

#include "dtf/Runtime/Session.h"

namespace dtf {

/// State with its values: keys and values for a table, and one tensor for anything else.
using StateValues = std::vector<std::pair<proto::State, Values>>;

/// Reads and writes what the tasks of a cluster hold in one namespace. Tasks are named `job:index`.
class StateClient {
public:
  /// `options` say how long to wait for a task.
  StateClient(Session &session, std::string space, RunOptions options)
      : session(session), space(std::move(space)), options(std::move(options)) {}

  const Cluster &cluster() const { return session.cluster(); }
  const TaskId &caller() const { return session.task(); }
  const RunOptions &patience() const { return options; }
  /// One that hardly waits for a task, since that may have ended.
  StateClient hasty(double seconds = 1) const;

  Result<Answer> ask(const std::string &task, proto::Question question, const Values &tensors = {},
                     std::stop_token stop = {}) const;

  /// Leaves out what has no value.
  Result<StateValues> read(const std::vector<proto::State> &state) const;
  /// The variables on `task` whose keys begin with `prefix`.
  Result<StateValues> readAll(const std::string &task, const std::string &prefix) const;
  /// What a task holds that checkpoints can hold too. Tables come without their types.
  Result<std::vector<proto::State>> list(const std::string &task) const;
  /// The keys of the variables and tables among `state` that have a value.
  Result<std::vector<std::string>> findInitialized(const std::vector<proto::State> &state) const;

  enum class Over : uint8_t { Anything, Nothing };
  Status write(const StateValues &values, Over over) const;

private:
  Session &session;
  std::string space;
  RunOptions options;
};

/// A variable that only the runner uses.
proto::State plainVariable(const std::string &task, const std::string &key);
/// A queue or an accumulator.
proto::State itemsState(const std::string &task, const std::string &key);
/// An i64 scalar.
Result<Values> counterValue(int64_t count);
/// The value of a scalar of any number type.
std::optional<int64_t> countIn(const Tensor &scalar);

} // namespace dtf

#endif // DTF_TRAINING_STATECLIENT_H
