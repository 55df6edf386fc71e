#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf {

LogicalResult SummaryOp::verify() {
  if (getKind() == SummaryKind::Scalar && typeOf(getValue()).getRank() > 0)
    return emitOpError() << "needs a scalar, but has " << getValue().getType()
                         << "; reduce it, or ask for a histogram";
  return success();
}

template <typename Op>
static LogicalResult verifyNames(Op op) {
  size_t count = op.getValues().size();
  if (op.getNames().size() == count && op.getParts().size() == count)
    return success();
  return op.emitOpError() << "has " << op.getNames().size() << " names and " << op.getParts().size()
                          << " parts for " << count << " values";
}

LogicalResult SaveOp::verify() { return verifyNames(*this); }
LogicalResult RestoreOp::verify() { return verifyNames(*this); }

} // namespace dtf
