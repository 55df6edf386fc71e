// Models compute shapes and axes as tensors. Taking those apart into scalars lets the known parts
// fold, and shows which open dimensions are the same.

#ifndef DTF_IMPORT_COMMON_SHAPEARITHMETIC_H
#define DTF_IMPORT_COMMON_SHAPEARITHMETIC_H

#include "dtf/Dialect/Expr.h"

namespace dtf::import {

/// The elements of a tensor of static shape, in order.
llvm::SmallVector<Expr> scalarsOf(Expr tensor);

/// The elements of a short tensor of integers, if they are known before the run.
std::optional<llvm::SmallVector<int64_t>> knownIntegersOf(Expr tensor);

/// Whether it might be a shape or a list of axes.
bool isShortIntegers(Expr tensor);

/// A short vector of integers as a constant or a `dtf.pack`, if its elements can be traced. Any
/// other tensor is returned as it is.
Expr simplifyShortIntegers(Expr tensor);

} // namespace dtf::import

#endif // DTF_IMPORT_COMMON_SHAPEARITHMETIC_H
