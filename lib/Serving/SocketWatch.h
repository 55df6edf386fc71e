#ifndef DTF_SERVING_SOCKETWATCH_H
#define DTF_SERVING_SOCKETWATCH_H

#include "dtf/Runtime/Sockets.h"
#include "dtf/Support/Clock.h"

#include <list>
#include <map>
#include <mutex>
#include <thread>

namespace dtf::serving {

/// Looks after the connections that libmicrohttpd is not reading.
class SocketWatch {
public:
  SocketWatch() : thread([this](const std::stop_token &stop) { run(stop); }) {}

  /// Until `forget`, it requests a stop if the client hangs up.
  void watch(int connection, std::stop_source onHangUp);
  void forget(int connection);

  /// Reads and drops what a refused client still sends, for a while. If the connection were closed
  /// with that unread, the client would get a reset instead of the refusal.
  void drain(int connection);

private:
  struct Draining {
    Socket copy;
    Clock::time_point since = Clock::now();
  };

  void run(const std::stop_token &stop);

  std::mutex mutex;
  std::map<int, std::stop_source> watched;
  std::list<Draining> draining;
  std::jthread thread;
};

} // namespace dtf::serving

#endif // DTF_SERVING_SOCKETWATCH_H
