// The largest load gives no slope to follow, since most moves leave it as it is. So the energy is
// the sum of a high power of all loads, and the best assignment by the largest is kept on the side.

#include "Loads.h"

#include <array>

namespace dtf::planner {
namespace {

/// Temperatures are in units of the term of the best assignment's largest load.
constexpr double kFirstTemperature = 0.5, kCooling = 0.92;
constexpr int kTemperatures = 64;
/// The power is 16.
constexpr int kSquarings = 4;
/// A move takes fewer than 64 units.
constexpr int kOctaves = 5;

class Annealer {
public:
  Annealer(const Units &units, Assignment start, std::span<const double> room, Random &random)
      : units(units), room(room), random(random), loads(units, start), region(units),
        terms(loads.amounts.size()), best(std::move(start)), record(loads.balance(room)) {}

  Assignment run(int64_t work) {
    temperature = kFirstTemperature;
    for (int round = 1; round <= kTemperatures && record.bottleneck > 0; ++round) {
      rescale();
      while (loads.work < work * round / kTemperatures)
        attempt();
      temperature *= kCooling;
    }
    return best;
  }

private:
  double termOf(size_t index) const {
    if (index % Loads::kParts == Loads::kMemory)
      return std::max((loads.amounts[index] / room[index / Loads::kParts]) - 1, 0.0);
    // Far above the bottleneck it goes on as a line, so that sums keep their precision.
    double ratio = loads.amounts[index] * perSecond;
    double term = std::min(ratio, 2.0);
    for (int i = 0; i < kSquarings; ++i)
      term *= term;
    return term * std::max(ratio - 1, 1.0);
  }

  void rescale() {
    perSecond = 1 / record.bottleneck;
    sums = {};
    for (size_t index = 0; index < terms.size(); ++index)
      sums[index % Loads::kParts == Loads::kMemory] += terms[index] = termOf(index);
    loads.work += std::ssize(terms);
  }

  double energy() {
    for (int32_t index : loads.changed) {
      double term = termOf(index);
      sums[index % Loads::kParts == Loads::kMemory] += term - std::exchange(terms[index], term);
    }
    loads.changed.clear();
    return sums[0] + (sums[1] > 1e-9 ? units.machine.size() * (0.25 + (16 * sums[1])) : 0);
  }

  /// Moves a region that grows from `seed`, unit by unit, and then takes back what came after the
  /// lowest energy. With `isWhole`, it takes nothing back.
  double shift(UnitId seed, DeviceId to, bool isWhole) {
    DeviceId from = loads.assignment()[seed];
    region.begin(seed, from, to);
    double lowest = HUGE_VAL;
    size_t kept = trail.size();
    for (int size = random.size(kOctaves); size > 0; --size) {
      UnitId unit = region.next(loads.assignment(), random);
      if (unit == kNone)
        break;
      trail.emplace_back(unit, from);
      loads.move(unit, to);
      if (double now = isWhole ? 0 : energy(); now <= lowest) {
        lowest = now;
        kept = trail.size();
      }
    }
    takeBack(kept);
    return energy();
  }

  void takeBack(size_t kept) {
    for (; trail.size() > kept; trail.pop_back())
      loads.move(trail.back().first, trail.back().second);
  }

  /// A unit, and a device for it: mostly that of a neighbour.
  std::pair<UnitId, DeviceId> propose(DeviceId from) {
    const Assignment &devices = loads.assignment();
    bool jumps = units.nets.empty() || random.oneIn(4);
    for (int tries = 0; tries < 64; ++tries) {
      loads.work += tries % 4 == 0;
      if (jumps) {
        if (UnitId unit = random.below(units.size()); from == kNone || devices[unit] == from)
          return {unit, random.pick(units.choicesOf(unit))};
      } else if (int32_t net = random.below(units.nets.size()); loads.isCut(net)) {
        UnitId one = units.nets[net].source, other = random.pick(units.sinks[net]);
        if (from == kNone ? random.oneIn(2) : devices[other] == from)
          std::swap(one, other);
        if (devices[one] != devices[other] && (from == kNone || devices[one] == from))
          return {one, devices[other]};
      }
    }
    return {0, devices[0]};
  }

  void attempt() {
    double before = energy();
    double allowed = before + (temperature * random.exponential());
    auto [seed, to] = propose(kNone);
    DeviceId from = loads.assignment()[seed];
    if (to == from)
      return;
    bool swaps = random.oneIn(2);
    double after = shift(seed, to, swaps && random.oneIn(2));
    // What has become too much there may be made up for.
    if (after > allowed && swaps)
      if (auto [second, third] = propose(to); third != loads.assignment()[second])
        after = shift(second, random.oneIn(2) ? from : third, false);
    takeBack(after > allowed ? 0 : trail.size());
    if (!trail.empty() && after != before)
      keepIfBest();
    trail.clear();
  }

  void keepIfBest() {
    // Some term is above 1, and so some load above the record.
    if (record.excess == 0 && sums[0] > static_cast<double>(terms.size()))
      return;
    loads.work += std::ssize(terms) / 8;
    if (Balance balance = loads.balance(room); balance < record) {
      record = balance;
      best = loads.assignment();
      loads.work += units.size() / 64;
    }
  }

  const Units &units;
  std::span<const double> room;
  Random &random;
  Loads loads;
  Region region;
  /// One for each of the loads; and their sums over the times, and over the memories.
  std::vector<double> terms;
  std::array<double, 2> sums{};
  double perSecond = 0, temperature = 0;
  /// The units that this attempt has moved, and where from.
  std::vector<std::pair<UnitId, DeviceId>> trail;
  Assignment best;
  Balance record;
};

} // namespace

Assignment anneal(const Units &units, Assignment start, std::span<const double> room, int64_t work,
                  Random &random) {
  return Annealer(units, std::move(start), room, random).run(work);
}

} // namespace dtf::planner
