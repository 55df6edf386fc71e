#ifndef DTF_CONVERSION_NESTSHAPES_H
#define DTF_CONVERSION_NESTSHAPES_H

#include "dtf/Dialect/Dims.h"
#include "dtf/Support/KernelAbi.h"

#include <map>

namespace dtf {

/// The sizes of all tensors in a fusion or an update, as steps that the runtime evaluates and
/// checks. Sizes that are sure to be equal are one step.
class NestShapes {
public:
  using Steps = llvm::SmallVector<int64_t, 4>;

  /// `inputs` are the kernel's, with each variable standing as its block argument.
  NestShapes(mlir::Operation *nest, llvm::ArrayRef<mlir::Value> inputs, Dims &dims);

  const Steps &of(mlir::Value tensor) const { return shapes.at(tensor); }
  std::optional<int64_t> constantOf(int64_t step) const;
  /// Gives the first axis of `space` a step that nothing else uses and that is no constant. The
  /// runtime can then set it to 1, and so run the loops for a single row.
  void openFirstAxis(mlir::Value space);
  /// Does so for both loops of an update, which then run over any block of its matrices. Only that
  /// block of `product` is in memory.
  void openBlocks(mlir::Value product);
  const Steps &ofLoops() const { return blockSteps.empty() ? of(loopSpace) : blockSteps; }
  /// The triples of `dtf.launch`.
  llvm::ArrayRef<int64_t> encoded() const { return triples; }

private:
  int64_t add(DimStep kind, int64_t a, int64_t b = 0);
  int64_t stepFor(const Dim &dim, DimStep kind, int64_t input, int64_t axis);
  /// Each checks two sizes against each other, and returns the resulting one.
  int64_t broadcast(int64_t first, int64_t second);
  int64_t require(DimStep kind, int64_t size, int64_t wanted);
  Steps infer(mlir::Operation *op);

  llvm::ArrayRef<mlir::Value> inputs;
  Dims &dims;
  mlir::Value loopSpace;
  Steps blockSteps;
  llvm::SmallVector<int64_t> triples;
  std::map<std::tuple<DimStep, int64_t, int64_t>, int64_t> numbers;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, int64_t> bySource;
  llvm::DenseMap<mlir::Value, Steps> shapes;
};

} // namespace dtf

#endif // DTF_CONVERSION_NESTSHAPES_H
