// The traffic of a GrpcLink, and its end.

#include "GrpcLink.h"

namespace dtf {

/// Bulk data is cut into gRPC messages of this size, so that an urgent one never waits long.
static constexpr size_t kChunkBytes = 2 << 20;

GrpcLink::GrpcLink(LinkHome &home)
    : home(home), opened{[this](bool ok) { onOpened(ok); }}, read{[this](bool ok) { onRead(ok); }},
      written{[this](bool ok) { onWritten(ok); }}, finished{[this](bool) { onFinished(); }},
      alarmed{[this](bool) { onAlarm(); }} {}

void GrpcLink::send(proto::Message message, std::span<const Tensor> tensors) {
  Runner::Scope scope;
  std::scoped_lock lock(mutex);
  if (!closeReason.ok())
    return;
  queues[Ordered].append(message, tensors);
  if (!std::exchange(flushIsDue, true))
    Runner::flushSoon(shared_from_this());
}

void GrpcLink::sendUrgently(proto::Message message) {
  std::scoped_lock lock(mutex);
  queues[Urgent].append(message, {});
  writeNext();
}

void GrpcLink::ping() {
  echoed = false;
  proto::Message message;
  message.mutable_ping();
  sendUrgently(std::move(message));
}

void GrpcLink::flush() {
  std::scoped_lock lock(mutex);
  flushIsDue = false;
  writeNext();
}

/// Requires the mutex.
void GrpcLink::writeNext() {
  if (isTrafficOn && memory)
    memory->write(queues[Ordered]);
  Lane lane = handshake.empty() && queues[Urgent].empty() && !memory ? Ordered : Urgent;
  FrameQueue &queue = isTrafficOn && handshake.empty() ? queues[lane] : handshake;
  if (!isOpen || isWriting || !closeReason.ok() || queue.empty())
    return;
  std::vector<grpc::Slice> chunk;
  chunk.emplace_back(&lane, sizeof(lane));
  queue.take(kChunkBytes, chunk);
  grpc::ByteBuffer buffer(chunk.data(), chunk.size());
  isWriting = true;
  if (clientStream)
    clientStream->Write(buffer, &written);
  else
    incomingCall->stream.Write(buffer, &written);
}

void GrpcLink::onWritten(bool ok) {
  std::unique_lock lock(mutex);
  isWriting = false;
  // After a failed write, the read fails too and ends the link.
  isOpen &= ok;
  writeNext();
  settle(std::move(lock));
}

void GrpcLink::onRead(bool ok) {
  if (!ok && clientStream)
    return clientStream->Finish(&clientStatus, &finished);
  if (!ok)
    return end(Status(StatusCode::Unavailable, "the connection was lost"));

  // The scope ends last, so that what the messages set going answers them in one write.
  Runner::Scope scope;
  std::vector<grpc::Slice> slices;
  if (incoming.Valid())
    std::ignore = incoming.Dump(&slices);
  std::optional<Lane> lane;
  for (const grpc::Slice &slice : slices) {
    std::string_view bytes(reinterpret_cast<const char *>(slice.begin()), slice.size());
    if (!lane && !bytes.empty()) {
      lane = bytes[0] == Urgent ? Urgent : Ordered;
      bytes.remove_prefix(1);
    }
    if (lane == Ordered && (memory || !greeted))
      close(Status(StatusCode::DataLoss, "it does not speak dtf's protocol"));
    else if (lane)
      receive(*lane, bytes);
  }
  incoming.Clear();
  if (clientStream)
    clientStream->Read(&incoming, &read);
  else
    incomingCall->stream.Read(&incoming, &read);
}

void GrpcLink::receive(Lane lane, std::string_view bytes) {
  auto giveUp = [&](const Status &status) {
    if (status.ok())
      return;
    isDeaf = true;
    close(status);
  };
  if (isDeaf)
    return;
  giveUp(parsers[lane].consume(
      bytes, [&](const proto::Message &message, Values tensors, const Status &lack) {
        std::scoped_lock lock(home.listening);
        if (isDeaf)
          return;
        if (lack.ok() || !greeted)
          giveUp(dispatch(message, std::move(tensors)));
        else
          giveUp(home.listener.onOverflow(shared_from_this(), message, lack));
      }));
}

Status GrpcLink::dispatch(const proto::Message &message, Values tensors) {
  if (!greeted)
    return onFirstMessage(message);
  if (!message.has_ping())
    return home.listener.onMessage(shared_from_this(), message, std::move(tensors));
  if (message.ping().is_echo()) {
    echoed = true;
    return {};
  }
  proto::Message echo;
  echo.mutable_ping()->set_is_echo(true);
  sendUrgently(std::move(echo));
  return {};
}

void GrpcLink::close(const Status &reason) {
  std::scoped_lock lock(mutex);
  if (!closeReason.ok())
    return;
  closeReason = reason;
  queues = {};
  if (isAlarmSet)
    alarm.Cancel();
  if (clientContext)
    clientContext->TryCancel();
  else if (incomingCall)
    incomingCall->context.TryCancel();
}

void GrpcLink::end(const Status &reason) {
  close(reason);
  if (memory)
    memory->stop();
  {
    Runner::Scope scope;
    std::scoped_lock listening(home.listening);
    home.listener.onClosed(shared_from_this(), closeReason);
  }
  std::unique_lock lock(mutex);
  hasEnded = true;
  settle(std::move(lock));
}

void GrpcLink::settle(std::unique_lock<std::mutex> lock) {
  bool isOver = hasEnded && !isWriting && !isAlarmSet;
  lock.unlock();
  if (isOver)
    home.release(this);
}

} // namespace dtf
