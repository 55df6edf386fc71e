// Branches and loops over the values of a graph.

#ifndef DTF_IMPORT_ONNX_REGIONS_H
#define DTF_IMPORT_ONNX_REGIONS_H

#include "../Common/SpecialFunctions.h"
#include "Converter.h"

namespace dtf::import::onnx {

/// What both tensors' types have in common. Null if their ranks or elements differ.
mlir::RankedTensorType commonTypeOf(mlir::RankedTensorType first, mlir::RankedTensorType second);

/// Builds a `dtf.if`. It gives nothing, and leaves no op, if the sides' results differ in rank.
std::optional<Flows> buildBranch(Expr predicate, llvm::function_ref<Flows(bool holds)> side);

/// Builds a `dtf.while`. The body is built again until the types that it takes admit those it
/// gives.
Flows buildLoop(ExprBuilder &builder, const Flows &initial,
                llvm::function_ref<Expr(const Flows &)> goesOn,
                llvm::function_ref<Flows(const Flows &)> body);

/// A loop of `count` turns over tensors. What `turn` gives beyond the next values is collected, and
/// comes back after the last values, stacked along a new first axis.
Exprs repeat(Expr count, const Exprs &values, Turn turn);

// Sequences.
Flow emptySequence(ExprBuilder &builder);
Flow appended(const Flow &sequence, Expr item);
Expr itemOf(ExprBuilder &builder, const Flow &sequence, Expr index);
Expr stacked(ExprBuilder &builder, const Flow &sequence);

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_REGIONS_H
