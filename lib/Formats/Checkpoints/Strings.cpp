#include "Strings.h"

#include "../Crc32c.h"

#include "dtf/Support/OutOfMemory.h"

namespace dtf {

static uint32_t addLength(uint32_t crc, uint64_t length) {
  return crc32c(bytesOf(length).substr(0, length > UINT32_MAX ? 8 : 4), crc);
}

std::string encodeSavedStrings(const Tensor &strings, uint32_t &crc) {
  std::string bytes;
  crc = 0;
  for (const TensorString &text : strings.values<TensorString>()) {
    uint64_t length = text.size();
    crc = addLength(crc, length);
    for (; length >= 0x80; length >>= 7)
      bytes += static_cast<char>(length | 0x80);
    bytes += static_cast<char>(length);
  }
  size_t lengthBytes = bytes.size();
  bytes += bytesOf(maskCrc(crc));
  for (const TensorString &text : strings.values<TensorString>())
    bytes += text;
  crc = crc32c(std::string_view(bytes).substr(lengthBytes), crc);
  return bytes;
}

Result<Tensor> decodeSavedStrings(std::string_view bytes, const Shape &shape, uint32_t &crc) {
  Status damaged(StatusCode::DataLoss, "the lengths of its strings are damaged");
  if (std::cmp_greater(product(shape), bytes.size()))
    return damaged;
  std::vector<uint64_t> lengths(product(shape));
  crc = 0;
  for (uint64_t &length : lengths) {
    bool goesOn = true;
    for (int shift = 0; goesOn; shift += 7, bytes.remove_prefix(1)) {
      if (bytes.empty() || shift >= 64)
        return damaged;
      length |= uint64_t{bytes.front() & 0x7fU} << shift;
      goesOn = bytes.front() & 0x80;
    }
    crc = addLength(crc, length);
  }
  if (!bytes.starts_with(bytesOf(maskCrc(crc))))
    return damaged;
  crc = crc32c(bytes, crc);
  bytes.remove_prefix(sizeof(crc));

  DTF_ASSIGN(Tensor strings, Tensor::allocate(ElementType::String, shape));
  return orOutOfMemory([&]() -> Result<Tensor> {
    for (size_t i = 0; i < lengths.size(); bytes.remove_prefix(lengths[i++])) {
      if (lengths[i] > bytes.size())
        return damaged;
      strings.values<TensorString>()[i] = bytes.substr(0, lengths[i]);
    }
    return strings;
  });
}

} // namespace dtf
