#include "PeerProcess.h"

#include "dtf/Support/Text.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <sstream>
#include <vector>

namespace dtf {
namespace {

namespace fs = std::filesystem;

/// The ends are as /proc/net/tcp writes them: the address's words and the port, in hexadecimal.
struct Connection {
  std::string local, remote;
  /// What a descriptor of its socket links to.
  std::string link;
};

/// An IPv6 socket can carry IPv4, and then shows the address with this in front.
std::string withoutMapping(const std::string &end) {
  constexpr std::string_view mapped = "0000000000000000FFFF0000";
  return end.starts_with(mapped) ? end.substr(mapped.size()) : end;
}

/// Empty unless `peer` is an address of IP.
std::string endOf(std::string_view peer) {
  size_t first = peer.find(':'), last = peer.rfind(':');
  int port = 0;
  if (first == last || !absl::SimpleAtoi(std::string(peer.substr(last + 1)), &port))
    return "";
  std::string host = absl::StrReplaceAll(std::string(peer.substr(first + 1, last - first - 1)),
                                         {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}});
  bool isShort = peer.starts_with("ipv4:");
  std::array<uint32_t, 4> words{};
  if (inet_pton(isShort ? AF_INET : AF_INET6, host.c_str(), words.data()) != 1)
    return "";
  std::string end;
  for (size_t i = 0; i < (isShort ? 1 : words.size()); ++i)
    end += absl::StrFormat("%08X", words[i]);
  return withoutMapping(end + absl::StrFormat(":%04X", port));
}

/// All those of the process's network namespace.
std::vector<Connection> connectionsAround(const fs::path &process) {
  constexpr int columnsBetween = 6;
  std::vector<Connection> connections;
  for (const char *table : {"net/tcp", "net/tcp6"}) {
    std::ifstream file(process / table);
    for (std::string line; std::getline(file, line);) {
      std::istringstream columns(line);
      std::string number, local, remote, inode;
      columns >> number >> local >> remote;
      for (int i = 0; i <= columnsBetween; ++i)
        columns >> inode;
      connections.push_back(
          {withoutMapping(local), withoutMapping(remote), strCat("socket:[", inode, "]")});
    }
  }
  return connections;
}

/// Empty if it cannot be listed.
std::vector<fs::path> filesIn(const fs::path &folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error))
    files.push_back(file->path());
  return files;
}

std::string targetOf(const fs::path &link) {
  std::error_code ignored;
  return fs::read_symlink(link, ignored);
}

bool holds(const fs::path &process, const Connection &connection) {
  return std::ranges::any_of(filesIn(process / "fd"), [&](const fs::path &descriptor) {
    return targetOf(descriptor) == connection.link;
  });
}

} // namespace

std::optional<fs::path> findPeerProcess(std::string_view peer) {
  if (peer == kScriptPeer)
    return strCat("/proc/", getppid());
  const fs::path self = "/proc/self";
  std::string remote = endOf(peer), ownNetwork = targetOf(self / "ns/net");
  std::map<std::string, std::vector<Connection>> networks{{ownNetwork, connectionsAround(self)}};
  std::string socket = peer.starts_with("fd:") ? targetOf(self / "fd" / peer.substr(3)) : "";
  auto own = std::ranges::find_if(networks[ownNetwork], [&](const Connection &each) {
    return each.link == socket || (each.remote == remote && holds(self, each));
  });
  if (own == networks[ownNetwork].end())
    return std::nullopt;
  auto isOtherEnd = [&](const Connection &each) {
    return each.local == own->remote && each.remote == own->local;
  };
  // Another namespace may have a connection of its own between the same addresses.
  bool isInOwnNetwork = std::ranges::any_of(networks[ownNetwork], isOtherEnd);

  for (const fs::path &process : filesIn("/proc")) {
    std::string network = targetOf(process / "ns/net");
    if (!parseInteger(process.filename().string()) || network.empty() ||
        (isInOwnNetwork && network != ownNetwork))
      continue;
    auto [known, isNew] = networks.try_emplace(network);
    if (isNew)
      known->second = connectionsAround(process);
    if (auto end = std::ranges::find_if(known->second, isOtherEnd);
        end != known->second.end() && holds(process, *end))
      return process;
  }
  return std::nullopt;
}

} // namespace dtf
