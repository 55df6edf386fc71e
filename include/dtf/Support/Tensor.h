#ifndef DTF_SUPPORT_TENSOR_H
#define DTF_SUPPORT_TENSOR_H

#include "dtf/Support/Buffer.h"
#include "dtf/Support/ElementType.h"
#include "dtf/Support/MemoryLimit.h"
#include "dtf/Support/Packing.h"
#include "dtf/Support/Status.h"

#include <absl/container/inlined_vector.h>
#include <span>

namespace dtf {

using Shape = absl::InlinedVector<int64_t, 4>;

/// An element of a string tensor. Its bytes count toward the memory limit.
using TensorString = std::basic_string<char, std::char_traits<char>, CountingAllocator<char>>;

/// In a TensorType, a dimension whose size is known only at run time.
constexpr int64_t kOpenDim = -1;

/// The product of `dims`, or nothing if one is negative or the product is absurd.
std::optional<int64_t> checkedProduct(std::span<const int64_t> dims);
/// The product of dimensions that are known to be sound.
inline int64_t product(std::span<const int64_t> dims) {
  int64_t count = 1;
  for (int64_t dim : dims)
    count *= dim;
  return count;
}
/// As in "[?, 784]".
std::string formatShape(std::span<const int64_t> dims);

/// The bytes that one element takes in a buffer, or one block of a quantized type.
size_t sizeOf(ElementType type);
/// The bytes that so many elements take.
size_t byteSizeOf(ElementType type, int64_t count);

/// What is known of a tensor before the run.
struct TensorType {
  ElementType element = ElementType::None;
  Shape dims;

  bool isStatic() const;
  bool admits(std::span<const int64_t> shape) const;
  /// As in "f32[?, 784]".
  std::string str() const;
};

class Tensor;

/// Memory that the CPU cannot address.
class DeviceMemory {
public:
  virtual ~DeviceMemory() = default;
  /// Waits for the work that writes `tensor`, and copies it.
  virtual Result<Tensor> download(const Tensor &tensor) = 0;
};

/// A dense, row-major array. Copies share their elements, which nobody changes while shared.
class Tensor {
public:
  /// A tensor of type `None`.
  Tensor() = default;
  /// A view of memory that the caller keeps alive. By a `lease`, it can tell how long that is.
  Tensor(ElementType type, Shape shape, std::byte *data, Buffer lease = {})
      : dims(std::move(shape)), storage(std::move(lease)), elements(data), element(type) {}

  /// Plain elements are left uninitialised.
  static Result<Tensor> allocate(ElementType type, Shape shape);
  /// For numbers that stay as long as a program does. It takes no more memory than they need.
  static Result<Tensor> allocateLasting(ElementType type, Shape shape, Packing packing = {});
  /// For plain elements in a sound shape. If memory allows, its buffer has `spareBytes` more, which
  /// `Buffer::claim` hands out.
  static Result<Tensor> allocateWithRoom(ElementType type, Shape shape, size_t spareBytes);
  /// Copies plain elements from `bytes`, whose size must fit the shape.
  static Result<Tensor> fromBytes(ElementType type, Shape shape, std::string_view bytes);
  /// A scalar that keeps `object` alive.
  static Result<Tensor> handleTo(std::shared_ptr<void> object);

  /// Elements at a device's address. `lease` keeps them alive, and begins with a `DeviceMemory *`.
  static Tensor onDevice(ElementType type, Shape shape, std::byte *address, Buffer lease);

  /// Null unless the elements are on a device, where only that device's kernels may touch them.
  DeviceMemory *device() const {
    return isOnDevice ? *reinterpret_cast<DeviceMemory **>(storage.data()) : nullptr;
  }
  /// Only products may look into a tensor that is packed.
  Packing packing() const { return panels; }
  /// This tensor, or a row-major copy of it if it is on a device or packed. It may block.
  Result<Tensor> toHost() const;

  ElementType type() const { return element; }
  const Shape &shape() const { return dims; }
  size_t rank() const { return dims.size(); }
  int64_t size() const { return product(dims); }
  size_t byteSize() const { return byteSizeOf(element, size()); }
  TensorType tensorType() const { return {element, dims}; }

  std::byte *data() const { return elements; }
  template <typename T>
  std::span<T> values() const {
    static_assert(!std::is_same_v<const T, const std::string>, "strings are TensorStrings");
    return {reinterpret_cast<T *>(elements), static_cast<size_t>(size())};
  }
  std::string_view bytes() const { return {reinterpret_cast<char *>(elements), byteSize()}; }
  /// The object behind a handle.
  template <typename T>
  T &object() const {
    return *static_cast<T *>(values<std::shared_ptr<void>>()[0].get());
  }
  /// An element of an integer or bool tensor.
  int64_t integerAt(int64_t index) const;

  /// Empty for a view.
  const Buffer &buffer() const { return storage; }

  /// The elements from `offset` on, under another shape.
  Tensor reshaped(Shape shape, int64_t offset = 0) const;

private:
  Shape dims;
  Buffer storage;
  std::byte *elements = nullptr;
  ElementType element = ElementType::None;
  bool isOnDevice = false;
  Packing panels;
};

/// Copies `count` elements of any type.
void copyElements(ElementType type, std::byte *to, const std::byte *from, int64_t count);

} // namespace dtf

#endif // DTF_SUPPORT_TENSOR_H
