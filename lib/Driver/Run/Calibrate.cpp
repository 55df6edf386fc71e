// --calibrate: times probes on each device and link in turn, and writes a cluster file.

#include "LoadedProgram.h"
#include "LocalCluster.h"
#include "Modes.h"
#include "Probes.h"
#include "Terminal.h"

#include "dtf/Planner/Calibration.h"
#include "dtf/Support/Files.h"
#include "dtf/Training/StateClient.h"

#include <nlohmann/json.hpp>

namespace dtf {
namespace {

/// A timing is the median of so many runs, each at least this long.
constexpr int kRepeats = 5;
constexpr double kLeastSeconds = 0.02;
/// Beyond so many tasks, each one's links are taken to be alike.
constexpr size_t kMaxTasksForAllPairs = 8;

using planner::roundedFigure;

class Calibration {
public:
  Calibration(Session &session, const RunFlags &given)
      : session(session), client(session, given.space, given.run) {
    flags.run = given.run;
    flags.space = given.space;
    for (const char *name : {"tf32", "cuda-home"})
      if (std::string value = given.compiler.valueOf(name); !value.empty())
        flags.compiler.set(name, value);
    flags.isQuiet = given.isQuiet;
  }

  Result<Cluster> run() {
    std::vector<TaskSpec> tasks = session.cluster().tasks();
    for (TaskSpec &task : tasks)
      DTF_TRY(measureDevices(task).within("cannot calibrate task ", task.id.key()));
    planner::levelAlike(tasks);
    DTF_TRY(measureHosts(tasks));
    bool takesAll = tasks.size() <= kMaxTasksForAllPairs;
    for (size_t index = 0; index < tasks.size(); ++index) {
      size_t first = takesAll ? index + 1 : distantFrom(tasks, index);
      for (size_t other = first; other < (takesAll ? tasks.size() : first + 1); ++other) {
        const TaskId &here = tasks[index].id, &there = tasks[other].id;
        DTF_ASSIGN(tasks[index].links[takesAll ? there.key() : "*"],
                   measureLink(DeviceName::of(here, "CPU", 0), DeviceName::of(there, "CPU", 0))
                       .within("cannot calibrate the link from ", here.key(), " to ", there.key()));
      }
    }
    Cluster measured;
    for (const TaskSpec &task : tasks)
      DTF_TRY(measured.addTask(task));
    return measured;
  }

private:
  /// The next task on another host, if there is one.
  static size_t distantFrom(const std::vector<TaskSpec> &tasks, size_t index) {

    for (size_t step = 1; step < tasks.size(); ++step)
      if (size_t other = (index + step) % tasks.size();
          !planner::shareHost(tasks[other], tasks[index]))
        return other;
    return (index + 1) % tasks.size();
  }

  Result<proto::Answer> inspect(const TaskId &task) const {
    proto::Question question;
    question.mutable_inspect();
    DTF_ASSIGN(Answer answer, client.ask(task.key(), question));
    return answer.fields;
  }

  Result<double> secondsOf(LoadedProgram::Runnable &probe, int64_t turns, int64_t elements) const {
    DTF_ASSIGN(Values feeds, counterValue(turns));
    DTF_ASSIGN(Values size, counterValue(elements));
    feeds.push_back(size.front());
    auto start = std::chrono::steady_clock::now();
    DTF_TRY(probe.run(feeds, flags.run).status());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  struct Timing {
    /// Of one turn.
    double seconds;
    /// As many as are worth timing.
    int64_t turns;
  };

  Result<Timing> time(LoadedProgram::Runnable &probe, int64_t elements = 1) const {
    // The first run also sends the program, and gets the memory.
    DTF_TRY(secondsOf(probe, 2, elements).status());
    std::vector<double> samples;
    int64_t turns = 1;
    while (samples.size() < kRepeats) {
      DTF_ASSIGN(double shorter, secondsOf(probe, 1, elements));
      DTF_ASSIGN(double longer, secondsOf(probe, 1 + turns, elements));
      if (longer - shorter >= (samples.empty() ? kLeastSeconds : kLeastSeconds / 4))
        samples.push_back((longer - shorter) / static_cast<double>(turns));
      else
        turns *= longer - shorter < kLeastSeconds / 8 ? 4 : 2;
    }
    std::ranges::sort(samples);
    return Timing{samples[kRepeats / 2], turns};
  }

  Result<double> time(const Probe &probe) const {
    LoadedProgram program({"a probe", probe.program}, session, flags);
    DTF_ASSIGN(LoadedProgram::Runnable runnable, program.selectMain({}, false));
    DTF_ASSIGN(Timing timing, time(runnable));
    return timing.seconds;
  }

  Result<Figures> measureDevice(const TaskSpec &task, const DeviceName &device,
                                uint64_t memory) const {
    using planner::Speed;
    announce(device.str());
    // A GPU needs more work to be busy.
    int64_t scale = device.type == "GPU" ? 4 : 1;
    Speed speed = Speed::of(task, *device.type);
    int64_t small = scale << 19;
    auto large = static_cast<int64_t>(
                     std::min(2 * speed.cacheBytes * scale, static_cast<double>(memory) / 8)) /
                 8 * 8;

    Probe launches = launchProbe(device);
    DTF_ASSIGN(double launching, time(launches));
    speed.overhead = launching / launches.work.launches;
    std::vector<std::pair<double Speed::*, Probe>> probes{
        {&Speed::cacheBandwidth, streamProbe(device, small)},
        {&Speed::elementOps, elementProbe(device, small)},
        {&Speed::flops, productProbe(device, 512 * scale)},
        {&Speed::convolutionFlops, convolutionProbe(device, 16 * scale * scale)},
        {&Speed::draws, drawProbe(device, small)}};
    probes.emplace_back(&Speed::bfloatFlops,
                        narrowProductProbe(device, device.type == "GPU" ? 4096 : 512, false));
    if (device.type == "CPU")
      probes.emplace_back(&Speed::byteFlops, narrowProductProbe(device, 512, true));
    // A task with little memory holds nothing that the cache would not.
    if (3 * static_cast<double>(large) > 2 * speed.cacheBytes)
      probes.emplace_back(&Speed::memoryBandwidth, streamProbe(device, large));
    for (auto &[rate, probe] : probes) {
      // A GPU's host turns the loop while the GPU works.
      if (device.type == "GPU")
        probe.work.launches = 0;
      DTF_ASSIGN(double seconds, time(probe));
      planner::fitRate(speed, rate, probe.work, seconds);
    }
    DTF_ASSIGN(speed.weightBandwidth, measureWeights({device}, speed, memory));
    return planner::figuresOf(speed);
  }

  /// The bytes in a second of all the devices together.
  Result<double> measureWeights(const std::vector<DeviceName> &devices, const planner::Speed &speed,
                                uint64_t memory) const {
    // A processor may have a far larger cache than a task can count on.
    double bytes = std::min(16 * speed.cacheBytes, static_cast<double>(memory) / 4);
    if (bytes < 2 * speed.cacheBytes)
      return speed.memoryBandwidth * static_cast<double>(devices.size());
    Probe probe = weightProbe(devices, static_cast<int64_t>(bytes));
    DTF_ASSIGN(double seconds, time(probe));
    return probe.work.weightBytes / seconds;
  }

  Status measureHosts(std::vector<TaskSpec> &tasks) const {
    for (const TaskSpec &first : tasks) {
      std::vector<DeviceName> devices;
      for (const TaskSpec &task : tasks)
        if (planner::shareHost(first, task) && !task.speeds.at("cpu").contains("host_bandwidth"))
          devices.push_back(DeviceName::of(task.id, "CPU", 0));
      if (devices.size() < 2)
        continue;
      announce("the memory that " + first.id.key() + " shares with other tasks");
      DTF_ASSIGN(double rate, measureWeights(devices, planner::Speed::of(first, "CPU"),
                                             leastMemory / devices.size()));
      // One task alone gets what it was measured to get.
      rate = std::max(rate, first.speeds.at("cpu").at("weight_bandwidth"));
      for (TaskSpec &task : tasks)
        if (planner::shareHost(first, task))
          task.speeds["cpu"]["host_bandwidth"] = roundedFigure(rate);
    }
    return {};
  }

  Status measureDevices(TaskSpec &task) {
    DTF_ASSIGN(proto::Answer state, inspect(task.id));
    leastMemory = std::min(leastMemory, state.memory_limit());
    DeviceName cpu = DeviceName::of(task.id, "CPU", 0);
    DTF_ASSIGN(Figures ofCpu, measureDevice(task, cpu, state.memory_limit()));
    task.speeds["cpu"] = ofCpu;
    task.links.clear();

    proto::Question question;
    question.mutable_gpus();
    DTF_ASSIGN(Answer answer, client.ask(task.id.key(), question));
    const proto::GpuList &found = answer.fields.gpus();
    if (task.defaultGpu >= found.gpus_size())
      return {};
    DeviceName gpu = DeviceName::of(task.id, "GPU", task.defaultGpu);
    task.gpus = task.gpus > 0 ? task.gpus : found.gpus_size();
    task.gpuMemory =
        task.gpuMemory > 0 ? task.gpuMemory : found.gpus(task.defaultGpu).memory_bytes();
    DTF_ASSIGN(Figures ofGpu, measureDevice(task, gpu, task.gpuMemory));
    task.speeds["gpu"] = ofGpu;
    DTF_ASSIGN(task.links["gpu"], measureLink(cpu, gpu));
    return {};
  }

  /// The processor time that each end spends on each of a turn's two transfers.
  Result<double> effortOf(LoadedProgram::Runnable &probe, const DeviceName &here,
                          const DeviceName &there, Timing timing, int64_t elements) const {
    double spent = 0;
    for (int sign : {-1, 1}) {
      if (sign > 0)
        DTF_TRY(secondsOf(probe, 2 * timing.turns, elements).status());
      for (const DeviceName &end : {here, there}) {
        DTF_ASSIGN(proto::Answer state, inspect(end.taskId()));
        spent += sign * state.cpu_seconds();
      }
    }
    return std::clamp(spent / static_cast<double>(8 * timing.turns), 1e-9, timing.seconds / 2);
  }

  Result<Figures> measureLink(const DeviceName &here, const DeviceName &there) const {
    announce(strCat("the link from ", here, " to ", there));
    LoadedProgram program({"a probe", linkProbe(here, there).program}, session, flags);
    DTF_ASSIGN(LoadedProgram::Runnable probe, program.selectMain({}, false));
    DTF_ASSIGN(Timing tiny, time(probe));
    DTF_ASSIGN(double perMessage, effortOf(probe, here, there, tiny, 1));

    // Large enough to outgrow the caches, or on a slow link, its latency and any burst it allows.
    const auto most =
        static_cast<int64_t>(std::min<uint64_t>(16 << 20, leastMemory / 8) / sizeof(float));
    int64_t elements = most / 64;
    for (; elements * 4 <= most; elements *= 4) {
      DTF_ASSIGN(double seconds, secondsOf(probe, 1, elements));
      if (seconds > 0.05 + (8 * tiny.seconds))
        break;
    }
    DTF_ASSIGN(Timing bulk, time(probe, elements));
    DTF_ASSIGN(double perTransfer, effortOf(probe, here, there, bulk, elements));
    auto bytes = static_cast<double>(elements * sizeof(float));
    return Figures{
        {"bandwidth",
         roundedFigure(2 * bytes / std::max(bulk.seconds - tiny.seconds, bulk.seconds / 2))},
        {"latency", roundedFigure(tiny.seconds / 2)},
        {"copy_bandwidth", roundedFigure(bytes / perTransfer)},
        // An end that waits for the answer may spin, which other work would not wait for.
        {"overhead", roundedFigure(std::min(perMessage, tiny.seconds / 4))}};
  }

  void announce(const std::string &what) const {
    if (!flags.isQuiet)
      tell("measuring " + what);
  }

  Session &session;
  StateClient client;
  RunFlags flags;
  uint64_t leastMemory = UINT64_MAX;
};

} // namespace

Status calibrate(RunFlags &flags) {
  std::string path = flags.output.empty() ? "-" : flags.output;
  DTF_TRY(flags.inputFiles().check({path}));
  LocalCluster children;
  std::unique_ptr<Task> task;
  if (flags.connect.empty()) {
    DTF_ASSIGN(std::optional<Cluster> cluster, flags.cluster.readCluster());
    flags.task.cluster = cluster.value_or(Cluster::local());
    DTF_ASSIGN(std::optional<TaskId> id, flags.cluster.findTask(flags.task.cluster));
    flags.task.id = id.value_or(flags.task.cluster.defaultCaller());
    if (!id)
      DTF_TRY(children.start(flags));
    flags.adoptCaps(flags.task);
    DTF_ASSIGN(task, Task::start(flags.task));
  }
  DTF_ASSIGN(std::unique_ptr<Session> session,
             task ? task->openSession()
                  : Session::connect(flags.connect, flags.run, flags.task.links));
  DTF_ASSIGN(Cluster measured, Calibration(*session, flags).run());
  return writeFile(path, nlohmann::json::parse(measured.json()).dump(2) + "\n");
}

} // namespace dtf
