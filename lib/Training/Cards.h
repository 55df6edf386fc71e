// How to read a job's board.

#ifndef DTF_TRAINING_CARDS_H
#define DTF_TRAINING_CARDS_H

#include "dtf/control.pb.h"

#include <algorithm>

namespace dtf {

/// A task that only serves posts under its name with this in front.
constexpr std::string_view kHostPrefix = "host/";

/// A worker that has posted nothing is `GONE`.
inline proto::Card cardOf(const proto::Board &board, const std::string &worker) {
  if (auto found = board.cards().find(worker); found != board.cards().end())
    return found->second;
  proto::Card absent;
  absent.set_phase(proto::Card::GONE);
  return absent;
}

inline bool isPresent(const proto::Card &card) {
  return card.phase() != proto::Card::FINISHED && card.phase() != proto::Card::GONE;
}

/// Whether it may be changing the state.
inline bool isActive(const proto::Card &card) {
  return card.phase() == proto::Card::TRAINING || card.phase() == proto::Card::PAUSED ||
         card.phase() == proto::Card::HELD;
}

/// Cards outlive their jobs, so most of what one says counts only if this holds.
inline bool isOfThisRun(const proto::Card &card, const proto::Board &board) {
  return card.run() != 0 && card.run() == board.orders().run();
}

inline bool hasFinished(const proto::Board &board, const std::string &worker) {
  proto::Card card = cardOf(board, worker);
  return card.phase() == proto::Card::FINISHED && isOfThisRun(card, board);
}

inline bool keepsCheckpoints(const proto::Orders &orders) { return !orders.logdir().empty(); }

/// Zero if the worker has none.
inline uint64_t limitOf(const proto::Board &board, const std::string &worker) {
  auto limit = board.orders().limits().find(worker);
  return limit == board.orders().limits().end() ? 0 : limit->second;
}

/// Whether a task that has been asked to stop should stay, since the chief will save its work
/// first.
inline bool awaitsDismissal(const proto::Board &board, const std::string &chief, uint64_t request) {
  const proto::Orders &orders = board.orders();
  proto::Card card = cardOf(board, chief);
  return keepsCheckpoints(orders) && orders.standing() == proto::Orders::RUNNING &&
         isPresent(card) && isOfThisRun(card, board) &&
         std::ranges::count(orders.dismissed(), request) == 0;
}

} // namespace dtf

#endif // DTF_TRAINING_CARDS_H
