#ifndef DTF_RUNTIME_KERNELS_MATMUL_PACKEDWEIGHTS_H
#define DTF_RUNTIME_KERNELS_MATMUL_PACKEDWEIGHTS_H

#include "Products.h"

#include <mutex>
#include <optional>

namespace dtf {

/// Weights that only products read come packed. Of others, this keeps a copy in the form that the
/// instruction's kernel reads, for as long as its second input does not change.
class SteadyWeights {
public:
  enum class Form : uint8_t { Panels, Winograd };

  explicit SteadyWeights(bool isLikely) : isLikely(isLikely) {}

  /// What `derive` wrote, in this run or an earlier one. Empty if no copy is kept: the weights are
  /// new, or there is no room.
  Buffer in(Form form, const Call &call, size_t bytes,
            absl::FunctionRef<void(std::byte *)> derive) const;

  /// What `pack` wrote, in the copy that is kept or else in a new one.
  Result<Buffer> panels(const Call &call, size_t bytes,
                        absl::FunctionRef<void(std::byte *)> pack) const;

  /// What `test` says of the weights, in this run or an earlier one. A kernel has only one test.
  bool satisfy(const Call &call, absl::FunctionRef<bool()> test) const;

  /// As `multiplyAll`.
  Status multiplyAll(const Call &call, const Gemm &gemm, int64_t count,
                     absl::FunctionRef<Product(int64_t)> productAt) const;

private:
  bool hasSeen(const Tensor &weights) const {
    return seen.buffer() && seen.data() == weights.data() && seen.shape() == weights.shape();
  }

  const bool isLikely;
  mutable std::mutex mutex;
  /// Nobody changes a tensor that is shared, so while this is held, its address tells its contents.
  mutable Tensor seen;
  mutable Buffer derived;
  mutable Form derivedForm = Form::Panels;
  mutable std::optional<bool> verdict;
  /// Holding weights that do change costs their next update a copy, so each change is followed by a
  /// longer pause.
  mutable int64_t pause = 1, pauseLeft = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_MATMUL_PACKEDWEIGHTS_H
