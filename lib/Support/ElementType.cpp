#include "dtf/Support/ElementType.h"

#include <array>
#include <bit>
#include <cmath>

namespace dtf {

std::string_view nameOf(ElementType type) {
  constexpr std::array names = {"none", "f16",  "bf16",   "f32",      "f64",   "i8",
                                "i16",  "i32",  "i64",    "ui8",      "ui16",  "ui32",
                                "ui64", "bool", "string", "resource", "nested"};
  auto index = static_cast<size_t>(type);
  return index < names.size() ? names[index] : "unknown";
}

BFloat16::BFloat16(float value) {
  auto word = std::bit_cast<uint32_t>(value);
  uint32_t toNearestEven = 0x7fff + ((word >> 16) & 1);
  bits = std::isnan(value) ? 0x7fc0 : (word + toNearestEven) >> 16;
}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

} // namespace dtf
