#include "Board.h"

#include "dtf/Runtime/Session.h"

namespace dtf {

// No watcher of an earlier incarnation of the task can know this version.
Board::Board() { board.set_version(uniqueNumber()); }

void Board::publish(std::unique_lock<std::mutex> lock) {
  board.set_version(board.version() + 1);
  proto::Board news = board;
  std::map<uint64_t, Watcher> told = std::exchange(watchers, {});
  lock.unlock();
  for (const auto &[client, watcher] : told)
    watcher(news);
}

proto::Board Board::post(uint64_t client, const proto::Question::Post &post) {
  std::unique_lock lock(mutex);
  if (post.has_card()) {
    (*board.mutable_cards())[post.worker()] = post.card();
    owners[post.worker()] = client;
  }
  if (post.has_orders())
    *board.mutable_orders() = post.orders();
  if (post.has_card() || post.has_orders())
    publish(std::move(lock));
  else
    lock.unlock();
  return contents();
}

void Board::watch(uint64_t client, uint64_t version, Watcher watcher) {
  if (std::scoped_lock lock(mutex); version == board.version()) {
    watchers[client] = std::move(watcher);
    return;
  }
  watcher(contents());
}

void Board::forget(uint64_t client) {
  std::unique_lock lock(mutex);
  watchers.erase(client);
  size_t owned = std::erase_if(owners, [&](const auto &owner) {
    proto::Card &card = (*board.mutable_cards())[owner.first];
    if (owner.second == client && card.phase() != proto::Card::FINISHED) {
      card.set_was_lost(card.phase() == proto::Card::TRAINING);
      card.set_phase(proto::Card::GONE);
    }
    return owner.second == client;
  });
  if (owned > 0)
    publish(std::move(lock));
}

void Board::clear() {
  std::unique_lock lock(mutex);
  board.clear_orders();
  board.clear_cards();
  owners.clear();
  publish(std::move(lock));
}

proto::Board Board::contents() {
  std::scoped_lock lock(mutex);
  return board;
}

} // namespace dtf
