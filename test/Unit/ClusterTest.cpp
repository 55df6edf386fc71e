// Whole clusters within one process, so that ThreadSanitizer sees every thread of them.

#include "LocalNetwork.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/CheckpointFolder.h"
#include "dtf/Formats/Entries.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/Files.h"
#include "dtf/Training/ProgramState.h"
#include "dtf/Training/Supervisor.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <future>

namespace dtf {
namespace {

template <typename T>
T must(Result<T> result) {
  if (!result.ok())
    throw std::runtime_error(result.status().message());
  return std::move(*result);
}

class ClusterTest : public testing::Test {
protected:
  void SetUp() override {
    for (const TaskSpec &task : cluster.tasks())
      tasks[task.id.key()] = must(startTask({cluster, task.id}, task.address, switchboard.maker()));
  }

  /// One entry of Inputs/counting.mlir, as a client of one worker.
  struct Client {
    Result<Values> run(const RunOptions &options) const {
      return session->run(handle, {}, options);
    }
    std::shared_ptr<Session> session;
    const proto::Entry *entry;
    Session::EntryHandle handle;
  };

  Client open(int worker, const std::string &name) {
    std::string caller = TaskId{"worker", worker}.key();
    const proto::Entry &entry =
        *std::ranges::find_if(bundle.entries(), [&](const proto::Entry &each) {
          return each.name() == name && each.caller() == caller;
        });
    std::shared_ptr<Session> session = tasks[caller]->openSession();
    return {session, &entry, must(session->load(bundleForRunning(entry, bundle)))};
  }

  /// Runs one worker of a job.
  static Status work(const Client &main, const Client &init, const SupervisorOptions &options) {
    TrainingProgram program{main.entry, stateOf(*main.entry, {main.entry})};
    program.initialize = [&](const RunOptions &given) { return init.run(given).status(); };
    program.step = [&](const RunOptions &given) { return main.run(given); };
    return supervise(StateClient(*main.session, "", {}), program, options).status();
  }

  const Cluster cluster =
      must(Cluster::parse(R"({"ps": ["p:1", "p:2"], "worker": ["w:1", "w:2"]})"));
  const proto::Bundle bundle = must(decodeBundle(must(readFile(
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../counting.dtfb"))));
  Switchboard switchboard;
  std::map<std::string, std::unique_ptr<Task>> tasks;
};

TEST_F(ClusterTest, SynchronousWorkersTakeCheckpoints) {
  TemporaryFolder folder = must(TemporaryFolder::create());
  SupervisorOptions options{
      .logdir = folder.path("log"), .checkpointSteps = 7, .summarySteps = 3, .steps = 50};
  auto other = std::async(std::launch::async, work, open(1, "train"), open(1, "init"), options);
  EXPECT_EQ(work(open(0, "train"), open(0, "init"), options).message(), "");
  EXPECT_EQ(other.get().message(), "");
  Checkpoint last = must(findCheckpoint(folder.path("log")));
  EXPECT_EQ(must(last.read("a")).values<float>()[0], -50);
  EXPECT_EQ(must(last.read("b")).values<float>()[0], -50);
}

TEST_F(ClusterTest, JournalsKeepBlockedStepsOutOfACheckpoint) {
  constexpr int items = 20;
  TemporaryFolder folder = must(TemporaryFolder::create());
  std::stop_source stop;
  SupervisorOptions options{
      .logdir = folder.path("log"), .checkpointSteps = 4, .stop = stop.get_token()};
  Client give = open(0, "give");
  Client begun = open(0, "begun");
  auto awaitSteps = [&](int64_t count) {
    for (Result<Values> now = begun.run({}); !now.ok() || (*now)[0].integerAt(0) < count;
         now = begun.run({}))
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  std::vector<std::future<Status>> workers;
  for (int worker : {0, 1})
    workers.push_back(
        std::async(std::launch::async, work, open(worker, "wait"), open(worker, "reset"), options));
  awaitSteps(2);
  must(give.run({.steps = items}));
  // Each worker is then half-way through a step that cannot end.
  awaitSteps(items + 2);
  stop.request_stop();
  for (std::future<Status> &worker : workers)
    EXPECT_EQ(worker.get().code(), StatusCode::Cancelled);
  EXPECT_EQ(must(must(findCheckpoint(folder.path("log"))).read("begun")).integerAt(0), items);
  EXPECT_EQ(must(begun.run({}))[0].integerAt(0), items);
}

TEST_F(ClusterTest, CancelledWaitsLoseNoItems) {
  constexpr int items = 300;
  auto giving = std::async(
      std::launch::async, [give = open(0, "give")] { return give.run({.steps = items}).status(); });
  Client take = open(1, "take");
  Client count = open(1, "count");
  for (int round = 0; round < 50; ++round) {
    std::stop_source stop;
    auto taking = std::async(std::launch::async,
                             [&] { return take.run({.stop = stop.get_token()}).status(); });
    std::this_thread::yield();
    stop.request_stop();
    EXPECT_EQ(taking.get().code(), StatusCode::Cancelled);
  }
  EXPECT_EQ(giving.get().message(), "");
  // The last cancel is on its way to the ps ahead of this step.
  EXPECT_EQ(must(count.run({}))[0].integerAt(0), items);
}

TEST_F(ClusterTest, ATaskThatStopsFailsItsSteps) {
  std::vector<std::future<Status>> runs;
  Client probe = open(0, "count");
  for (int worker : {0, 1}) {
    Client give = open(worker, "give");
    must(give.run({}));
    runs.push_back(std::async(std::launch::async, [give] {
      return give.run({.steps = UINT64_MAX, .peerTimeoutSeconds = 0.1}).status();
    }));
  }
  while (must(probe.run({}))[0].integerAt(0) < 100)
    std::this_thread::yield();
  tasks.erase("ps:0");
  for (std::future<Status> &run : runs)
    EXPECT_EQ(run.get().code(), StatusCode::Unavailable);
}

TEST_F(ClusterTest, ANoticeMayCancelItsRun) {
  tasks.erase("ps:0");
  std::stop_source stop;
  RunOptions options{.notify = [stop](const std::string &) { stop.request_stop(); },
                     .stop = stop.get_token()};
  EXPECT_EQ(open(0, "count").run(options).status().code(), StatusCode::Cancelled);
}

TEST_F(ClusterTest, UnloadingLeavesTheStateAndOtherEntries) {
  Client give = open(0, "give");
  for (int i = 0; i < 20; ++i) {
    Client twin = give;
    twin.handle = must(give.session->load(bundleForRunning(*give.entry, bundle)));
    must((i % 2 == 0 ? twin : give).run({}));
    give.session->unload(twin.handle);
    EXPECT_EQ(twin.run({}).status().code(), StatusCode::NotFound);
  }
  give.session->unload(give.handle);
  EXPECT_EQ(must(open(1, "count").run({}))[0].integerAt(0), 20);
}

/// Moves all constants to a file.
void makeParameters(proto::Bundle &bundle, const std::string &path) {
  std::string contents;
  for (proto::Constant *constant : constantsOf(bundle)) {
    std::string bytes(must(decodeConstant(*constant)).bytes());
    encodeParameter({path, contents.size(), bytes.size(), ContentHash::of(bytes)},
                    *constant->mutable_parameter());
    constant->clear_data();
    contents += bytes;
  }
  ASSERT_TRUE(writeFile(path, contents).ok());
}

TEST_F(ClusterTest, ATaskGetsItsParametersAgainAfterARestart) {
  TemporaryFolder folder = must(TemporaryFolder::create());
  Client give = open(0, "give");
  proto::Bundle own = bundleForRunning(*give.entry, bundle);
  makeParameters(own, folder.path("weights"));
  give.handle = must(give.session->load(own));
  // The session has the file open, and no task can find it.
  ASSERT_TRUE(writeFile(folder.path("weights"), std::string(64, 'x')).ok());

  const TaskSpec &server = *cluster.find({"ps", 0});
  for (int round = 0; round < 3; ++round) {
    std::vector<std::future<Status>> runs;
    for (int thread = 0; thread < 4; ++thread)
      runs.push_back(std::async(std::launch::async, [&] { return give.run({}).status(); }));
    for (std::future<Status> &run : runs)
      EXPECT_EQ(run.get().message(), "");
    EXPECT_EQ(must(open(0, "count").run({}))[0].integerAt(0), 4);
    proto::Question question;
    question.mutable_inspect();
    Answer report = must(give.session->ask(server.id, question, {}, {}));
    EXPECT_EQ(report.fields.parameter_bytes_received(), sizeof(int64_t));

    tasks.erase("ps:0");
    tasks["ps:0"] = must(startTask({cluster, server.id}, server.address, switchboard.maker()));
    // The caller may have yet to notice that the old link is lost.
    while (!give.session->ask(server.id, question, {}, {}).ok())
      std::this_thread::yield();
  }
}

} // namespace
} // namespace dtf
