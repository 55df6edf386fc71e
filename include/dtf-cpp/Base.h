// The C interface as C++17 classes that own their handles and throw on failure. They are all
// inline, so a program depends only on the C libraries' ABI. docs/embedding.md is their manual.

#ifndef DTF_CPP_BASE_H
#define DTF_CPP_BASE_H

#include "dtf-c/Base.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace dtf::embed {

class Error : public std::runtime_error {
public:
  Error(int code, const std::string &message) : std::runtime_error(message), number(code) {}
  /// A `dtf_code`.
  int code() const { return number; }

private:
  int number;
};

/// Names and values, in order. A name may repeat.
using Options = std::vector<std::pair<std::string, std::string>>;

template <typename T>
constexpr dtf_element elementOf() {
  static_assert(std::is_same_v<T, dtf_string> || (std::is_arithmetic_v<T> && sizeof(T) <= 8));
  constexpr int logSize = sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T) / 2);
  if constexpr (std::is_same_v<T, dtf_string>)
    return DTF_STRING;
  else if constexpr (std::is_same_v<T, bool>)
    return DTF_BOOL;
  else if constexpr (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? DTF_F32 : DTF_F64;
  else
    return static_cast<dtf_element>((std::is_signed_v<T> ? DTF_I8 : DTF_U8) + logSize);
}

/// A dense, row-major array whose elements belong to someone else.
struct TensorView {
  template <typename T>
  TensorView(const T *data, std::vector<int64_t> shape)
      : element(elementOf<T>()), shape(std::move(shape)), data(data) {}
  /// Also for f16 and bf16, which C++17 has no types for.
  explicit TensorView(const dtf_tensor &view)
      : element(static_cast<dtf_element>(view.element)), shape(view.dims, view.dims + view.rank),
        data(view.data) {}

  size_t size() const {
    size_t count = 1;
    for (int64_t dim : shape)
      count *= static_cast<size_t>(dim);
    return count;
  }
  template <typename T>
  const T *as() const {
    if (element != elementOf<T>())
      throw Error(DTF_INVALID_ARGUMENT, "the tensor's dtf_element is " + std::to_string(element) +
                                            ", not " + std::to_string(elementOf<T>()));
    return static_cast<const T *>(data);
  }
  dtf_tensor forC() const {
    return {element, static_cast<int32_t>(shape.size()), shape.data(), data};
  }

  dtf_element element;
  std::vector<int64_t> shape;
  const void *data;
};

/// Owns a handle of the C interface.
template <typename T, void (*destroy)(T *), const char *(*error)(const T *)>
class Handle {
public:
  T *get() const { return handle.get(); }

protected:
  explicit Handle(T *created) : handle(created, destroy) {
    if (!handle)
      throw std::bad_alloc();
  }

  void check(int code) const {
    if (code != DTF_OK)
      throw Error(code, error(get()));
  }
  void apply(int (*set)(T *, const char *, const char *), const Options &options) {
    for (const auto &[name, value] : options)
      check(set(get(), name.c_str(), value.c_str()));
  }

private:
  std::unique_ptr<T, void (*)(T *)> handle;
};

} // namespace dtf::embed

#endif // DTF_CPP_BASE_H
