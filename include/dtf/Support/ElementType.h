#ifndef DTF_SUPPORT_ELEMENTTYPE_H
#define DTF_SUPPORT_ELEMENTTYPE_H

#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string_view>

namespace dtf {

/// The numbers are stored in bundles and sent between tasks.
enum class ElementType : uint8_t {
  /// No value: a control edge, or the result of a branch that was not taken.
  None = 0,
  F16 = 1,
  BF16 = 2,
  F32 = 3,
  F64 = 4,
  I8 = 5,
  I16 = 6,
  I32 = 7,
  I64 = 8,
  U8 = 9,
  U16 = 10,
  U32 = 11,
  U64 = 12,
  Bool = 13,
  String = 14,
  /// A handle to state on this task.
  Resource = 15,
  /// Each element is a tensor.
  Nested = 16,
};

constexpr bool isFloat(ElementType type) {
  return type >= ElementType::F16 && type <= ElementType::F64;
}
constexpr bool isSigned(ElementType type) {
  return type >= ElementType::I8 && type <= ElementType::I64;
}
constexpr bool isUnsigned(ElementType type) {
  return type >= ElementType::U8 && type <= ElementType::U64;
}
constexpr bool isInteger(ElementType type) { return isSigned(type) || isUnsigned(type); }

/// Whether elements are plain bytes, which `memcpy` may move.
constexpr bool isPlain(ElementType type) {
  return type >= ElementType::F16 && type <= ElementType::Bool;
}

std::string_view nameOf(ElementType type);
inline std::ostream &operator<<(std::ostream &out, ElementType type) { return out << nameOf(type); }

/// The upper half of an f32.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  operator float() const;
  uint16_t bits = 0;
};

/// Calls `visit` with a zero of the C++ type that holds `type`, which must be plain.
template <typename Visitor>
decltype(auto) visitPlain(ElementType type, Visitor &&visit) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in their types.
  // clang-format off
  switch (type) {
  case ElementType::F16: return visit(_Float16());
  case ElementType::BF16: return visit(BFloat16());
  case ElementType::F32: return visit(float());
  case ElementType::F64: return visit(double());
  case ElementType::I8: return visit(int8_t());
  case ElementType::I16: return visit(int16_t());
  case ElementType::I32: return visit(int32_t());
  case ElementType::I64: return visit(int64_t());
  case ElementType::U8: return visit(uint8_t());
  case ElementType::U16: return visit(uint16_t());
  case ElementType::U32: return visit(uint32_t());
  case ElementType::U64: return visit(uint64_t());
  default: return visit(bool());
  }
  // clang-format on
  // NOLINTEND(bugprone-branch-clone)
}

} // namespace dtf

#endif // DTF_SUPPORT_ELEMENTTYPE_H
