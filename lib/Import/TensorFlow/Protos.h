// TensorFlow's types and tensors.

#ifndef DTF_IMPORT_TENSORFLOW_PROTOS_H
#define DTF_IMPORT_TENSORFLOW_PROTOS_H

#include "dtf/Support/Tensor.h"
#include "dtf/tensorflow.pb.h"

namespace dtf::import {

Result<ElementType> decodeElementType(tf::DataType type);
/// Nothing for an unknown rank.
std::optional<Shape> decodeShape(const tf::TensorShapeProto &shape);

/// A tensor of `shape`. If all its elements are alike, `value` may be just one.
struct DecodedTensor {
  Tensor value;
  Shape shape;
};
Result<DecodedTensor> decodeTensor(const tf::TensorProto &tensor);

} // namespace dtf::import

#endif // DTF_IMPORT_TENSORFLOW_PROTOS_H
