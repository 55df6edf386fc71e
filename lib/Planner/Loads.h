#ifndef DTF_PLANNER_LOADS_H
#define DTF_PLANNER_LOADS_H

#include "Searches.h"

namespace dtf::planner {

/// What an assignment asks of each part of the machine in a step, kept up to date as units move.
class Loads {
public:
  /// Each device has these parts.
  enum Part : uint8_t { kComputing, kSending, kReceiving, kMemory, kParts };

  Loads(const Units &units, Assignment start);

  void move(UnitId unit, DeviceId to);
  const Assignment &assignment() const { return devices; }
  /// Whether the net goes to another device.
  bool isCut(int32_t net) const { return cuts[net].remote > 0; }
  Balance balance(std::span<const double> room) const;

  /// Seconds or bytes, at `kParts * device + part`.
  std::vector<double> amounts;
  /// The entries of `amounts` that have changed, with repeats. Their reader clears it.
  std::vector<int32_t> changed;
  /// Counts the visits to units and nets.
  int64_t work = 0;

private:
  struct Readers {
    DeviceId device;
    int32_t count;
  };
  /// A net's readers by device are `size` entries of `readers` from `start` on.
  struct Cut {
    int32_t start, size = 0, remote = 0;
  };

  void add(DeviceId device, Part part, double amount) {
    if (amount != 0) {
      amounts[(kParts * device) + part] += amount;
      changed.push_back((kParts * device) + part);
    }
  }
  void place(UnitId unit, double sign);
  void addTransfer(int32_t net, DeviceId from, DeviceId to, int sign);
  void addReader(int32_t net, DeviceId device, int sign);

  const Units &units;
  Assignment devices;
  std::vector<Cut> cuts;
  std::vector<Readers> readers;
};

} // namespace dtf::planner

#endif // DTF_PLANNER_LOADS_H
