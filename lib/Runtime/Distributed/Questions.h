#ifndef DTF_RUNTIME_DISTRIBUTED_QUESTIONS_H
#define DTF_RUNTIME_DISTRIBUTED_QUESTIONS_H

#include "Client.h"
#include "Store.h"

namespace dtf {

/// Takes clients' questions to the tasks that they are for, and answers those for this one.
class Questions {
public:
  /// `shutDown` is called when a client has asked for that.
  Questions(std::string task, Store &store, Worker &worker, Peers &peers, OnDemandThreads &blocking,
            std::function<void()> shutDown)
      : task(std::move(task)), store(store), worker(worker), peers(peers), blocking(blocking),
        shutDown(std::move(shutDown)) {}

  /// `done` is called once. `request` is the client's number for the question.
  void ask(Client &client, uint64_t request, const std::string &target,
           const proto::Question &question, const Values &tensors, const RunOptions &options,
           AnswerCallback done);
  /// Ends one of a client's questions, or with no `request`, all of them.
  void abandon(uint64_t client, std::optional<uint64_t> request);

  void onAsk(const LinkPointer &link, const proto::Ask &ask, const Values &tensors);
  void onReply(const proto::Reply &reply, Values tensors);
  void onLost(const LinkPointer &link, const Status &reason);
  /// Returns whether any question waits for a task to come up.
  bool checkDeadlines();

private:
  struct Pending {
    uint64_t client, request;
    std::string target;
    /// Null for this task.
    LinkPointer link;
    RunOptions options;
    AnswerCallback done;
    Clock::time_point since = Clock::now();
    bool hasNotified = false;
  };

  void answerHere(uint64_t client, const proto::Question &question, const Values &tensors,
                  const AnswerCallback &done);
  void finish(uint64_t number, Result<Answer> answer);
  void failWhere(absl::FunctionRef<Status(Pending &)> verdict);

  const std::string task;
  Store &store;
  Worker &worker;
  Peers &peers;
  OnDemandThreads &blocking;
  const std::function<void()> shutDown;
  std::mutex mutex;
  std::map<uint64_t, Pending> pending;
};

/// Sends `answer` over `link`, as the reply to `request`.
AnswerCallback replyOver(const LinkPointer &link, uint64_t request);

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_QUESTIONS_H
