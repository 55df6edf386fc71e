#include "dtf/Planner/CostModel.h"

#include <algorithm>
#include <iomanip>

namespace dtf::planner {

// Round figures for a cluster that nobody has described: a few cores, a data centre's GPU on PCIe,
// and 10 Gbit/s between tasks.
static constexpr Speed kTypicalCpu{1e11, 1.5e11, 6e10, 5e8, 5e10, 2e10, 16 << 20, 3e-7};
static constexpr Speed kTypicalGpu{2e13, 5e12, 5e12, 1e11, 3e12, 1.5e12, 32 << 20, 5e-6};
static constexpr Link kTypicalNetwork{1.25e9, 1e-4, 1 / 2e9, 5e-6};
static constexpr Link kTypicalBus{1.2e10, 1e-5, 0, 2e-6};

std::string formatSeconds(double seconds) {
  auto [scaled, unit] = seconds < 1e-3 ? std::pair(seconds * 1e6, " us")
                        : seconds < 1  ? std::pair(seconds * 1e3, " ms")
                                       : std::pair(seconds, " s");
  return strCat(std::fixed, std::setprecision(scaled < 10 ? 2 : 1), scaled, unit);
}

Work &Work::operator+=(const Work &other) {
  flops += other.flops;
  convolutionFlops += other.convolutionFlops;
  byteFlops += other.byteFlops;
  bfloatFlops += other.bfloatFlops;
  elementOps += other.elementOps;
  draws += other.draws;
  bytes += other.bytes;
  launches += other.launches;
  weightBytes += other.weightBytes;
  allWeightBytes = std::max(allWeightBytes, other.allWeightBytes);
  return *this;
}

static double figureOr(const Figures &figures, const std::string &name, double usual) {
  auto found = figures.find(name);
  return found == figures.end() ? usual : found->second;
}

Speed Speed::of(const TaskSpec &task, std::string_view type) {
  Speed usual = type == "GPU" ? kTypicalGpu : kTypicalCpu;
  auto described = task.speeds.find(type == "GPU" ? "gpu" : "cpu");
  if (described == task.speeds.end())
    return usual;
  const Figures &given = described->second;
  // Who gives one figure of a pair means the other to follow it.
  double flops = figureOr(given, "flops", usual.flops);
  double bandwidth = figureOr(given, "memory_bandwidth", usual.memoryBandwidth);
  return {
      flops,
      figureOr(given, "convolution_flops", flops * usual.convolutionFlops / usual.flops),
      figureOr(given, "element_ops", flops * usual.elementOps / usual.flops),
      figureOr(given, "draws", flops * usual.draws / usual.flops),
      figureOr(given, "cache_bandwidth", bandwidth * usual.cacheBandwidth / usual.memoryBandwidth),
      bandwidth,
      figureOr(given, "cache_bytes", usual.cacheBytes),
      figureOr(given, "overhead", usual.overhead),
      figureOr(given, "weight_bandwidth", bandwidth),
      figureOr(given, "host_bandwidth", HUGE_VAL),
      figureOr(given, "int8_flops", flops),
      figureOr(given, "bf16_flops", flops)};
}

double Speed::secondsFor(const Work &work) const {
  double cached = std::min(work.bytes, cacheBytes);
  double moving = (cached / cacheBandwidth) + ((work.bytes - cached) / memoryBandwidth);
  // A loop computes while its data is on the way.
  double computing = (work.flops / flops) + (work.convolutionFlops / convolutionFlops) +
                     (work.byteFlops / byteFlops) + (work.bfloatFlops / bfloatFlops) +
                     (work.draws / draws) + std::max(work.elementOps / elementOps, moving);
  double streaming =
      work.weightBytes / (streamedBytesOf(work) > 0 ? weightBandwidth : cacheBandwidth);
  return (work.launches * overhead) + std::max(computing, streaming);
}

static Link describedLink(const Figures &given, const Link &usual) {
  double bandwidth = figureOr(given, "bandwidth", usual.bandwidth);
  // The ends of a link keep up with it.
  double copying = figureOr(given, "copy_bandwidth", std::max(bandwidth, 1 / usual.secondsPerByte));
  double latency = figureOr(given, "latency", usual.latency);
  return {bandwidth, latency, 1 / copying,
          figureOr(given, "overhead", std::min(usual.secondsPerMessage, latency / 2))};
}

Link Link::between(const TaskSpec &from, const TaskSpec &to) {
  if (from.links.empty() && to.links.empty())
    return kTypicalNetwork;
  for (const auto &[own, key] : {std::pair(&from, to.id.key()),
                                 {&to, from.id.key()},
                                 {&from, to.id.job},
                                 {&to, from.id.job}})
    if (auto found = own->links.find(key); found != own->links.end())
      return describedLink(found->second, kTypicalNetwork);
  // Each speaks of its own way into the network, and the slower one sets the pace.
  std::optional<Link> slowest;
  for (const TaskSpec *task : {&from, &to})
    if (auto found = task->links.find("*"); found != task->links.end())
      if (Link link = describedLink(found->second, kTypicalNetwork);
          !slowest || link.bandwidth < slowest->bandwidth)
        slowest = link;
  return slowest.value_or(kTypicalNetwork);
}

double Machine::secondsFor(std::span<const Transfer> round) const {
  std::vector<double> sending(devices.size()), receiving(devices.size()), copying(devices.size());
  double latency = 0, busiest = 0;
  for (const auto &[from, to, bytes] : round) {
    if (from == to)
      continue;
    const Link &way = link(from, to);
    latency = std::max(latency, way.latency);
    busiest = std::max(
        {busiest, sending[from] += bytes / way.bandwidth, receiving[to] += bytes / way.bandwidth});
    for (DeviceId end : {from, to})
      if (devices[end].copies)
        busiest =
            std::max(busiest, copying[end] += way.secondsPerMessage + (bytes * way.secondsPerByte));
  }
  return latency + busiest;
}

/// Between a task's memory and one of its GPUs.
static Link busOf(const TaskSpec &task) {
  auto described = task.links.find("gpu");
  return described == task.links.end() ? kTypicalBus
                                       : describedLink(described->second, kTypicalBus);
}

/// A tensor goes through the hosts' memory, whole, on its way to or from a GPU.
static Link followedBy(const Link &first, const Link &second) {
  return {1 / ((1 / first.bandwidth) + (1 / second.bandwidth)), first.latency + second.latency,
          std::max(first.secondsPerByte, second.secondsPerByte),
          std::max(first.secondsPerMessage, second.secondsPerMessage)};
}

bool shareHost(const TaskSpec &one, const TaskSpec &other) {
  auto hostOf = [](const TaskSpec &task) {
    return task.address.substr(0, task.address.rfind(':'));
  };
  return hostOf(one) == hostOf(other);
}

CostModel::CostModel(const Cluster &cluster, const TaskId &caller) {
  for (const TaskSpec &task : cluster.tasks()) {
    for (int gpu = -1; gpu < task.gpus; ++gpu) {
      bool isCpu = gpu < 0;
      const DeviceName &name =
          names.emplace_back(DeviceName::of(task.id, isCpu ? "CPU" : "GPU", std::max(gpu, 0)));
      Speed speed = Speed::of(task, *name.type);
      auto kind = static_cast<int32_t>(std::ranges::find(speeds, speed) - speeds.begin());
      if (kind == std::ssize(speeds))
        speeds.push_back(speed);
      auto memory = static_cast<double>(isCpu ? task.memory : task.gpuMemory);
      ids[name] = hardware.size();
      hardware.devices.push_back({name.str(), kind,
                                  static_cast<int32_t>(&task - cluster.tasks().data()),
                                  memory > 0 ? memory : HUGE_VAL, isCpu});
      if (isCpu && speed.hostBandwidth < HUGE_VAL) {
        const TaskSpec &first = *std::ranges::find_if(
            cluster.tasks(), [&](const TaskSpec &other) { return shareHost(task, other); });
        hardware.devices.back().host = idOf(DeviceName::of(first.id, "CPU", 0));
        hardware.devices.back().hostBandwidth = speed.hostBandwidth;
      }
    }
  }
  hardware.caller = idOf(DeviceName::of(caller, "CPU", 0));

  for (const Device &from : hardware.devices) {
    for (const Device &to : hardware.devices) {
      const TaskSpec &source = cluster.tasks()[from.task];
      const TaskSpec &target = cluster.tasks()[to.task];
      Link link = from.task == to.task ? Link() : Link::between(source, target);
      if (&from != &to && !from.copies)
        link = followedBy(busOf(source), link);
      if (&from != &to && !to.copies)
        link = followedBy(link, busOf(target));
      hardware.links.push_back(link);
    }
  }
}

DeviceId CostModel::idOf(const DeviceName &name) const {
  return ids.at(name.type == "GPU" ? name : DeviceName::of(name.taskId(), "CPU", 0));
}

int32_t CostModel::kindLike(const DeviceName &name) const {
  if (auto found = ids.find(name); found != ids.end())
    return hardware.devices[found->second].kind;
  auto alike = std::ranges::find(names, name.type, &DeviceName::type);
  return alike == names.end() ? 0 : hardware.devices[alike - names.begin()].kind;
}

std::vector<float> CostModel::secondsByKind(const Work &work) const {
  std::vector<float> seconds;
  seconds.reserve(speeds.size());
  for (const Speed &speed : speeds)
    seconds.push_back(static_cast<float>(speed.secondsFor(work)));
  return seconds;
}

} // namespace dtf::planner
