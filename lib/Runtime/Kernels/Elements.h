// Work on elements and rows that several kernels share.

#ifndef DTF_RUNTIME_KERNELS_ELEMENTS_H
#define DTF_RUNTIME_KERNELS_ELEMENTS_H

#include "dtf/Formats/Instructions.h"
#include "dtf/Support/Tensor.h"

namespace dtf {

using instr::Combining;
using instr::Reduction;

/// As `visitPlain`, for f32 and f64.
template <typename Visitor>
void visitFloat(ElementType type, const Visitor &visit) {
  type == ElementType::F32 ? visit(0.0F) : visit(0.0);
}

/// As `visitPlain`, for the four types to which the compiler widens all others.
template <typename Visitor>
void visitWide(ElementType type, const Visitor &visit) {
  if (isFloat(type))
    visitFloat(type, visit);
  else
    type == ElementType::I32 ? visit(int32_t{0}) : visit(int64_t{0});
}

void combineElements(Combining how, ElementType type, std::byte *to, const std::byte *from,
                     int64_t count);

Result<Tensor> copyOf(const Tensor &tensor);
/// Gives `tensor` a buffer of its own, unless it has one.
Status makeUnshared(Tensor &tensor);

/// An element's bytes, or a string's contents: what makes two keys equal.
std::string_view bytesAt(const Tensor &tensor, int64_t index);

/// Fails unless each of `indices` is in [0, limit).
Status checkIndices(const Tensor &indices, int64_t limit);
/// The rows of `table` at `indices`, which have been checked.
Result<Tensor> takeRows(const Tensor &table, const Tensor &indices);
/// Combines rows into `target` one by one, so an index may repeat. A wrong index or shape changes
/// nothing.
Status scatterRows(Combining how, Tensor &target, const Tensor &indices, const Tensor &rows);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_ELEMENTS_H
