#include "dtf/Dialect/Gpu/Dialect.h"

#include "dtf/Dialect/Gradients.h"

using namespace mlir;

#include "dtf/Dialect/Gpu/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "dtf/Dialect/Gpu/Ops.cpp.inc"

namespace dtf::gpu {

void DtfGpuDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dtf/Dialect/Gpu/Ops.cpp.inc"
      >();
}

LogicalResult DtfGpuDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  if (attribute.getName() != kOffloadAttr)
    return op->emitError() << "unknown attribute '" << attribute.getName().strref() << "'";
  if (!isa<DictionaryAttr>(attribute.getValue()))
    return op->emitError() << "'" << kOffloadAttr << "' must be a dictionary, but is "
                           << attribute.getValue();
  return success();
}

} // namespace dtf::gpu
