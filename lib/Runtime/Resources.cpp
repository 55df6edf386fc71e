#include "dtf/Runtime/Resources.h"

namespace dtf {

Status Variable::checkHolds(const TensorType &type) {
  DTF_TRY(checkType(type));
  if (value.device()) {
    DTF_ASSIGN(value, value.toHost());
  }
  return {};
}

Status Variable::checkType(const TensorType &type) const {
  if (value.type() == ElementType::None)
    return Status(StatusCode::FailedPrecondition, "variable '", name,
                  "' is not initialized; run its initializer first");
  if (value.type() != type.element || !type.admits(value.shape()))
    return invalidArgument("variable '", name, "' holds ", value.tensorType().str(),
                           ", but this program declares it as ", type.str());
  return {};
}

} // namespace dtf
