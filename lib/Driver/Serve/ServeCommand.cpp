#include "dtf/Driver/Commands.h"

#include "../Run/LocalCluster.h"
#include "../Run/Signals.h"
#include "../Run/Terminal.h"
#include "ProgramWatch.h"
#include "Snapshots.h"

#include "dtf/Runtime/TaskFlags.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/OutOfMemory.h"

#include <condition_variable>
#include <filesystem>

namespace dtf {
namespace {

constexpr const char *kServeUsage = R"(dtf-serve PROGRAM [FLAGS]

Offers a bundle, ONNX, a TensorFlow model or .mlir over the Open Inference Protocol (KServe v2).)";

constexpr const char *kServeExamples = R"(  dtf-serve model.onnx
  dtf-serve train.mlir --entry=predict --restore=logdir        follows a job's checkpoints
  dtf-serve model.onnx --cluster=cluster.json --auto-place=throughput)";

/// The files and the children are looked at so often.
constexpr std::chrono::milliseconds kWatchInterval{500};

/// Holds the tasks, gives the server its model, and keeps both up to date.
class ServingProcess {
public:
  explicit ServingProcess(ServeFlags &flags) : flags(flags), run(flags.run) {}

  Status serve(StopSignals &signals) {
    serving::ServerOptions options{.limits = flags.limits, .notify = tell};
    DTF_ASSIGN(options.http, flags.endpointAt(flags.http));
    DTF_ASSIGN(options.grpc, flags.endpointAt(flags.grpc));
    options.openSession = std::bind_front(&ServingProcess::openSession, this);
    DTF_ASSIGN(server, serving::Server::start(options));
    DTF_TRY(startTasks());
    DTF_TRY(load({}));

    std::stop_token stop = signals.takeCharge().get_token();
    if (!run.isQuiet)
      announce(options);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleeper;
    while (!sleeper.wait_for(lock, stop, kWatchInterval, [&] { return stop.stop_requested(); })) {
      children.restartServers();
      if (flags.reloads && watch.look() && server->isReady())
        reload(stop);
    }
    server.reset();
    return {};
  }

private:
  Status startTasks() {
    if (!run.connect.empty())
      return {};
    if (flags.startsAllTasks)
      DTF_TRY(children.start(run));
    run.adoptCaps(run.task);
    embed::Options options = settingsOf(run.task);
    options.insert(options.end(),
                   {{"cluster", run.task.cluster.json()}, {"task", run.task.id.key()}});
    if (!run.task.listenAddress.empty())
      options.emplace_back("listen", run.task.listenAddress);
    if (!run.task.plainAddress.empty())
      options.emplace_back("plain-listen", run.task.plainAddress);
    try {
      task.emplace(options);
    } catch (const embed::Error &error) {
      return Status(static_cast<StatusCode>(error.code()), error.what());
    }
    return {};
  }

  embed::Session openSession(embed::Options options) const {
    if (task)
      return embed::Session(*task, options);
    std::ranges::copy(settingsOf(run.task.links), std::back_inserter(options));
    return embed::Session(run.connect, options);
  }

  /// Where a child reaches the calling task. It is empty if that is alone.
  std::string addressOfCaller() const {
    if (!run.connect.empty())
      return run.connect;
    return run.task.listenAddress.empty() ? run.task.cluster.find(run.task.id)->address
                                          : run.task.listenAddress;
  }

  Status load(const std::stop_token &stop) {
    DTF_ASSIGN(std::vector<serving::Snapshot> snapshots,
               takeSnapshots(flags, addressOfCaller(), stop));
    // Only a reload has an older version to stay with.
    if (stop.stop_possible() && !watch.isProgramUnchanged())
      return Status(StatusCode::Aborted, run.program, " was written while it was read");
    return server->load(std::move(snapshots), run.run.peerTimeoutSeconds)
        .within("cannot serve ", run.program);
  }

  void reload(const std::stop_token &stop) {
    Status outcome = load(stop);
    // Those failures are not the new version's, so it gets another try.
    if (!outcome.ok() &&
        (stop.stop_requested() || !server->isReady() || !watch.isProgramUnchanged()))
      return;
    watch.markSeen();
    if (!outcome.ok()) {
      server->noteFailedLoad();
      tell(outcome.message() + "; the version before it stays");
    } else if (!run.isQuiet) {
      tell("serving the newer version of " + run.program);
    }
  }

  void announce(const serving::ServerOptions &options) const {
    std::vector<std::string> names, places;
    for (size_t entry = 0; entry < std::max<size_t>(flags.entries.size(), 1); ++entry)
      std::ranges::copy(flags.namesOf(entry), std::back_inserter(names));
    if (const serving::Endpoint &http = options.http; !http.address.empty())
      places.push_back(strCat(http.certificate ? "https://" : "http://", http.address));
    if (const serving::Endpoint &grpc = options.grpc; !grpc.address.empty())
      places.push_back(strCat(grpc.certificate ? "grpcs://" : "grpc://", grpc.address));
    tell(strCat("serving ", strJoin(names), " on ", strJoin(places, " and ")));
  }

  ServeFlags &flags;
  RunFlags &run;
  ProgramWatch watch{run.program, run.training.restore};
  /// They stand apart, since the requests under way at a Ctrl-C still need them.
  LocalCluster children{std::filesystem::path(ownExecutable()).replace_filename("dtf-run"),
                        /*standsApart=*/true};
  std::optional<embed::Task> task;
  std::unique_ptr<serving::Server> server;
};

} // namespace

int serveCommand(int argc, const char *const *argv) {
  prepareTool();
  prepareForTask();
  speakAs("dtf-serve");
  Flags flags("dtf-serve", kServeUsage, kServeExamples);
  ServeFlags given;
  given.addTo(flags);
  flags.feature({"name", "http", "grpc", "client-tls", "entry", "restore", "cluster", "auto-place",
                 "timeout"});
  if (std::optional<int> status = flags.parse(argc, argv, given.run.program))
    return *status;
  if (std::string problem = given.check(); !problem.empty())
    return flags.reject(problem);
  given.run.complete(argc, argv);

  StopSignals signals;
  return flags.finish(orOutOfMemory([&]() -> Status {
    DTF_TRY(given.findPlace());
    return given.snapshot.file.empty() ? ServingProcess(given).serve(signals)
                                       : writeSnapshot(given);
  }));
}

} // namespace dtf
