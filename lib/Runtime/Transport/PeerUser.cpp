#include "PeerUser.h"

#include "dtf/Support/Clock.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <fstream>

namespace dtf {

/// How long one attempt waits for a listener to accept.
static constexpr int kAcceptSeconds = 2;

template <typename... Parts>
static Status cannotTell(const Parts &...why) {
  return Status(StatusCode::FailedPrecondition,
                "cannot tell which user owns the connection: ", why...,
                "; pass --tls=FOLDER, or if you trust all users of this host, --insecure");
}

static std::optional<SocketAddress> addressOf(const Socket &connection, decltype(getsockname) get) {
  sockaddr_in6 address{};
  socklen_t size = sizeof(address);
  if (get(connection.get(), reinterpret_cast<sockaddr *>(&address), &size) != 0)
    return std::nullopt;
  return SocketAddress(reinterpret_cast<sockaddr *>(&address), size);
}

static bool isEstablished(const Socket &connection) {
  tcp_info info{};
  socklen_t size = sizeof(info);
  return getsockopt(connection.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
         info.tcpi_state == TCP_ESTABLISHED;
}

/// Asks for the socket that is bound to `own` and connected to `other`; see sock_diag(7).
static Result<std::optional<inet_diag_msg>> describeSocket(const SocketAddress &own,
                                                           const SocketAddress &other) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{.nlmsg_len = sizeof(request),
             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
             .nlmsg_flags = NLM_F_REQUEST},
            {.sdiag_family = static_cast<uint8_t>(own.family()),
             .sdiag_protocol = IPPROTO_TCP,
             .idiag_states = ~0U,
             .id = {.idiag_sport = own.port(),
                    .idiag_dport = other.port(),
                    .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  own.host().copy(reinterpret_cast<char *>(request.body.id.idiag_src), sizeof(in6_addr));
  other.host().copy(reinterpret_cast<char *>(request.body.id.idiag_dst), sizeof(in6_addr));
  struct {
    nlmsghdr header;
    union {
      inet_diag_msg socket;
      nlmsgerr failure;
    };
  } reply{};
  // The kernel answers before `send` returns, and only root can write to such a socket.
  Socket kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  int error = 0;
  if (!kernel || send(kernel.get(), &request, sizeof(request), 0) < 0 ||
      recv(kernel.get(), &reply, sizeof(reply), MSG_DONTWAIT) < 0)
    error = errno;
  else if (reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY)
    return std::optional(reply.socket);
  else
    error = -reply.failure.error;
  if (error == ENOENT)
    return std::optional<inet_diag_msg>();
  return cannotTell("the kernel's sock_diag says: ", std::generic_category().message(error));
}

/// In a user namespace, all the users that it does not map have one number.
static bool standsForManyUsers(uid_t user) {
  uint64_t overflow = 0, inside = 0, outside = 0, count = 0;
  if (!(std::ifstream("/proc/sys/kernel/overflowuid") >> overflow) || user != overflow)
    return false;
  std::ifstream map("/proc/self/uid_map");
  map >> inside >> outside >> count;
  return map.is_open() && count != UINT32_MAX;
}

Result<std::optional<uid_t>> findPeerUser(const Socket &connection) {
  std::optional<SocketAddress> near = addressOf(connection, getsockname);
  std::optional<SocketAddress> far = addressOf(connection, getpeername);
  if (!near || !far)
    return std::optional<uid_t>();
  DTF_ASSIGN(std::optional<inet_diag_msg> peer, describeSocket(*far, *near));
  // Failing a connection, the kernel offers a listener on that port. A socket that is closed, or
  // not accepted yet, has no inode, and may show as root's. And while this end still stands, no
  // later connection can have taken over the two addresses.
  if (!peer || peer->idiag_state != TCP_ESTABLISHED || peer->idiag_inode == 0 ||
      !isEstablished(connection))
    return std::optional<uid_t>();
  if (peer->idiag_uid == geteuid() && standsForManyUsers(geteuid()))
    return cannotTell("in this user namespace, other users have the same number as ours");
  return std::optional<uid_t>(peer->idiag_uid);
}

static Status belongsTo(uid_t user) {
  return Status(StatusCode::FailedPrecondition, "the port belongs to user ", user,
                ", and this process to user ", geteuid(),
                "; choose another port, or to share a task, pass --tls=FOLDER on both sides");
}

static Result<Socket> connectAndCheck(const SocketAddress &address) {
  // This names even a stranger who never accepts. It proves nothing, since a port can change hands.
  DTF_ASSIGN(std::optional<inet_diag_msg> listener, describeSocket(address, address));
  if (listener && listener->idiag_state == TCP_LISTEN && listener->idiag_uid != geteuid())
    return belongsTo(listener->idiag_uid);

  Socket connection(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  timeval patience{.tv_sec = kAcceptSeconds};
  if (!connection ||
      setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) != 0 ||
      connect(connection.get(), address.get(), address.size()) != 0)
    return Status(StatusCode::Unavailable,
                  errno == EINPROGRESS ? "no answer" : std::generic_category().message(errno));
  // The other end has an owner once it is accepted. A task then speaks first.
  for (auto start = Clock::now(); secondsSince(start) < kAcceptSeconds;) {
    pollfd event{connection.get(), POLLIN};
    bool hasSpoken = poll(&event, 1, /*timeout=*/10) > 0;
    DTF_ASSIGN(std::optional<uid_t> user, findPeerUser(connection));
    if (user == geteuid())
      return connection;
    if (user)
      return belongsTo(*user);
    if (hasSpoken)
      return Status(StatusCode::Unavailable,
                    isEstablished(connection)
                        ? "the port leads out of this host, so its user is unknown; pass "
                          "--tls=FOLDER or --insecure"
                        : "it hangs up at once");
  }
  return Status(StatusCode::Unavailable, "no answer");
}

Result<Socket> connectToOwnUser(const std::string &address) {
  Result<std::vector<SocketAddress>> all = resolve(address);
  if (!all.ok())
    return Status(StatusCode::Unavailable, "the host's name does not resolve");
  Status failure;
  for (const SocketAddress &each : *all) {
    if (!each.isLoopback() && !each.isWildcard())
      continue;
    Result<Socket> connection = connectAndCheck(each);
    if (connection.ok())
      return connection;
    if (failure.code() != StatusCode::FailedPrecondition)
      failure = connection.status();
  }
  DTF_TRY(failure);
  return Socket();
}

} // namespace dtf
