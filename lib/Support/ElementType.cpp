#include "dtf/Support/ElementType.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace dtf {

static_assert(std::ranges::all_of(kElementInfos,
                                  [](const ElementInfo &row) { return &infoOf(row.type) == &row; }),
              "the rows of ElementTypes.def must be in the order of their numbers, with no gap");

std::string_view nameOf(ElementType type) {
  return infoOf(type).type == type ? infoOf(type).name : "unknown";
}

BFloat16::BFloat16(float value) {
  auto word = std::bit_cast<uint32_t>(value);
  uint32_t toNearestEven = 0x7fff + ((word >> 16) & 1);
  bits = std::isnan(value) ? 0x7fc0 : (word + toNearestEven) >> 16;
}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

} // namespace dtf
