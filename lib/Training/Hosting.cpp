#include "dtf/Training/Hosting.h"

#include "Cards.h"

#include "dtf/Support/Clock.h"
#include "dtf/Training/StateClient.h"

#include <thread>

namespace dtf {

static constexpr std::chrono::milliseconds kLookInterval{50};

static bool hasEnded(const proto::Board &board) {
  return board.orders().standing() == proto::Orders::ENDED;
}

/// A worker that is late, or is being started again, needs the task to learn of the end.
static bool awaitsWorkers(const proto::Board &board) {
  return !std::ranges::all_of(board.orders().workers(), [&](const std::string &worker) {
    return hasFinished(board, worker);
  });
}

static Status describeAbandoned(const proto::Board &board, double seconds) {
  std::string cause;
  for (const auto &[worker, card] : board.cards())
    if (!card.failure().empty())
      cause = strCat(". ", worker, " has failed: ", card.failure());
  return Status(StatusCode::DeadlineExceeded,
                "the job has not ended, but none of its workers came ", "back within ", seconds,
                " s", cause);
}

Status awaitEndOfJobs(Task &task, double peerTimeoutSeconds, const std::stop_token &stop) {
  for (Clock::time_point seenAt = Clock::now();; std::this_thread::sleep_for(kLookInterval)) {
    std::vector<proto::Board> boards = task.boards();
    std::erase_if(boards, [](const proto::Board &board) { return board.cards().empty(); });
    auto unfinished = std::ranges::find_if_not(boards, hasEnded);
    bool haveEnded = !boards.empty() && unfinished == boards.end();
    if (stop.stop_requested())
      return haveEnded ? Status() : Status(StatusCode::Cancelled, "stopped before the job's end");

    bool isAttended = boards.empty();
    for (const proto::Board &board : boards)
      for (const auto &[worker, card] : board.cards())
        isAttended |= isPresent(card);
    if (isAttended)
      seenAt = Clock::now();
    else if (haveEnded && std::ranges::none_of(boards, awaitsWorkers))
      return {};
    else if (secondsSince(seenAt) > peerTimeoutSeconds)
      return haveEnded ? Status() : describeAbandoned(*unfinished, peerTimeoutSeconds);
  }
}

void awaitLastCheckpoints(Task &task) {
  std::unique_ptr<Session> session = task.openSession();
  std::string chief = session->cluster().defaultCaller().key();
  for (const proto::Board &own : task.boards()) {
    if (!keepsCheckpoints(own.orders()) || !isPresent(cardOf(own, chief)))
      continue;
    uint64_t request = uniqueNumber();
    proto::Question question;
    question.mutable_post()->set_worker(strCat(kHostPrefix, session->task().key()));
    question.mutable_post()->mutable_card()->set_stop_request(request);
    StateClient client = StateClient(*session, own.name_space(), {}).hasty();
    while (true) {
      Result<Answer> answer = client.ask(own.orders().board(), question);
      if (!answer.ok() || !awaitsDismissal(answer->fields.board(), chief, request))
        break;
      question.mutable_post()->Clear();
      std::this_thread::sleep_for(kLookInterval / 5);
    }
  }
}

} // namespace dtf
