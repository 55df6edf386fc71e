// dtf has no complex numbers. Between the ops that know them, they are a real tensor with one more
// axis in front, which holds the two parts.

#ifndef DTF_IMPORT_TENSORFLOW_OPS_COMPLEX_H
#define DTF_IMPORT_TENSORFLOW_OPS_COMPLEX_H

#include "../../Common/Fourier.h"
#include "../Converter.h"

namespace dtf::import::tensorflow {

Complex complexInput(NodeContext &node, size_t index);
void outputComplex(NodeContext &node, const Complex &z);

inline bool isComplex(tf::DataType type) {
  return type == tf::DT_COMPLEX64 || type == tf::DT_COMPLEX128;
}

/// `plain`, unless the node is on complex numbers and that knows nothing of them.
Converter withComplexNumbers(const Node &node, const Converter &plain);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_OPS_COMPLEX_H
