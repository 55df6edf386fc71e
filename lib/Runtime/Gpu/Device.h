#ifndef DTF_RUNTIME_GPU_DEVICE_H
#define DTF_RUNTIME_GPU_DEVICE_H

#include "CopyLane.h"

#include "dtf/Runtime/Gpus.h"
#include "dtf/program.pb.h"

#include <map>
#include <set>

namespace dtf::gpu {

/// Smaller tensors are copied by commands of the queue, which a graph can hold.
constexpr size_t kLargeCopyBytes = size_t{256} << 10;

inline Address addressOf(const Tensor &tensor) { return addressOf(tensor.data()); }

/// One GPU, as a task uses it.
class Device final : public DeviceMemory {
public:
  using Codes = google::protobuf::RepeatedPtrField<proto::Code>;

  static Result<std::unique_ptr<Device>> open(int index, const GpuOptions &options);

  const GpuInfo &info() const { return description; }
  Queue &queue() const { return *work; }

  Result<Tensor> allocate(ElementType type, Shape shape);
  Result<Allocation> allocatePinned(uint64_t bytes) {
    return pinned->take(bytes, Pool::User::Other);
  }

  /// `tensor` itself, or a copy of it that the queue's further work may use.
  Result<Tensor> resident(const Tensor &tensor);
  Result<Tensor> download(const Tensor &tensor) override;
  /// Starts a copy. Once the queue's work so far has ended, the function gives it.
  Result<std::function<Result<Tensor>()>> beginDownload(const Tensor &tensor);

  /// Loads cuBLAS on first use.
  Result<Blas *> blas();
  Result<bool> supports(const Product &product);

  /// The best code that this GPU runs; null if `choices` have none for any GPU.
  Result<std::shared_ptr<ModuleHandle>> load(const Codes &choices);
  Result<Function> find(Module module, const std::string &kernel) const;

  /// Gives unused memory back to the driver.
  void trim();

private:
  Device(const GpuInfo &description, Context context, uint64_t memoryLimit)
      : description(description), context(context), memoryLimit(memoryLimit) {}

  Result<Tensor> allocate(ElementType type, Shape shape, Pool::User user);
  Result<Tensor> fetch(const Tensor &tensor, Device &source);
  Result<std::shared_ptr<ModuleHandle>> load(const proto::Code &code);

  const GpuInfo &description;
  Context context;
  const uint64_t memoryLimit;
  std::unique_ptr<Queue> work;
  std::optional<Pool> memory, pinned;
  std::unique_ptr<CopyLane> uploads, downloads;

  std::mutex mutex;
  Allocation workspace;
  std::unique_ptr<Blas> library;
  std::map<std::string, std::weak_ptr<ModuleHandle>> modules;
  std::set<const Device *> peers;
};

/// A task's GPUs. Each is opened when a program first needs it.
class Devices {
public:
  explicit Devices(GpuOptions options) : options(options) {}

  Result<Device *> open(int index);
  void trim();
  /// Ends their threads. Steps must have ended.
  void stop();

private:
  std::vector<Device *> opened();

  const GpuOptions options;
  std::mutex mutex;
  std::map<int, std::unique_ptr<Device>> devices;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_DEVICE_H
