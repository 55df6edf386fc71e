// Which user is at the other end of a TCP connection within this host.

#ifndef DTF_RUNTIME_TRANSPORT_PEERUSER_H
#define DTF_RUNTIME_TRANSPORT_PEERUSER_H

#include "dtf/Runtime/Sockets.h"

#include <sys/types.h>

namespace dtf {

/// Nothing unless the connection is open, and a process on this host holds its other end. It fails
/// if the kernel cannot tell.
Result<std::optional<uid_t>> findPeerUser(const Socket &connection);

/// Connects to `host:port` on loopback, and sends nothing. If another user listens there, it fails
/// with `FailedPrecondition`; a later attempt may mend any other failure. The socket is empty if
/// the address is not on loopback. It may block.
Result<Socket> connectToOwnUser(const std::string &address);

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_PEERUSER_H
