// What work and transfers cost on a cluster. Times are in seconds, and sizes in bytes.

#ifndef DTF_PLANNER_COSTMODEL_H
#define DTF_PLANNER_COSTMODEL_H

#include "dtf/Support/Cluster.h"

#include <cmath>
#include <span>

namespace dtf::planner {

/// As in "41.0 us" or "1.25 s".
std::string formatSeconds(double seconds);

/// What an op has to do, whichever device does it.
struct Work {
  /// Of matrix products, and of convolutions. A multiply-add is two.
  double flops = 0, convolutionFlops = 0;
  /// In units of one addition of one element.
  double elementOps = 0;
  /// Random numbers.
  double draws = 0;
  /// Read and written.
  double bytes = 0;
  /// Kernels that are started.
  double launches = 0;
  /// Constants that a product reads while it computes, and all that a step has of those. If they do
  /// not fit the cache, each step reads them from memory.
  double weightBytes = 0, allWeightBytes = 0;
  /// Of products of bytes, and of bf16.
  double byteFlops = 0, bfloatFlops = 0;

  Work &operator+=(const Work &other);
};

/// What handing on a reference, as a reshape or a read does, takes of the time to start a kernel.
constexpr double kLaunchesOfReference = 0.3;

/// The flops that a product of matrices is as long as. It goes by tiles, so a narrow one costs as
/// much as one of whole tiles, and each tile takes a few turns to load and store.
inline double flopsOfProduct(double rows, double depth, double columns) {
  constexpr double tileColumns = 16, turnsToStore = 8;
  return 2 * rows * (depth + turnsToStore) *
         (columns == 1 ? 1 : tileColumns * std::ceil(columns / tileColumns));
}

/// How much of each kind of work a device does in a second, with all its threads.
struct Speed {
  /// `type` is CPU or GPU. What the task does not say is that of a typical device.
  static Speed of(const TaskSpec &task, std::string_view type);

  double secondsFor(const Work &work) const;
  /// The weights that it reads from memory, and not from a cache.
  double streamedBytesOf(const Work &work) const {
    return work.allWeightBytes > cacheBytes ? work.weightBytes : 0;
  }

  double flops, convolutionFlops, elementOps, draws;
  /// An op moves its first `cacheBytes` at the first rate, and the rest at the second.
  double cacheBandwidth, memoryBandwidth, cacheBytes;
  /// For each launch.
  double overhead;
  /// The rate at which a product reads weights from memory, and the most that all the tasks of its
  /// host get together.
  double weightBandwidth = memoryBandwidth, hostBandwidth = HUGE_VAL;
  double byteFlops = flops, bfloatFlops = flops;

  bool operator==(const Speed &) const = default;
};

/// The way from one device to another.
struct Link {
  /// What either task says of the other, or else a typical network.
  static Link between(const TaskSpec &from, const TaskSpec &to);

  double secondsFor(double bytes) const { return latency + (bytes / bandwidth); }

  double bandwidth = HUGE_VAL, latency = 0;
  /// What the device at each end spends on a byte, and on a message, instead of computing.
  double secondsPerByte = 0, secondsPerMessage = 0;
};

using DeviceId = int32_t;

struct Device {
  std::string name;
  /// Devices of one kind take the same time for any work.
  int32_t kind = 0;
  /// Devices of one task need no message to begin and end a step together.
  int32_t task = 0;
  double memory = HUGE_VAL;
  /// Whether transfers take its time, or something else copies for it.
  bool copies = true;
  /// The first device that shares its memory's bandwidth, if that has a known limit; and the limit.
  DeviceId host = 0;
  double hostBandwidth = HUGE_VAL;
};

/// Devices and links. A device sends one transfer at a time, and receives one at a time.
struct Machine {
  const Link &link(DeviceId from, DeviceId to) const { return links[(from * devices.size()) + to]; }
  DeviceId size() const { return static_cast<DeviceId>(devices.size()); }

  struct Transfer {
    DeviceId from, to;
    double bytes;
  };
  /// How long transfers take that all begin at once, as in one round of a collective.
  double secondsFor(std::span<const Transfer> round) const;

  std::vector<Device> devices;
  /// A row for each sender.
  std::vector<Link> links;
  /// The device that begins and ends each step.
  DeviceId caller = 0;
  /// A tensor leaves its device once, however many others take it, as on a bus.
  bool broadcasts = false;
};

bool shareHost(const TaskSpec &one, const TaskSpec &other);

/// A cluster as a machine. The CPU devices of a task share its cores, and so are one device here.
class CostModel {
public:
  CostModel(const Cluster &cluster, const TaskId &caller);

  const Machine &machine() const { return hardware; }
  /// `name` is complete, and of the cluster.
  DeviceId idOf(const DeviceName &name) const;
  /// The kind of that device if the cluster has it, or else of the first of its type, if any.
  int32_t kindLike(const DeviceName &name) const;
  const DeviceName &nameOf(DeviceId device) const { return names[device]; }

  double secondsFor(const Work &work, DeviceId device) const {
    return speeds[hardware.devices[device].kind].secondsFor(work);
  }
  double streamedBytesOf(const Work &work) const { return speeds.front().streamedBytesOf(work); }
  /// One time for each kind of device.
  std::vector<float> secondsByKind(const Work &work) const;

private:
  Machine hardware;
  std::vector<DeviceName> names;
  std::map<DeviceName, DeviceId> ids;
  std::vector<Speed> speeds;
};

} // namespace dtf::planner

#endif // DTF_PLANNER_COSTMODEL_H
