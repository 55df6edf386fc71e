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

/// Calls `visit` with a row's bytes, as a constant if that is a usual small number. Copying such a
/// row then takes no call.
template <typename Visitor>
void visitRowBytes(size_t bytes, const Visitor &visit) {
  auto tryEach = [&]<size_t... usual>() {
    return ((bytes == usual && (visit(std::integral_constant<size_t, usual>()), true)) || ...);
  };
  if (!tryEach.template operator()<1, 4, 8, 16, 32, 64>())
    visit(bytes);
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
/// Does the same, and gives the indices as i64.
Result<Tensor> checkedIndices(const Tensor &indices, int64_t limit);
/// Copies rows of `rowSize` elements from these positions, one after the other.
void gatherRows(ElementType type, std::byte *to, const std::byte *from,
                std::span<const int64_t> indices, int64_t rowSize);
/// The rows of `table` at `indices`.
Result<Tensor> takeRows(const Tensor &table, const Tensor &indices);
/// Combines rows into `target` one by one, so an index may repeat. A wrong index or shape changes
/// nothing.
Status scatterRows(Combining how, Tensor &target, const Tensor &indices, const Tensor &rows);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_ELEMENTS_H
