#include "Elements.h"

#include "Kernels.h"
#include "ShapeRules.h"
#include "Tensors/Lists.h"

#include <cmath>
#include <cstring>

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
  return visitPlain(indices.type(), [&]<typename T>(T) -> Status {
    if constexpr (std::is_integral_v<T>) {
      std::span<T> all = indices.values<T>();
      for (const T &index : all)
        if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(limit))
          return indexOutOfRange(&index - all.data(), static_cast<int64_t>(index), limit);
    }
    return {};
  });
}

Result<Tensor> checkedIndices(const Tensor &indices, int64_t limit) {
  DTF_TRY(checkIndices(indices, limit));
  if (indices.type() == ElementType::I64)
    return indices;
  DTF_ASSIGN(Tensor wide, Tensor::allocate(ElementType::I64, indices.shape()));
  visitPlain(indices.type(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>)
      std::ranges::copy(indices.values<T>(), wide.values<int64_t>().begin());
  });
  return wide;
}

void gatherRows(ElementType type, std::byte *to, const std::byte *from,
                std::span<const int64_t> indices, int64_t rowSize) {
  size_t rowBytes = rowSize * sizeOf(type);
  if (!isPlain(type)) {
    for (size_t i = 0; i < indices.size(); ++i)
      copyElements(type, to + (i * rowBytes), from + (indices[i] * rowBytes), rowSize);
  } else if (rowBytes > 0) {
    visitRowBytes(rowBytes, [=](auto bytes) {
      for (size_t i = 0; i < indices.size(); ++i)
        std::memcpy(to + (i * bytes), from + (indices[i] * bytes), bytes);
    });
  }
}

Result<Tensor> takeRows(const Tensor &table, const Tensor &indices) {
  DTF_ASSIGN(Tensor wide, checkedIndices(indices, table.shape()[0]));
  DTF_ASSIGN(Tensor rows, Tensor::allocate(table.type(), shapeOfRows(table, indices)));
  gatherRows(table.type(), rows.data(), table.data(), wide.values<int64_t>(),
             sizeFrom(table.shape(), 1));
  return rows;
}

template <typename T>
static void addRows(T *target, const T *rows, std::span<const int64_t> indices, int64_t rowSize) {
  if (rowSize == 1) {
    for (size_t i = 0; i < indices.size(); ++i)
      target[indices[i]] += rows[i];
    return;
  }
  for (int64_t index : indices) {
    T *__restrict row = target + (index * rowSize);
    for (int64_t column = 0; column < rowSize; ++column)
      row[column] += *rows++;
  }
}

/// The scatters that lookups and their gradients make. False for any other.
static bool scatterQuickly(Combining how, const Tensor &target, std::span<const int64_t> indices,
                           const Tensor &rows) {
  ElementType type = target.type();
  int64_t rowSize = sizeFrom(target.shape(), 1);
  if (how == Combining::Replace && isPlain(type) && rowSize > 0) {
    visitRowBytes(rowSize * sizeOf(type), [=, to = target.data(), from = rows.data()](auto bytes) {
      for (size_t i = 0; i < indices.size(); ++i)
        std::memcpy(to + (indices[i] * bytes), from + (i * bytes), bytes);
    });
    return true;
  }
  auto add = [&]<typename T>(T) {
    addRows(target.values<T>().data(), rows.values<T>().data(), indices, rowSize);
    return true;
  };
  using enum ElementType;
  return how == Combining::Add &&
         ((type == F32 && add(0.0F)) || (type == F64 && add(0.0)) ||
          (type == I32 && add(uint32_t{0})) || (type == I64 && add(uint64_t{0})));
}

Status scatterRows(Combining how, Tensor &target, const Tensor &indices, const Tensor &rows) {
  DTF_TRY(checkRows(target, indices, rows));
  DTF_ASSIGN(Tensor wide, checkedIndices(indices, target.shape()[0]));
  DTF_TRY(makeUnshared(target));
  if (scatterQuickly(how, target, wide.values<int64_t>(), rows))
    return {};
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
