// How a process talks to others.

#ifndef DTF_RUNTIME_LINKS_H
#define DTF_RUNTIME_LINKS_H

#include "dtf/Support/Status.h"

#include <functional>
#include <stop_token>

namespace dtf {

struct LinkOptions {
  /// A folder that `createCertificates` wrote. If it is set, both ends of every link must have it.
  std::string tlsFolder;
  /// Whether a link within one host may move its bytes through shared memory, instead of gRPC.
  bool sharesMemory = true;
};

/// Writes the credentials of a new cluster: `ca.pem`, `cert.pem` and `key.pem`. It replaces
/// nothing.
Status createCertificates(const std::string &folder);

/// A call of a gRPC method that is not dtf's own, with one message each way.
struct ForeignCall {
  std::string method, request;
  /// Requested when the caller has gone, or its deadline has passed.
  std::stop_token stop;
  /// Must be called once, from any thread.
  std::function<void(Result<std::string>)> reply;
};

/// It is called on the network's thread, so it must not block.
using ForeignService = std::function<void(ForeignCall)>;

} // namespace dtf

#endif // DTF_RUNTIME_LINKS_H
