#ifndef DTF_COMPILER_OUTLINE_H
#define DTF_COMPILER_OUTLINE_H

#include "dtf/Dialect/Annotations.h"

namespace dtf {

/// Groups the ops of a partitioned entry by the scopes of their names, which in an imported model
/// are its layers. It goes as deep as a reader can take in.
class Outline {
public:
  explicit Outline(mlir::func::FuncOp entry);

  /// The ops that work, and the return of any fetches, in the order of the partitions.
  llvm::ArrayRef<mlir::Operation *> ops() const { return all; }
  /// A scope such as `encoder/layer.3`, a range of scopes, or an op's own name.
  const std::string &labelOf(mlir::Operation *op) const { return labels[parts.at(op)]; }
  /// The labels are numbered in the order of the model's source.
  size_t positionOf(mlir::Operation *op) const { return parts.at(op); }

private:
  llvm::SmallVector<mlir::Operation *> all;
  std::vector<std::string> labels;
  llvm::DenseMap<mlir::Operation *, size_t> parts;
};

} // namespace dtf

#endif // DTF_COMPILER_OUTLINE_H
