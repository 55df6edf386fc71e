#include "OpHelpers.h"

using namespace mlir;

namespace dtf {

LogicalResult GradientsOp::verify() {
  auto wanted = llvm::map_to_vector(getSources().getTypes(), [](Type source) -> Type {
    return isResource(source) ? heldBy(source).front() : source;
  });
  if (!llvm::equal(wanted, getResultTypes()))
    return emitOpError() << "must have the results (" << TypeRange(wanted)
                         << "), one for each source";
  return success();
}

} // namespace dtf
