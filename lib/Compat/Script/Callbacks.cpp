#include "Callbacks.h"

#include "Messages.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <list>

namespace dtf::script {
namespace {

/// Further calls wait for one of these to end.
constexpr size_t kMaxLines = 64;

Result<Values> resultsOf(std::string_view bytes) {
  DTF_ASSIGN(Message answer, decode(bytes));
  if (answer.number != 0)
    return Status(static_cast<StatusCode>(answer.number), answer.text);
  return std::move(answer.tensors);
}

class ScriptCallbacks : public CallbackHost {
public:
  explicit ScriptCallbacks(int channel) : channel(channel), events(epoll_create1(EPOLL_CLOEXEC)) {
    if (watch(EPOLL_CTL_ADD, channel, EPOLLRDHUP, nullptr))
      thread = std::jthread([this] { serve(); });
    else
      failure = cannotWatch();
  }
  ~ScriptCallbacks() override { shutdown(channel, SHUT_RDWR); }

  void call(Request request) override {
    // Its arguments may be in an arena, which a step that is cancelled gives to the next.
    Result<std::string> bytes =
        encode({0, std::move(request.function), std::move(request.arguments)});
    if (!bytes.ok())
      return request.done(bytes.status());
    Outcomes outcomes;
    std::unique_lock lock(mutex);
    waiting.push_back({std::move(*bytes), std::move(request.isWanted), std::move(request.done)});
    dispatch(outcomes);
    lock.unlock();
    report(outcomes);
  }

private:
  using Done = std::function<void(Result<Values>)>;
  /// They are reported once the mutex is free, since that runs kernels.
  using Outcomes = std::vector<std::pair<Done, Result<Values>>>;

  struct Job {
    std::string request;
    std::function<bool()> isWanted;
    Done done;
  };
  struct Line {
    Descriptor socket;
    std::optional<Job> job;
    /// What is left of the job's request.
    std::string_view unsent;
    std::string answer;
  };

  static Status cannotWatch() {
    return Status(StatusCode::ResourceExhausted,
                  "cannot wait for the script: ", std::generic_category().message(errno));
  }

  static void report(Outcomes &outcomes) {
    for (auto &[done, results] : outcomes)
      done(std::move(results));
  }

  bool watch(int operation, int socket, uint32_t wanted, Line *line) const {
    epoll_event event{wanted, {.ptr = line}};
    return epoll_ctl(events.get(), operation, socket, &event) == 0;
  }

  void serve() {
    pthread_setname_np(pthread_self(), "dtf-callbacks");
    for (bool isOpen = true; isOpen;) {
      epoll_event event{};
      if (epoll_wait(events.get(), &event, 1, -1) != 1)
        continue;
      Outcomes outcomes;
      std::unique_lock lock(mutex);
      auto *line = static_cast<Line *>(event.data.ptr);
      isOpen = line != nullptr;
      if (isOpen) {
        advance(*line, outcomes);
      } else {
        failure = Status(StatusCode::Unavailable, "the script that started this task has gone");
        while (!lines.empty())
          drop(lines.front(), failure, outcomes);
      }
      dispatch(outcomes);
      lock.unlock();
      report(outcomes);
    }
  }

  // The rest require the mutex.

  /// Null if all that there may be are busy. The first is used most, and its thread stays warm.
  Result<Line *> findIdleLine() {
    DTF_TRY(failure);
    if (auto idle = std::ranges::find_if(lines, [](const Line &line) { return !line.job; });
        idle != lines.end())
      return &*idle;
    if (lines.size() == kMaxLines)
      return static_cast<Line *>(nullptr);
    DTF_ASSIGN(Descriptor socket, openLine(channel));
    Line &line = lines.emplace_back(Line{std::move(socket)});
    if (watch(EPOLL_CTL_ADD, line.socket.get(), EPOLLIN, &line))
      return &line;
    Status status = cannotWatch();
    lines.pop_back();
    return status;
  }

  void dispatch(Outcomes &outcomes) {
    for (; !waiting.empty(); waiting.pop_front()) {
      Job &job = waiting.front();
      if (!job.isWanted())
        continue;
      Result<Line *> idle = findIdleLine();
      if (!idle.ok()) {
        outcomes.emplace_back(std::move(job.done), idle.status());
        continue;
      }
      Line *line = *idle;
      if (!line)
        return;
      line->unsent = line->job.emplace(std::move(job)).request;
      // Only the serving thread drops a line, so a failure too is left for it to find.
      if (Result<bool> isSent = sendSome(line->socket.get(), line->unsent, MSG_DONTWAIT);
          !isSent.ok() || !*isSent)
        watch(EPOLL_CTL_MOD, line->socket.get(), EPOLLOUT, line);
    }
  }

  void advance(Line &line, Outcomes &outcomes) {
    bool isSending = !line.unsent.empty();
    Result<bool> isComplete = isSending ? sendSome(line.socket.get(), line.unsent, MSG_DONTWAIT)
                                        : receiveSome(line.socket.get(), line.answer, MSG_DONTWAIT);
    if (!isComplete.ok() || !line.job)
      return drop(line, isComplete.status(), outcomes);
    if (!*isComplete)
      return;
    if (isSending) {
      watch(EPOLL_CTL_MOD, line.socket.get(), EPOLLIN, &line);
      return;
    }
    outcomes.emplace_back(std::move(line.job->done), resultsOf(std::exchange(line.answer, {})));
    line.job.reset();
  }

  void drop(Line &line, const Status &reason, Outcomes &outcomes) {
    if (line.job)
      outcomes.emplace_back(std::move(line.job->done), reason);
    // A child that is about to become a compiler may hold the socket too.
    watch(EPOLL_CTL_DEL, line.socket.get(), 0, nullptr);
    lines.remove_if([&](const Line &each) { return &each == &line; });
  }

  const int channel;
  const Descriptor events;
  std::mutex mutex;
  std::list<Line> lines;
  std::deque<Job> waiting;
  Status failure;
  std::jthread thread;
};

} // namespace

std::unique_ptr<CallbackHost> createCallbackHost(int channel) {
  return std::make_unique<ScriptCallbacks>(channel);
}

} // namespace dtf::script
