#include "dtf/Training/Hosting.h"

#include "Registrations.h"

#include "dtf/Support/Clock.h"
#include "dtf/Training/StateClient.h"

#include <thread>

namespace dtf {

static constexpr std::chrono::milliseconds kLookInterval{50};

static bool hasEnded(const proto::Registry &registry) {
  return registry.orders().standing() == proto::Orders::ENDED;
}

/// A worker that is late, or is being started again, needs the task to learn of the end.
static bool awaitsWorkers(const proto::Registry &registry) {
  return !std::ranges::all_of(registry.orders().workers(), [&](const std::string &worker) {
    return hasFinished(registry, worker);
  });
}

static Status describeAbandoned(const proto::Registry &registry, double seconds) {
  std::string cause;
  for (const auto &[worker, registration] : registry.registrations())
    if (!registration.failure().empty())
      cause = strCat(". ", worker, " has failed: ", registration.failure());
  return Status(StatusCode::DeadlineExceeded,
                "the job has not ended, but none of its workers came ", "back within ", seconds,
                " s", cause);
}

Status awaitEndOfJobs(Task &task, double peerTimeoutSeconds, const std::stop_token &stop) {
  for (Clock::time_point seenAt = Clock::now();; std::this_thread::sleep_for(kLookInterval)) {
    std::vector<proto::Registry> registries = task.registries();
    std::erase_if(registries,
                  [](const proto::Registry &registry) { return registry.registrations().empty(); });
    auto unfinished = std::ranges::find_if_not(registries, hasEnded);
    bool haveEnded = !registries.empty() && unfinished == registries.end();
    if (stop.stop_requested())
      return haveEnded ? Status() : Status(StatusCode::Cancelled, "stopped before the job's end");

    bool isAttended = registries.empty();
    for (const proto::Registry &registry : registries)
      for (const auto &[worker, registration] : registry.registrations())
        isAttended |= isPresent(registration);
    if (isAttended)
      seenAt = Clock::now();
    else if (haveEnded && std::ranges::none_of(registries, awaitsWorkers))
      return {};
    else if (secondsSince(seenAt) > peerTimeoutSeconds)
      return haveEnded ? Status() : describeAbandoned(*unfinished, peerTimeoutSeconds);
  }
}

void awaitLastCheckpoints(Task &task) {
  std::unique_ptr<Session> session = task.openSession();
  std::string chief = session->cluster().defaultCaller().key();
  for (const proto::Registry &own : task.registries()) {
    if (!keepsCheckpoints(own.orders()) || !isPresent(registrationOf(own, chief)))
      continue;
    uint64_t request = uniqueNumber();
    proto::Question question;
    question.mutable_post()->set_worker(strCat(kHostPrefix, session->task().key()));
    question.mutable_post()->mutable_registration()->set_stop_request(request);
    StateClient client = StateClient(*session, own.name_space(), {}).hasty();
    while (true) {
      Result<Answer> answer = client.ask(own.orders().registry(), question);
      if (!answer.ok() || !awaitsDismissal(answer->fields.registry(), chief, request))
        break;
      question.mutable_post()->Clear();
      std::this_thread::sleep_for(kLookInterval / 5);
    }
  }
}

} // namespace dtf
