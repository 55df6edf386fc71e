// TCP sockets and their addresses.

#ifndef DTF_RUNTIME_SOCKETS_H
#define DTF_RUNTIME_SOCKETS_H

#include "dtf/Support/Status.h"

#include <netinet/in.h>

#include <vector>

namespace dtf {

/// Closes its descriptor.
class Socket {
public:
  explicit Socket(int file = -1) : file(file) {}
  Socket(Socket &&other) noexcept : file(other.release()) {}
  Socket &operator=(Socket other) noexcept {
    std::swap(file, other.file);
    return *this;
  }
  ~Socket();

  explicit operator bool() const { return file >= 0; }
  int get() const { return file; }
  int release() { return std::exchange(file, -1); }

private:
  int file;
};

/// An IPv4 address that is written as an IPv6 one counts as IPv4.
class SocketAddress {
public:
  SocketAddress(const sockaddr *address, socklen_t size);

  int family() const { return storage.sin6_family; }
  const sockaddr *get() const { return reinterpret_cast<const sockaddr *>(&storage); }
  socklen_t size() const { return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(storage); }
  /// Both are in network byte order.
  std::string_view host() const;
  uint16_t port() const { return storage.sin6_port; }

  bool isLoopback() const;
  /// Listening there takes every interface, and connecting there reaches loopback.
  bool isWildcard() const { return host().find_first_not_of('\0') == std::string_view::npos; }

  bool operator==(const SocketAddress &other) const {
    return host() == other.host() && port() == other.port();
  }

private:
  sockaddr_in6 storage{};
};

/// The parts of `host:port`. An IPv6 address loses its brackets.
std::string hostOf(const std::string &address);
std::string portOf(const std::string &address);

/// All that `host:port` stands for. It may block.
Result<std::vector<SocketAddress>> resolve(const std::string &address);

/// A socket that does not block, on each of the addresses that this machine has.
Result<std::vector<Socket>> bindAll(const std::vector<SocketAddress> &addresses);

/// Sets a connection up as gRPC does its own.
void prepareForGrpc(const Socket &connection);

} // namespace dtf

#endif // DTF_RUNTIME_SOCKETS_H
