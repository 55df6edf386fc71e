#include "GrpcLink.h"

namespace dtf {

/// Bulk data is cut into gRPC messages of this size, so that an urgent one never waits long.
static constexpr size_t kChunkBytes = 1 << 20;

GrpcLink::GrpcLink(LinkListener &listener, const proto::Hello &self,
                   std::function<void(GrpcLink *)> released)
    : listener(listener), released(std::move(released)), opened{[this](bool ok) { onOpened(ok); }},
      read{[this](bool ok) { onRead(ok); }}, written{[this](bool ok) { onWritten(ok); }},
      finished{[this](bool) {
        bool isForeign = clientStatus.error_code() == grpc::StatusCode::UNIMPLEMENTED;
        end(Status(StatusCode::Unavailable,
                   isForeign ? "what listens there is not a dtf task" : "the connection was lost"));
      }} {
  proto::Message message;
  *message.mutable_hello() = self;
  queues[Urgent].append(message, {});
}

void GrpcLink::connect(const std::shared_ptr<grpc::Channel> &channel,
                       grpc::CompletionQueue &queue) {
  std::scoped_lock lock(mutex);
  clientContext = std::make_unique<grpc::ClientContext>();
  clientContext->set_wait_for_ready(true);
  clientStream =
      grpc::GenericStub(channel).PrepareCall(clientContext.get(), kExchangeMethod, &queue);
  clientStream->StartCall(&opened);
}

void GrpcLink::accept(grpc::AsyncGenericService &service, grpc::ServerCompletionQueue &queue,
                      std::function<void()> arrived) {
  accepted = std::move(arrived);
  serverContext = std::make_unique<grpc::GenericServerContext>();
  serverStream = std::make_unique<grpc::GenericServerAsyncReaderWriter>(serverContext.get());
  service.RequestCall(serverContext.get(), serverStream.get(), &queue, &queue, &opened);
}

void GrpcLink::onOpened(bool ok) {
  if (ok && serverStream) {
    accepted();
    if (serverContext->method() != kExchangeMethod)
      return serverStream->Finish({grpc::StatusCode::UNIMPLEMENTED, "this is a dtf task"},
                                  &finished);
  }
  if (ok) {
    std::scoped_lock lock(mutex);
    isOpen = true;
    if (serverContext && !closeReason.ok())
      serverContext->TryCancel();
    writeNext();
  }
  onRead(ok);
}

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

void GrpcLink::flush() {
  std::scoped_lock lock(mutex);
  flushIsDue = false;
  writeNext();
}

void GrpcLink::writeNext() {
  Lane lane = queues[Urgent].empty() ? Ordered : Urgent;
  if (!isOpen || isWriting || !closeReason.ok() || queues[lane].empty())
    return;
  std::vector<grpc::Slice> chunk;
  chunk.emplace_back(&lane, sizeof(lane));
  queues[lane].take(kChunkBytes, chunk);
  grpc::ByteBuffer buffer(chunk.data(), chunk.size());
  isWriting = true;
  if (clientStream)
    clientStream->Write(buffer, &written);
  else
    serverStream->Write(buffer, &written);
}

void GrpcLink::onWritten(bool ok) {
  std::unique_lock lock(mutex);
  isWriting = false;
  // After a failed write, the read fails too and ends the link.
  isOpen &= ok;
  writeNext();
  if (hasEnded) {
    lock.unlock();
    released(this);
  }
}

void GrpcLink::onRead(bool ok) {
  if (!ok && clientStream)
    return clientStream->Finish(&clientStatus, &finished);
  if (!ok)
    return end(Status(StatusCode::Unavailable, "the connection was lost"));
  // The scope ends last, so that what the messages set going answers them in one write.
  Runner::Scope scope;
  if (incoming.Valid())
    if (Status status = parse(); !status.ok())
      close(status);
  incoming.Clear();
  if (clientStream)
    clientStream->Read(&incoming, &read);
  else
    serverStream->Read(&incoming, &read);
}

Status GrpcLink::parse() {
  std::vector<grpc::Slice> slices;
  if (refused || !incoming.Dump(&slices).ok())
    return {};
  FrameParser *parser = nullptr;
  Status status;
  for (const grpc::Slice &slice : slices) {
    std::string_view bytes(reinterpret_cast<const char *>(slice.begin()), slice.size());
    if (!parser && !bytes.empty()) {
      parser = &parsers[bytes[0] == Urgent ? Urgent : Ordered];
      bytes.remove_prefix(1);
    }
    if (bytes.empty())
      continue;
    Status parsed = parser->consume(bytes, [&](const proto::Message &message, Values tensors) {
      if (status.ok() && !refused)
        status = dispatch(message, std::move(tensors));
    });
    if (!parsed.ok() || !status.ok()) {
      refused = true;
      return parsed.ok() ? status : parsed;
    }
  }
  return {};
}

Status GrpcLink::dispatch(const proto::Message &message, Values tensors) {
  if (message.has_refusal())
    return Status(StatusCode::FailedPrecondition, "it refused: ", message.refusal().message());
  if (greeted)
    return listener.onMessage(shared_from_this(), message, std::move(tensors));
  Status status = greet(message.hello());
  if (status.ok() || clientStream)
    return status;
  // The client closes the link, once it has read why.
  proto::Message refusal;
  encodeStatus(status, *refusal.mutable_refusal());
  sendUrgently(std::move(refusal));
  refused = true;
  return {};
}

Status GrpcLink::greet(const proto::Hello &other) {
  if (other.protocol_version() != kProtocolVersion)
    return Status(StatusCode::FailedPrecondition, "protocol version ", other.protocol_version(),
                  " meets version ", kProtocolVersion, "; run one release of dtf everywhere");
  hello = other;
  greeted = true;
  Status status = listener.onGreeting(shared_from_this(), hello);
  greeted = status.ok();
  return status;
}

void GrpcLink::close(const Status &reason) {
  std::scoped_lock lock(mutex);
  if (!closeReason.ok())
    return;
  closeReason = reason;
  queues = {};
  if (clientContext)
    clientContext->TryCancel();
  else if (isOpen)
    serverContext->TryCancel();
}

void GrpcLink::end(const Status &reason) {
  close(reason);
  listener.onClosed(shared_from_this(), closeReason);
  std::unique_lock lock(mutex);
  hasEnded = true;
  if (!isWriting) {
    lock.unlock();
    released(this);
  }
}

} // namespace dtf
