#include "PrivatePort.h"

#include "PeerUser.h"

#include <poll.h>
#include <unistd.h>

namespace dtf {

/// Strangers hold at most this many descriptors.
static constexpr size_t kMaxRefusals = 16;

Result<std::unique_ptr<PrivatePort>> PrivatePort::open(const std::string &address, Admit admit) {
  DTF_ASSIGN(std::vector<SocketAddress> all, resolve(address));
  DTF_ASSIGN(std::vector<Socket> listeners, bindAll(all));
  for (const Socket &listener : listeners)
    if (listen(listener.get(), SOMAXCONN) != 0)
      return Status(StatusCode::Unavailable, std::generic_category().message(errno));
  return std::unique_ptr<PrivatePort>(new PrivatePort(std::move(listeners), std::move(admit)));
}

PrivatePort::PrivatePort(std::vector<Socket> listeners, Admit admit)
    : listeners(std::move(listeners)), admit(std::move(admit)), thread([this] { serve(); }) {}

PrivatePort::~PrivatePort() {
  isClosing = true;
  // This wakes the thread, and frees the port even if a forked child holds the descriptor.
  for (const Socket &listener : listeners)
    shutdown(listener.get(), SHUT_RDWR);
  thread.join();
}

void PrivatePort::consider(Socket connection) {
  Result<std::optional<uid_t>> user = findPeerUser(connection);
  if (user.ok() && *user == geteuid())
    return admit(std::move(connection));
  std::string reason = user.status().message();
  if (user.ok())
    reason = strCat("this dtf task admits only its own user, ", geteuid(),
                    ", and the connection is ", *user ? strCat("user ", **user) : "nobody",
                    "'s; to share a task, start it with --tls=FOLDER, or with --insecure");
  if (refusals.size() == kMaxRefusals)
    refusals.pop_front();
  refusals.emplace_back(std::move(connection), reason);
}

void PrivatePort::serve() {
  while (!isClosing) {
    std::vector<pollfd> events;
    events.reserve(refusals.size() + listeners.size());
    for (const Refusal &refusal : refusals)
      events.push_back({refusal.socket().get(), POLLIN});
    for (const Socket &listener : listeners)
      events.push_back({listener.get(), POLLIN});
    poll(events.data(), events.size(), -1);

    auto event = events.begin();
    for (auto each = refusals.begin(); each != refusals.end(); ++event)
      each = event->revents && !each->advance() ? refusals.erase(each) : std::next(each);
    for (; event != events.end(); ++event) {
      if (!event->revents)
        continue;
      if (Socket connection(accept4(event->fd, nullptr, nullptr, SOCK_CLOEXEC)); connection)
        consider(std::move(connection));
      else if (errno != EAGAIN && !isClosing) // Descriptors have run out, and it stays readable.
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }
}

} // namespace dtf
