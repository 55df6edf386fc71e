// The order in which a product reads its weights. Held in that order, they need no second copy.

#ifndef DTF_SUPPORT_PACKING_H
#define DTF_SUPPORT_PACKING_H

#include <cstdint>
#include <span>

namespace dtf {

/// What the compiler knows of a tensor whose only readers are products that take it as their B.
enum class PackedFor : uint8_t { Nothing, Product, TransposedProduct };

/// A matrix in panels: each has `width` of its columns, row after row, and zeros past the last
/// column. The columns are the tensor's last axis, or if it is transposed, its first.
struct Packing {
  /// False for row-major order.
  explicit operator bool() const { return width > 0; }
  auto operator<=>(const Packing &) const = default;

  int64_t columnsOf(std::span<const int64_t> shape) const {
    return isTransposed ? shape.front() : shape.back();
  }

  /// In elements. The odd cache line keeps the panels from competing for one set of the cache.
  static constexpr int64_t panelStride(int64_t depth, int64_t width, int64_t elementBytes) {
    return (depth * width) + (64 / elementBytes);
  }

  uint16_t width = 0;
  bool isTransposed = false;
};

} // namespace dtf

#endif // DTF_SUPPORT_PACKING_H
