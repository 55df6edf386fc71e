// Joins a task's parts, and routes what its links deliver.

#include "dtf/Runtime/Task.h"

#include "../Gpu/Device.h"
#include "Coordinator.h"
#include "Questions.h"
#include "dtf/Runtime/Address.h"

#include <future>

namespace dtf {
namespace {

/// How often deadlines are checked.
constexpr std::chrono::milliseconds kTick{50};

/// The parts of a task that serve its clients.
struct Services {
  void dismiss(Client &client) const {
    questions.abandon(client.id, std::nullopt);
    store.forget(client.id);
    coordinator.dismiss(client);
  }

  void abandon(const Client &client, uint64_t request) const {
    questions.abandon(client.id, request);
    coordinator.abandon(client.id, request);
  }

  Store &store;
  Coordinator &coordinator;
  Questions &questions;
};

/// A client in the task's own process.
class LocalSession : public Session {
public:
  LocalSession(const TaskOptions &options, Worker &worker, Services services)
      : options(options), services(services), client(worker) {}
  ~LocalSession() override { services.dismiss(client); }

  const Cluster &cluster() const override { return options.cluster; }
  const TaskId &task() const override { return options.id; }
  InstructionSet instructionSet() const override { return hostInstructionSet(); }

  Result<EntryHandle> load(const proto::Bundle &bundle, const std::string &space) override {
    EntryHandle handle = uniqueNumber();
    DTF_TRY(client.load(handle, bundle, space));
    return handle;
  }

  Result<Values> run(EntryHandle entry, Values feeds, const RunOptions &given) override {
    return await<Values>(given, [&](uint64_t request, const auto &done) {
      services.coordinator.run(client, request, entry, std::move(feeds), given,
                               [done](const Status &status, Values fetches) {
                                 done(status.ok() ? Result<Values>(std::move(fetches)) : status);
                               });
    });
  }

  Result<Answer> ask(const TaskId &task, const proto::Question &question, const Values &tensors,
                     const RunOptions &given) override {
    return await<Answer>(given, [&](uint64_t request, const auto &done) {
      services.questions.ask(client, request, task.key(), question, tensors, given, done);
    });
  }

private:
  template <typename T, typename Begin>
  Result<T> await(const RunOptions &given, Begin begin) {
    uint64_t request = uniqueNumber();
    auto outcome = std::make_shared<std::promise<Result<T>>>();
    begin(request, [outcome](Result<T> result) { outcome->set_value(std::move(result)); });
    std::stop_callback abandon(given.stop, [&] { services.abandon(client, request); });
    return outcome->get_future().get();
  }

  const TaskOptions &options;
  const Services services;
  Client client;
};

class TaskServer : public Task, private LinkListener {
public:
  TaskServer(TaskOptions given, bool usesNetwork)
      : options(std::move(given)), pool(std::in_place, options.threads),
        network(usesNetwork ? new Network(*this, greeting()) : nullptr),
        peers(options.cluster, network.get()), gpus(options.gpus),
        worker(options.id.key(), *pool, peers, store, gpus), coordinator(worker, peers),
        questions(options.id.key(), store, worker, peers, options.onShutdown),
        ticker([this](const std::stop_token &stop) { tick(stop); }) {}

  ~TaskServer() override {
    ticker = {};
    worker.stop();
    gpus.stop();
    if (network)
      network->stop();
    pool.reset();
  }

  Status listen(const std::string &address) { return network->listen(address); }

  std::unique_ptr<Session> openSession() override {
    return std::make_unique<LocalSession>(options, worker, services);
  }
  std::vector<proto::Board> boards() override { return store.boards(); }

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
      questions.checkDeadlines();
      bool isCalling = coordinator.checkDeadlines();
      bool isWorking = worker.checkDeadlines();
      idleTicks = isCalling || isWorking ? 0 : idleTicks + 1;
      if (idleTicks * kTick == std::chrono::seconds(10)) {
        Buffer::trimPool();
        gpus.trim();
      }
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
    else if (message.has_record())
      coordinator.onRecord(message.record());
    else if (message.has_reply())
      questions.onReply(message.reply(), std::move(tensors));
    else if (auto client = clients.find(link); client != clients.end())
      return onRequest(link, client->second, message, std::move(tensors));
    else if (message.has_ask())
      questions.onAsk(link, message.ask(), tensors);
    return {};
  }

  static std::function<void(const std::string &)> notifyOver(const LinkPointer &link,
                                                             uint64_t request) {
    return [link, request](const std::string &text) {
      proto::Message message;
      message.mutable_notice()->set_request(request);
      message.mutable_notice()->set_text(text);
      link->sendUrgently(std::move(message));
    };
  }

  void onRun(const LinkPointer &link, Client &client, const proto::Run &run, Values feeds) {
    RunOptions given{run.steps(), run.timeout_seconds(), run.peer_timeout_seconds(),
                     notifyOver(link, run.request())};
    if (run.numbering().has_step())
      given.firstStep = run.numbering().step();
    given.replica = run.numbering().replica();
    if (run.numbering().records())
      given.record = recordOver(link, run.request());
    coordinator.run(client, run.request(), run.entry(), std::move(feeds), given,
                    [reply = replyOver(link, run.request())](const Status &status, Values fetches) {
                      reply(status.ok() ? Result(Answer{{}, std::move(fetches)}) : status);
                    });
  }

  Status onRequest(const LinkPointer &link, Client &client, const proto::Message &message,
                   Values tensors) {
    if (message.has_load()) {
      proto::Bundle bundle;
      DTF_TRY(fromPayload(tensors, bundle));
      Status status = client.load(message.load().request(), bundle, message.load().name_space());
      replyOver(link, message.load().request())(status.ok() ? Result(Answer()) : status);
    } else if (message.has_run()) {
      onRun(link, client, message.run(), std::move(tensors));
    } else if (message.has_ask()) {
      const proto::Ask &ask = message.ask();
      RunOptions given{.peerTimeoutSeconds = ask.peer_timeout_seconds(),
                       .notify = notifyOver(link, ask.request())};
      questions.ask(client, ask.request(), ask.task(), ask.question(), tensors, given,
                    replyOver(link, ask.request()));
    } else if (message.has_abandon()) {
      services.abandon(client, message.abandon().request());
    }
    return {};
  }

  void onClosed(const LinkPointer &link, const Status &reason) override {
    if (auto client = clients.extract(link))
      services.dismiss(client.mapped());
    if (std::optional<std::string> peer = peers.forget(link)) {
      Status lost = reason.within(peers.describe(*peer));
      coordinator.onLost(link, lost);
      questions.onLost(link, lost);
      worker.onLost(link, *peer, lost);
    }
  }

  const TaskOptions options;
  /// Ended before the other parts, which its threads may still be leaving.
  std::optional<ThreadPool> pool;
  std::unique_ptr<Network> network;
  Peers peers;
  /// Outlives all that may hold its memory or code.
  gpu::Devices gpus;
  Store store;
  Worker worker;
  Coordinator coordinator;
  Questions questions;
  const Services services{store, coordinator, questions};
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
