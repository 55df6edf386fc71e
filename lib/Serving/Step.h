#ifndef DTF_SERVING_STEP_H
#define DTF_SERVING_STEP_H

#include "Model.h"

namespace dtf::serving {

/// One run of a model, for one request or for several whose rows are joined.
class Step {
public:
  /// It throws as `embed::Run` does.
  Step(const Model &model, uint64_t maxCarriedBytes);

  /// Gives each request its outputs. `sequence` may be null.
  Result<std::vector<Outputs>> run(std::span<const InferRequest *const> requests,
                                   embed::Sequence *sequence);
  /// Any thread may call it.
  void cancel() const { handle.cancel(); }

private:
  Status feed(std::span<const InferRequest *const> requests, size_t input);
  /// The part of a result that belongs to `count` of the step's `total` rows.
  Result<Tensor> fetch(const std::string &name, int64_t first, int64_t count, int64_t total);

  const Model &model;
  embed::Run handle;
};

} // namespace dtf::serving

#endif // DTF_SERVING_STEP_H
