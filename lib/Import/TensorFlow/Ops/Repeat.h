// A loop within the formula of one op.

#ifndef DTF_IMPORT_TENSORFLOW_OPS_REPEAT_H
#define DTF_IMPORT_TENSORFLOW_OPS_REPEAT_H

#include "../Converter.h"

namespace dtf::import::tensorflow {

/// Applies `turn` to `values`, `count` times, and tells it the turn's number. It has no effects.
Exprs repeat(NodeContext &node, Expr count, const Exprs &values,
             llvm::function_ref<Exprs(Expr number, const Exprs &values)> turn);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_OPS_REPEAT_H
