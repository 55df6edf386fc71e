#ifndef DTF_RUNTIME_TRANSPORT_PRIVATEPORT_H
#define DTF_RUNTIME_TRANSPORT_PRIVATEPORT_H

#include "Refusal.h"

#include <functional>
#include <list>
#include <thread>

namespace dtf {

/// A port on loopback that admits only the user of this process, and tells all others why not.
class PrivatePort {
public:
  /// It is called on the port's thread, with a connection from which nothing has been read.
  using Admit = std::function<void(Socket)>;

  static Result<std::unique_ptr<PrivatePort>> open(const std::string &address, Admit admit);
  ~PrivatePort();

private:
  PrivatePort(std::vector<Socket> listeners, Admit admit);
  void serve();
  void consider(Socket connection);

  const std::vector<Socket> listeners;
  const Admit admit;
  /// The oldest first.
  std::list<Refusal> refusals;
  std::atomic<bool> isClosing = false;
  std::thread thread;
};

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_PRIVATEPORT_H
