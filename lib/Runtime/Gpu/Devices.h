#ifndef DTF_RUNTIME_GPU_DEVICES_H
#define DTF_RUNTIME_GPU_DEVICES_H

#include "Device.h"

#include "dtf/Support/OnDemandThreads.h"

namespace dtf::gpu {

/// A task's GPUs. Each is opened when a program first needs it.
class Devices {
public:
  Devices(GpuOptions options, OnDemandThreads &loaders) : loaders(loaders), options(options) {}

  /// It may not be open yet, or not even exist.
  Device &at(int index);
  void trim();
  /// Ends their threads. Steps and loading must have ended.
  void stop();
  std::string report();

  OnDemandThreads &loaders;

private:
  std::vector<Device *> opened();

  const GpuOptions options;
  std::mutex mutex;
  std::map<int, Device> devices;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_DEVICES_H
