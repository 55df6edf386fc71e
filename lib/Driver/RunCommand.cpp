#include "dtf/Driver/Commands.h"

#include "Process.h"
#include "Run/ChildCompiler.h"
#include "Run/Modes.h"
#include "Run/Terminal.h"

#include "dtf/Support/Files.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf {

static constexpr const char *kRunUsage = R"(dtf-run PROGRAM [FLAGS]
dtf-run --serve --cluster=FILE --job_name=JOB [--task_index=N]
dtf-run --connect=HOST:PORT --status|--reset|--shutdown|--calibrate

Runs .mlir, a bundle or a TensorFlow model, serves as a task, or looks after a live cluster.)";

static constexpr const char *kRunExamples =
    R"(  dtf-run graph.pb --feed=x=x.npy --fetch=y        in this process
  dtf-run train.mlir --cluster=cluster.json        on a cluster that it starts on this machine
  dtf-run train.mlir --cluster=cluster.json --sync-replicas --logdir=log --stop-at-step=1000)";

static Status dispatch(RunFlags &flags, StopSignals &signals) {
  if (!flags.newCertificates.empty())
    return createCertificates(flags.newCertificates);
  if (!flags.parentRequest.empty())
    return compileForParent(flags.parentRequest);
  if (flags.calibrates)
    return calibrate(flags);
  if (flags.listsDevices)
    return listDevices(flags);
  if (flags.administers())
    return administer(flags);
  // A scheduler may also start copies that have nothing to do with each other.
  if ((flags.serves || flags.isSupervised()) && flags.connect.empty() &&
      !flags.cluster.describeCluster() && !std::getenv("TF_CONFIG")) {
    DTF_ASSIGN(flags.cluster.scheduled, findScheduledCluster(flags.scheduler));
  }
  return flags.serves ? serve(flags, signals) : runProgram(flags, signals);
}

int runCommand(int argc, const char *const *argv) {
  prepareTool();
  prepareForTask();
  Flags flags("dtf-run", kRunUsage, kRunExamples);
  RunFlags given;
  given.addTo(flags);
  flags.feature({"entry", "feed", "fetch", "target", "steps", "output", "restore", "timeout",
                 "logdir", "cluster", "connect"});
  if (std::optional<int> status = flags.parse(argc, argv, given.program))
    return *status;
  if (std::string problem = given.check(); !problem.empty())
    return flags.reject(problem);
  given.complete(argc, argv);

  StopSignals signals;
  Status status = orOutOfMemory([&] { return dispatch(given, signals); });
  if (status.ok() || !signals.exitStatus())
    return flags.finish(status);
  if (!given.isQuiet || status.code() != StatusCode::Cancelled)
    tell(status.message());
  return *signals.exitStatus();
}

} // namespace dtf
