#ifndef DTF_DIALECT_GPU_DIALECT_H
#define DTF_DIALECT_GPU_DIALECT_H

#include "dtf/Dialect/Dialect.h"

#include "dtf/Dialect/Gpu/Dialect.h.inc"

#define GET_OP_CLASSES
#include "dtf/Dialect/Gpu/Ops.h.inc"

namespace dtf::gpu {

constexpr llvm::StringLiteral kOffloadAttr = "dtfgpu.offload";

/// Null unless the op runs on a GPU.
inline mlir::DictionaryAttr offloadOf(mlir::Operation *op) {
  return llvm::dyn_cast_if_present<mlir::DictionaryAttr>(op->getDiscardableAttr(kOffloadAttr));
}

inline void setOffload(mlir::Operation *op, llvm::ArrayRef<mlir::NamedAttribute> settings = {}) {
  op->setDiscardableAttr(kOffloadAttr, mlir::DictionaryAttr::get(op->getContext(), settings));
}

} // namespace dtf::gpu

#endif // DTF_DIALECT_GPU_DIALECT_H
