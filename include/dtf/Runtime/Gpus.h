#ifndef DTF_RUNTIME_GPUS_H
#define DTF_RUNTIME_GPUS_H

#include "dtf/Support/GpuAbi.h"
#include "dtf/Support/Status.h"

#include <vector>

namespace dtf {

struct GpuInfo {
  std::string name;
  gpu::Architecture architecture = 0;
  uint64_t memoryBytes = 0;
  int multiprocessors = 0;
};

struct GpuOptions {
  /// The most memory that the task takes on each GPU. Zero is no bound.
  uint64_t memoryLimit = 0;
  /// Otherwise convolutions use dtf's own kernels and cuBLAS, as where cuDNN is absent.
  bool usesCudnn = true;
  /// Whether `Task::gpuReport` lists the latest steps.
  bool timesSteps = false;
};

/// The GPUs that CUDA_VISIBLE_DEVICES lets this process see, in the order of their indices. The
/// first call starts the driver, which can take many seconds. Without any, the failure gives the
/// cause and the remedy; it is `NotFound` unless a driver is there and cannot be used.
const Result<std::vector<GpuInfo>> &findGpus();

} // namespace dtf

#endif // DTF_RUNTIME_GPUS_H
