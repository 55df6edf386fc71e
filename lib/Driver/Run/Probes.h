// The programs that calibration times. Each repeats one kind of work in a loop, and is fed the
// number of turns, so that the difference of two runs leaves out all else. They keep no state.

#ifndef DTF_DRIVER_RUN_PROBES_H
#define DTF_DRIVER_RUN_PROBES_H

#include "dtf/Planner/CostModel.h"

namespace dtf {

struct Probe {
  /// As `.mlir`. Its feeds are the turns, and a number of elements.
  std::string program;
  /// Of one turn, as the compiler would count it, but for what the rest of the work hides.
  planner::Work work;
};

/// Tiny kernels, one after the other.
Probe launchProbe(const DeviceName &device);
/// A sum of two tensors of this size.
Probe streamProbe(const DeviceName &device, int64_t bytes);
/// On each device at once, one row goes through so many bytes of matrices.
Probe weightProbe(std::span<const DeviceName> devices, int64_t bytes);
/// Functions that cost far more than their memory traffic.
Probe elementProbe(const DeviceName &device, int64_t bytes);
Probe productProbe(const DeviceName &device, int64_t side);
/// Of bytes, or else of bf16.
Probe narrowProductProbe(const DeviceName &device, int64_t side, bool takesBytes);
Probe convolutionProbe(const DeviceName &device, int64_t images);
Probe drawProbe(const DeviceName &device, int64_t bytes);
/// In each turn, a tensor of f32 with the elements fed goes there and back.
Probe linkProbe(const DeviceName &here, const DeviceName &there);

} // namespace dtf

#endif // DTF_DRIVER_RUN_PROBES_H
