#ifndef DTF_COMPAT_PEERPROCESS_H
#define DTF_COMPAT_PEERPROCESS_H

#include <filesystem>
#include <optional>

namespace dtf {

constexpr std::string_view kScriptPeer = "parent";

/// The folder in /proc of the process at the other end of one of this process's connections, which
/// `peer` names as gRPC does. Nothing if that is on another machine, or is hidden from this
/// process. The task's own script is `kScriptPeer`.
std::optional<std::filesystem::path> findPeerProcess(std::string_view peer);

} // namespace dtf

#endif // DTF_COMPAT_PEERPROCESS_H
