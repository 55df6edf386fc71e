// How the executor sees a device whose work goes on after the calls that asked for it have ended.

#ifndef DTF_RUNTIME_DEVICEPROGRAM_H
#define DTF_RUNTIME_DEVICEPROGRAM_H

#include "dtf/Support/Status.h"

#include <functional>
#include <vector>

namespace dtf {

/// What one run, of one step or of several in a row, has going on a device.
class DeviceRun {
public:
  virtual ~DeviceRun() = default;
  /// Calls `done` when the step's work has ended. If another step follows, that one may answer for
  /// this one's work instead, which lets the host get ahead of the device.
  virtual void endStep(bool hasSequel, std::function<void(const Status &)> done) = 0;
};

/// An executable's share of a device.
class DeviceProgram {
public:
  virtual ~DeviceProgram() = default;
  virtual Result<std::shared_ptr<DeviceRun>> beginRun() = 0;

  /// Its position among the executable's.
  size_t index = 0;
  /// Nothing that the executable does outside this device has any effect, so a failure here that is
  /// noticed late does no harm.
  bool isAlone = false;
};

/// One for each of an executable's devices.
using DeviceRuns = std::vector<std::shared_ptr<DeviceRun>>;

} // namespace dtf

#endif // DTF_RUNTIME_DEVICEPROGRAM_H
