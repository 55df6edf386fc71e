#ifndef DTF_TARGET_APPROXIMATIONS_H
#define DTF_TARGET_APPROXIMATIONS_H

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace dtf {

/// A formula for a function of f32s, or of vectors of them, that is good to a few units in the last
/// place. There is also an exact one for the power of integers.
struct Approximation {
  /// Null if the op has none.
  mlir::Value value;
  /// The lanes in which it does not hold; null if it always does.
  mlir::Value fails;
};

Approximation approximate(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op);

} // namespace dtf

#endif // DTF_TARGET_APPROXIMATIONS_H
