#include "Questions.h"

#include "../Transport/Framing.h"

#include "dtf/Runtime/Gpus.h"
#include "dtf/Support/MemoryLimit.h"
#include "dtf/Support/OutOfMemory.h"

#include <unistd.h>

#include <ctime>
#include <fstream>

namespace dtf {

AnswerCallback replyOver(const LinkPointer &link, uint64_t request) {
  return [link, request](Result<Answer> answer) {
    proto::Message message;
    proto::Reply &reply = *message.mutable_reply();
    reply.set_request(request);
    encodeStatus(answer.status(), *reply.mutable_error());
    if (!answer.ok())
      return link->send(std::move(message));
    *reply.mutable_answer() = std::move(answer->fields);
    try {
      link->send(std::move(message), answer->tensors);
    } catch (const std::bad_alloc &) {
      replyOver(link, request)(kOutOfMemory.within("cannot send the results"));
    }
  };
}

static uint64_t residentBytes() {
  uint64_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

static Answer listGpus() {
  Answer answer;
  proto::GpuList &list = *answer.fields.mutable_gpus();
  const Result<std::vector<GpuInfo>> &found = findGpus();
  if (!found.ok()) {
    list.set_why_none(found.status().message());
    list.set_is_broken(found.status().code() != StatusCode::NotFound);
    return answer;
  }
  for (const GpuInfo &info : *found) {
    proto::GpuList::Gpu &gpu = *list.add_gpus();
    gpu.set_name(info.name);
    gpu.set_architecture(info.architecture);
    gpu.set_memory_bytes(info.memoryBytes);
  }
  return answer;
}

void Questions::answerHere(uint64_t client, const proto::Question &question, const Values &tensors,
                           const AnswerCallback &done) {
  if (question.has_shutdown()) {
    if (!shutDown)
      return done(Status(StatusCode::FailedPrecondition, "task ", task,
                         " runs within a program, and ends with that"));
    done(Answer());
    return shutDown();
  }
  if (question.has_gpus())
    return blocking.run([done] { done(listGpus()); });
  if (!question.has_inspect())
    return store.answer(client, question, tensors, done);
  bool restartsPeak = question.inspect().restarts_peak();
  store.answer(client, question, tensors, [this, restartsPeak, done](Result<Answer> answer) {
    if (!answer.ok())
      return done(std::move(answer));
    worker.reportWaits(answer->fields);
    answer->fields.set_resident_bytes(residentBytes());
    answer->fields.set_peak_bytes(peakMemory(restartsPeak));
    answer->fields.set_memory_limit(memoryLimit());
    answer->fields.set_cpu_seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
    answer->fields.set_parameter_bytes_received(store.parameters.bytesReceived());
    answer->fields.set_connections(peers.numConnections());
    done(std::move(answer));
  });
}

void Questions::ask(Client &client, uint64_t request, const std::string &target,
                    const proto::Question &question, const Values &tensors,
                    const RunOptions &options, AnswerCallback done) {
  Runner::Scope scope;
  uint64_t number = uniqueNumber();
  std::unique_lock lock(mutex);
  // Under the lock, so that the link cannot be lost before the question is listed.
  Result<LinkPointer> link = target == task ? LinkPointer() : peers.linkTo(target);
  if (link.ok())
    pending.emplace(number, Pending{client.id, request, target, *link, options, done});
  lock.unlock();
  if (!link.ok())
    return done(link.status());
  if (!*link)
    return answerHere(client.id, question, tensors,
                      [this, number](Result<Answer> answer) { finish(number, std::move(answer)); });

  client.isKnownOver(*link);
  proto::Message message;
  message.mutable_ask()->set_request(number);
  message.mutable_ask()->set_session(client.id);
  *message.mutable_ask()->mutable_question() = question;
  (*link)->send(std::move(message), tensors);
}

void Questions::onAsk(const LinkPointer &link, const proto::Ask &ask, const Values &tensors) {
  worker.welcome(link, ask.session());
  answerHere(ask.session(), ask.question(), tensors, replyOver(link, ask.request()));
}

void Questions::onReply(const proto::Reply &reply, Values tensors) {
  Status status = decodeStatus(reply.error());
  finish(reply.request(),
         status.ok() ? Result(Answer{reply.answer(), std::move(tensors)}) : status);
}

void Questions::finish(uint64_t number, Result<Answer> answer) {
  std::unique_lock lock(mutex);
  auto node = pending.extract(number);
  lock.unlock();
  if (node)
    node.mapped().done(std::move(answer));
}

void Questions::failWhere(absl::FunctionRef<Status(Pending &)> verdict) {
  std::vector<std::pair<uint64_t, Status>> failures;
  {
    std::scoped_lock lock(mutex);
    for (auto &[number, question] : pending)
      if (Status status = verdict(question); !status.ok())
        failures.emplace_back(number, status);
  }
  for (const auto &[number, status] : failures)
    finish(number, status);
}

void Questions::abandon(uint64_t client, std::optional<uint64_t> request) {
  failWhere([&](const Pending &question) {
    bool isMeant =
        question.client == client && request.value_or(question.request) == question.request;
    return isMeant ? Status(StatusCode::Cancelled, "the question was withdrawn") : Status();
  });
}

void Questions::onLost(const LinkPointer &link, const Status &reason) {
  failWhere([&](const Pending &question) { return question.link == link ? reason : Status(); });
}

bool Questions::checkDeadlines() {
  bool anyWaits = false;
  failWhere([&](Pending &question) {
    double elapsed = secondsSince(question.since);
    const RunOptions &options = question.options;
    if (!question.link || question.link->greeting())
      return Status();
    anyWaits = true;
    if (elapsed > options.peerTimeoutSeconds)
      return peers.unreachable(question.target, options.peerTimeoutSeconds);
    if (elapsed > kNoticeSeconds && options.notify && !std::exchange(question.hasNotified, true))
      options.notify("waiting for " + peers.describeAwaited(question.target));
    return Status();
  });
  return anyWaits;
}

} // namespace dtf
