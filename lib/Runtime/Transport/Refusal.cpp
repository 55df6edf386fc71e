#include "Refusal.h"

#include <array>

namespace dtf {

using namespace std::string_view_literals;

static constexpr size_t kPrefaceBytes = 24, kHeadBytes = 9;
static constexpr uint8_t kHeaders = 1, kSettings = 4;
static constexpr uint8_t kAck = 1, kEndStream = 1, kEndHeaders = 4;
static constexpr std::string_view kWholeConnection = "\0\0\0\0"sv;

/// As a literal that is not indexed (RFC 7541, sections 5 and 6.2.2).
static void appendField(std::string &block, std::string_view name, std::string_view value) {
  block += '\0';
  for (std::string_view text : {name, value}) {
    size_t length = text.size();
    if (length >= 0x7f) {
      block += '\x7f';
      for (length -= 0x7f; length >= 0x80; length >>= 7)
        block += static_cast<char>(length | 0x80);
    }
    block += static_cast<char>(length);
    block += text;
  }
}

Refusal::Refusal(Socket connection, std::string_view reason)
    : connection(std::move(connection)), bytesToSkip(kPrefaceBytes) {
  appendField(trailers, ":status", "200");
  appendField(trailers, "content-type", "application/grpc");
  appendField(trailers, "grpc-status", "7");
  appendField(trailers, "grpc-message", reason);
  send(kSettings, 0, kWholeConnection, "");
}

bool Refusal::send(uint8_t type, uint8_t flags, std::string_view stream,
                   std::string_view payload) const {
  std::string frame{0, static_cast<char>(payload.size() >> 8), static_cast<char>(payload.size()),
                    static_cast<char>(type), static_cast<char>(flags)};
  frame.append(stream).append(payload);
  return std::cmp_equal(
      ::send(connection.get(), frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL),
      frame.size());
}

/// A head is 3 bytes of length, the type, the flags, and 4 bytes of stream.
bool Refusal::answerFrame() const {
  if (head[3] == kSettings && !(head[4] & kAck))
    return send(kSettings, kAck, kWholeConnection, "");
  return head[3] != kHeaders || send(kHeaders, kEndStream | kEndHeaders, head.substr(5), trailers);
}

bool Refusal::advance() {
  std::array<uint8_t, 4096> bytes;
  ssize_t count = recv(connection.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  for (ssize_t i = 0; i < count; ++i) {
    if (bytesToSkip > 0) {
      --bytesToSkip;
      continue;
    }
    head += static_cast<char>(bytes[i]);
    if (head.size() < kHeadBytes)
      continue;
    if (!answerFrame())
      return false;
    for (char digit : head.substr(0, 3))
      bytesToSkip = (bytesToSkip << 8) | static_cast<uint8_t>(digit);
    head.clear();
  }
  return count > 0 || (count < 0 && errno == EAGAIN);
}

} // namespace dtf
