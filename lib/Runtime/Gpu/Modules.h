#ifndef DTF_RUNTIME_GPU_MODULES_H
#define DTF_RUNTIME_GPU_MODULES_H

#include "Queue.h"

#include "dtf/Runtime/Gpus.h"
#include "dtf/program.pb.h"

#include <map>

namespace dtf::gpu {

/// The generated code on one GPU. Programs with equal code share it.
class Modules {
public:
  struct Load {
    /// As in `sm_90` or `compute_80`.
    std::string code;
    double seconds = 0;
    /// Why the driver did not take the better choices.
    std::vector<std::string> refused;
  };

  Modules(const GpuInfo &gpu, Context context, Queue &queue)
      : gpu(gpu), context(context), queue(queue) {}

  /// The best code that this GPU runs; null if there is no choice. Compiling PTX can take long.
  Result<std::shared_ptr<ModuleHandle>> load(const std::vector<proto::Code> &choices);
  Result<Function> find(Module module, const std::string &kernel) const;
  /// The latest ones.
  std::deque<Load> history();

private:
  Result<std::shared_ptr<ModuleHandle>> load(const proto::Code &code);

  const GpuInfo &gpu;
  Context context;
  Queue &queue;
  std::mutex mutex;
  /// By hash.
  std::map<std::string, std::weak_ptr<ModuleHandle>> loaded;
  std::deque<Load> loads;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_MODULES_H
