#include "Panels.h"

#include "../Kernels/Matmul/Gemm.h"

#include <cstring>

namespace dtf {

Result<Packing> packingFor(int64_t use, const TensorType &type, InstructionSet set) {
  bool isTransposed = use == static_cast<int64_t>(PackedFor::TransposedProduct);
  if (use == static_cast<int64_t>(PackedFor::Nothing))
    return Packing();
  if ((!isTransposed && use != static_cast<int64_t>(PackedFor::Product)) || type.dims.size() < 2 ||
      (type.element != ElementType::F32 && type.element != ElementType::F64))
    return Status(StatusCode::DataLoss, "the program asks to pack a ", type.str(), " in the way ",
                  use, ", which this runtime does not know");
  return Packing{static_cast<uint16_t>(Gemm(type.element, set).panelWidth()), isTransposed};
}

template <typename T>
static void storeInPanels(const Tensor &tensor, int64_t first, std::string_view bytes) {
  Packing packing = tensor.packing();
  int64_t width = packing.width, columns = packing.columnsOf(tensor.shape());
  int64_t depth = tensor.size() / columns, stride = Packing::panelStride(depth, width, sizeof(T));
  auto at = [&](int64_t k, int64_t column) {
    return reinterpret_cast<T *>(tensor.data()) + (column / width * stride) + (k * width) +
           (column % width);
  };
  if (first == 0 && columns % width != 0)
    std::fill_n(at(0, columns - (columns % width)), depth * width, T());

  // Each turn stores what is left of one row of the source.
  int64_t length = packing.isTransposed ? depth : columns;
  const char *from = bytes.data();
  for (auto left = static_cast<int64_t>(bytes.size() / sizeof(T)); left > 0;) {
    int64_t row = first / length, begin = first % length, count = std::min(left, length - begin);
    first += count;
    left -= count;
    T *to = packing.isTransposed ? at(begin, row) : at(row, begin);
    for (; packing.isTransposed && count > 0; --count, to += width, from += sizeof(T))
      std::memcpy(to, from, sizeof(T));
    for (int64_t room = width - (begin % width); count > 0; room = width) {
      int64_t taken = std::min(count, room);
      std::memcpy(to, from, taken * sizeof(T));
      from += taken * sizeof(T);
      count -= taken;
      to += count > 0 ? room + stride - width : 0;
    }
  }
}

void storeElements(const Tensor &tensor, uint64_t first, std::string_view bytes) {
  auto index = static_cast<int64_t>(first / sizeOf(tensor.type()));
  if (!tensor.packing())
    std::ranges::copy(bytes, reinterpret_cast<char *>(tensor.data()) + first);
  else if (tensor.type() == ElementType::F32)
    storeInPanels<float>(tensor, index, bytes);
  else
    storeInPanels<double>(tensor, index, bytes);
}

Result<Tensor> pack(const Tensor &plain, Packing packing) {
  DTF_ASSIGN(Tensor packed, Tensor::allocateLasting(plain.type(), plain.shape(), packing));
  storeElements(packed, 0, plain.bytes());
  return packed;
}

} // namespace dtf
