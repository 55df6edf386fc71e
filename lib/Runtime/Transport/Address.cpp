#include "dtf/Runtime/Address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

#include <cstring>

namespace dtf {

static bool isLoopback(const addrinfo &address) {
  if (address.ai_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(
        &reinterpret_cast<const sockaddr_in6 *>(address.ai_addr)->sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in *>(address.ai_addr)->sin_addr.s_addr) >> 24 ==
         IN_LOOPBACKNET;
}

/// Returns 0, or the error number.
static int tryToBind(const addrinfo &address) {
  int probe = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0)
    return errno;
  int reuse = 1;
  setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof(reuse));
  int error = bind(probe, address.ai_addr, address.ai_addrlen) == 0 ? 0 : errno;
  close(probe);
  return error;
}

Status checkListenable(const std::string &address, bool insecure) {
  auto cannot = [&](const auto &...why) {
    return Status(StatusCode::Unavailable, "cannot listen on ", address, ": ", why...);
  };
  size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  if (host.starts_with('['))
    host = host.substr(1, host.size() - 2);
  addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo *found = nullptr;
  if (int error = getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &hints, &found))
    return cannot(gai_strerror(error));
  std::unique_ptr<addrinfo, void (*)(addrinfo *)> owner(found, freeaddrinfo);

  // gRPC is content with any one of a name's addresses, which would hide a port that is in use.
  int lastError = 0;
  bool bound = false;
  for (const addrinfo *each = found; each; each = each->ai_next) {
    if (!insecure && !isLoopback(*each))
      return cannot("a task runs any code that it is sent, and other machines can reach this "
                    "address; pass --tls=FOLDER, or on a network that you trust, --insecure");
    lastError = tryToBind(*each);
    if (lastError == EADDRINUSE)
      return cannot("the port is in use");
    bound |= lastError == 0;
  }
  if (bound)
    return {};
  if (lastError == EADDRNOTAVAIL)
    return cannot("it is not an address of this machine; behind NAT, pass --listen=HOST:PORT");
  return cannot(std::strerror(lastError));
}

} // namespace dtf
