// Quick constructions give starts, annealing balances them, and the simulator judges and refines.

#include "dtf/Planner/Planner.h"

#include "Searches.h"

#include "dtf/Planner/Trace.h"

#include <numeric>

namespace dtf::planner {
namespace {

// Bounds on each search's work, in visits to a node, a unit or a net. Annealing takes much for
// each unit up to a bound, and then little.
constexpr int64_t kAnnealingPerUnit = 200'000, kAnnealing = 24'000'000,
                  kLeastAnnealingPerUnit = 2000;
constexpr int kAnnealingRuns = 8;
constexpr int64_t kMaxOrdering = 2'000'000, kMaxOrders = 24;
constexpr int64_t kTrialsPerUnit = 30, kRefining = 4'000'000, kMinTrials = 200;
/// How often the estimates of memory are corrected by what the simulator finds.
constexpr int kMaxRounds = 4;

class Search {
public:
  Search(const Graph &graph, const Machine &machine, int stepsInFlight)
      : units(graph, machine), machine(machine), stepsInFlight(stepsInFlight) {
    for (const Device &device : machine.devices)
      room.push_back(device.memory);
  }

  Plan run() {
    consider(allOn(machine.caller));
    if (hasChoices() && !isTooSmallToShare()) {
      chain = chainOfDevices();
      consider(allOn(chain.front()));
      consider(followingPins());
      for (int round = 0; round < kMaxRounds; ++round)
        if (!tightenRoom(searchOnce(round)))
          break;
      best = refine(units, *best, stepsInFlight, trials(), random);
    }
    return {units.placementOf(best->assignment), std::move(best->prediction)};
  }

private:
  bool hasChoices() const {
    for (UnitId unit = 0; unit < units.size(); ++unit)
      if (!units.isFixed(unit))
        return true;
    return false;
  }

  /// Whether the whole step on the caller takes less than any one message would.
  bool isTooSmallToShare() const {
    for (DeviceId device = 0; device < machine.size(); ++device) {
      const Link &link = machine.link(machine.caller, device);
      double least = stepsInFlight == 1 ? link.latency : link.secondsPerMessage;
      if (device != machine.caller && least < best->prediction.period)
        return false;
    }
    return best->overflow == 0;
  }

  Assignment allOn(DeviceId device) const {
    Assignment assignment;
    for (UnitId unit = 0; unit < units.size(); ++unit)
      assignment.push_back(units.nearest(unit, device));
    return assignment;
  }

  /// Each unit goes with the state that it reads, if that is placed, or else with its largest
  /// input.
  Assignment followingPins() const {
    Assignment assignment = allOn(machine.caller);
    for (UnitId unit : programOrder(units)) {
      std::span<const int32_t> nets = units.read[unit];
      auto strongest = std::ranges::max_element(nets, {}, [&](int32_t net) {
        return std::pair(units.isFixed(units.nets[net].source) ? units.nets[net].memory : 0,
                         units.nets[net].bytes);
      });
      if (strongest != nets.end())
        assignment[unit] = units.nearest(unit, assignment[units.nets[*strongest].source]);
    }
    return assignment;
  }

  /// The devices in the order in which a pipeline would best take them: each next one is that which
  /// an equal share of the work and a typical value would take the least time to get through.
  std::vector<DeviceId> chainOfDevices() const {
    std::vector<double> shares(machine.size());
    for (DeviceId device = 0; device < machine.size(); ++device)
      for (UnitId unit = 0; unit < units.size(); ++unit)
        shares[device] += units.secondsOn(unit, device) / machine.size();
    double bytes = 0;
    for (const Units::Net &net : units.nets)
      bytes += net.bytes / static_cast<double>(units.nets.size());

    std::vector<DeviceId> order, left(machine.size());
    std::iota(left.begin(), left.end(), 0);
    while (!left.empty()) {
      DeviceId latest = order.empty() ? machine.caller : order.back();
      auto next = std::ranges::min_element(left, {}, [&](DeviceId device) {
        // Speeds that differ by no more than a measurement does are no reason to leave the caller.
        return (device == machine.caller ? 0.8 : 1) * shares[device] +
               machine.link(latest, device).secondsFor(bytes);
      });
      order.push_back(*next);
      left.erase(next);
    }
    return order;
  }

  Candidate consider(Assignment assignment) {
    Candidate candidate(units, std::move(assignment), stepsInFlight);
    if (!best || candidate.isBetterThan(*best))
      best = candidate;
    return candidate;
  }

  /// The stages for as many orders as there is time for, the best balanced first.
  std::vector<Assignment> findStages(Order &bestOrder) {
    int64_t size = std::ssize(units.graph.nodes) + (int64_t{1000} * machine.size());
    std::vector<std::pair<Balance, Assignment>> found;
    for (int64_t index = 0; index < std::clamp<int64_t>(kMaxOrdering / size, 3, kMaxOrders);
         ++index) {
      Order order = index == 0       ? programOrder(units)
                    : index % 3 == 1 ? growingOrder(units, random)
                                     : depthFirstOrder(units, random);
      // The slowest device may suit the first stage better than the last.
      std::vector<DeviceId> devices = chain;
      if (index % 2 == 1 && index > 2)
        std::rotate(devices.begin(), devices.end() - 1, devices.end());
      Assignment stages = splitIntoStages(units, order, devices, room, Goal::Bottleneck);
      Balance balance = balanceOf(units, stages, room);
      auto place =
          std::ranges::upper_bound(found, balance, {}, &decltype(found)::value_type::first);
      if (place == found.begin())
        bestOrder = std::move(order);
      found.emplace(place, balance, std::move(stages));
    }
    std::vector<Assignment> ranked;
    for (auto &[balance, stages] : found)
      if (ranked.empty() || stages != ranked.back())
        ranked.push_back(std::move(stages));
    return ranked;
  }

  /// Returns the fastest candidate that the estimates of memory would have let through.
  std::optional<Candidate> searchOnce(int round) {
    std::optional<Candidate> fastest;
    auto offer = [&](Assignment assignment) {
      bool seemsToFit = balanceOf(units, assignment, room).excess == 0;
      if (Candidate candidate = consider(std::move(assignment));
          seemsToFit && (!fastest || candidate.cost < fastest->cost))
        fastest = std::move(candidate);
    };

    Order order;
    std::vector<Assignment> stages = findStages(order);
    offer(stages.front());
    offer(splitIntoStages(units, order, chain, room, Goal::Total));
    for (size_t count = 2; count < 2 * chain.size(); count *= 2) {
      std::span<const DeviceId> devices(chain.data(), std::min(count, chain.size()));
      offer(scheduleByList(units, devices, room));
      if (count < chain.size())
        offer(splitIntoStages(units, order, devices, room, Goal::Bottleneck));
    }

    // Balance matters less to one step on its own, and there is less to balance on few devices.
    int64_t work = std::clamp(kAnnealing, kLeastAnnealingPerUnit * units.size(),
                              kAnnealingPerUnit * units.size()) /
                   (stepsInFlight == 1 || round > 0 ? 8 : 1) * std::min(machine.size(), 4) / 4;
    int runs = std::clamp<int>(work / (int64_t{5000} * units.size()), 1, kAnnealingRuns);
    for (int run = 0; run < runs; ++run)
      offer(anneal(units, stages[run % stages.size()], room, work / runs, random));
    return fastest;
  }

  /// Where a plan has needed more than its estimate, there is that much less room next time.
  bool tightenRoom(const std::optional<Candidate> &fastest) {
    if (!fastest || fastest->overflow == 0)
      return false;
    std::vector<double> estimates = memoryOf(units, fastest->assignment);
    for (DeviceId device = 0; device < machine.size(); ++device) {
      double peak = fastest->prediction.devices[device].peakBytes;
      double cap = machine.devices[device].memory;
      double fitting =
          std::max(estimates[device] - (peak - cap), estimates[device] * cap / peak / 2);
      if (peak > cap)
        room[device] = std::min(room[device], std::max(0.98 * fitting, 1.0));
      else if (peak > 0)
        room[device] = std::min(room[device], std::max(estimates[device] + (cap - peak), 1.0));
    }
    return true;
  }

  int64_t trials() const {
    // A pipeline's prediction runs four rounds of steps.
    int64_t runs =
        std::ssize(units.graph.nodes) * (stepsInFlight > 1 ? 1 + (4 * stepsInFlight) : 1) +
        machine.size();
    int64_t affordable = std::max(kRefining / runs, std::min(kMinTrials, 8 * kRefining / runs));
    return std::min(kTrialsPerUnit * units.size(), affordable) * (best->overflow > 0 ? 2 : 1);
  }

  Units units;
  const Machine &machine;
  int stepsInFlight;
  Random random;
  std::vector<DeviceId> chain;
  std::vector<double> room;
  std::optional<Candidate> best;
};

std::string exactly(double bytes) {
  auto count = static_cast<uint64_t>(std::min(std::ceil(bytes), 0x1p63));
  return count < 1024 ? strCat(count, " bytes")
                      : strCat(count, " bytes (", formatBytes(count), ")");
}

} // namespace

Plan plan(const Graph &graph, const Machine &machine, int stepsInFlight) {
  return Search(graph, machine, stepsInFlight).run();
}

double overflowOf(const Prediction &prediction, const Machine &machine) {
  double overflow = 0;
  for (DeviceId device = 0; device < machine.size(); ++device)
    overflow +=
        std::max(prediction.devices[device].peakBytes - machine.devices[device].memory, 0.0);
  return overflow;
}

std::vector<std::string> explainOverflow(const Graph &graph, const Machine &machine,
                                         const Plan &plan) {
  constexpr size_t maxDevices = 3, maxTensors = 5;
  auto excessOf = [&](DeviceId device) {
    return plan.prediction.devices[device].peakBytes - machine.devices[device].memory;
  };
  std::vector<DeviceId> devices(machine.size());
  std::iota(devices.begin(), devices.end(), 0);
  std::erase_if(devices, [&](DeviceId device) { return excessOf(device) <= 0; });
  std::ranges::stable_sort(devices, std::greater(), excessOf);
  devices.resize(std::min(devices.size(), maxDevices));

  std::vector<std::string> lines{strCat("found no placement that fits: the closest is over by ",
                                        exactly(overflowOf(plan.prediction, machine)))};
  for (DeviceId device : devices) {
    std::vector<std::string> largest;
    for (const auto &[name, bytes] : tensorsAtPeak(graph, machine, plan.placement, device))
      largest.push_back(strCat(keyOfNode(name), " (", formatBytes(std::min(bytes, 0x1p63)), ")"));
    lines.push_back(strCat(machine.devices[device].name, " needs ",
                           exactly(plan.prediction.devices[device].peakBytes), ", but has ",
                           exactly(machine.devices[device].memory), "; its largest tensors are ",
                           strJoin(largest, ", ", maxTensors)));
  }
  return lines;
}

} // namespace dtf::planner
