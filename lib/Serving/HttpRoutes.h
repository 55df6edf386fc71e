// What each path means over HTTP, apart from how its bytes travel.

#ifndef DTF_SERVING_HTTPROUTES_H
#define DTF_SERVING_HTTPROUTES_H

#include "Service.h"

namespace dtf::serving {

struct Route {
  enum class Kind : uint8_t { Unknown, Live, Ready, Server, Metrics, Model, ModelReady, Infer };

  static Route of(std::string_view path);

  Kind kind = Kind::Unknown;
  std::string model, version;
};

struct HttpReply {
  unsigned status = 200;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers{{"Content-Type", "application/json"}};
};

/// The protocol's form of an error. The status follows from its code, unless one is given.
HttpReply errorReply(const Status &failure, unsigned status = 0);

/// For any route and method but a POST to `Infer`.
HttpReply answerOverHttp(Service &service, std::string_view method, std::string_view path);

} // namespace dtf::serving

#endif // DTF_SERVING_HTTPROUTES_H
