#include "dtf/Planner/Simulator.h"

#include "Routes.h"

#include <algorithm>
#include <queue>

namespace dtf::planner {
namespace {

using CopyId = Routes::CopyId;

/// The runtime does shorter work at once, ahead of what waits for a thread.
constexpr double kSmallSeconds = 1e-5;
/// Bounds the nodes that one prediction runs. Beyond it, fewer steps in flight stand for all.
constexpr size_t kMaxRuns = 1'500'000;
/// Of steps in flight. The first round fills the pipeline, and the last drains it.
constexpr int kRounds = 4;
/// How many times as long a device takes while it lags: it all but stands still.
constexpr double kLag = 1000;

template <typename T>
using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

class Simulation {
public:
  Simulation(const Graph &graph, const Machine &machine, const Routes &routes,
             const Placement &placement, int window)
      : usage(machine.size()), graph(graph), machine(machine), routes(routes), slots(window),
        devices(machine.size()), timings(graph.nodes.size()), finishes(graph.nodes.size()),
        lives(routes.copies.size()) {
    for (DeviceId device : routes.deviceOfNode)
      devices[device].hasNodes = usage[device].isUsed = true;
    for (const Resident &resident : graph.residents) {
      usage[placement[resident.group]].isUsed = true;
      allocate(placement[resident.group], resident.bytes * (resident.isPerStep ? window : 1));
    }
  }

  void delay(DeviceId device) { devices[device].slowness = kLag; }

  /// Returns the time at which each step ended, in order.
  std::vector<double> run(int steps) {
    totalSteps = steps;
    while (begunSteps < std::min<int>(steps, std::ssize(slots)))
      beginStep(begunSteps);
    while (!events.empty()) {
      Event event = events.top();
      events.pop();
      now = event.time;
      handle(event);
      // All that happens at one moment is known before a device chooses.
      if (events.empty() || events.top().time > now)
        for (; !stirred.empty(); stirred.pop_back())
          startNext(stirred.back());
    }
    return std::move(ends);
  }

  /// These two are about a run of one step.
  std::vector<Prediction::Leg> criticalPath() const {
    std::vector<Prediction::Leg> path;
    for (NodeId node = slots[0].lastNode; node != kNone; node = timings[node].cause)
      path.push_back({node, timings[node].start, timings[node].end, timings[node].awaited});
    std::ranges::reverse(path);
    return path;
  }
  bool isAliveAtPeak(CopyId copy) const {
    uint64_t peak = devices[routes.copies[copy].device].peakTick;
    return lives[copy].born <= peak && peak < lives[copy].died;
  }

  std::vector<Prediction::Usage> usage;

private:
  enum class Kind : uint8_t { Wake, Finish, Depart, Arrive, EndStep };
  struct Event {
    double time;
    uint64_t tick;
    Kind kind;
    int32_t slot, subject;

    bool operator>(const Event &other) const {
      return time != other.time ? time > other.time : tick > other.tick;
    }
  };
  struct Ready {
    /// The step, whether the node is large, and its place in the graph or in the queue.
    uint64_t rank;
    int32_t slot;
    NodeId node;

    bool operator>(const Ready &other) const { return rank > other.rank; }
  };
  struct DeviceState {
    bool hasNodes = false, isRunning = false;
    NodeId latest = kNone;
    double slowness = 1;
    double freeAt = 0, sendsUntil = 0, receivesUntil = 0, streamsUntil = 0;
    double sendSeconds = 0, receiveSeconds = 0, liveBytes = 0;
    uint64_t peakTick = 0;
    MinHeap<Ready> ready;
  };
  struct Slot {
    int step = 0;
    std::vector<int32_t> inputsLeft, usesLeft;
    size_t nodesLeft = 0;
    double end = 0;
    NodeId lastNode = kNone;
  };
  struct Timing {
    double readyAt = 0, start = 0, end = 0;
    NodeId cause = kNone;
    ValueId awaited = kNone;
  };
  struct Life {
    uint64_t born = UINT64_MAX, died = UINT64_MAX;
  };

  void post(double time, Kind kind, int32_t slot, int32_t subject) {
    events.push({time, ++tick, kind, slot, subject});
  }

  void handle(const Event &event) {
    switch (event.kind) {
    case Kind::Wake:
      return arriveAt(event.slot, event.subject, kNone);
    case Kind::Finish:
      return finish(event.slot, event.subject);
    case Kind::Depart:
      return depart(event.subject);
    case Kind::Arrive:
      release(event.slot, routes.copies[event.subject].value);
      return deliver(event.slot, event.subject);
    case Kind::EndStep:
      ends.push_back(now);
      if (begunSteps < totalSteps)
        beginStep(event.slot);
    }
  }

  double secondsOf(NodeId node) const {
    return graph.nodes[node].seconds[machine.devices[routes.deviceOfNode[node]].kind];
  }

  /// Another task hears from the caller that a step begins, and tells it when its share has ended.
  bool isRemote(DeviceId device) const {
    return machine.devices[device].task != machine.devices[machine.caller].task;
  }

  void beginStep(int32_t index) {
    Slot &slot = slots[index];
    slot.step = begunSteps++;
    slot.nodesLeft = graph.nodes.size();
    slot.end = now;
    slot.usesLeft.resize(routes.copies.size());
    std::ranges::transform(routes.copies, slot.usesLeft.begin(), &Routes::Copy::uses);
    slot.inputsLeft.resize(graph.nodes.size());
    for (DeviceId device = 0; device < machine.size(); ++device)
      if (devices[device].hasNodes && isRemote(device))
        for (DeviceId end : {device, machine.caller})
          spend(end, machine.link(machine.caller, device).secondsPerMessage);
    for (NodeId node = 0; node < std::ssize(graph.nodes); ++node) {
      slot.inputsLeft[node] = std::max<int32_t>(std::ssize(routes.inputs[node]), 1);
      DeviceId device = routes.deviceOfNode[node];
      if (routes.inputs[node].empty())
        post(now + (isRemote(device) ? machine.link(machine.caller, device).latency : 0),
             Kind::Wake, index, node);
    }
    for (auto [node, heir] : graph.carried)
      slot.inputsLeft[heir] += finishes[node] < slot.step;
    if (graph.nodes.empty())
      post(now, Kind::EndStep, index, 0);
  }

  void spend(DeviceId device, double seconds) {
    if (!machine.devices[device].copies)
      return;
    devices[device].freeAt = std::max(devices[device].freeAt, now) + seconds;
    usage[device].busySeconds += seconds;
  }

  void allocate(DeviceId device, double bytes) {
    devices[device].liveBytes += bytes;
    if (devices[device].liveBytes > usage[device].peakBytes) {
      usage[device].peakBytes = devices[device].liveBytes;
      devices[device].peakTick = ++tick;
    }
  }

  double allocationOf(CopyId copy) const {
    const Value &value = graph.values[routes.copies[copy].value];
    bool isOwn = copy != routes.copies[copy].value || value.storage == Value::Storage::Temporary ||
                 value.storage == Value::Storage::Kept;
    return isOwn ? value.allocation : 0;
  }

  void create(CopyId copy) {
    if (double bytes = allocationOf(copy); bytes > 0) {
      lives[copy].born = ++tick;
      allocate(routes.copies[copy].device, bytes);
    }
  }

  /// Ends the life of the input that `output` is written over, if the runtime would do that.
  void overwrite(int32_t slot, NodeId node, CopyId output) {
    ValueId input = graph.values[output].overwrites;
    if (input == kNone)
      return;
    std::vector<int32_t> &usesLeft = slots[slot].usesLeft;
    CopyId copy = *std::ranges::find(routes.inputs[node], input,
                                     [&](CopyId each) { return routes.copies[each].value; });
    while (usesLeft[copy] == 1 && routes.copies[copy].views != kNone)
      copy = routes.copies[copy].views;
    if (usesLeft[copy] == 1 && allocationOf(copy) == allocationOf(output)) {
      release(slot, copy);
      // The node's end must not release it again.
      usesLeft[copy] = INT32_MAX;
    }
  }

  void release(int32_t slot, CopyId copy) {
    for (; copy != kNone && --slots[slot].usesLeft[copy] == 0; copy = routes.copies[copy].views) {
      if (graph.values[routes.copies[copy].value].storage == Value::Storage::Kept &&
          copy == routes.copies[copy].value)
        return;
      devices[routes.copies[copy].device].liveBytes -= allocationOf(copy);
      lives[copy].died = ++tick;
    }
  }

  void arriveAt(int32_t slot, NodeId node, CopyId input) {
    if (--slots[slot].inputsLeft[node] > 0)
      return;
    ValueId value = input == kNone ? kNone : routes.copies[input].value;
    timings[node] = {.readyAt = now,
                     .cause = value == kNone ? kNone : graph.values[value].producer,
                     .awaited = value == input ? kNone : value};
    uint64_t isLarge = secondsOf(node) > kSmallSeconds;
    uint64_t rank = (static_cast<uint64_t>(slots[slot].step) << 41) | (isLarge << 40) |
                    (graph.keepsOrder ? node : ++tick);
    devices[routes.deviceOfNode[node]].ready.push({rank, slot, node});
    stirred.push_back(routes.deviceOfNode[node]);
  }

  void deliver(int32_t slot, CopyId copy) {
    for (NodeId reader : routes.readers[copy])
      arriveAt(slot, reader, copy);
  }

  void startNext(DeviceId id) {
    DeviceState &device = devices[id];
    if (device.isRunning || device.ready.empty())
      return;
    auto [rank, slot, node] = device.ready.top();
    device.ready.pop();
    Timing &timing = timings[node];
    if (timing.readyAt < now && device.latest != kNone)
      timing = {.cause = device.latest};
    timing.start = std::max(now, device.freeAt);
    device.freeAt = timing.start + (device.slowness * secondsOf(node));
    if (const Device &own = machine.devices[id];
        own.hostBandwidth < HUGE_VAL && graph.nodes[node].streamedBytes > 0) {
      double &until = devices[own.host].streamsUntil;
      until = std::max(until, timing.start) + (graph.nodes[node].streamedBytes / own.hostBandwidth);
      device.freeAt = std::max(device.freeAt, until);
    }
    device.isRunning = true;
    device.latest = node;
    usage[id].busySeconds += secondsOf(node);
    for (CopyId output : routes.outputs[node]) {
      overwrite(slot, node, output);
      create(output);
    }
    post(device.freeAt, Kind::Finish, slot, node);
  }

  void finish(int32_t index, NodeId node) {
    DeviceId id = routes.deviceOfNode[node];
    // Copying has taken some of its time meanwhile.
    if (devices[id].freeAt > now)
      return post(devices[id].freeAt, Kind::Finish, index, node);
    devices[id].isRunning = false;
    stirred.push_back(id);
    timings[node].end = now;
    Slot &slot = slots[index];
    for (CopyId output : routes.outputs[node]) {
      ++slot.usesLeft[output];
      for (CopyId copy = routes.copies[output].next; copy != kNone; copy = routes.copies[copy].next)
        send(index, copy);
      deliver(index, output);
      release(index, output);
    }
    for (CopyId input : routes.inputs[node])
      release(index, input);
    // Steps may overtake each other, so it is the count that lets the next one in.
    ++finishes[node];
    for (NodeId heir : routes.heirs[node])
      if (auto next = std::ranges::find(slots, finishes[node], &Slot::step); next != slots.end())
        arriveAt(static_cast<int32_t>(next - slots.begin()), heir, kNone);

    if (double known = now + (isRemote(id) ? machine.link(id, machine.caller).latency : 0);
        known >= slot.end) {
      slot.end = known;
      slot.lastNode = node;
    }
    if (--slot.nodesLeft == 0)
      post(slot.end, Kind::EndStep, index, 0);
  }

  bool costsItsSender(CopyId copy) const {
    return !machine.broadcasts || routes.copies[routes.copies[copy].value].next == copy;
  }

  void send(int32_t slot, CopyId copy) {
    const Value &value = graph.values[routes.copies[copy].value];
    DeviceId source = routes.deviceOfNode[value.producer];
    DeviceId target = routes.copies[copy].device;
    const Link &link = machine.link(source, target);
    DeviceState &from = devices[source], &to = devices[target];
    double seconds = value.times * value.bytes / link.bandwidth;
    double start = std::max({now, costsItsSender(copy) ? from.sendsUntil : 0, to.receivesUntil});
    if (costsItsSender(copy)) {
      from.sendsUntil = start + seconds;
      usage[source].linkSeconds = std::max(usage[source].linkSeconds, from.sendSeconds += seconds);
    }
    to.receivesUntil = start + seconds;
    usage[target].linkSeconds = std::max(usage[target].linkSeconds, to.receiveSeconds += seconds);
    post(start, Kind::Depart, slot, copy);
    post(start + seconds + (std::max(value.times, 1.0) * link.latency), Kind::Arrive, slot, copy);
  }

  void depart(CopyId copy) {
    const Value &value = graph.values[routes.copies[copy].value];
    DeviceId source = routes.deviceOfNode[value.producer];
    const Link &link = machine.link(source, routes.copies[copy].device);
    double seconds = value.times * (link.secondsPerMessage + (value.bytes * link.secondsPerByte));
    if (costsItsSender(copy))
      spend(source, seconds);
    spend(routes.copies[copy].device, seconds);
    create(copy);
  }

  const Graph &graph;
  const Machine &machine;
  const Routes &routes;
  std::vector<Slot> slots;
  std::vector<DeviceState> devices;
  std::vector<Timing> timings;
  /// How often each node has run.
  std::vector<int> finishes;
  std::vector<Life> lives;
  MinHeap<Event> events;
  std::vector<DeviceId> stirred;
  std::vector<double> ends;
  double now = 0;
  /// Orders all that happens, even at one time.
  uint64_t tick = 0;
  int begunSteps = 0, totalSteps = 0;
};

} // namespace

static int windowFor(const Graph &graph, int stepsInFlight) {
  return std::clamp<int>(kMaxRuns / kRounds / (graph.nodes.size() + 1), 1, stepsInFlight);
}

Prediction simulate(const Graph &graph, const Machine &machine, const Placement &placement,
                    int stepsInFlight) {
  Routes routes(graph, placement);
  Simulation alone(graph, machine, routes, placement, 1);
  double latency = alone.run(1).front();
  Prediction prediction{latency, latency, std::move(alone.usage), alone.criticalPath()};
  double bottleneck = 0;
  for (const Prediction::Usage &device : prediction.devices)
    bottleneck = std::max({bottleneck, device.busySeconds, device.linkSeconds});
  if (stepsInFlight == kUnboundedSteps)
    prediction.period = bottleneck;
  if (stepsInFlight <= 1)
    return prediction;

  int window = windowFor(graph, stepsInFlight);
  Simulation pipelined(graph, machine, routes, placement, window);
  std::vector<double> ends = pipelined.run(kRounds * window);
  double roundSeconds = (ends[((kRounds - 1) * window) - 1] - ends[window - 1]) / (kRounds - 2);
  prediction.period = std::max(bottleneck, roundSeconds / stepsInFlight);
  for (DeviceId device = 0; device < machine.size(); ++device)
    prediction.devices[device].peakBytes = pipelined.usage[device].peakBytes;
  return prediction;
}

std::vector<double> peaksUnderDelays(const Graph &graph, const Machine &machine,
                                     const Placement &placement, int stepsInFlight) {
  constexpr int maxBits = 3;
  Routes routes(graph, placement);
  int window = windowFor(graph, std::max(stepsInFlight, 1));
  std::vector<double> peaks(machine.size());
  // By the bits of their numbers, each of two devices nearby gets to lag behind the other.
  for (int bit = 0; bit < maxBits && (machine.size() - 1) >> bit > 0; ++bit) {
    for (int lagging : {0, 1}) {
      Simulation simulation(graph, machine, routes, placement, window);
      for (DeviceId device = 0; device < machine.size(); ++device)
        if (((device >> bit) & 1) == lagging)
          simulation.delay(device);
      simulation.run(window > 1 ? 2 * window : 1);
      for (DeviceId device = 0; device < machine.size(); ++device)
        peaks[device] = std::max(peaks[device], simulation.usage[device].peakBytes);
    }
  }
  return peaks;
}

std::vector<std::pair<std::string, double>> tensorsAtPeak(const Graph &graph,
                                                          const Machine &machine,
                                                          const Placement &placement,
                                                          DeviceId device) {
  Routes routes(graph, placement);
  Simulation simulation(graph, machine, routes, placement, 1);
  simulation.run(1);
  std::vector<std::pair<std::string, double>> tensors;
  for (const Resident &resident : graph.residents)
    if (placement[resident.group] == device)
      tensors.emplace_back(resident.name, resident.bytes);
  for (CopyId copy = 0; copy < std::ssize(routes.copies); ++copy)
    if (const Value &value = graph.values[routes.copies[copy].value];
        routes.copies[copy].device == device && simulation.isAliveAtPeak(copy))
      tensors.emplace_back(graph.nodes[value.producer].name, value.allocation);
  std::ranges::stable_sort(tensors, std::greater(), &std::pair<std::string, double>::second);
  return tensors;
}

} // namespace dtf::planner
