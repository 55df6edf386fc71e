#include "SocketWatch.h"

#include <fcntl.h>
#include <poll.h>

namespace dtf::serving {

static constexpr int kLookMilliseconds = 50;
static constexpr double kDrainSeconds = 10;
static constexpr size_t kMaxDraining = 256;

void SocketWatch::watch(int connection, std::stop_source onHangUp) {
  std::scoped_lock lock(mutex);
  watched.insert_or_assign(connection, std::move(onHangUp));
}

void SocketWatch::forget(int connection) {
  std::scoped_lock lock(mutex);
  watched.erase(connection);
}

void SocketWatch::drain(int connection) {
  std::scoped_lock lock(mutex);
  if (draining.size() == kMaxDraining)
    return;
  if (Socket copy(fcntl(connection, F_DUPFD_CLOEXEC, 0)); copy)
    draining.push_back({std::move(copy)});
}

/// Returns whether more may come.
static bool dropInput(const Socket &connection) {
  constexpr size_t atOnce = 16 << 20;
  // With MSG_TRUNC, TCP copies nothing.
  ssize_t count = recv(connection.get(), nullptr, atOnce, MSG_DONTWAIT | MSG_TRUNC);
  return count > 0 || (count < 0 && errno == EAGAIN);
}

void SocketWatch::run(const std::stop_token &stop) {
  std::vector<pollfd> files;
  std::vector<std::stop_source> sources;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex);
    draining.remove_if([](const Draining &each) {
      return !dropInput(each.copy) || secondsSince(each.since) > kDrainSeconds;
    });
    files.clear();
    sources.clear();
    for (const auto &[connection, source] : watched) {
      if (source.stop_requested())
        continue;
      files.push_back({connection, POLLRDHUP});
      sources.push_back(source);
    }
    for (const Draining &each : draining)
      files.push_back({each.copy.get(), POLLIN});
    lock.unlock();
    // A number that is forgotten meanwhile may be another's, but then its request has ended.
    poll(files.data(), files.size(), kLookMilliseconds);
    for (size_t index = 0; index < sources.size(); ++index)
      if (files[index].revents != 0)
        sources[index].request_stop();
  }
}

} // namespace dtf::serving
