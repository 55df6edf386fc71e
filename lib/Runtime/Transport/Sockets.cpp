#include "dtf/Runtime/Sockets.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace dtf {

Socket::~Socket() {
  if (file >= 0)
    close(file);
}

SocketAddress::SocketAddress(const sockaddr *address, socklen_t size) {
  std::memcpy(&storage, address, std::min<size_t>(size, sizeof(storage)));
  if (family() != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&storage.sin6_addr))
    return;
  sockaddr_in plain{AF_INET, storage.sin6_port, {storage.sin6_addr.s6_addr32[3]}};
  std::memcpy(&storage, &plain, sizeof(plain));
}

std::string_view SocketAddress::host() const {
  const auto *bytes = reinterpret_cast<const char *>(&storage);
  if (family() == AF_INET)
    return {bytes + offsetof(sockaddr_in, sin_addr), sizeof(in_addr)};
  return {bytes + offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr)};
}

bool SocketAddress::isLoopback() const {
  return family() == AF_INET ? host()[0] == IN_LOOPBACKNET
                             : IN6_IS_ADDR_LOOPBACK(&storage.sin6_addr);
}

std::string hostOf(const std::string &address) {
  std::string host = address.substr(0, address.rfind(':'));
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

std::string portOf(const std::string &address) { return address.substr(address.rfind(':') + 1); }

Result<std::vector<SocketAddress>> resolve(const std::string &address) {
  // A client may try either loopback address for `localhost`, whatever the hosts file says. So a
  // task takes both, and leaves neither to another user. No host gives both.
  std::string host = hostOf(address);
  addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo *found = nullptr;
  if (int error = getaddrinfo(toUpper(host) == "LOCALHOST" ? nullptr : host.c_str(),
                              portOf(address).c_str(), &hints, &found))
    return Status(StatusCode::Unavailable, gai_strerror(error));
  std::unique_ptr<addrinfo, void (*)(addrinfo *)> owner(found, freeaddrinfo);
  std::vector<SocketAddress> all;
  for (const addrinfo *each = found; each; each = each->ai_next)
    if (SocketAddress one(each->ai_addr, each->ai_addrlen); std::ranges::count(all, one) == 0)
      all.push_back(one);
  return all;
}

Result<std::vector<Socket>> bindAll(const std::vector<SocketAddress> &addresses) {
  std::vector<Socket> bound;
  int error = 0, on = 1;
  for (const SocketAddress &address : addresses) {
    Socket each(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (each && setsockopt(each.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
        bind(each.get(), address.get(), address.size()) == 0) {
      bound.push_back(std::move(each));
      continue;
    }
    // Clients would reach whoever has the port on that one address.
    error = errno;
    if (error == EADDRINUSE)
      return Status(StatusCode::Unavailable, "the port is in use");
  }
  if (!bound.empty())
    return bound;
  return Status(StatusCode::Unavailable,
                error == EADDRNOTAVAIL
                    ? "it is not an address of this machine; behind NAT, pass --listen=HOST:PORT"
                    : std::generic_category().message(error));
}

void prepareForGrpc(const Socket &connection) {
  int on = 1;
  setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  fcntl(connection.get(), F_SETFL, O_NONBLOCK);
}

} // namespace dtf
