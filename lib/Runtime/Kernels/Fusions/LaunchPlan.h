#ifndef DTF_RUNTIME_KERNELS_FUSIONS_LAUNCHPLAN_H
#define DTF_RUNTIME_KERNELS_FUSIONS_LAUNCHPLAN_H

#include "dtf/Formats/Instructions.h"
#include "dtf/Runtime/Kernel.h"

namespace dtf {

/// What a launch does on any device before its kernel starts: it works out and checks the sizes,
/// and locks the variables.
struct LaunchPlan {
  using Inputs = absl::InlinedVector<const Tensor *, 8>;
  using Sizes = absl::InlinedVector<int64_t, 16>;
  using Locks = absl::InlinedVector<std::unique_lock<std::mutex>, 4>;

  explicit LaunchPlan(const instr::Launch &attributes);

  static Inputs inputsOf(const Call &call);

  Status evaluate(const Inputs &inputs, Sizes &sizes) const;
  /// Locks in order of address, so that two updates of the same variables cannot deadlock.
  Status lockVariables(const Call &call, Locks &locks) const;
  /// The type that variable `index` must hold.
  TensorType heldType(const Call &call, size_t index) const;
  /// Fails if the result is a variable's new value, and would change its shape.
  Result<Shape> resultShape(const Call &call, size_t index, const Inputs &inputs,
                            const Sizes &sizes) const;

  Shape steps, loopDims, resultDims;
  /// This many inputs are variables, whose new values are as many first results.
  size_t numVariables;
  /// Only the rows that the input after the variables lists are updated.
  bool isSparse;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_FUSIONS_LAUNCHPLAN_H
