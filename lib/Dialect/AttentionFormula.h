// What `dtf.attention` and its gradient share.

#ifndef DTF_DIALECT_ATTENTIONFORMULA_H
#define DTF_DIALECT_ATTENTIONFORMULA_H

#include "OpHelpers.h"

namespace dtf {

enum AttentionAxis : uint8_t { kBatchAxis, kHeadAxis, kPositionAxis, kDepthAxis };
inline constexpr std::array<int64_t, 4> kUsualAxes{0, 1, 2, 3};

llvm::SmallVector<int64_t> inUsualOrder(mlir::Value tensor, llvm::ArrayRef<int64_t> axes);

/// Checks the op's first three operands and its bias against `result`, which is attention's or is
/// shaped like it. `axes` are those of the three and of the result.
mlir::LogicalResult verifyAttention(mlir::Operation *op, mlir::Value bias, mlir::Value result,
                                    std::array<llvm::ArrayRef<int64_t>, 4> axes);

/// Attention as a formula, whose tensors are in the usual order and have every head.
struct AttentionFormula {
  template <typename Op>
  AttentionFormula(Op op, ExprBuilder &builder)
      : AttentionFormula(builder(op.getQuery()).transpose(op.axesOf(0)),
                         builder(op.getKey()).transpose(op.axesOf(1)),
                         builder(op.getValue()).transpose(op.axesOf(2)), builder(op.getBias()),
                         {op.getScale().convertToDouble(), op.getCausal(), op.getQuiet()}) {}

  /// For a pass that comes after softmaxes are gone.
  void decomposeSoftmax();
  Expr weights() const;
  /// The gradient of the softmax's input, given that of the weights.
  Expr throughSoftmax(Expr ofWeights) const;
  /// That of the query, the key, the value or the scores, for every head.
  Expr gradientOf(unsigned index, Expr ofResult) const;

  AttentionOptions options;
  Expr query, key, value, softmax;

private:
  AttentionFormula(Expr query, Expr keys, Expr values, Expr bias, const AttentionOptions &options);
};

/// Undoes `repeatGroups` for a gradient, and brings that into the order of the operand.
Expr gradientOfHeads(Expr gradient, mlir::Value operand, llvm::ArrayRef<int64_t> axes);

/// The type of a `dtf.attention_gradient`'s result. The operands and their axes are in that op's
/// order.
mlir::RankedTensorType attentionGradientType(unsigned index, mlir::ValueRange operands,
                                             std::array<llvm::ArrayRef<int64_t>, 4> axes);

} // namespace dtf

#endif // DTF_DIALECT_ATTENTIONFORMULA_H
