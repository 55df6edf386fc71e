#include "Framing.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/TensorEncoding.h"

#include <climits>
#include <cstring>

namespace dtf {

/// Below this, copying is cheaper than keeping a reference.
static constexpr size_t kCopyBytes = 4096;
static constexpr uint32_t kMaxMessageBytes = 64 << 20;

static Status damaged() { return Status(StatusCode::DataLoss, "a message is damaged"); }

void FrameQueue::append(proto::Message &message, std::span<const Tensor> tensors) {
  absl::InlinedVector<std::string, 1> encoded(tensors.size());
  auto bytesOf = [&](size_t i) -> std::string_view {
    return isPlain(tensors[i].type()) ? tensors[i].bytes() : encoded[i];
  };
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!isPlain(tensors[i].type()))
      encoded[i] = encodeElements(tensors[i]);
    proto::TensorHeader &header = *message.add_tensors();
    encodeType(tensors[i].tensorType(), *header.mutable_type());
    header.set_bytes(bytesOf(i).size());
  }
  auto length = static_cast<uint32_t>(message.ByteSizeLong());
  tail.append(reinterpret_cast<const char *>(&length), sizeof(length));
  message.AppendToString(&tail);

  for (size_t i = 0; i < tensors.size(); ++i) {
    std::string_view bytes = bytesOf(i);
    // No large copy is made from here on, where a lack of memory would leave half a frame.
    if (encoded[i].size() >= kCopyBytes) {
      sealTail();
      auto *owned = new std::string(std::move(encoded[i]));
      slices.emplace_back(
          owned->data(), owned->size(),
          [](void *owner) { delete static_cast<std::string *>(owner); }, owned);
      continue;
    }
    if (bytes.size() < kCopyBytes || !tensors[i].buffer()) {
      tail.append(bytes);
      continue;
    }
    sealTail();
    slices.emplace_back(
        tensors[i].data(), bytes.size(), [](void *owner) { delete static_cast<Buffer *>(owner); },
        new Buffer(tensors[i].buffer()));
  }
}

void FrameQueue::sealTail() {
  if (!tail.empty())
    slices.emplace_back(tail.data(), tail.size());
  tail.clear();
}

void FrameQueue::take(size_t limit, std::vector<grpc::Slice> &chunk) {
  sealTail();
  while (limit > 0 && !slices.empty()) {
    grpc::Slice &front = slices.front();
    if (front.size() > limit) {
      chunk.push_back(front.sub(0, limit));
      front = front.sub(limit, front.size());
      return;
    }
    limit -= front.size();
    chunk.push_back(std::move(front));
    slices.pop_front();
  }
}

size_t FrameQueue::copyTo(std::span<char> room) {
  if (slices.empty() && tail.size() <= room.size()) {
    size_t count = tail.copy(room.data(), room.size());
    tail.clear();
    return count;
  }
  std::vector<grpc::Slice> pieces;
  take(room.size(), pieces);
  size_t count = 0;
  for (const grpc::Slice &piece : pieces)
    std::memcpy(&room[std::exchange(count, count + piece.size())], piece.begin(), piece.size());
  return count;
}

Status FrameParser::consume(std::string_view bytes, Handler handle) {
  while (!bytes.empty()) {
    size_t count = std::min(missing, bytes.size());
    if (destination)
      std::memcpy(std::exchange(destination, destination + count), bytes.data(), count);
    bytes.remove_prefix(count);
    missing -= count;
    while (missing == 0)
      DTF_TRY(finishPart(handle));
  }
  return {};
}

void FrameParser::restart() {
  tensors.clear();
  lack = {};
  expect(Part::Length, &length, sizeof(length));
}

void FrameParser::expect(Part next, void *where, size_t count) {
  part = next;
  destination = static_cast<char *>(where);
  missing = count;
}

Status FrameParser::beginTensor() {
  const proto::TensorHeader &header = message.tensors(static_cast<int>(tensors.size()));
  DTF_ASSIGN(type, decodeType(header.type()));
  bool plain = isPlain(type.element);
  Result<Tensor> tensor =
      plain ? Tensor::allocate(type.element, type.dims)
            : Tensor::allocate(ElementType::U8, {static_cast<int64_t>(header.bytes())});
  if (tensor.status().code() == StatusCode::ResourceExhausted)
    lack = tensor.status();
  else if (!tensor.ok() || tensor->byteSize() != header.bytes())
    return damaged();
  tensors.push_back(lack.ok() ? std::move(*tensor) : Tensor());
  expect(Part::Tensor, tensors.back().data(), header.bytes());
  return {};
}

Status FrameParser::finishPart(Handler handle) {
  if (part == Part::Length) {
    if (length > kMaxMessageBytes)
      return damaged();
    encoded.resize(length);
    expect(Part::Message, encoded.data(), length);
    return {};
  }
  if (part == Part::Message && !message.ParseFromString(encoded))
    return damaged();
  if (part == Part::Tensor && !isPlain(type.element) && lack.ok()) {
    Result<Tensor> decoded = decodeElements(type, tensors.back().bytes());
    if (decoded.status().code() != StatusCode::ResourceExhausted)
      DTF_TRY(decoded.status());
    lack = decoded.status();
    tensors.back() = decoded.ok() ? std::move(*decoded) : Tensor();
  }
  if (std::cmp_less(tensors.size(), message.tensors_size()))
    return beginTensor();
  expect(Part::Length, &length, sizeof(length));
  handle(message, std::exchange(tensors, {}), std::exchange(lack, {}));
  return {};
}

Result<Tensor> toPayload(const google::protobuf::MessageLite &message) {
  size_t size = message.ByteSizeLong();
  if (size > INT_MAX)
    return Status(StatusCode::ResourceExhausted, "the program takes ", formatBytes(size),
                  ", but at most 2 GiB can be sent");
  DTF_ASSIGN(Tensor payload, Tensor::allocate(ElementType::U8, {static_cast<int64_t>(size)}));
  message.SerializeWithCachedSizesToArray(payload.values<uint8_t>().data());
  return payload;
}

Status fromPayload(const Values &payload, google::protobuf::MessageLite &message) {
  if (payload.size() != 1 || payload[0].type() != ElementType::U8 ||
      !parseWithPrograms(payload[0].bytes(), message))
    return damaged();
  return {};
}

void encodeStatus(const Status &status, proto::Error &error) {
  error.set_code(static_cast<uint32_t>(status.code()));
  error.set_message(status.message());
}

Status decodeStatus(const proto::Error &error) {
  return error.code() == 0 ? Status()
                           : Status(static_cast<StatusCode>(error.code()), error.message());
}

} // namespace dtf
