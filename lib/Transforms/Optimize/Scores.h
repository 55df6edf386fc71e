// The ops between attention's first product and its softmax.

#ifndef DTF_TRANSFORMS_OPTIMIZE_SCORES_H
#define DTF_TRANSFORMS_OPTIMIZE_SCORES_H

#include "Transposes.h"

namespace dtf::optimize {

/// Adding any score to such a number, or a lower one, leaves it as it is.
inline constexpr double kHiding = -1e30;

std::optional<double> scalarIn(mlir::Value value);

/// For a product or a quotient with a positive constant: the other operand, and the factor.
std::optional<std::pair<mlir::Value, double>> asScaling(mlir::Operation *op);

/// Whether it is a cast between f32 and `narrow`, which has 16 bits. Mixed precision puts those
/// around the softmax, and attention computes that in f32 anyway.
bool changesPrecision(mlir::Operation *op, mlir::Type narrow);

/// The uses that lead from a product to a softmax, through scales, masks and a cast to f32.
using ScorePath = llvm::SmallVector<mlir::OpOperand *>;

/// Empty if there is none, or if something else needs a value on the way.
ScorePath pathTo(SoftmaxOp softmax, const NodeLog &log);

/// Does the steps again without the product, which leaves what they add to it; or null. It
/// multiplies `scale` by their factors.
mlir::Value biasAlong(llvm::ArrayRef<mlir::OpOperand *> path, mlir::PatternRewriter &rewriter,
                      mlir::Operation *model, double &scale);

/// Whether such a bias does to the product's scores just what `causal` does. It may be null.
bool isCausalMask(mlir::Value bias, mlir::Value product);

} // namespace dtf::optimize

#endif // DTF_TRANSFORMS_OPTIMIZE_SCORES_H
