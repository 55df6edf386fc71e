// Between MLIR's types and attributes and the runtime's.

#ifndef DTF_DIALECT_TENSORS_H
#define DTF_DIALECT_TENSORS_H

#include "dtf/Dialect/Dialect.h"
#include "dtf/Support/Tensor.h"

namespace dtf {

/// `None` for a type that the runtime has no element for.
ElementType toElementType(mlir::Type element);
mlir::Type fromElementType(mlir::MLIRContext *context, ElementType element);

/// The type of an element in a kernel's registers, where integers have no sign.
mlir::Type computedType(mlir::Type element);
/// The type of an element in a kernel's memory, where a bool is also a byte.
mlir::Type storedType(mlir::Type element);

/// A handle is a scalar resource.
TensorType toTensorType(mlir::Type type);
mlir::RankedTensorType fromTensorType(mlir::MLIRContext *context, const TensorType &type);

/// With `firstOnly`, a scalar that holds the first element.
Result<Tensor> toTensor(mlir::DenseElementsAttr value, bool firstOnly = false);
mlir::DenseElementsAttr fromTensor(mlir::MLIRContext *context, const Tensor &tensor);

inline mlir::RankedTensorType typeOf(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType());
}
inline bool isToken(mlir::Value value) { return llvm::isa<TokenType>(value.getType()); }

/// The tensors that a resource holds, or that each of its items does. None for another type.
llvm::SmallVector<mlir::RankedTensorType> heldBy(mlir::Type resource);
/// The bytes of a tensor, or of those of a resource, with 1 for each open dimension.
int64_t knownBytesOf(mlir::Type type);

/// The value of an integer or bool constant whose elements are all alike.
std::optional<int64_t> splatIntegerOf(mlir::Attribute value);
std::optional<int64_t> splatIntegerOf(mlir::Value value);

/// What a float counts as in arithmetic, which takes subnormals for 0.
llvm::APFloat flushed(const llvm::APFloat &value);

} // namespace dtf

#endif // DTF_DIALECT_TENSORS_H
