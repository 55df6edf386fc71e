#ifndef DTF_SERVING_MODEL_H
#define DTF_SERVING_MODEL_H

#include "Inference.h"

#include "dtf/Serving/Server.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf::serving {

class Deployment;

/// Returns what `work` does, a Status or a Result, or else what the embedding interface has thrown.
template <typename Work>
auto orEmbeddingError(Work &&work) -> decltype(work()) {
  try {
    return orOutOfMemory(work);
  } catch (const embed::Error &error) {
    return Status(static_cast<StatusCode>(error.code()), error.what());
  }
}

/// One loaded entry, as clients see it.
struct Model {
  struct Port {
    std::string name;
    TensorType type;
  };

  Model(const Deployment &deployment, std::vector<std::string> names, embed::Entry loaded);

  /// Fails for an entry that has a type which the protocol lacks.
  Status checkServable() const;
  /// Checks a request's tensors, and puts its inputs in the model's order.
  Status admit(InferRequest &request) const;

  /// The rows of an admitted request, or zero if it must have a step to itself.
  int64_t joinableRowsOf(const InferRequest &request) const;
  /// Whether two requests that have such rows may share a step.
  bool canJoin(const InferRequest &left, const InferRequest &right) const;
  bool holdsRows(size_t input) const;

  const Deployment &deployment;
  const std::vector<std::string> names;
  const embed::Entry entry;
  const std::vector<Port> inputs, outputs;
  const bool carriesState, keepsRowsApart;
  const size_t numTasks;
};

/// It keeps its deployment alive.
using ModelPointer = std::shared_ptr<const Model>;

} // namespace dtf::serving

#endif // DTF_SERVING_MODEL_H
