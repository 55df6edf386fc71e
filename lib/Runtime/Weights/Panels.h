// Puts weights into the order that Support/Packing.h describes.

#ifndef DTF_RUNTIME_WEIGHTS_PANELS_H
#define DTF_RUNTIME_WEIGHTS_PANELS_H

#include "dtf/Support/InstructionSet.h"
#include "dtf/Support/Tensor.h"

namespace dtf {

/// The order in which the products of an instruction set read weights of this type.
Result<Packing> packingFor(int64_t use, const TensorType &type, InstructionSet set);

/// Stores whole elements of a tensor, which come in row-major order from byte `first` on, where its
/// packing has them.
void storeElements(const Tensor &tensor, uint64_t first, std::string_view bytes);

/// A lasting copy of a row-major tensor.
Result<Tensor> pack(const Tensor &plain, Packing packing);

} // namespace dtf

#endif // DTF_RUNTIME_WEIGHTS_PANELS_H
