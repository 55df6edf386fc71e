// How a process talks to others.

#ifndef DTF_RUNTIME_LINKS_H
#define DTF_RUNTIME_LINKS_H

#include "dtf/Support/Status.h"

#include <array>
#include <climits>
#include <functional>
#include <stop_token>

namespace dtf {

struct LinkOptions {
  /// A folder that `createCertificates` wrote. If it is set, both ends of every link must have it.
  std::string tlsFolder;
  /// Whether a link within one host may move its bytes through shared memory, instead of gRPC.
  bool sharesMemory = true;
  /// Without TLS, trusts whoever is at the other end. Otherwise that must be this user, on
  /// loopback.
  bool insecure = false;

  bool allowsPublicAddress() const { return insecure || !tlsFolder.empty(); }
};

/// Each follows the name of a folder of credentials.
constexpr std::array kCertificateFiles = {"/ca.pem", "/cert.pem", "/key.pem"};

/// Writes the credentials of a new cluster. It replaces nothing.
Status createCertificates(const std::string &folder);

Status requestTooLarge(uint64_t bytes, uint64_t maxBytes);
/// Takes gzip or deflate, and stops as soon as the result is larger than `maxBytes`.
Result<std::string> inflateRequest(std::string compressed, uint64_t maxBytes);

/// A call of a gRPC method that is not dtf's own, with one message each way.
struct ForeignCall {
  /// Takes the message out, inflated if it came compressed. That may take long, or fail.
  Result<std::string> takeRequest(uint64_t maxBytes = INT_MAX);

  std::string method, request;
  bool isCompressed = false;
  /// The connection, in gRPC's words: `ipv4:HOST:PORT` or `ipv6:[HOST]:PORT` for the caller's end,
  /// or `fd:N` for a socket that gRPC was handed.
  std::string peer;
  /// When the caller gives up; infinite if it never does.
  double secondsLeft = 0;
  /// Requested when the caller has gone, or its deadline has passed.
  std::stop_token stop;
  /// Must be called once, from any thread.
  std::function<void(Result<std::string>)> reply;
  /// Keeps something alive until the reply has gone out. It must be called before `reply`.
  std::function<void(std::shared_ptr<void>)> hold;
};

/// It is called on the network's thread, so it must not block.
using ForeignService = std::function<void(ForeignCall)>;

} // namespace dtf

#endif // DTF_RUNTIME_LINKS_H
