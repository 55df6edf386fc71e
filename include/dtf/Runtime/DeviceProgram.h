// How the executor sees a device whose work goes on after the calls that asked for it have ended.

#ifndef DTF_RUNTIME_DEVICEPROGRAM_H
#define DTF_RUNTIME_DEVICEPROGRAM_H

#include "dtf/Support/Status.h"

#include <functional>
#include <vector>

namespace dtf {

using StatusCallback = std::function<void(const Status &)>;

/// What one run, of one step or of several in a row, has going on a device.
class DeviceRun {
public:
  virtual ~DeviceRun() = default;
  /// Calls `done` as soon as it is known whether the work so far succeeds, which may be before it
  /// has ended. Whatever others will see must wait for that.
  virtual void confirm(StatusCallback done) = 0;
  /// Calls `done` when the step's work has ended. If another step follows, that one may answer for
  /// this one's work instead, which lets the host get ahead of the device.
  virtual void endStep(bool hasSequel, StatusCallback done) = 0;
};

/// An executable's share of a device. Making one and its kernels does not touch the device.
class DeviceProgram {
public:
  virtual ~DeviceProgram() = default;
  /// Opens the device and loads the code, on another thread, since that can take many seconds.
  /// After a failure, the next call tries again.
  virtual void prepare(StatusCallback done) = 0;
  virtual bool isPrepared() const = 0;
  /// Requires that it is prepared.
  virtual Result<std::shared_ptr<DeviceRun>> beginRun() = 0;

  /// Its position among the executable's.
  size_t index = 0;
  /// Nothing that the executable does outside this device has any effect, so a failure here that is
  /// noticed late does no harm.
  bool isAlone = false;
  /// It is one stage of a pipeline, so it should pass each result on as early as it can.
  bool isStage = false;
};

/// One for each of an executable's devices.
using DeviceRuns = std::vector<std::shared_ptr<DeviceRun>>;

} // namespace dtf

#endif // DTF_RUNTIME_DEVICEPROGRAM_H
