// A parameter is a `dtf.constant` whose elements stay in a file. Passes see its type and its place.

#ifndef DTF_DIALECT_PARAMETERS_H
#define DTF_DIALECT_PARAMETERS_H

#include "dtf/Dialect/Tensors.h"
#include "dtf/Support/StoredBytes.h"

namespace dtf {

/// Names the elements that `file` has at `offset`. It reads them once, for their hash.
Result<ParameterAttr> parameterIn(const InputFile &file, uint64_t offset,
                                  mlir::RankedTensorType type);

/// Null unless the value is a constant whose elements are in a file.
ParameterAttr parameterOf(mlir::Value value);

/// The same elements in another shape.
ParameterAttr reshaped(ParameterAttr parameter, mlir::RankedTensorType type);
/// The part of `type` that begins at `start` along `axis`. Null if that is no series of equal runs.
ParameterAttr sliced(ParameterAttr parameter, int64_t axis, int64_t start,
                     mlir::RankedTensorType type);

/// Where exactly its own elements are. For a slice, it reads the file to work out their hash.
Result<StoredBytes> storedBytesOf(ParameterAttr parameter);

/// The elements of any constant. For a parameter, it reads the file.
Result<Tensor> readElements(mlir::ElementsAttr value);

} // namespace dtf

#endif // DTF_DIALECT_PARAMETERS_H
