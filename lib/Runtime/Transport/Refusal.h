#ifndef DTF_RUNTIME_TRANSPORT_REFUSAL_H
#define DTF_RUNTIME_TRANSPORT_REFUSAL_H

#include "dtf/Runtime/Sockets.h"

namespace dtf {

/// Just enough of HTTP/2 (RFC 9113) to end each of a stranger's calls with PERMISSION_DENIED and a
/// reason. It reads only the heads of frames, and never blocks.
class Refusal {
public:
  Refusal(Socket connection, std::string_view reason);

  const Socket &socket() const { return connection; }
  /// Answers what has arrived. Returns false once the connection is of no more use.
  bool advance();

private:
  bool send(uint8_t type, uint8_t flags, std::string_view stream, std::string_view payload) const;
  bool answerFrame() const;

  Socket connection;
  std::string trailers, head;
  size_t bytesToSkip;
};

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_REFUSAL_H
