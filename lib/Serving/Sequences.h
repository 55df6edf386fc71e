#ifndef DTF_SERVING_SEQUENCES_H
#define DTF_SERVING_SEQUENCES_H

#include "Model.h"

#include "dtf/Support/Clock.h"

#include <map>

namespace dtf::serving {

/// The sequences that clients have started and not ended. The scheduler's lock guards it.
class Sequences {
public:
  struct Live {
    /// It stays with the version of the model that it started on.
    ModelPointer model;
    embed::Sequence state;
    bool isInStep = false;
    Clock::time_point lastUsed;
  };

  explicit Sequences(const Limits &limits) : limits(limits) {}

  size_t size() const { return all.size(); }
  /// The model that a request must fit, of which `latest` is the newest version.
  ModelPointer modelFor(const ModelPointer &latest, const InferRequest &request) const;
  /// Whether the request has to wait for an earlier one of its sequence.
  bool isBlocked(const Model &model, const InferRequest &request) const;

  /// Finds or starts the request's sequence, and marks it as in a step.
  Result<Live *> enter(const ModelPointer &model, const InferRequest &request);
  void leave(const Model &model, const InferRequest &request, bool goesOn);
  /// Ends those that have been idle for too long, or have lost a task.
  void expire();

private:
  using Key = std::pair<std::string, std::string>;
  static Key keyOf(const Model &model, const InferRequest &request) {
    return {model.names.front(), request.sequence};
  }

  const Limits &limits;
  std::map<Key, Live> all;
};

} // namespace dtf::serving

#endif // DTF_SERVING_SEQUENCES_H
