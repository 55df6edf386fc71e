// Messages as a stream of bytes: a length (u32), the message, and the bytes of its tensors.

#ifndef DTF_RUNTIME_TRANSPORT_FRAMING_H
#define DTF_RUNTIME_TRANSPORT_FRAMING_H

#include "dtf/Runtime/Kernel.h"
#include "dtf/protocol.pb.h"

#include <grpcpp/support/slice.h>

namespace dtf {

/// Frames that wait to be sent. Large tensors are referred to, not copied.
class FrameQueue {
public:
  void append(proto::Message &message, std::span<const Tensor> tensors);
  bool empty() const { return slices.empty() && tail.empty(); }
  /// Moves up to `limit` bytes from the front to `chunk`.
  void take(size_t limit, std::vector<grpc::Slice> &chunk);

  /// Moves as many as fit, and returns their count.
  size_t copyTo(std::span<char> room);

private:
  void sealTail();

  std::deque<grpc::Slice> slices;
  /// Small pieces, which follow the slices.
  std::string tail;
};

/// Puts frames together again, from bytes that are cut anywhere.
class FrameParser {
public:
  /// If memory has run out, `lack` says so, and the tensors were skipped.
  using Handler = absl::FunctionRef<void(const proto::Message &, Values, const Status &lack)>;

  FrameParser() = default;
  /// It points into itself.
  FrameParser(const FrameParser &) = delete;
  FrameParser &operator=(const FrameParser &) = delete;

  /// Calls `handle` for each frame that `bytes` completes.
  Status consume(std::string_view bytes, Handler handle);

  /// Drops what it has of a frame.
  void restart();

private:
  enum class Part : uint8_t { Length, Message, Tensor };

  Status finishPart(Handler handle);
  Status beginTensor();
  void expect(Part next, void *where, size_t count);

  Part part = Part::Length;
  uint32_t length = 0;
  char *destination = reinterpret_cast<char *>(&length);
  size_t missing = sizeof(length);
  /// Holds the message, or the elements of a tensor that are not plain.
  std::string encoded;
  proto::Message message;
  TensorType type;
  Values tensors;
  Status lack;
};

/// Bytes as a tensor, the form in which programs travel.
Result<Tensor> toPayload(const google::protobuf::MessageLite &message);
Status fromPayload(const Values &payload, google::protobuf::MessageLite &message);

void encodeStatus(const Status &status, proto::Error &error);
Status decodeStatus(const proto::Error &error);

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_FRAMING_H
