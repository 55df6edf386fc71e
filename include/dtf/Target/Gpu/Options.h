#ifndef DTF_TARGET_GPU_OPTIONS_H
#define DTF_TARGET_GPU_OPTIONS_H

#include "dtf/Support/GpuAbi.h"

namespace dtf::gpu {

struct CodeOptions {
  /// The PTX is for the oldest, and so runs on every later GPU too.
  std::vector<Architecture> architectures{80, 90};
  /// Takes the place of CUDA_HOME. Without a `ptxas` there are no cubins, and without a `libdevice`
  /// the only transcendental functions are exp, log, tanh and erf of f32.
  std::string toolkit;
  /// Without them, the driver compiles the PTX when the program is loaded.
  bool makesCubins = true;
  bool allowsTf32 = false;
};

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_OPTIONS_H
