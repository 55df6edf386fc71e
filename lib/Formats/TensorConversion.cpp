#include "dtf/Formats/TensorConversion.h"

#include <cmath>
#include <limits>

namespace dtf {

/// Holds every value of every plain type exactly.
using Wide = long double;

Result<Tensor> convertElements(const Tensor &tensor, ElementType type) {
  ElementType from = tensor.type();
  if (from == type)
    return tensor;
  if (tensor.size() == 0)
    return Tensor::allocate(type, tensor.shape());
  if (!isPlain(from) || !isPlain(type) || (isFloat(from) && !isFloat(type)))
    return invalidArgument(from, " values do not convert to ", type);
  DTF_ASSIGN(Tensor converted, Tensor::allocate(type, tensor.shape()));
  DTF_TRY(visitPlain(from, [&]<typename From>(From) {
    return visitPlain(type, [&]<typename To>(To) -> Status {
      To *next = converted.values<To>().data();
      for (From value : tensor.values<From>()) {
        if constexpr (!std::is_integral_v<To>) {
          auto exact = static_cast<double>(value);
          *next = To(exact);
          if (std::isinf(static_cast<double>(*next++)) && !std::isinf(exact))
            return invalidArgument("the value ", exact, " is too large for ", type);
        } else if constexpr (std::is_integral_v<From>) {
          if (Wide(value) < std::numeric_limits<To>::min() ||
              Wide(value) > std::numeric_limits<To>::max())
            return invalidArgument("the value ", +value, " does not fit ", type);
          *next++ = static_cast<To>(value);
        }
      }
      return {};
    });
  }));
  return converted;
}

} // namespace dtf
