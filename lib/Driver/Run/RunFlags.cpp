#include "RunFlags.h"

#include "Terminal.h"

#include "dtf/Runtime/TaskFlags.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/MemoryLimit.h"

namespace dtf {

static void addProgramFlags(RunFlags &given, Flags &flags) {
  flags.add("--entry=NAME", "The function or signature to run; by default main.",
            given.selection.entry);
  given.selection.addTo(flags);
  flags.add("--init=NAME", "A node, or in .mlir a function, to run once first. Repeats.",
            given.initializers);
  flags.addInteger("--steps=N", "Runs N steps, and returns the last one's fetches.", 1, INT64_MAX,
                   [&given](int64_t steps) { given.training.steps = steps; });
  flags.add("--output=FILE.npz", "Writes the fetches instead of printing them.", given.output);
  flags.add("--restore=PATH", "Loads variables first, from a checkpoint or a folder's latest.",
            given.training.restore);
  flags.add("--overwrite", "Lets that replace variables that are initialized.",
            given.training.overwrites);
  flags.addSeconds("--timeout=SECONDS", "Bounds each step. There is no default.",
                   given.run.timeoutSeconds);
  flags.add("--benchmark", "Prints the median and p99 step time, and the costliest ops.",
            given.benchmarks);
  flags.add("--trace=FILE.json", "Writes the last steps' timeline on all tasks, for Perfetto.",
            given.trace);
  flags.add("--gpu-report=FILE.json",
            "Writes what this task's GPUs loaded, and their steps' times.",
            [&given](const std::string &path) {
              given.gpuReport = path;
              given.task.gpus.timesSteps = !path.empty();
              return Status();
            });
}

static void addTrainingFlags(RunFlags &given, Flags &flags) {
  SupervisorOptions &training = given.training;
  flags.add("--supervise",
            "The chief initializes or restores, and the other workers wait for that.",
            given.supervises);
  flags.add("--logdir=FOLDER", "Supervises, with checkpoints and event files there.",
            training.logdir);
  flags.add("--each-worker", "Supervises, and runs the program on every worker that it starts.",
            given.onEachWorker);
  flags.addInteger("--stop-at-step=N", "Supervises, and trains until this global step.", 0,
                   INT64_MAX, [&training](int64_t step) { training.stopAtStep = step; });
  given.replicas.addTo(flags);
  flags.addSeconds("--checkpoint-seconds=SECONDS", "The time between checkpoints; by default 600.",
                   training.checkpointSeconds);
  flags.addInteger("--checkpoint-steps=N", "Also takes one every N steps of the chief.", 1,
                   INT64_MAX, [&training](int64_t steps) { training.checkpointSteps = steps; });
  flags.addInteger("--keep-checkpoints=N", "How many are kept; by default 5.", 1, INT64_MAX,
                   [&training](int64_t count) { training.checkpointsKept = count; });
  flags.addInteger("--summary-steps=N", "Records the summaries every N steps; by default 100.", 1,
                   INT64_MAX, [&training](int64_t steps) { training.summarySteps = steps; });
  flags.addInteger("--batch-size=N", "Feeds N rows of each fed file in each step.", 1, INT32_MAX,
                   [&given](int64_t rows) { given.batchSize = rows; });
  flags.add("--shuffle", "With =false, takes those rows in order.", given.shuffles);
  flags.addInteger("--shuffle-seed=N", "Settles the order otherwise; by default 0.", 0, INT64_MAX,
                   [&given](int64_t seed) { given.shuffleSeed = seed; });
  flags.add("--show=NAME", "A fetch for the progress line; by default the scalars. Repeats.",
            given.shown);
}

static void addClusterFlags(RunFlags &given, Flags &flags) {
  flags.add("--status", "Shows that cluster's resources, memory and waits.", given.showsStatus);
  flags.add("--reset", "Frees a namespace on that cluster.", given.resets);
  flags.add("--shutdown", "Stops that cluster.", given.shutsDown);
  flags.add("--calibrate", "Measures a cluster's devices and links, and prints its cluster file.",
            given.calibrates);
  flags.add("--namespace=NAME", "Keeps this run's state apart from that of other names.",
            given.space);
  flags.add("--serve", "Serves as a task until it is interrupted.", given.serves);
  flags.add("--exit-with-job", "Serves only until a supervised job has ended.", given.endsWithJob);
  flags.add("--exit-with-input", "Serves only until standard input ends.", given.endsWithInput);
  flags.addSeconds("--session-seconds=SECONDS",
                   "How long an unused tf.Session is kept; by default a day.",
                   given.master.sessionSeconds);
  flags.addInteger("--script-channel=DESCRIPTOR", "", 0, INT_MAX, [&given](int64_t descriptor) {
    given.master.scriptChannel = static_cast<int>(descriptor);
  });
  flags.add("--compile-for-parent=FOLDER", "", given.parentRequest);
  flags.add("--make-certificates=FOLDER", "Writes the credentials of a new cluster.",
            given.newCertificates);
  flags.addInteger("--ps-tasks=N", "Under srun or mpirun, how many are ps tasks; by default 1.", 0,
                   INT_MAX,
                   [&given](int64_t count) { given.scheduler.psTasks = static_cast<int>(count); });
  flags.addInteger("--base-port=N", "There, each host's first port; by default from the job's id.",
                   1, UINT16_MAX,
                   [&given](int64_t port) { given.scheduler.basePort = static_cast<int>(port); });
  flags.add("--quiet", "Neither announces that a task is serving, nor shows progress.",
            given.isQuiet);
}

void RunFlags::addPlacesTo(Flags &flags) {
  flags.add("--log-device-placement", "Prints the device of each node that the run needs.",
            logsPlacement);
  compiler.addTo(flags, OptionInfo::Run);
  flags.add("--connect=HOST:PORT", "Runs on a live cluster, as that task's client.", connect);
  flags.add("--hardware=FILE", "Plans with that file's speeds, links and caps, not the tasks' own.",
            hardware);
  cluster.addTo(flags);
  flags.addSeconds("--peer-timeout=SECONDS",
                   "Bounds the wait for a task that is not up; by default 60.",
                   run.peerTimeoutSeconds);
  addTaskFlags(flags, task);
  flags.add("--memory-limit=BYTES", "A step that needs more fails; by default 90% of the host's.",
            [this](const std::string &text) -> Status {
              DTF_ASSIGN(uint64_t bytes, parseByteCount(text));
              // Less can only mean that the unit was left out.
              if (bytes < uint64_t{1} << 20)
                return invalidArgument("expected at least 1M, as in 512M or 8G, but got '", text,
                                       "'");
              memoryBytes = bytes;
              setMemoryLimit(bytes);
              return {};
            });
}

void RunFlags::addTo(Flags &flags) {
  addProgramFlags(*this, flags);
  addPlacesTo(flags);
  addTrainingFlags(*this, flags);
  addClusterFlags(*this, flags);
  flags.add("--list-devices", "Lists this process's devices, or with --connect, that cluster's.",
            listsDevices);
}

void RunFlags::complete(int argc, const char *const *argv) {
  arguments.assign(argv + 1, argv + argc);
  const char *insecure = std::getenv("DTF_INSECURE");
  task.links.insecure |= insecure && std::string_view(insecure) == "1";
  if (const char *tls = std::getenv("DTF_TLS"); tls && task.links.tlsFolder.empty())
    task.links.tlsFolder = tls;
  run.notify = tell;
}

void RunFlags::adoptCaps(TaskOptions &own) const {
  const TaskSpec &spec = *own.cluster.find(own.id);
  if (!memoryBytes && spec.memory > 0)
    setMemoryLimit(std::min(spec.memory, memoryLimit()));
  if (own.gpus.memoryLimit == 0)
    own.gpus.memoryLimit = spec.gpuMemory;
}

InputFiles RunFlags::inputFiles() const {
  InputFiles files;
  files.add(selection).add(compiler).add(cluster.file).add(hardware);
  files.addCheckpoints(training.restore).addCheckpoints(training.logdir);
  if (!task.links.tlsFolder.empty())
    for (const char *name : kCertificateFiles)
      files.add(task.links.tlsFolder + name);
  return files;
}

Status RunFlags::reportOnGpus(Task *own, const Status &outcome) const {
  Status written = own && !gpuReport.empty() ? writeFile(gpuReport, own->gpuReport()) : Status();
  return outcome.ok() ? written : outcome;
}

std::string RunFlags::check() const {
  if (!gpuReport.empty() && !connect.empty())
    return "--gpu-report is about this process's own task; give it to the one that serves";
  if (calibrates && (!program.empty() || serves || administers() || listsDevices || onEachWorker))
    return "--calibrate takes a --cluster or a --connect, and no program";
  if (listsDevices)
    return program.empty() && !serves && !administers() && !cluster.describeCluster()
               ? ""
               : "--list-devices stands alone, or with --connect";
  if (!parentRequest.empty())
    return "";
  if (!newCertificates.empty())
    return program.empty() && !serves && !administers() ? "" : "--make-certificates stands alone";
  if (administers() &&
      (connect.empty() || !program.empty() || showsStatus + resets + shutsDown > 1))
    return "--status, --reset and --shutdown each stand alone, with --connect and no program";
  if (!administers() && !calibrates && serves != program.empty())
    return serves ? "--serve takes no program; leave it out to serve and run"
                  : "a program is missing";
  if (!connect.empty() && (serves || cluster.describeCluster() || !cluster.job.empty()))
    return "--connect learns the cluster from the task, so it takes no --serve, --cluster or "
           "--job_name";
  if (onEachWorker && !connect.empty())
    return "--each-worker starts the workers, so it takes a --cluster and no --connect";
  return replicas.check();
}

} // namespace dtf
