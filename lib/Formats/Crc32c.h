#ifndef DTF_FORMATS_CRC32C_H
#define DTF_FORMATS_CRC32C_H

#include <cstdint>
#include <string_view>

namespace dtf {

/// The Castagnoli checksum of some bytes, continued from that of the bytes before them.
uint32_t crc32c(std::string_view bytes, uint32_t before = 0);

/// TensorFlow's files store checksums in this form, so that a checksum of checksums stays strong.
constexpr uint32_t maskCrc(uint32_t crc) { return ((crc >> 15) | (crc << 17)) + 0xa282ead8U; }

template <typename T>
std::string_view bytesOf(const T &number) {
  return {reinterpret_cast<const char *>(&number), sizeof(number)};
}

} // namespace dtf

#endif // DTF_FORMATS_CRC32C_H
