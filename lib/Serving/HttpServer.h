#ifndef DTF_SERVING_HTTPSERVER_H
#define DTF_SERVING_HTTPSERVER_H

#include "Service.h"

namespace dtf::serving {

/// The protocol over HTTP. One thread serves all connections, so a slow one holds up no other.
class HttpServer {
public:
  static Result<std::unique_ptr<HttpServer>> start(Service &service);
  /// Cuts off the clients that are left. The service must have answered all its calls.
  virtual ~HttpServer() = default;

  /// Closes its port. The requests that have begun go on.
  virtual void stopAccepting() = 0;
  /// Whether they have all ended.
  virtual bool isDrained() const = 0;
};

} // namespace dtf::serving

#endif // DTF_SERVING_HTTPSERVER_H
