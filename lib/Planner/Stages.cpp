// An order is first cut into blocks, so that the quadratic table of stages stays small.

#include "Searches.h"

#include <numeric>

namespace dtf::planner {
namespace {

constexpr int kMinBlocks = 192, kBlocksPerDevice = 6, kMaxBlocks = 3072;

/// For each stage from block `first` to block `last`, a sum that grows by rectangles.
class StageTable {
public:
  explicit StageTable(int blocks) : width(blocks + 1), cells(width * width) {}

  /// Adds to the stages whose first and last block are within these half-open ranges.
  void add(int firstFrom, int firstTo, int lastFrom, int lastTo, double amount) {
    if (firstFrom >= firstTo || lastFrom >= lastTo)
      return;
    at(firstFrom, lastFrom) += amount;
    at(firstTo, lastFrom) -= amount;
    at(firstFrom, lastTo) -= amount;
    at(firstTo, lastTo) += amount;
  }

  /// Ends the adding.
  void settle() {
    for (size_t row = 0; row < cells.size(); row += width)
      std::partial_sum(&cells[row], &cells[row] + width, &cells[row]);
    for (size_t cell = width; cell < cells.size(); ++cell)
      cells[cell] += cells[cell - width];
  }

  double &at(int first, int last) { return cells[(last * width) + first]; }

private:
  size_t width;
  std::vector<double> cells;
};

class Stager {
public:
  Stager(const Units &units, const Order &order, std::span<const DeviceId> devices)
      : units(units), order(order), blockOf(units.size(), kNone), blocks(formBlocks(devices)),
        inBytes(blocks), outBytes(blocks), messages(blocks), imported(blocks) {
    for (int32_t net = 0; net < std::ssize(units.nets); ++net)
      tabulate(net);
    for (StageTable *table : {&inBytes, &outBytes, &messages, &imported})
      table->settle();
  }

  Assignment split(std::span<const DeviceId> devices, std::span<const double> room, Goal goal) {
    // Of the blocks before each one, on the devices so far: the memory in excess, and the time.
    using Cost = std::pair<double, double>;
    std::vector<Cost> best(blocks + 1, {HUGE_VAL, HUGE_VAL});
    best[0] = {0, 0};
    std::vector<std::vector<int>> starts(devices.size(), std::vector<int>(blocks + 1));
    int longest = std::min<int>(blocks, int64_t{32} * blocks / std::ssize(devices));
    for (size_t index = 0; index < devices.size(); ++index) {
      DeviceId device = devices[index];
      const Link &in = units.machine.link(devices[index - (index > 0)], device);
      const Link &out = units.machine.link(device, devices[index + (index + 1 < devices.size())]);
      double perByte = std::max(in.secondsPerByte, out.secondsPerByte);
      double perMessage = std::max(in.secondsPerMessage, out.secondsPerMessage);
      if (!units.machine.devices[device].copies)
        perByte = perMessage = 0;
      auto [seconds, memory] = sumsOn(device);
      for (int end = blocks; end >= 0; --end) {
        starts[index][end] = end;
        for (int first = std::max(end - longest, 0); first < end; ++first) {
          double received = inBytes.at(first, end - 1), sent = outBytes.at(first, end - 1);
          double busy = seconds[end] - seconds[first] + ((received + sent) * perByte) +
                        (messages.at(first, end - 1) * perMessage);
          double held = memory[0] + memory[end] - memory[first] + imported.at(first, end - 1);
          Cost cost{best[first].first + std::max(held - room[device], 0.0),
                    goal == Goal::Total
                        ? best[first].second + busy + in.secondsFor(received)
                        : std::max({best[first].second, seconds[0] + busy, received / in.bandwidth,
                                    sent / out.bandwidth})};
          if (cost < best[end]) {
            best[end] = cost;
            starts[index][end] = first;
          }
        }
      }
    }

    std::vector<DeviceId> deviceOfBlock(blocks);
    for (int end = blocks, index = std::ssize(devices) - 1; index >= 0; end = starts[index--][end])
      std::fill(deviceOfBlock.begin() + starts[index][end], deviceOfBlock.begin() + end,
                devices[index]);
    Assignment assignment;
    for (UnitId unit = 0; unit < units.size(); ++unit)
      assignment.push_back(
          units.nearest(unit, blockOf[unit] == kNone ? 0 : deviceOfBlock[blockOf[unit]]));
    return assignment;
  }

private:
  /// Gives the blocks about equal shares of the time, the memory and the units, and ends each where
  /// the fewest bytes cross nearby. Returns their number.
  int formBlocks(std::span<const DeviceId> devices) {
    int wanted = std::clamp<int>(kBlocksPerDevice * std::ssize(devices), kMinBlocks, kMaxBlocks);
    int count = static_cast<int>(order.size());
    for (int position = 0; position < count; ++position)
      blockOf[order[position]] = position;
    if (count <= wanted)
      return count;

    std::vector<double> crossing(count + 1);
    for (int32_t net = 0; net < std::ssize(units.nets); ++net) {
      if (std::vector<int> pins = blocksOf(net, true); !pins.empty()) {
        crossing[pins.front()] += units.nets[net].bytes;
        crossing[pins.back()] -= units.nets[net].bytes;
      }
    }
    std::partial_sum(crossing.begin(), crossing.end(), crossing.begin());
    double seconds = 1e-30, memory = 1;
    for (UnitId unit : order) {
      seconds += units.secondsOn(unit, devices.front());
      memory += units.memory[unit];
    }
    std::vector<bool> endsBlock(count);
    double filled = 0;
    for (int position = 0, thinnest = 0; position < count; ++position) {
      UnitId unit = order[position];
      filled += (0.6 * units.secondsOn(unit, devices.front()) / seconds) +
                (0.3 * units.memory[unit] / memory) + (0.1 / count);
      if (filled * wanted >= 1) {
        endsBlock[thinnest] = true;
        thinnest = position;
        filled = 0;
      } else if (crossing[position] <= crossing[thinnest]) {
        thinnest = position;
      }
    }
    int block = 0;
    for (int position = 0; position < count; block += endsBlock[position++])
      blockOf[order[position]] = block;
    return blockOf[order.back()] + 1;
  }

  /// The blocks of a net's readers, in order and each once.
  std::vector<int> blocksOf(int32_t net, bool withSource) const {
    std::vector<int> pins;
    for (UnitId sink : units.sinks[net])
      pins.push_back(blockOf[sink]);
    if (withSource)
      pins.push_back(blockOf[units.nets[net].source]);
    std::erase(pins, kNone);
    std::ranges::sort(pins);
    pins.erase(std::unique(pins.begin(), pins.end()), pins.end());
    return pins;
  }

  void tabulate(int32_t id) {
    const Units::Net &net = units.nets[id];
    int source = blockOf[net.source];
    int previous = kNone;
    // A stage imports the net if it holds a reader, of which this is the first, but not the source.
    for (int sink : blocksOf(id, false)) {
      int firstFrom = (source < sink ? std::max(previous, source) : previous) + 1;
      int lastTo = source < sink ? blocks : source;
      inBytes.add(firstFrom, sink + 1, sink, lastTo, net.bytes);
      messages.add(firstFrom, sink + 1, sink, lastTo, net.messages);
      imported.add(firstFrom, sink + 1, sink, lastTo, net.memory);
      previous = sink;
    }
    if (source == kNone)
      return;
    // It exports the net if it holds the source, but not all of it.
    std::vector<int> pins = blocksOf(id, true);
    for (auto [table, amount] : {std::pair(&outBytes, net.bytes), {&messages, net.messages}}) {
      table->add(0, source + 1, source, blocks, amount);
      table->add(0, pins.front() + 1, pins.back(), blocks, -amount);
    }
  }

  /// Running sums of time and memory over the blocks, which begin with what is fixed there.
  std::pair<std::vector<double>, std::vector<double>> sumsOn(DeviceId device) const {
    std::vector<double> seconds(blocks + 1), memory(blocks + 1);
    for (UnitId unit = 0; unit < units.size(); ++unit) {
      if (blockOf[unit] != kNone || units.mayUse(unit, device)) {
        seconds[blockOf[unit] + 1] += units.secondsOn(unit, device);
        memory[blockOf[unit] + 1] += units.memory[unit];
      }
    }
    for (std::vector<double> *sums : {&seconds, &memory})
      std::partial_sum(sums->begin(), sums->end(), sums->begin());
    return {seconds, memory};
  }

  const Units &units;
  const Order &order;
  /// `kNone` for a unit that cannot move.
  std::vector<int> blockOf;
  int blocks;
  StageTable inBytes, outBytes, messages, imported;
};

} // namespace

Assignment splitIntoStages(const Units &units, const Order &order,
                           std::span<const DeviceId> devices, std::span<const double> room,
                           Goal goal) {
  return Stager(units, order, devices).split(devices, room, goal);
}

} // namespace dtf::planner
