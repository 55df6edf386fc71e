#ifndef DTF_RUNTIME_WEIGHTS_CONSTANT_H
#define DTF_RUNTIME_WEIGHTS_CONSTANT_H

#include "dtf/Runtime/Kernel.h"

#include <atomic>
#include <mutex>

namespace dtf {

/// A device's memory, which takes weights piece by piece. Both calls may block.
class WeightsMemory {
public:
  virtual ~WeightsMemory() = default;
  virtual Result<Tensor> allocateWeights(const TensorType &type) = 0;
  /// Whatever the device does later sees these bytes, which are the tensor's from `first` on.
  virtual Status storeWeights(const Tensor &tensor, uint64_t first, std::string_view bytes) = 0;
};

/// A constant of a loaded program. A parameter gets its value later, but before the first step.
class Constant {
public:
  Constant(TensorType type, Packing packing, std::string hash = {}, WeightsMemory *home = nullptr)
      : type(std::move(type)), packing(packing), hash(std::move(hash)), home(home) {}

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
  /// Empty unless the task's store lists it.
  const std::string hash;
  /// Null for the host's memory.
  WeightsMemory *const home;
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
