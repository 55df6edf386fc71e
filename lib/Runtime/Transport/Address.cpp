#include "dtf/Runtime/Address.h"

#include "dtf/Runtime/Sockets.h"

#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

namespace dtf {

static Status tryToListen(const std::string &address, bool mayBePublic) {
  DTF_ASSIGN(std::vector<SocketAddress> all, resolve(address));
  if (!mayBePublic && !std::ranges::all_of(all, &SocketAddress::isLoopback))
    return Status(StatusCode::Unavailable,
                  "a task runs any code that it is sent, and other machines can reach this "
                  "address; pass --tls=FOLDER, or on a network that you trust, --insecure");
  return bindAll(all).status();
}

Status checkListenable(const std::string &address, bool mayBePublic) {
  return tryToListen(address, mayBePublic).within("cannot listen on ", address);
}

static bool isOnLoopback(const std::string &address) {
  Result<std::vector<SocketAddress>> all = resolve(address);
  return all.ok() && std::ranges::all_of(*all, &SocketAddress::isLoopback);
}

/// Whether `host` means the same on other machines, as neither a number nor `localhost` does here.
static bool isNameOfMachine(const std::string &host) {
  addrinfo hints{.ai_flags = AI_NUMERICHOST};
  addrinfo *found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) == 0) {
    freeaddrinfo(found);
    return false;
  }
  std::string name = toUpper(host);
  return name.find("LOCALHOST") == std::string::npos && name.find("LOOPBACK") == std::string::npos;
}

static bool isThisHostsName(const std::string &host) {
  std::array<char, HOST_NAME_MAX + 1> own{};
  gethostname(own.data(), HOST_NAME_MAX);
  return toUpper(strSplit(host, '.')[0]) == toUpper(strSplit(own.data(), '.')[0]);
}

Result<std::string> chooseListenAddress(const std::string &address, const Cluster &cluster,
                                        const LinkOptions &links) {
  std::string host = hostOf(address), port = portOf(address);
  if (!isNameOfMachine(host) || !isOnLoopback(address))
    return address;
  const TaskSpec *remote = nullptr;
  for (const TaskSpec &task : cluster.tasks()) {
    if (task.address.empty() || hostOf(task.address) == host)
      continue;
    if (!isOnLoopback(task.address)) {
      remote = &task;
      break;
    }
    // Several names on loopback stand in for a cluster, and each needs its own port.
    if (portOf(task.address) == port)
      return address;
  }
  if (!links.tlsFolder.empty() || (links.insecure && (remote || isThisHostsName(host))))
    return "0.0.0.0:" + port;
  if (!remote)
    return address;
  return Status(StatusCode::Unavailable, "cannot listen on ", address, ": task ", remote->id.key(),
                " is on another machine, and a task runs any code that it is sent; pass "
                "--tls=FOLDER, or on a network that you trust, --insecure");
}

} // namespace dtf
