// Feeds that a run reads where the caller has them.

#ifndef DTF_EMBEDDING_LOANS_H
#define DTF_EMBEDDING_LOANS_H

#include "dtf/Formats/CInterface.h"

#include <thread>

namespace dtf::capi {

/// The tensors over the caller's memory all hold one lease, whose count tells who still uses any.
/// This holds it too, so no kernel takes such a tensor for its own and writes over it.
class Loans {
public:
  /// Nothing if it is better copied, or has to be converted.
  std::optional<Tensor> borrow(const dtf_tensor &view, ElementType wanted) {
    // Below this, a copy takes a few microseconds.
    constexpr int64_t leastElements = 1 << 14;
    if (elementTypeNumbered(view.element) != wanted || !isPlain(wanted) ||
        wanted == ElementType::Bool || view.rank < 1 || !view.dims || !view.data ||
        reinterpret_cast<uintptr_t>(view.data) % sizeOf(wanted) != 0)
      return std::nullopt;
    Shape shape(view.dims, view.dims + view.rank);
    if (std::ranges::min(shape) < 0 || checkedProduct(shape).value_or(0) < leastElements)
      return std::nullopt;
    lease = lease ? lease : Buffer::allocate(1);
    if (!lease)
      return std::nullopt;
    return Tensor(wanted, shape, static_cast<std::byte *>(const_cast<void *>(view.data)), lease);
  }

  bool isBorrowed(const Tensor &tensor) const {
    return lease && tensor.buffer() && tensor.buffer().data() == lease.data();
  }

  /// After a failure, a kernel that had started may still be reading.
  void awaitReturn() {
    while (lease && !lease.isUnshared())
      std::this_thread::sleep_for(std::chrono::microseconds(20));
  }

private:
  Buffer lease;
};

} // namespace dtf::capi

#endif // DTF_EMBEDDING_LOANS_H
