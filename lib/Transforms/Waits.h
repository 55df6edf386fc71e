#ifndef DTF_TRANSFORMS_WAITS_H
#define DTF_TRANSFORMS_WAITS_H

#include "Rewriting.h"

#include "llvm/ADT/BitVector.h"

namespace dtf {

/// For each op of a block, which of the block's ops that may wait it depends on. Work that is
/// merged into an op that waits for more is held up, perhaps for ever.
inline llvm::DenseMap<mlir::Operation *, llvm::BitVector> findWaits(mlir::Block &block) {
  llvm::DenseMap<mlir::Operation *, llvm::BitVector> found;
  unsigned count = 0;
  for (mlir::Operation &op : block) {
    llvm::BitVector waits;
    for (mlir::Operation *producer : producersOf(&op))
      waits |= found[producer];
    if (op.hasTrait<Waiting>() || (isControlFlow(&op) && !llvm::isa<OnceOp>(op))) {
      waits.resize(++count);
      waits.set(count - 1);
    }
    found[&op] = std::move(waits);
  }
  return found;
}

} // namespace dtf

#endif // DTF_TRANSFORMS_WAITS_H
