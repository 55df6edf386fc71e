#ifndef DTF_RUNTIME_WEIGHTS_CONSTANT_H
#define DTF_RUNTIME_WEIGHTS_CONSTANT_H

#include "dtf/Runtime/Kernel.h"

#include <atomic>
#include <mutex>

namespace dtf {

/// A constant of a loaded program. A parameter gets its value later, but before the first step.
class Constant {
public:
  Constant(TensorType type, Packing packing) : type(std::move(type)), packing(packing) {}

  bool hasValue() const { return isSet.load(std::memory_order_acquire); }
  Result<Tensor> value() const {
    if (hasValue())
      return tensor;
    return Status(StatusCode::Unavailable, "the task has not been given these weights");
  }
  /// Only the first call counts.
  void set(Tensor value) {
    std::call_once(once, [&] {
      tensor = std::move(value);
      isSet.store(true, std::memory_order_release);
    });
  }

  const TensorType type;
  const Packing packing;
  /// Held by whoever reads its file, so that several clients at once do not take its memory twice.
  std::mutex reading;

private:
  std::once_flag once;
  std::atomic<bool> isSet = false;
  Tensor tensor;
};

/// A large one is shared with the task's other programs that have it.
Result<std::shared_ptr<Constant>> loadConstant(const proto::Constant &encoded,
                                               const LoadTarget &target);

/// The one that a `constant` instruction names.
Result<std::shared_ptr<Constant>> constantOf(const KernelSetup &setup, size_t index);

} // namespace dtf

#endif // DTF_RUNTIME_WEIGHTS_CONSTANT_H
