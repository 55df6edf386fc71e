// Joins a task's parts, and routes what its links deliver.

#include "dtf/Runtime/Task.h"

#include "Coordinator.h"
#include "dtf/Runtime/Address.h"

#include <future>

namespace dtf {
namespace {

/// How often deadlines are checked.
constexpr std::chrono::milliseconds kTick{50};

/// A client in the task's own process.
class LocalSession : public Session {
public:
  LocalSession(const TaskOptions &options, Worker &worker, Coordinator &coordinator)
      : options(options), coordinator(coordinator), client(worker) {}
  ~LocalSession() override { coordinator.dismiss(client); }

  const Cluster &cluster() const override { return options.cluster; }
  const TaskId &task() const override { return options.id; }
  InstructionSet instructionSet() const override { return hostInstructionSet(); }

  Result<EntryHandle> load(const proto::Bundle &bundle) override {
    EntryHandle handle = uniqueNumber();
    DTF_TRY(client.load(handle, bundle));
    return handle;
  }

  Result<Values> run(EntryHandle entry, Values feeds, const RunOptions &runOptions) override {
    auto outcome = std::make_shared<std::promise<Result<Values>>>();
    coordinator.run(client, entry, std::move(feeds), runOptions,
                    [outcome](const Status &status, Values fetches) {
                      outcome->set_value(status.ok() ? Result<Values>(std::move(fetches)) : status);
                    });
    return outcome->get_future().get();
  }

private:
  const TaskOptions &options;
  Coordinator &coordinator;
  Client client;
};

class TaskServer : public Task, private LinkListener {
public:
  TaskServer(TaskOptions given, bool usesNetwork)
      : options(std::move(given)), pool(std::in_place, options.threads),
        network(usesNetwork ? new Network(*this, greeting()) : nullptr),
        peers(options.cluster, network.get()), worker(options.id.key(), *pool, peers),
        coordinator(worker, peers), ticker([this](const std::stop_token &stop) { tick(stop); }) {}

  ~TaskServer() override {
    ticker = {};
    worker.stop();
    if (network)
      network->stop();
    pool.reset();
  }

  Status listen(const std::string &address) { return network->listen(address); }

  std::unique_ptr<Session> openSession() override {
    return std::make_unique<LocalSession>(options, worker, coordinator);
  }

private:
  proto::Hello greeting() const {
    proto::Hello hello;
    hello.set_task(options.id.key());
    hello.set_cluster(options.cluster.json());
    hello.set_instruction_set(std::string(nameOf(hostInstructionSet())));
    return hello;
  }

  void tick(const std::stop_token &stop) {
    std::mutex mutex;
    std::condition_variable_any sleeper;
    std::unique_lock lock(mutex);
    int idleTicks = 0;
    while (!sleeper.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
      bool isCalling = coordinator.checkDeadlines();
      bool isWorking = worker.checkDeadlines();
      idleTicks = isCalling || isWorking ? 0 : idleTicks + 1;
      if (idleTicks * kTick == std::chrono::seconds(10))
        Buffer::trimPool();
    }
  }

  Status onGreeting(const LinkPointer &link, const proto::Hello &hello) override {
    DTF_TRY(peers.greet(link, hello));
    if (hello.task().empty())
      clients.try_emplace(link, worker);
    else
      coordinator.onGreeting();
    return {};
  }

  Status onMessage(const LinkPointer &link, const proto::Message &message,
                   Values tensors) override {
    if (message.has_data())
      worker.onData(message.data(), std::move(tensors));
    else if (message.has_start())
      worker.onStart(link, message.start());
    else if (message.has_done())
      coordinator.onDone(message.done().step(), decodeStatus(message.done().error()));
    else if (message.has_install())
      worker.onInstall(link, message.install(), tensors);
    else if (message.has_cancel())
      worker.cancel(message.cancel().step(),
                    Status(StatusCode::Cancelled, "the step was cancelled"));
    else if (message.has_release())
      worker.onRelease(message.release());
    else if (auto client = clients.find(link); client != clients.end())
      return onRequest(link, client->second, message, std::move(tensors));
    return {};
  }

  static Step::Callback replyTo(const LinkPointer &link, uint64_t request) {
    return [link, request](const Status &status, const Values &fetches) {
      proto::Message message;
      message.mutable_reply()->set_request(request);
      encodeStatus(status, *message.mutable_reply()->mutable_error());
      link->send(std::move(message), fetches);
    };
  }

  Status onRequest(const LinkPointer &link, Client &client, const proto::Message &message,
                   Values tensors) {
    if (message.has_load()) {
      proto::Bundle bundle;
      DTF_TRY(fromPayload(tensors, bundle));
      uint64_t request = message.load().request();
      replyTo(link, request)(client.load(request, bundle), {});
    } else if (message.has_run()) {
      const proto::Run &run = message.run();
      RunOptions runOptions{run.steps(), run.timeout_seconds(), run.peer_timeout_seconds(),
                            [link](const std::string &text) {
                              proto::Message notice;
                              notice.mutable_notice()->set_text(text);
                              link->sendUrgently(std::move(notice));
                            }};
      coordinator.run(client, run.entry(), std::move(tensors), runOptions,
                      replyTo(link, run.request()));
    }
    return {};
  }

  void onClosed(const LinkPointer &link, const Status &reason) override {
    if (auto client = clients.extract(link))
      coordinator.dismiss(client.mapped());
    if (std::optional<std::string> peer = peers.forget(link)) {
      Status lost = reason.within(peers.describe(*peer));
      coordinator.onLost(link, lost);
      worker.onLost(link, *peer, lost);
    }
  }

  const TaskOptions options;
  /// Ended before the other parts, which its threads may still be leaving.
  std::optional<ThreadPool> pool;
  std::unique_ptr<Network> network;
  Peers peers;
  Worker worker;
  Coordinator coordinator;
  /// Only the network's thread touches this.
  std::map<LinkPointer, Client> clients;
  std::jthread ticker;
};

} // namespace

Result<std::unique_ptr<Task>> Task::start(TaskOptions options) {
  const TaskSpec *spec = options.cluster.find(options.id);
  if (!spec)
    return Status(StatusCode::NotFound, "the cluster has no task ", options.id.key());
  std::string address = options.listenAddress.empty() ? spec->address : options.listenAddress;
  if (!address.empty())
    DTF_TRY(checkListenable(address, options.insecure).within("task ", options.id.key()));
  auto task = std::make_unique<TaskServer>(std::move(options), !address.empty());
  if (!address.empty())
    DTF_TRY(task->listen(address));
  return std::unique_ptr<Task>(std::move(task));
}

} // namespace dtf
