#include "Searches.h"

#include "dtf/Planner/Planner.h"

namespace dtf::planner {

Candidate::Candidate(const Units &units, Assignment given, int stepsInFlight)
    : assignment(std::move(given)),
      prediction(
          simulate(units.graph, units.machine, units.placementOf(assignment), stepsInFlight)),
      overflow(overflowOf(prediction, units.machine)) {
  auto factor =
      static_cast<double>(std::ranges::count(prediction.devices, true, &Prediction::Usage::isUsed));
  for (int root = 0; root < 5; ++root)
    factor = std::sqrt(factor);
  cost = prediction.period * factor;
}

namespace {

class Refiner {
public:
  Refiner(const Units &units, Random &random) : units(units), random(random), region(units) {}

  Assignment change(const Candidate &present) {
    Assignment assignment = present.assignment;
    UnitId seed = pickSeed(present);
    DeviceId from = assignment[seed];
    DeviceId to = pickTarget(assignment, seed);
    if (to == from)
      return assignment;
    if (random.oneIn(16)) {
      vacate(assignment, from, to);
    } else {
      shift(assignment, seed, to);
      if (UnitId other = findOn(present.assignment, to); other != kNone && random.oneIn(4))
        shift(assignment, other, from);
    }
    return assignment;
  }

private:
  UnitId findOn(const Assignment &assignment, DeviceId device) {
    for (int tries = 0; tries < 8 * units.machine.size(); ++tries)
      if (UnitId unit = random.below(units.size()); assignment[unit] == device)
        return unit;
    return kNone;
  }

  UnitId pickSeed(const Candidate &present) {
    const Prediction &prediction = present.prediction;
    if (present.overflow > 0 && !random.oneIn(4)) {
      DeviceId device = random.below(units.machine.size());
      while (prediction.devices[device].peakBytes <= units.machine.devices[device].memory)
        device = (device + 1) % units.machine.size();
      if (UnitId unit = findOn(present.assignment, device); unit != kNone)
        return unit;
    }
    if (prediction.criticalPath.empty() || random.oneIn(3))
      return random.below(units.size());
    // A leg is drawn by its length, and a wait for a transfer belongs to either end.
    double time = random.uniform() * prediction.criticalPath.back().end;
    auto leg = std::ranges::lower_bound(prediction.criticalPath, time, {}, &Prediction::Leg::end);
    leg -= leg == prediction.criticalPath.end();
    bool takesSender = leg->awaited != kNone && time < leg->start && random.oneIn(2);
    return units.ofNode(takesSender ? units.graph.values[leg->awaited].producer : leg->node);
  }

  /// Mostly the first other device on a random walk from the unit.
  DeviceId pickTarget(const Assignment &assignment, UnitId seed) {
    UnitId unit = seed;
    for (int steps = random.oneIn(4) ? 0 : 16; steps > 0 && !units.neighbours[unit].empty();
         --steps)
      if (unit = random.pick(units.neighbours[unit]); assignment[unit] != assignment[seed])
        return assignment[unit];
    return random.pick(units.choicesOf(seed));
  }

  void shift(Assignment &assignment, UnitId seed, DeviceId to) {
    int octaves = std::bit_width(static_cast<unsigned>(units.size() / units.machine.size()));
    region.begin(seed, assignment[seed], to);
    for (int size = random.size(std::max(octaves - 2, 1)); size > 0; --size)
      if (UnitId unit = region.next(assignment, random); unit != kNone)
        assignment[unit] = to;
  }

  void vacate(Assignment &assignment, DeviceId from, DeviceId to) const {
    for (UnitId unit = 0; unit < units.size(); ++unit)
      if (assignment[unit] == from && units.mayUse(unit, to))
        assignment[unit] = to;
  }

  const Units &units;
  Random &random;
  Region region;
};

} // namespace

Candidate refine(const Units &units, Candidate present, int stepsInFlight, int64_t trials,
                 Random &random) {
  Refiner refiner(units, random);
  // It ends early once a third of the trials in a row have gained nothing to speak of.
  for (int64_t trial = 0, gainedAt = 0; trial < trials && trial - gainedAt <= trials / 3; ++trial) {
    Assignment changed = refiner.change(present);
    if (changed == present.assignment)
      continue;
    Candidate next(units, std::move(changed), stepsInFlight);
    if (next.overflow < present.overflow || next.cost < 0.9999 * present.cost)
      gainedAt = next.isBetterThan(present) ? trial : gainedAt;
    if (next.isBetterThan(present))
      present = std::move(next);
  }
  return present;
}

} // namespace dtf::planner
