#ifndef DTF_IMPORT_COMMON_EINSUM_H
#define DTF_IMPORT_COMMON_EINSUM_H

#include "dtf/Dialect/Expr.h"

namespace dtf::import {

/// Hears of two sizes that are summed over together, and so must be equal.
using SizeCheck = llvm::function_ref<void(Expr, Expr)>;

/// The equation is NumPy's, for one or more operands.
Expr einsum(std::string equation, llvm::ArrayRef<Expr> operands, SizeCheck check);

} // namespace dtf::import

#endif // DTF_IMPORT_COMMON_EINSUM_H
