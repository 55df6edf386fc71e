// What is known of sizes before the run. A size is taken as a sum of multiples of open dimensions,
// none of which is negative, so that `(past + length) - past` is `length` again.

#ifndef DTF_IMPORT_COMMON_SIZES_H
#define DTF_IMPORT_COMMON_SIZES_H

#include "dtf/Dialect/Expr.h"

namespace dtf::import {

/// Whether an integer scalar is sure to be at least 0.
bool isNonNegative(Expr scalar);

/// The same scalar, as a constant or an earlier value if it is sure to equal one. It takes sums,
/// comparisons, minima and maxima of i64 apart, and returns anything else as it is.
Expr simplifySize(Expr scalar);

inline Expr lesserOf(Expr first, Expr second) {
  return simplifySize(apply<MinimumOp>(first, second));
}
inline Expr greaterOf(Expr first, Expr second) {
  return simplifySize(apply<MaximumOp>(first, second));
}

} // namespace dtf::import

#endif // DTF_IMPORT_COMMON_SIZES_H
