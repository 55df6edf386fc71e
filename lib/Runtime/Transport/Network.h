#ifndef DTF_RUNTIME_TRANSPORT_NETWORK_H
#define DTF_RUNTIME_TRANSPORT_NETWORK_H

#include "Link.h"

#include <chrono>

namespace dtf {

using Clock = std::chrono::steady_clock;

inline double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// A process's gRPC server and connections, all served by one thread.
class Network {
public:
  /// `self` is the greeting that opens each link.
  Network(LinkListener &listener, proto::Hello self);
  ~Network();

  Status listen(const std::string &address);
  /// The link queues messages until the other side is up. Null after `stop`.
  LinkPointer connect(const std::string &address);
  /// Those that both sides have greeted.
  size_t numLinks() const;
  /// Closes every link, and returns when the listener has heard the last of them.
  void stop();

private:
  class State;
  std::unique_ptr<State> state;
};

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_NETWORK_H
