#ifndef DTF_FORMATS_TENSORCONVERSION_H
#define DTF_FORMATS_TENSORCONVERSION_H

#include "dtf/Support/Tensor.h"

namespace dtf {

/// Converts as TensorFlow's client does for a feed: any number into a float, and integers and
/// bools into an integer type that holds them. Floats do not become integers. Unlike there, a
/// finite number that would become infinite is an error.
Result<Tensor> convertElements(const Tensor &tensor, ElementType type);

} // namespace dtf

#endif // DTF_FORMATS_TENSORCONVERSION_H
