// A Python function may return a tensor of any rank, while dtf's ranks are static. Unless the graph
// declares its shape, such a result travels in a box, and each op that takes it decides how to open
// that. Every rank that is assumed here is checked when the step runs.

#ifndef DTF_IMPORT_TENSORFLOW_UNKNOWNRANKS_H
#define DTF_IMPORT_TENSORFLOW_UNKNOWNRANKS_H

#include "Converter.h"

namespace dtf::import::tensorflow {

/// A scalar box.
mlir::RankedTensorType unknownRankType(mlir::MLIRContext *context);

/// The tensor in `boxes`, which must be of `type`.
Expr unboxAs(ExprBuilder &builder, mlir::Value boxes, mlir::RankedTensorType type);
/// Checks the elements' type, and leaves the rank open.
Expr checkElementsOf(ExprBuilder &builder, mlir::Value boxes, mlir::Type element);

/// Runs `convert` on a node, some of whose inputs may be of unknown rank.
void convertAtAnyRank(NodeContext &node, const Converter &convert);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_UNKNOWNRANKS_H
