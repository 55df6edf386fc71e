// A client of a task in another process.

#include "../Transport/Framing.h"
#include "../Transport/Network.h"
#include "../Weights/Provider.h"
#include "Client.h"

#include "dtf/Runtime/Session.h"

#include <absl/cleanup/cleanup.h>

#include <cmath>

namespace dtf {
namespace {

class RemoteSession : public Session, private LinkListener {
public:
  explicit RemoteSession(std::string address) : address(std::move(address)) {}
  ~RemoteSession() override { network.reset(); }

  Status open(const RunOptions &options, const LinkOptions &links) {
    DTF_ASSIGN(network, createGrpcNetwork(*this, {}, links));
    link = network->connect(address);

    double limit = options.peerTimeoutSeconds;
    if (options.timeoutSeconds > 0)
      limit = std::min(limit, options.timeoutSeconds);
    std::stop_callback giveUp(options.stop, [&] {
      std::scoped_lock lock(mutex);
      if (!greeted)
        lost = Status(StatusCode::Cancelled, "the wait for the task at ", address, " was stopped");
      changed.notify_all();
    });
    std::unique_lock lock(mutex);
    auto isSettled = [&] { return greeted || !lost.ok(); };
    if (!changed.wait_for(lock, durationOf(std::min(limit, kNoticeSeconds)), isSettled) &&
        limit > kNoticeSeconds) {
      if (options.notify)
        options.notify(strCat("waiting for the task at ", address, " (", link->lastError(), ")"));
      changed.wait_for(lock, durationOf(limit - kNoticeSeconds), isSettled);
    }
    if (isSettled())
      return lost;
    return Status(StatusCode::Unavailable, "the task at ", address, " (", link->lastError(),
                  ") did not answer within ", limit, " s; start it, or raise ",
                  limit < options.peerTimeoutSeconds ? "--timeout" : "--peer-timeout");
  }

  const Cluster &cluster() const override { return taskCluster; }
  const TaskId &task() const override { return taskId; }
  InstructionSet instructionSet() const override { return taskInstructionSet; }

  Result<EntryHandle> load(const proto::Bundle &bundle, const std::string &space,
                           const RunOptions &) override {
    DTF_ASSIGN(Tensor payload, toPayload(bundle));
    uint64_t request = nextRequest++;
    proto::Message message;
    message.mutable_load()->set_request(request);
    message.mutable_load()->set_name_space(space);
    Status status = call(request, std::move(message), {payload}, {}).status();
    if (status.ok())
      return request;
    unload(request);
    return status;
  }

  void unload(EntryHandle entry) override {
    proto::Message message;
    message.mutable_unload()->set_entry(entry);
    link->send(std::move(message));
  }

  void endSequence(uint64_t sequence) override {
    proto::Message message;
    message.mutable_end_sequence()->set_sequence(sequence);
    link->send(std::move(message));
  }

  std::unique_ptr<PendingRun> begin(EntryHandle entry, Values feeds,
                                    const RunOptions &options) override {
    uint64_t request = nextRequest++;
    proto::Message message;
    proto::Run &run = *message.mutable_run();
    run.set_request(request);
    run.set_entry(entry);
    run.set_steps(options.steps);
    run.set_timeout_seconds(options.timeoutSeconds);
    run.set_peer_timeout_seconds(options.peerTimeoutSeconds);
    run.set_only_prepares(options.onlyPrepares);
    run.set_aborts_after_restart(options.abortsAfterRestart);
    encodeNumbering(options, *run.mutable_numbering());
    return std::make_unique<Request>(*this, request, std::move(message), feeds, options);
  }

  Result<Answer> ask(const TaskId &task, const proto::Question &question, const Values &tensors,
                     const RunOptions &options) override {
    uint64_t request = nextRequest++;
    proto::Message message;
    proto::Ask &ask = *message.mutable_ask();
    ask.set_request(request);
    ask.set_task(task.key());
    ask.set_peer_timeout_seconds(options.peerTimeoutSeconds);
    *ask.mutable_question() = question;
    return call(request, std::move(message), tensors,
                {.notify = options.notify, .stop = options.stop});
  }

private:
  struct Request : PendingRun {
    Request(RemoteSession &session, uint64_t number, proto::Message message, const Values &tensors,
            const RunOptions &options)
        : session(session), number(number), options(options) {
      {
        std::scoped_lock lock(session.mutex);
        session.pending[number] = this;
      }
      absl::Cleanup onFailure = [&] { withdraw(); };
      session.link->send(std::move(message), tensors);
      abandon.emplace(options.stop, [this] {
        proto::Message notice;
        notice.mutable_abandon()->set_request(this->number);
        this->session.link->send(std::move(notice));
      });
      std::move(onFailure).Cancel();
    }
    Request(const Request &) = delete;
    ~Request() override { withdraw(); }

    void withdraw() {
      std::scoped_lock lock(session.mutex);
      session.pending.erase(number);
    }

    bool endsWithin(double seconds) override {
      std::unique_lock lock(session.mutex);
      return session.changed.wait_for(lock, durationOf(seconds),
                                      [&] { return reply || !session.lost.ok(); });
    }

    Result<Answer> await() {
      // The task keeps the time and says best what went wrong. This bound is for a frozen one.
      constexpr double graceSeconds = 2;
      endsWithin(options.timeoutSeconds > 0
                     ? (options.timeoutSeconds * static_cast<double>(options.steps)) + graceSeconds
                     : HUGE_VAL);
      std::scoped_lock lock(session.mutex);
      session.pending.erase(number);
      if (reply)
        return std::move(*reply);
      DTF_TRY(session.lost);
      return Status(StatusCode::DeadlineExceeded, "task ", session.taskId.name(), " at ",
                    session.address, " did not reply within the timeout");
    }

    Result<Values> finish() override {
      DTF_ASSIGN(Answer answer, await());
      return std::move(answer.tensors);
    }

    RemoteSession &session;
    const uint64_t number;
    const RunOptions &options;
    std::optional<Result<Answer>> reply;
    std::optional<std::stop_callback<std::function<void()>>> abandon;
  };

  Result<Answer> call(uint64_t request, proto::Message message, const Values &tensors,
                      const RunOptions &options) {
    return Request(*this, request, std::move(message), tensors, options).await();
  }

  Status onGreeting(const LinkPointer &, const proto::Hello &hello) override {
    std::scoped_lock lock(mutex);
    DTF_ASSIGN(taskCluster, Cluster::parse(hello.cluster()));
    DTF_ASSIGN(taskId, TaskId::parse(hello.task()));
    DTF_ASSIGN(taskInstructionSet, parseInstructionSet(hello.instruction_set()));
    greeted = true;
    changed.notify_all();
    return {};
  }

  Status onMessage(const LinkPointer &, const proto::Message &message, Values tensors) override {
    std::scoped_lock lock(mutex);
    if (auto call = pending.find(message.notice().request());
        call != pending.end() && call->second->options.notify)
      call->second->options.notify(message.notice().text());
    if (auto call = pending.find(message.record().owner());
        call != pending.end() && call->second->options.onNotes)
      call->second->options.onNotes(message.record().notes());
    if (auto call = pending.find(message.reply().request()); call != pending.end()) {
      Status status = decodeStatus(message.reply().error());
      call->second->reply =
          status.ok() ? Result(Answer{message.reply().answer(), std::move(tensors)}) : status;
      changed.notify_all();
    }
    return {};
  }

  void onClosed(const LinkPointer &, const Status &reason) override {
    std::scoped_lock lock(mutex);
    lost = reason.within(greeted ? "task " + taskId.name() : "the task", " at ", address);
    changed.notify_all();
  }

  const std::string address;
  Cluster taskCluster;
  TaskId taskId;
  InstructionSet taskInstructionSet = InstructionSet::Portable;
  std::atomic<uint64_t> nextRequest = 1;

  std::mutex mutex;
  std::condition_variable changed;
  bool greeted = false;
  Status lost;
  std::map<uint64_t, Request *> pending;

  std::unique_ptr<Network> network;
  LinkPointer link;
};

} // namespace

Result<std::unique_ptr<Session>>
Session::connect(const std::string &address, const RunOptions &options, const LinkOptions &links) {
  DTF_ASSIGN(std::string checked, parseAddress(address));
  auto session = std::make_unique<RemoteSession>(checked);
  DTF_TRY(session->open(options, links));
  return withParameters(std::move(session));
}

} // namespace dtf
