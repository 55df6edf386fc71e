// Tensors as the protocol declares them, and as its raw bytes.

#ifndef DTF_SERVING_WIRETENSORS_H
#define DTF_SERVING_WIRETENSORS_H

#include "Inference.h"

#include <utility>

namespace dtf::serving {

/// As in "FP32".
std::string_view datatypeOf(ElementType type);

/// What the tensors of one request may still take.
class Allowance {
public:
  explicit Allowance(uint64_t bytes) : limit(bytes), left(bytes) {}

  /// Checks a declaration, and takes its bytes. Nothing is allocated yet.
  Result<TensorType> declare(std::string_view datatype, std::span<const int64_t> shape);

private:
  const uint64_t limit;
  uint64_t left;
};

Status wrongCount(const TensorType &type, std::string_view given);

/// Numbers are little-endian, and each string follows its length in 4 bytes.
Result<Tensor> decodeRaw(const TensorType &type, std::string_view bytes);
void appendRaw(const Tensor &tensor, std::string &bytes);

/// Fails if `T` cannot hold the integer.
template <typename T, typename Wide>
Status narrowInto(T &target, Wide value, ElementType type) {
  if (!std::in_range<T>(value))
    return invalidArgument(value, " is out of the range of ", datatypeOf(type));
  target = static_cast<T>(value);
  return {};
}

} // namespace dtf::serving

#endif // DTF_SERVING_WIRETENSORS_H
