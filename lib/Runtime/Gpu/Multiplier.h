#ifndef DTF_RUNTIME_GPU_MULTIPLIER_H
#define DTF_RUNTIME_GPU_MULTIPLIER_H

#include "Kernels.h"

namespace dtf::gpu {

/// The products of a matmul or a convolution, with the instruction's epilogue if it has one.
class Multiplier : public Launcher {
public:
  /// Both are undefined without an epilogue.
  struct Finish {
    Tensor bias, scale;
  };

  /// `epilogue` is null if there is none. A grouped convolution has kernels of its own, and so
  /// needs no cuBLAS.
  Multiplier(const KernelSetup &setup, const instr::ProductSettings &settings,
             const instr::EpilogueSettings *epilogue, bool needsBlas = true);

  /// The call's inputs after the first two, if it is fused.
  Result<Finish> finishOf(const Call &call, int64_t columns) const;
  /// The epilogue is a second kernel only where it must be.
  Status multiply(Product product, Operands operands, const Finish &epilogue = {}) const;
  /// The epilogue on its own.
  void finish(Address result, int64_t count, const Finish &epilogue) const;

private:
  /// A generated kernel, or null, and the tile of each of its blocks.
  struct Tiled {
    KernelRef code;
    int64_t tileRows, tileColumns;
  };

  /// Returns false, and does nothing, unless that kernel is the quicker.
  bool multiplyIfSmall(const Tiled &tiled, const Product &product, const Operands &operands,
                       const Finish &epilogue) const;

  const ElementType element;
  const bool allowsTf32;
  const bool isBiasOnly;
  KernelRef finisher;
  const int64_t lanes;
  const Tiled small, oneRow;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_MULTIPLIER_H
