#ifndef DTF_TRANSFORMS_OPTIMIZE_CONSTANTWORK_H
#define DTF_TRANSFORMS_OPTIMIZE_CONSTANTWORK_H

#include "dtf/Dialect/Dialect.h"

namespace dtf::optimize {

/// Finds the work that constants alone decide, and whose results are worth keeping from step to
/// step. It pays no heed to devices, so it also tells the planner what will take no time.
class ConstantWork {
public:
  /// What becomes one `dtf.once`. Two share only small values.
  struct Group {
    /// The constants, and then the ops in their block's order.
    llvm::SmallVector<mlir::Operation *> ops;
    /// Those whose results the steps use, in that order too.
    llvm::SmallVector<mlir::Operation *> roots;
  };

  /// Looks into branches and loops as well.
  explicit ConstantWork(mlir::Block &body);

  llvm::ArrayRef<Group> groups() const { return found; }
  /// Whether no step but the first will run the op.
  bool runsOnce(mlir::Operation *op) const { return hoisted.contains(op); }

private:
  std::vector<Group> found;
  llvm::DenseSet<mlir::Operation *> hoisted;
};

} // namespace dtf::optimize

#endif // DTF_TRANSFORMS_OPTIMIZE_CONSTANTWORK_H
