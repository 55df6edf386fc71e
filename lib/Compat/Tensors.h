// Tensors as TensorFlow's client sends and expects them.

#ifndef DTF_COMPAT_TENSORS_H
#define DTF_COMPAT_TENSORS_H

#include "dtf/Support/Tensor.h"
#include "dtf/tensorflow_master.pb.h"

namespace dtf {

Result<Tensor> fromWire(const master::Tensor &encoded);
void toWire(const Tensor &tensor, master::Tensor &encoded);

} // namespace dtf

#endif // DTF_COMPAT_TENSORS_H
