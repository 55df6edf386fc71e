#include "Messages.h"

#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/OutOfMemory.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace dtf::script {
namespace {

/// The text follows it, and then the tensors.
struct Header {
  /// With the header's own.
  uint64_t bytes;
  uint64_t number;
  uint32_t textBytes, numTensors;
};

/// The dimensions follow it, and then what `encodeElements` gives.
struct TensorHeader {
  uint32_t element, rank;
  uint64_t bytes;
};

/// One byte, with a descriptor beside it.
struct Envelope {
  Envelope() {
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  Envelope(const Envelope &) = delete;

  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
};

Status scriptHasGone() {
  return Status(StatusCode::Unavailable, "the script that started this task has gone");
}

template <typename T>
void append(std::string &bytes, const T &value) {
  bytes.append(reinterpret_cast<const char *>(&value), sizeof(value));
}

std::optional<std::string_view> take(std::string_view &bytes, uint64_t count) {
  if (count > bytes.size())
    return std::nullopt;
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

template <typename T>
bool takeInto(std::string_view &bytes, T &value) {
  std::optional<std::string_view> taken = take(bytes, sizeof(value));
  if (taken)
    taken->copy(reinterpret_cast<char *>(&value), sizeof(value));
  return taken.has_value();
}

Status damaged() { return Status(StatusCode::DataLoss, "a message from the script is damaged"); }

Result<Tensor> takeTensor(std::string_view &bytes) {
  TensorHeader header{};
  if (!takeInto(bytes, header))
    return damaged();
  TensorType type{elementTypeNumbered(header.element).value_or(ElementType::None)};
  for (uint32_t axis = 0; axis < header.rank; ++axis)
    if (!takeInto(bytes, type.dims.emplace_back()))
      return damaged();
  std::optional<std::string_view> elements = take(bytes, header.bytes);
  if (!elements || !checkedProduct(type.dims) ||
      (!isPlain(type.element) && type.element != ElementType::String))
    return damaged();
  return decodeElements(type, *elements);
}

} // namespace

Descriptor::~Descriptor() {
  if (number >= 0)
    close(number);
}

Result<Descriptor> openLine(int channel) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return Status(StatusCode::ResourceExhausted,
                  "cannot open a socket to the script: ", std::generic_category().message(errno));
  Descriptor own(ends[0]), theirs(ends[1]);
  Envelope envelope;
  cmsghdr *rights = CMSG_FIRSTHDR(&envelope.message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &ends[1], sizeof(int));
  if (sendmsg(channel, &envelope.message, MSG_DONTWAIT | MSG_NOSIGNAL) != 1)
    return scriptHasGone();
  return own;
}

Descriptor acceptLine(int channel) {
  while (true) {
    Envelope envelope;
    if (TEMP_FAILURE_RETRY(recvmsg(channel, &envelope.message, MSG_CMSG_CLOEXEC)) <= 0)
      return Descriptor();
    // There is none if descriptors have run out. The script then finds its line closed.
    if (cmsghdr *rights = CMSG_FIRSTHDR(&envelope.message);
        rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len >= CMSG_LEN(sizeof(int))) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights), sizeof(number));
      return Descriptor(number);
    }
  }
}

Result<std::string> encode(const Message &message) {
  return orOutOfMemory([&]() -> Result<std::string> {
    std::string bytes;
    append(bytes, Header{0, message.number, static_cast<uint32_t>(message.text.size()),
                         static_cast<uint32_t>(message.tensors.size())});
    bytes += message.text;
    for (const Tensor &tensor : message.tensors) {
      bool isText = tensor.type() == ElementType::String;
      if (!isText && !isPlain(tensor.type()))
        return invalidArgument("a script cannot take a tensor of ", nameOf(tensor.type()));
      std::string strings = isText ? encodeElements(tensor) : "";
      std::string_view elements = isText ? strings : tensor.bytes();
      append(bytes, TensorHeader{static_cast<uint32_t>(tensor.type()),
                                 static_cast<uint32_t>(tensor.rank()), elements.size()});
      for (int64_t size : tensor.shape())
        append(bytes, size);
      bytes += elements;
    }
    uint64_t size = bytes.size();
    std::memcpy(bytes.data(), &size, sizeof(size));
    return bytes;
  });
}

Result<Message> decode(std::string_view bytes) {
  Header header{};
  std::optional<std::string_view> text =
      takeInto(bytes, header) ? take(bytes, header.textBytes) : std::nullopt;
  if (!text)
    return damaged();
  return orOutOfMemory([&]() -> Result<Message> {
    Message message{header.number, std::string(*text)};
    for (uint32_t index = 0; index < header.numTensors; ++index) {
      DTF_ASSIGN(message.tensors.emplace_back(), takeTensor(bytes));
    }
    return message;
  });
}

Result<bool> receiveSome(int line, std::string &bytes, int flags) {
  std::array<char, 64 << 10> chunk;
  return orOutOfMemory([&]() -> Result<bool> {
    while (true) {
      ssize_t count = TEMP_FAILURE_RETRY(recv(line, chunk.data(), chunk.size(), flags));
      if (count < 0 && errno == EAGAIN)
        return false;
      if (count <= 0)
        return scriptHasGone();
      std::string_view all = bytes.append(chunk.data(), count);
      if (uint64_t total = 0; takeInto(all, total) && bytes.size() >= total)
        return true;
    }
  });
}

Result<bool> sendSome(int line, std::string_view &bytes, int flags) {
  while (!bytes.empty()) {
    ssize_t count =
        TEMP_FAILURE_RETRY(send(line, bytes.data(), bytes.size(), flags | MSG_NOSIGNAL));
    if (count < 0 && errno == EAGAIN)
      return false;
    if (count < 0)
      return scriptHasGone();
    bytes.remove_prefix(count);
  }
  return true;
}

} // namespace dtf::script
