#include "dtf/Formats/DataTypes.h"

#include <array>

namespace dtf {

static constexpr auto kDataTypes = std::to_array<std::pair<int, ElementType>>({
    {1, ElementType::F32},
    {2, ElementType::F64},
    {3, ElementType::I32},
    {4, ElementType::U8},
    {5, ElementType::I16},
    {6, ElementType::I8},
    {7, ElementType::String},
    {9, ElementType::I64},
    {10, ElementType::Bool},
    {14, ElementType::BF16},
    {17, ElementType::U16},
    {19, ElementType::F16},
    {22, ElementType::U32},
    {23, ElementType::U64},
});

std::optional<ElementType> fromDataType(int number) {
  for (auto [known, type] : kDataTypes)
    if (known == number)
      return type;
  return std::nullopt;
}

int toDataType(ElementType type) {
  for (auto [number, known] : kDataTypes)
    if (known == type)
      return number;
  return 0;
}

} // namespace dtf
