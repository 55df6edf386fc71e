// `tf.Example` and `tf.SequenceExample`, read from the wire straight into tensors.

#ifndef DTF_FORMATS_EXAMPLES_H
#define DTF_FORMATS_EXAMPLES_H

#include "dtf/Support/FeatureForm.h"
#include "dtf/Support/Tensor.h"

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

namespace dtf {

struct Feature {
  std::string key;
  FeatureForm form;
  /// F32, I64 or String.
  ElementType element;
  /// Of one item, for the dense and the padded forms.
  Shape shape;
};

/// Runs `body` on ranges that cover [0, count), perhaps on several threads.
using ParallelFor = absl::FunctionRef<void(
    int64_t count, absl::FunctionRef<void(int64_t begin, int64_t end)> body)>;

class ExampleParser {
public:
  static Result<ExampleParser> create(std::vector<Feature> features, bool readsSequences);

  /// Gives the results of `dtf.parse_example`. There is a default for each feature, which may be
  /// null.
  Result<std::vector<Tensor>> parse(const Tensor &records, std::span<const Tensor *const> defaults,
                                    ParallelFor parallelFor) const;

private:
  class Batch;
  using Index = absl::flat_hash_map<std::string, absl::InlinedVector<uint32_t, 1>>;

  std::vector<Feature> features;
  /// The features of each key, and the feature lists.
  Index byKey, listsByKey;
  bool readsSequences = false;
};

} // namespace dtf

#endif // DTF_FORMATS_EXAMPLES_H
