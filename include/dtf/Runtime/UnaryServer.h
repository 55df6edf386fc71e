#ifndef DTF_RUNTIME_UNARYSERVER_H
#define DTF_RUNTIME_UNARYSERVER_H

#include "dtf/Runtime/Links.h"

namespace dtf {

/// What a server shows its clients, in PEM.
struct ServerCertificate {
  std::string own, key;
  /// Unless it is empty, each client needs a certificate that this has signed.
  std::string authority;
};

/// A gRPC server that is no task: it has only the methods of a `ForeignService`.
class UnaryServer {
public:
  struct Options {
    std::string address;
    std::optional<ServerCertificate> certificate;
    uint64_t maxRequestBytes = 0;
    /// Past this, gRPC cancels calls whose requests are still arriving.
    uint64_t maxBufferedBytes = 0;
  };

  static Result<std::unique_ptr<UnaryServer>> start(const Options &options, ForeignService service);
  /// Cuts off the clients that are left. The service must reply to all the calls that it has.
  virtual ~UnaryServer() = default;

  /// Tells the clients to go elsewhere. The calls that have begun go on.
  virtual void stopAccepting() = 0;
  /// After that, whether they have all ended.
  virtual bool isDrained() const = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_UNARYSERVER_H
