#ifndef DTF_RUNTIME_GPU_ROWS_H
#define DTF_RUNTIME_GPU_ROWS_H

#include "Kernels.h"

namespace dtf::gpu {

/// Gathers and scatters rows by indices that are on the GPU, and checks those there.
class RowMover : public Launcher {
public:
  /// The instruction has this many kernels of each of the two kinds; one for each tensor.
  RowMover(const KernelSetup &setup, const instr::RowSettings &attributes, size_t numGathers,
           size_t numScatters);

  Result<Tensor> gather(const Call &call, size_t which, const Tensor &table, const Tensor &indices,
                        size_t axis = 0, size_t batchDims = 0) const;
  /// Checks the indices of a scatter. For one that replaces, returns for each row that they name
  /// the last position that does.
  Result<Tensor> claim(const Call &call, const Tensor &indices, int64_t limit) const;
  /// Changes nothing if the run has failed. `owners` come from `claim`.
  Status scatter(const Call &call, size_t which, Tensor &target, const Tensor &indices,
                 const Tensor &rows, const Tensor &owners) const;

private:
  KernelRef check, settle, gatherVectors;
  std::vector<KernelRef> gathers, scatters;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_ROWS_H
