// Which weights of a partition are held in the order that products read.

#ifndef DTF_DIALECT_PACKEDWEIGHTS_H
#define DTF_DIALECT_PACKEDWEIGHTS_H

#include "dtf/Dialect/Dialect.h"
#include "dtf/Support/Packing.h"

namespace dtf {

/// How a task may hold a constant, a result of `dtf.once`, or what is read from a variable. It is
/// packed if it is large, the function does not change it, and all that look into it are alike:
/// products on a CPU that take it as their second operand. So it needs no other copy.
PackedFor packingOf(mlir::Value weights);

/// Whether the op is a product whose second operand does not come packed, though only another
/// program could change it between runs. Its kernel may keep a packed copy.
bool hasSteadyWeights(mlir::Operation *op);

/// False where Winograd's method or groups read the filter in other ways.
bool isOneProduct(WindowOpInterface convolution);

} // namespace dtf

#endif // DTF_DIALECT_PACKEDWEIGHTS_H
