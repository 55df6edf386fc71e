// Functions that several frameworks have. In f64, their f32 results are right to the last bit or
// so.

#ifndef DTF_IMPORT_COMMON_SPECIALFUNCTIONS_H
#define DTF_IMPORT_COMMON_SPECIALFUNCTIONS_H

#include "dtf/Dialect/Expr.h"

namespace dtf::import {

Expr withSignOf(Expr x, Expr magnitude);
Expr inverseSinh(Expr x);
Expr inverseCosh(Expr x);
Expr inverseTanh(Expr x);

/// One turn of a loop: from its number and the values so far to the next values.
using Turn = llvm::function_ref<Exprs(Expr number, const Exprs &values)>;
/// How a front end builds a loop of `count` turns.
using LoopBuilder = llvm::function_ref<Exprs(Expr count, const Exprs &values, Turn turn)>;

/// The logarithm of the running sum of exp(x), without overflow.
Expr runningLogSum(Expr x, int64_t axis, bool isExclusive, bool isReversed, LoopBuilder loop);

} // namespace dtf::import

#endif // DTF_IMPORT_COMMON_SPECIALFUNCTIONS_H
