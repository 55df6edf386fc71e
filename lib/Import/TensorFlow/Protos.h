// TensorFlow's types and tensors.

#ifndef DTF_IMPORT_TENSORFLOW_PROTOS_H
#define DTF_IMPORT_TENSORFLOW_PROTOS_H

#include "../Common/WireReader.h"

#include "dtf/Support/Tensor.h"
#include "dtf/tensorflow.pb.h"

namespace dtf::import::tensorflow {

Result<ElementType> decodeElementType(tf::DataType type);
/// Nothing for an unknown rank.
std::optional<Shape> decodeShape(const tf::TensorShapeProto &shape);

/// A tensor of `shape`. If all its elements are alike, `value` may be just one.
struct DecodedTensor {
  Tensor value;
  Shape shape;
};
/// `wire` is what parsed the tensor. All its elements are read into memory.
Result<DecodedTensor> decodeTensor(const tf::TensorProto &tensor, const WireReader &wire);

/// The fields of a tensor whose bytes may be its elements, as they are in memory.
WireReader::Fields bulkFields();

/// Numbers that were left in the file.
struct StoredTensor {
  TensorType type;
  ByteRange range;
};
/// Nothing unless one range of the file is exactly the tensor's numbers.
std::optional<StoredTensor> findStored(const tf::TensorProto &tensor, const WireReader &wire);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_PROTOS_H
