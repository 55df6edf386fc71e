// TensorFlow's numbers for element types.

#ifndef DTF_FORMATS_DATATYPES_H
#define DTF_FORMATS_DATATYPES_H

#include "dtf/Support/ElementType.h"

#include <optional>

namespace dtf {

std::optional<ElementType> fromDataType(int number);
/// Zero for a type that TensorFlow does not store.
int toDataType(ElementType type);

} // namespace dtf

#endif // DTF_FORMATS_DATATYPES_H
