// All that dtf knows of an element type comes from the table in ElementTypes.def.

#ifndef DTF_SUPPORT_ELEMENTTYPE_H
#define DTF_SUPPORT_ELEMENTTYPE_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string_view>

namespace dtf {

/// The upper half of an f32.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  operator float() const;
  uint16_t bits = 0;
};

enum class ElementType : uint8_t {
#define DTF_PLAIN_TYPE(Name, number, ...) Name = (number),
#define DTF_OTHER_TYPE DTF_PLAIN_TYPE
#include "dtf/Support/ElementTypes.def"
};

enum class ElementKind : uint8_t {
  /// No value: a control edge, or the result of a branch that was not taken.
  None,
  Float,
  Signed,
  Unsigned,
  Bool,
  /// Several elements share a block of bytes, which only the kernels for that type look into.
  Quantized,
  /// Each element is an instance of a class.
  Object,
};

/// A row of ElementTypes.def.
struct ElementInfo {
  /// The last block may be partly used.
  constexpr size_t bytesFor(size_t count) const {
    return (blockElements == 1 ? count : (count + blockElements - 1) / blockElements) * blockBytes;
  }

  ElementType type;
  std::string_view name;
  ElementKind kind;
  int tensorFlowType;
  uint16_t blockElements, blockBytes;
  int exponentBits = 0;
  /// Without the byte order.
  std::string_view numPyDescriptor;
  int cudaType = -1;
};

// clang-format off
inline constexpr auto kElementInfos = std::to_array<ElementInfo>({
#define DTF_PLAIN_TYPE(Name, number, name, Kind, tensorFlow, Cpp, Mlir, ...) \
  {ElementType::Name, name, ElementKind::Kind, tensorFlow, 1, sizeof(Cpp), __VA_ARGS__},
#define DTF_OTHER_TYPE(Name, number, name, Kind, ...) \
  {ElementType::Name, name, ElementKind::Kind, __VA_ARGS__},
#include "dtf/Support/ElementTypes.def"
});
// clang-format on

/// Nothing if this release has no such type.
constexpr std::optional<ElementType> elementTypeNumbered(uint64_t number) {
  return number < kElementInfos.size() ? std::optional(kElementInfos[number].type) : std::nullopt;
}

/// A number that names no type counts as `None`.
constexpr const ElementInfo &infoOf(ElementType type) {
  auto number = static_cast<size_t>(type);
  return kElementInfos[number < kElementInfos.size() ? number : 0];
}

constexpr bool isFloat(ElementType type) { return infoOf(type).kind == ElementKind::Float; }
constexpr bool isSigned(ElementType type) { return infoOf(type).kind == ElementKind::Signed; }
constexpr bool isUnsigned(ElementType type) { return infoOf(type).kind == ElementKind::Unsigned; }
constexpr bool isInteger(ElementType type) { return isSigned(type) || isUnsigned(type); }

/// Whether each element is a number or a bool with bytes of its own.
constexpr bool isPlain(ElementType type) {
  return infoOf(type).kind >= ElementKind::Float && infoOf(type).kind <= ElementKind::Bool;
}

/// Whether `memcpy` may move a whole tensor: its type is plain or quantized.
constexpr bool isBytes(ElementType type) { return infoOf(type).blockBytes > 0; }

std::string_view nameOf(ElementType type);
inline std::ostream &operator<<(std::ostream &out, ElementType type) { return out << nameOf(type); }

/// Calls `visit` with a zero of the C++ type that holds `type`, which must be plain.
template <typename Visitor>
decltype(auto) visitPlain(ElementType type, Visitor &&visit) {
  // NOLINTBEGIN(bugprone-branch-clone, bugprone-macro-parentheses): the branches differ in types.
  switch (type) {
#define DTF_PLAIN_TYPE(Name, number, name, Kind, tensorFlow, Cpp, ...)                             \
  case ElementType::Name:                                                                          \
    return visit(Cpp());
#define DTF_OTHER_TYPE(...)
#include "dtf/Support/ElementTypes.def"
  default:
    return visit(bool());
  }
  // NOLINTEND(bugprone-branch-clone, bugprone-macro-parentheses)
}

} // namespace dtf

#endif // DTF_SUPPORT_ELEMENTTYPE_H
