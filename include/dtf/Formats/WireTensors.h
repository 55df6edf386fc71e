// Tensors as TensorFlow's `TensorProto`, which its client sends and expects.

#ifndef DTF_FORMATS_WIRETENSORS_H
#define DTF_FORMATS_WIRETENSORS_H

#include "dtf/Support/Tensor.h"
#include "dtf/tensorflow_logs.pb.h"

namespace dtf {

Result<Tensor> fromWire(const logs::Tensor &encoded);
void toWire(const Tensor &tensor, logs::Tensor &encoded);

} // namespace dtf

#endif // DTF_FORMATS_WIRETENSORS_H
