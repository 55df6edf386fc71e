// The parameters that all of attention's kernels take.

#ifndef DTF_TARGET_GPU_ATTENTIONOPERANDS_H
#define DTF_TARGET_GPU_ATTENTIONOPERANDS_H

#include "KernelBuilder.h"

namespace dtf::gpu {

/// All that attention's kernels are specialized for.
struct AttentionSettings {
  /// The second is null without a bias.
  mlir::Type element, bias;
  int64_t keyDepth, valueDepth;
  double scale;
  bool isCausal, isQuiet;
};

class AttentionOperands {
public:
  using enum attention::Operand;
  using Operand = attention::Operand;

protected:
  struct Strided {
    Array array;
    Scalars strides;
  };

  AttentionOperands(KernelBuilder &b, const AttentionSettings &settings);

  Array rowOf(Operand operand, Scalar head, Scalar position) const;
  /// How many keys a query sees, from the first on. It may be negative.
  Scalar keysSeenBy(Scalar query) const;
  /// exp((score - largest) * scale), by one instruction that is off by at most 2 in the last place.
  Scalar exponential(Scalar score, Scalar largest, double scale = 1) const;

  KernelBuilder &b;
  const AttentionSettings &settings;
  Scalar batches, heads, groups, queries, keys;
  std::array<Strided, attention::kNumOperands> operands;
  /// The one that the block works on.
  Scalar batch;
};

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_ATTENTIONOPERANDS_H
