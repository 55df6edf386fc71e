#ifndef DTF_FORMATS_TENSORENCODING_H
#define DTF_FORMATS_TENSORENCODING_H

// Tensors as bundles store them and tasks send them.

#include "dtf/Support/Tensor.h"
#include "dtf/program.pb.h"

namespace dtf {

void encodeType(const TensorType &type, proto::TensorType &encoded);
Result<TensorType> decodeType(const proto::TensorType &encoded);

/// Plain elements are their bytes. A string is its length (u64) and its bytes; a nested tensor is
/// the same around a serialised Constant.
std::string encodeElements(const Tensor &tensor);
Result<Tensor> decodeElements(const TensorType &type, std::string_view bytes);

void encodeConstant(const Tensor &tensor, proto::Constant &encoded);
Result<Tensor> decodeConstant(const proto::Constant &encoded);

} // namespace dtf

#endif // DTF_FORMATS_TENSORENCODING_H
