// Joins a task's parts, and routes what its links deliver.

#include "dtf/Runtime/Task.h"

#include "TaskServer.h"

#include "../Gpu/Devices.h"
#include "../Runner.h"
#include "../Transport/Framing.h"
#include "../Weights/Provider.h"
#include "Admission.h"
#include "Coordinator.h"
#include "Questions.h"
#include "Ticker.h"
#include "dtf/Runtime/Address.h"

#include <future>

namespace dtf {
namespace {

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

  void endSequence(Client &client, uint64_t sequence) const {
    store.endSequence(client.id, sequence);
    coordinator.endSequence(client, sequence);
  }

  void ask(Client &client, uint64_t request, const std::string &task,
           const proto::Question &question, const Values &tensors, const RunOptions &options,
           AnswerCallback done) const {
    if (const auto &load = question.load_parameters(); load.has_completes_entry())
      done = coordinator.noteParameters(client, load.completes_entry(), task, std::move(done));
    questions.ask(client, request, task, question, tensors, options, std::move(done));
  }

  Store &store;
  Coordinator &coordinator;
  Questions &questions;
  Ticker &ticker;
};

/// A client in the task's own process.
class LocalSession : public Session {
public:
  LocalSession(const TaskOptions &options, Worker &worker, Services services)
      : options(options), services(services), client(worker) {}
  ~LocalSession() override { services.dismiss(client); }

  const Cluster &cluster() const override { return options.cluster; }
  const TaskId &task() const override { return options.id; }
  InstructionSet instructionSet() const override { return options.instructionSet; }

  Result<EntryHandle> load(const proto::Bundle &bundle, const std::string &space,
                           const RunOptions &) override {
    EntryHandle handle = uniqueNumber();
    auto outcome = std::make_shared<std::promise<Status>>();
    client.load(handle, bundle, space,
                [outcome](const Status &status) { outcome->set_value(status); });
    Status status = outcome->get_future().get();
    if (status.ok())
      return handle;
    unload(handle);
    return status;
  }

  void unload(EntryHandle entry) override { services.coordinator.unload(client, entry); }
  void endSequence(uint64_t sequence) override { services.endSequence(client, sequence); }

  std::unique_ptr<PendingRun> begin(EntryHandle entry, Values feeds,
                                    const RunOptions &given) override {
    Runner::Impatience impatience(given.mustNotBlock);
    return std::make_unique<Run>(*this, given, [&](uint64_t request, const auto &done) {
      services.coordinator.run(client, request, entry, std::move(feeds), given,
                               [done](const Status &status, Values fetches) {
                                 done(status.ok() ? Result<Values>(std::move(fetches)) : status);
                               });
    });
  }

  Result<Answer> ask(const TaskId &task, const proto::Question &question, const Values &tensors,
                     const RunOptions &given) override {
    Request<Answer> asked(*this, given, [&](uint64_t request, const auto &done) {
      services.ask(client, request, task.key(), question, tensors, given, done);
    });
    return asked.outcome.get();
  }

private:
  template <typename T>
  struct Request {
    Request(LocalSession &session, const RunOptions &given, auto begin) {
      uint64_t request = uniqueNumber();
      auto promise = std::make_shared<std::promise<Result<T>>>();
      outcome = promise->get_future();
      begin(request, [promise](Result<T> result) { promise->set_value(std::move(result)); });
      session.services.ticker.poke();
      abandon.emplace(given.stop,
                      [&session, request] { session.services.abandon(session.client, request); });
    }

    std::future<Result<T>> outcome;
    std::optional<std::stop_callback<std::function<void()>>> abandon;
  };

  struct Run : PendingRun, Request<Values> {
    using Request::Request;
    bool endsWithin(double seconds) override {
      return outcome.wait_for(durationOf(seconds)) == std::future_status::ready;
    }
    Result<Values> finish() override { return outcome.get(); }
  };

  const TaskOptions &options;
  const Services services;
  Client client;
};

class TaskServer : public Task, private LinkListener {
public:
  TaskServer(TaskOptions given, const NetworkMaker &makeNetwork)
      : options(std::move(given)), pool(std::in_place, options.threads),
        network(openNetwork(makeNetwork)), peers(options.cluster, network.get()),
        admission(options.cluster, options.id), gpus(options.gpus, blocking),
        store(options.weightsCache, blocking), worker(options.id.key(), *pool, peers, store, gpus,
                                                      options.instructionSet, options.callbacks),
        coordinator(worker, peers),
        questions(options.id.key(), store, worker, peers, blocking, options.onShutdown),
        ticker([this] { return tick(); },
               [this] {
                 Buffer::trimPool();
                 gpus.trim();
               }) {}

  ~TaskServer() override {
    ticker.stop();
    worker.stop();
    store.parameters.stop();
    if (network)
      network->stop();
    blocking.finish();
    gpus.stop();
    pool.reset();
  }

  Status listen(const std::string &address) {
    DTF_TRY(networkFailure);
    return network ? network->listen(address, options.plainAddress, options.foreignService)
                   : Status();
  }

  std::unique_ptr<Session> openSession() override {
    return withParameters(std::make_unique<LocalSession>(options, worker, services));
  }
  std::vector<proto::Registry> registries() override { return store.registries(); }
  std::string gpuReport() override { return gpus.report(); }

private:
  std::unique_ptr<Network> openNetwork(const NetworkMaker &makeNetwork) {
    Result<std::unique_ptr<Network>> made =
        makeNetwork ? makeNetwork(*this, greeting()) : std::unique_ptr<Network>();
    networkFailure = made.status();
    return made.ok() ? std::move(*made) : nullptr;
  }

  proto::Hello greeting() const {
    proto::Hello hello;
    hello.set_task(options.id.key());
    hello.set_incarnation(uniqueNumber());
    hello.set_cluster(options.cluster.json());
    hello.set_instruction_set(std::string(nameOf(options.instructionSet)));
    return hello;
  }

  bool tick() {
    bool isAsking = questions.checkDeadlines();
    bool isCalling = coordinator.checkDeadlines();
    bool isWorking = worker.checkDeadlines();
    if (!isAsking && !isCalling && !isWorking)
      peers.dropAwaited();
    return isAsking || isCalling || isWorking;
  }

  Result<bool> mayGreet(const LinkPointer &link, const proto::Hello &hello) override {
    return admission.consider(link, hello, peers.dialledOver(link));
  }

  Status onGreeting(const LinkPointer &link, const proto::Hello &hello) override {
    if (hello.task().empty()) {
      clients.try_emplace(link, worker);
      return {};
    }
    peers.adopt(link, hello);
    coordinator.onGreeting();
    return {};
  }

  Status onOverflow(const LinkPointer &link, const proto::Message &message,
                    const Status &lack) override {
    Status failure = lack.within("task ", options.id.key(), " cannot receive a tensor");
    if (message.has_data())
      worker.cancel(message.data().step(), failure);
    else if (message.has_run() || message.has_ask())
      replyOver(link,
                message.has_run() ? message.run().request() : message.ask().request())(failure);
    else
      return failure;
    return {};
  }

  Status onMessage(const LinkPointer &link, const proto::Message &message,
                   Values tensors) override {
    Status status = route(link, message, std::move(tensors));
    ticker.poke();
    return status;
  }

  Status route(const LinkPointer &link, const proto::Message &message, Values tensors) {
    if (message.has_data())
      worker.onData(message.data(), std::move(tensors));
    else if (message.has_start())
      worker.onStart(link, message.start());
    else if (message.has_done())
      coordinator.onDone(message.done().step(), decodeStatus(message.done().error()));
    else if (message.has_install())
      worker.onInstall(link, message.install(), tensors);
    else if (message.has_uninstall())
      worker.onUninstall(message.uninstall());
    else if (message.has_cancel())
      worker.cancel(message.cancel().step(),
                    Status(StatusCode::Cancelled, "the step was cancelled"));
    else if (message.has_release())
      worker.onRelease(message.release());
    else if (message.has_credit())
      worker.onCredit(message.credit());
    else if (message.has_record())
      coordinator.onRecord(message.record());
    else if (message.has_reply())
      questions.onReply(message.reply(), std::move(tensors));
    else if (auto client = clients.find(link); client != clients.end())
      return onRequest(link, client->second, message, std::move(tensors));
    else if (message.has_ask())
      questions.onAsk(link, message.ask(), tensors);
    else if (message.has_end_sequence())
      store.endSequence(message.end_sequence().session(), message.end_sequence().sequence());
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
    given.wantsSummaries = run.numbering().wants_summaries();
    given.wantsSpans = run.numbering().wants_spans();
    given.journal = run.numbering().journal();
    given.sequence = run.numbering().sequence();
    given.position = run.numbering().position();
    given.maxCarriedBytes = run.numbering().max_carried_bytes();
    given.onlyPrepares = run.only_prepares();
    given.abortsAfterRestart = run.aborts_after_restart();
    if (given.wantsSummaries || given.wantsSpans)
      given.onNotes = recordOver(link, run.request());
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
      client.load(message.load().request(), bundle, message.load().name_space(),
                  [reply = replyOver(link, message.load().request())](const Status &status) {
                    reply(status.ok() ? Result(Answer()) : status);
                  });
    } else if (message.has_unload()) {
      coordinator.unload(client, message.unload().entry());
    } else if (message.has_end_sequence()) {
      services.endSequence(client, message.end_sequence().sequence());
    } else if (message.has_run()) {
      onRun(link, client, message.run(), std::move(tensors));
    } else if (message.has_ask()) {
      const proto::Ask &ask = message.ask();
      RunOptions given{.peerTimeoutSeconds = ask.peer_timeout_seconds(),
                       .notify = notifyOver(link, ask.request())};
      services.ask(client, ask.request(), ask.task(), ask.question(), tensors, given,
                   replyOver(link, ask.request()));
    } else if (message.has_abandon()) {
      services.abandon(client, message.abandon().request());
    }
    return {};
  }

  void onClosed(const LinkPointer &link, const Status &reason) override {
    admission.forget(link);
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
  Status networkFailure;
  std::unique_ptr<Network> network;
  Peers peers;
  Admission admission;
  /// For what may wait for a GPU's driver, which the network's threads must not.
  OnDemandThreads blocking;
  /// Outlives all that may hold its memory or code.
  gpu::Devices gpus;
  Store store;
  Worker worker;
  Coordinator coordinator;
  Questions questions;
  /// Only the network's listener touches this.
  std::map<LinkPointer, Client> clients;
  Ticker ticker;
  const Services services{store, coordinator, questions, ticker};
};

} // namespace

Result<std::unique_ptr<Task>> startTask(TaskOptions options, const std::string &address,
                                        const NetworkMaker &makeNetwork) {
  DTF_TRY(checkHostRuns(options.instructionSet));
  auto task = std::make_unique<TaskServer>(std::move(options), makeNetwork);
  DTF_TRY(task->listen(address));
  return std::unique_ptr<Task>(std::move(task));
}

Result<std::unique_ptr<Task>> Task::start(TaskOptions options) {
  const TaskSpec *spec = options.cluster.find(options.id);
  if (!spec)
    return Status(StatusCode::NotFound, "the cluster has no task ", options.id.key());
  std::string address = options.listenAddress.empty() ? spec->address : options.listenAddress;
  if (address.empty())
    return startTask(std::move(options), address, nullptr);
  if (options.listenAddress.empty()) {
    DTF_ASSIGN(address, chooseListenAddress(address, options.cluster, options.links)
                            .within("task ", options.id.key()));
  }
  DTF_TRY(checkListenable(address, options.links.allowsPublicAddress())
              .within("task ", options.id.key()));
  if (!options.plainAddress.empty())
    DTF_TRY(checkListenable(options.plainAddress, /*mayBePublic=*/false)
                .within("the plain address must be on loopback"));
  return startTask(options, address, [&](LinkListener &listener, const proto::Hello &self) {
    return createGrpcNetwork(listener, self, options.links);
  });
}

} // namespace dtf
