#include "dtf/Support/Tensor.h"

#include <algorithm>
#include <cstring>

namespace dtf {

using Handle = std::shared_ptr<void>;

/// Calls `visit` with a null pointer to the class that holds elements which are not plain.
template <typename Visitor>
static decltype(auto) visitObject(ElementType type, Visitor &&visit) {
  if (type == ElementType::String)
    return visit(static_cast<TensorString *>(nullptr));
  if (type == ElementType::Resource)
    return visit(static_cast<Handle *>(nullptr));
  return visit(static_cast<Tensor *>(nullptr));
}

std::optional<int64_t> checkedProduct(std::span<const int64_t> dims) {
  constexpr int64_t limit = int64_t{1} << 56;
  // Zeros are set aside, so that every partial product of an accepted shape is sound too.
  int64_t count = 1;
  bool empty = false;
  for (int64_t dim : dims) {
    empty |= dim == 0;
    if (dim < 0 || __builtin_mul_overflow(count, std::max<int64_t>(dim, 1), &count) ||
        count > limit)
      return std::nullopt;
  }
  return empty ? 0 : count;
}

std::string formatShape(std::span<const int64_t> dims) {
  std::vector<std::string> parts;
  for (int64_t dim : dims)
    parts.push_back(dim == kOpenDim ? "?" : std::to_string(dim));
  return strCat("[", strJoin(parts), "]");
}

size_t sizeOf(ElementType type) {
  if (infoOf(type).kind != ElementKind::Object)
    return infoOf(type).blockBytes;
  return visitObject(type, []<typename T>(T *) { return sizeof(T); });
}

size_t byteSizeOf(ElementType type, int64_t count) {
  return isBytes(type) ? infoOf(type).bytesFor(count) : count * sizeOf(type);
}

bool TensorType::isStatic() const { return std::ranges::find(dims, kOpenDim) == dims.end(); }

bool TensorType::admits(std::span<const int64_t> shape) const {
  return std::ranges::equal(
      dims, shape, [](int64_t dim, int64_t size) { return dim == kOpenDim || dim == size; });
}

std::string TensorType::str() const { return strCat(element, formatShape(dims)); }

Result<Tensor> Tensor::allocate(ElementType type, Shape shape) {
  std::optional<int64_t> count = checkedProduct(shape);
  if (!count)
    return invalidArgument("[", strJoin(shape), "] is not a possible shape");
  size_t bytes = byteSizeOf(type, *count);
  Buffer buffer;
  if (isBytes(type)) {
    buffer = Buffer::allocate(bytes);
  } else {
    visitObject(type, [&]<typename T>(T *) {
      buffer = Buffer::allocate(bytes, [](void *data, size_t size) {
        std::destroy_n(static_cast<T *>(data), size / sizeof(T));
      });
      if (buffer)
        std::uninitialized_default_construct_n(reinterpret_cast<T *>(buffer.data()),
                                               bytes / sizeof(T));
    });
  }
  if (!buffer)
    return Status(StatusCode::ResourceExhausted, "out of memory: ", type, formatShape(shape),
                  " needs ", formatBytes(bytes));
  Tensor tensor(type, std::move(shape), buffer.data());
  tensor.storage = std::move(buffer);
  return tensor;
}

Result<Tensor> Tensor::allocateWithRoom(ElementType type, Shape shape, size_t spareBytes) {
  size_t bytes = byteSizeOf(type, product(shape));
  Buffer buffer = Buffer::allocateWithRoom(bytes, bytes + spareBytes);
  if (!buffer)
    return allocate(type, std::move(shape));
  Tensor tensor(type, std::move(shape), buffer.data());
  tensor.storage = std::move(buffer);
  return tensor;
}

Result<Tensor> Tensor::fromBytes(ElementType type, Shape shape, std::string_view bytes) {
  std::optional<int64_t> count = checkedProduct(shape);
  if (!count || byteSizeOf(type, *count) != bytes.size())
    return Status(StatusCode::DataLoss, bytes.size(), " bytes cannot hold ", type, "[",
                  strJoin(shape), "]");
  DTF_ASSIGN(Tensor tensor, allocate(type, std::move(shape)));
  bytes.copy(reinterpret_cast<char *>(tensor.data()), bytes.size());
  return tensor;
}

Result<Tensor> Tensor::handleTo(std::shared_ptr<void> object) {
  DTF_ASSIGN(Tensor tensor, allocate(ElementType::Resource, {}));
  tensor.values<Handle>()[0] = std::move(object);
  return tensor;
}

Tensor Tensor::onDevice(ElementType type, Shape shape, std::byte *address, Buffer lease) {
  Tensor tensor(type, std::move(shape), address);
  tensor.storage = std::move(lease);
  tensor.isOnDevice = true;
  return tensor;
}

static bool hasAnyOnDevice(const Tensor &tensor) {
  return tensor.device() || (tensor.type() == ElementType::Nested &&
                             std::ranges::any_of(tensor.values<Tensor>(), hasAnyOnDevice));
}

int64_t Tensor::integerAt(int64_t index) const {
  return visitPlain(element, [&]<typename T>(T) {
    return static_cast<int64_t>(reinterpret_cast<const T *>(elements)[index]);
  });
}

static int64_t panelStrideOf(ElementType type, const Shape &shape, Packing packing) {
  return Packing::panelStride(product(shape) / packing.columnsOf(shape), packing.width,
                              static_cast<int64_t>(sizeOf(type)));
}

Result<Tensor> Tensor::allocateLasting(ElementType type, Shape shape, Packing packing) {
  int64_t count = checkedProduct(shape).value_or(0);
  if (count == 0 || !isPlain(type) || (packing && shape.size() < 2))
    return invalidArgument(TensorType{type, shape}.str(), " is not a possible type for weights");
  if (packing)
    count = (packing.columnsOf(shape) + packing.width - 1) / packing.width *
            panelStrideOf(type, shape, packing);
  size_t bytes = count * sizeOf(type);
  Buffer buffer = Buffer::allocateExactly(bytes);
  if (!buffer)
    return Status(StatusCode::ResourceExhausted, "out of memory: the weights ", type,
                  formatShape(shape), " need ", formatBytes(bytes));
  Tensor tensor(type, std::move(shape), buffer.data());
  tensor.storage = std::move(buffer);
  tensor.panels = packing;
  return tensor;
}

static Result<Tensor> unpack(const Tensor &packed) {
  DTF_ASSIGN(Tensor plain, Tensor::allocate(packed.type(), packed.shape()));
  Packing packing = packed.packing();
  int64_t columns = packing.columnsOf(packed.shape()), depth = packed.size() / columns;
  int64_t stride = panelStrideOf(packed.type(), packed.shape(), packing);
  int64_t rowStep = packing.isTransposed ? 1 : columns;
  int64_t columnStep = packing.isTransposed ? depth : 1;
  visitPlain(packed.type(), [&]<typename T>(T) {
    for (int64_t first = 0; first < columns; first += packing.width) {
      const T *from = packed.values<T>().data() + (first / packing.width * stride);
      T *to = plain.values<T>().data() + (first * columnStep);
      int64_t count = std::min<int64_t>(packing.width, columns - first);
      for (int64_t row = 0; row < depth; ++row)
        for (int64_t column = 0; column < count; ++column)
          to[(row * rowStep) + (column * columnStep)] = from[(row * packing.width) + column];
    }
  });
  return plain;
}

Result<Tensor> Tensor::toHost() const {
  if (panels)
    return unpack(*this);
  if (!hasAnyOnDevice(*this))
    return *this;
  if (isOnDevice)
    return device()->download(*this);
  DTF_ASSIGN(Tensor list, allocate(element, dims));
  for (int64_t i = 0; i < size(); ++i) {
    DTF_ASSIGN(list.values<Tensor>()[i], values<Tensor>()[i].toHost());
  }
  return list;
}

Tensor Tensor::reshaped(Shape shape, int64_t offset) const {
  Tensor view(element, std::move(shape), offset ? elements + (offset * sizeOf(element)) : elements);
  view.storage = storage;
  view.isOnDevice = isOnDevice;
  return view;
}

void copyElements(ElementType type, std::byte *to, const std::byte *from, int64_t count) {
  if (isBytes(type)) {
    std::memcpy(to, from, infoOf(type).bytesFor(count));
    return;
  }
  visitObject(type, [&]<typename T>(T *) {
    std::copy_n(reinterpret_cast<const T *>(from), count, reinterpret_cast<T *>(to));
  });
}

} // namespace dtf
