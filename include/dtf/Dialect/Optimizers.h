// The optimizers' rules, as TensorFlow has them. Each takes the variable and then its slots, and
// returns their new values; they are meant for the body of a `dtf.update`.

#ifndef DTF_DIALECT_OPTIMIZERS_H
#define DTF_DIALECT_OPTIMIZERS_H

#include "dtf/Dialect/Expr.h"

namespace dtf::optimizers {

/// `settings` are scalars, in the order that each rule's comment gives.
using Rule = Exprs (*)(const Exprs &state, Expr gradient, const Exprs &settings);

/// No slots. The rate.
Exprs gradientDescent(const Exprs &state, Expr gradient, const Exprs &settings);
/// The velocity. The rate and the momentum.
Exprs momentum(const Exprs &state, Expr gradient, const Exprs &settings);
Exprs nesterov(const Exprs &state, Expr gradient, const Exprs &settings);
/// The two moments. Beta 1 and beta 2 to the power of the step, the rate, beta 1, beta 2 and
/// epsilon.
Exprs adam(const Exprs &state, Expr gradient, const Exprs &settings);
Exprs nesterovAdam(const Exprs &state, Expr gradient, const Exprs &settings);
/// The sum of squares. The rate, and optionally epsilon.
Exprs adagrad(const Exprs &state, Expr gradient, const Exprs &settings);
/// The mean squares of the gradients and of the updates. The rate, the decay and epsilon.
Exprs adadelta(const Exprs &state, Expr gradient, const Exprs &settings);
/// The mean square and the velocity. The rate, the decay, the momentum and epsilon.
Exprs rmsProp(const Exprs &state, Expr gradient, const Exprs &settings);
/// The sum of squares and the linear term. The rate, L1, L2 and the power of the rate.
Exprs ftrl(const Exprs &state, Expr gradient, const Exprs &settings);

/// Builds a `dtf.update` of `variables`, or of their `rows` if those are not null.
UpdateOp buildUpdate(ExprBuilder &builder, mlir::ValueRange variables, mlir::Value rows,
                     mlir::ValueRange after, llvm::function_ref<Exprs(const Exprs &)> formula);

/// Adam for a gradient that is 0 outside the distinct `rows`, where the moments decay and the
/// variable moves all the same. It takes three updates, but no dense gradient. Returns the token.
mlir::Value buildSparseAdam(ExprBuilder &builder, mlir::ValueRange variables, mlir::Value rows,
                            Expr gradient, const Exprs &settings, mlir::ValueRange after);

} // namespace dtf::optimizers

#endif // DTF_DIALECT_OPTIMIZERS_H
