#include "Elements.h"

#include "Kernels.h"
#include "ShapeRules.h"
#include "Tensors/Lists.h"

#include <cmath>

namespace dtf {

void combineElements(Combining how, ElementType type, std::byte *to, const std::byte *from,
                     int64_t count) {
  if (how == Combining::Replace)
    return copyElements(type, to, from, count);
  visitPlain(type, [&]<typename T>(T) {
    // Unsigned arithmetic wraps around, as the generated code's does.
    using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t,
                                   std::conditional_t<std::is_same_v<T, double>, double, float>>;
    auto *targets = reinterpret_cast<T *>(to);
    const auto *values = reinterpret_cast<const T *>(from);
    if (how == Combining::Max || how == Combining::Min) {
      for (int64_t i = 0; i < count; ++i)
        if (std::isnan(static_cast<double>(values[i])) ||
            (how == Combining::Max ? values[i] > targets[i] : values[i] < targets[i]))
          targets[i] = values[i];
      return;
    }
    auto sign = static_cast<Sum>(how == Combining::Add ? 1 : -1);
    for (int64_t i = 0; i < count; ++i)
      targets[i] =
          static_cast<T>(static_cast<Sum>(targets[i]) + (sign * static_cast<Sum>(values[i])));
  });
}

Result<Tensor> copyOf(const Tensor &tensor) {
  DTF_ASSIGN(Tensor copy, Tensor::allocate(tensor.type(), tensor.shape()));
  copyElements(tensor.type(), copy.data(), tensor.data(), tensor.size());
  return copy;
}

Status makeUnshared(Tensor &tensor) {
  if (!tensor.buffer().isUnshared()) {
    DTF_ASSIGN(tensor, copyOf(tensor));
  }
  return {};
}

std::string_view bytesAt(const Tensor &tensor, int64_t index) {
  if (tensor.type() == ElementType::String)
    return tensor.values<TensorString>()[index];
  return tensor.bytes().substr(index * sizeOf(tensor.type()), sizeOf(tensor.type()));
}

Status checkIndices(const Tensor &indices, int64_t limit) {
  for (int64_t i = 0, count = indices.size(); i < count; ++i)
    if (int64_t index = indices.integerAt(i); index < 0 || index >= limit)
      return indexOutOfRange(i, index, limit);
  return {};
}

Result<Tensor> takeRows(const Tensor &table, const Tensor &indices) {
  DTF_ASSIGN(Tensor rows, Tensor::allocate(table.type(), shapeOfRows(table, indices)));
  int64_t rowSize = sizeFrom(table.shape(), 1);
  size_t rowBytes = rowSize * sizeOf(table.type());
  for (int64_t i = 0, count = indices.size(); i < count; ++i)
    copyElements(table.type(), rows.data() + (i * rowBytes),
                 table.data() + (indices.integerAt(i) * rowBytes), rowSize);
  return rows;
}

Status scatterRows(Combining how, Tensor &target, const Tensor &indices, const Tensor &rows) {
  DTF_TRY(checkRows(target, indices, rows));
  DTF_TRY(checkIndices(indices, target.shape()[0]));
  DTF_TRY(makeUnshared(target));
  int64_t rowSize = sizeFrom(target.shape(), 1);
  if (how == Combining::Add && target.type() == ElementType::Nested) {
    for (int64_t i = 0; i < rows.size(); ++i)
      DTF_TRY(addToItem(
          target.values<Tensor>()[(indices.integerAt(i / rowSize) * rowSize) + (i % rowSize)],
          rows.values<Tensor>()[i]));
    return {};
  }
  size_t rowBytes = rowSize * sizeOf(target.type());
  for (int64_t i = 0, count = indices.size(); i < count; ++i)
    combineElements(how, target.type(), target.data() + (indices.integerAt(i) * rowBytes),
                    rows.data() + (i * rowBytes), rowSize);
  return {};
}

} // namespace dtf
