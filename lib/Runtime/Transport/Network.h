#ifndef DTF_RUNTIME_TRANSPORT_NETWORK_H
#define DTF_RUNTIME_TRANSPORT_NETWORK_H

#include "Link.h"

#include "dtf/Runtime/Links.h"

namespace dtf {

/// A process's listening port and its connections.
class Network {
public:
  virtual ~Network() = default;

  /// With a `plainAddress`, it also listens there, without TLS.
  virtual Status listen(const std::string &address, const std::string &plainAddress,
                        ForeignService service) = 0;
  /// The link keeps trying until the other side is up, or it is closed. Null after `stop`.
  virtual LinkPointer connect(const std::string &address) = 0;
  /// As `connect`, but its greeting says only that it is a guest from some other cluster.
  virtual LinkPointer connectAsGuest(const std::string &address) { return connect(address); }
  /// Those that both sides have greeted.
  virtual size_t numLinks() = 0;
  /// Closes every link, and returns when the listener has heard the last of them.
  virtual void stop() = 0;
};

/// `self` is the greeting that opens each link.
Result<std::unique_ptr<Network>> createGrpcNetwork(LinkListener &listener, proto::Hello self,
                                                   const LinkOptions &options);

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_NETWORK_H
