#ifndef DTF_RUNTIME_GPU_DEVICE_H
#define DTF_RUNTIME_GPU_DEVICE_H

#include "../Weights/Constant.h"
#include "CopyLane.h"
#include "Modules.h"

#include <nlohmann/json_fwd.hpp>

#include <set>

namespace dtf::gpu {

/// Smaller tensors are copied by commands of the queue, which a graph can hold.
constexpr size_t kLargeCopyBytes = size_t{256} << 10;

/// One GPU, as a task uses it. Any of its calls may block on the driver.
class Device final : public DeviceMemory, public WeightsMemory {
public:
  /// It does not touch the GPU yet.
  Device(int index, const GpuOptions &options) : index(index), options(options) {}
  ~Device() override;

  /// The calls below require this, but for those of `WeightsMemory`. It does nothing a second time.
  Status open();
  bool isOpen() const { return hasOpened.load(std::memory_order_acquire); }

  const GpuInfo &info() const { return *parts->description; }
  Queue &queue() const { return *parts->queue; }
  Modules &modules() const { return *parts->modules; }

  Result<Tensor> allocate(ElementType type, Shape shape) {
    return allocate(type, std::move(shape), Pool::User::Queue);
  }
  Result<Allocation> allocatePinned(uint64_t bytes) const {
    return parts->pinned->take(bytes, Pool::User::Other);
  }
  /// The most that one convolution should take beside its operands.
  int64_t maxScratchBytes() const;
  Result<Tensor> allocateWeights(const TensorType &type) override;
  Status storeWeights(const Tensor &tensor, uint64_t first, std::string_view bytes) override;

  /// `tensor` itself, or a copy of it that the current author's further work may use.
  Result<Tensor> resident(const Tensor &tensor, ThreadPool *helpers = nullptr);
  /// As `resident`, for a copy that anyone may use.
  Result<Tensor> residentForAll(const Tensor &tensor);
  /// A copy of another GPU's tensor. If it `isWritten` already, the copy need not wait for that
  /// GPU.
  Result<Tensor> fetch(const Tensor &tensor, bool isWritten);
  Result<Tensor> download(const Tensor &tensor) override;
  /// Starts a copy. Once the queue's work so far has ended, the function gives it.
  Result<std::function<Result<Tensor>()>> beginDownload(const Tensor &tensor,
                                                        ThreadPool *helpers = nullptr) const;

  Status loadBlas();
  // These two require that.
  Blas &blas() const { return *parts->blas; }
  Result<std::optional<int64_t>> workspaceFor(const Product &product) const;

  /// It is no failure if there is none.
  void loadDnn();
  // These two require that. The second is null without a cuDNN, or without an engine in it.
  Dnn &dnn() const { return *parts->dnn; }
  const Dnn::Plan *planFor(const Convolution &convolution) const;

  /// Gives unused memory back to the driver.
  void trim() const;
  /// docs/gpu.md lists the fields.
  nlohmann::json report();

private:
  /// They are made and destroyed in the GPU's context.
  struct Parts {
    const GpuInfo *description = nullptr;
    Context context = nullptr;
    std::unique_ptr<Queue> queue;
    std::unique_ptr<Pool> memory, pinned;
    std::unique_ptr<CopyLane> uploads, downloads;
    std::unique_ptr<Modules> modules;
    std::unique_ptr<Blas> blas;
    std::unique_ptr<Dnn> dnn;
  };

  Result<Tensor> allocate(ElementType type, Shape shape, Pool::User user) const;

  const int index;
  const GpuOptions options;
  /// Held while the GPU is opened, or a library loaded.
  std::mutex loading;
  std::unique_ptr<Parts> parts;
  std::atomic<bool> hasOpened = false;
  /// Nothing until cuDNN has been asked for.
  std::optional<Status> dnnOutcome;

  std::mutex peersMutex;
  std::set<const Device *> peers;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_DEVICE_H
