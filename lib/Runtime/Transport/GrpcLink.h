#ifndef DTF_RUNTIME_TRANSPORT_GRPCLINK_H
#define DTF_RUNTIME_TRANSPORT_GRPCLINK_H

#include "Link.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>

namespace dtf {

constexpr const char *kExchangeMethod = "/dtf.v1.Task/Exchange";

/// What is put on the completion queue.
struct Completion {
  std::function<void(bool ok)> run;
};

/// A link over one bidirectional gRPC stream, from either end.
class GrpcLink : public Link {
public:
  /// `released` is called once the link has closed and has nothing left on the completion queue.
  GrpcLink(LinkListener &listener, const proto::Hello &self,
           std::function<void(GrpcLink *)> released);

  /// Waits for the other side to come up, for as long as it takes.
  void connect(const std::shared_ptr<grpc::Channel> &channel, grpc::CompletionQueue &queue);
  /// Waits for the next stream that a client opens, and then calls `arrived`.
  void accept(grpc::AsyncGenericService &service, grpc::ServerCompletionQueue &queue,
              std::function<void()> arrived);

  void send(proto::Message message, std::span<const Tensor> tensors) override;
  void sendUrgently(proto::Message message) override;
  void flush() override;
  void close(const Status &reason) override;
  const proto::Hello *greeting() const override { return greeted ? &hello : nullptr; }

private:
  /// The first byte of each gRPC message says which of two byte streams the rest continues.
  enum Lane : uint8_t { Ordered, Urgent };

  void onOpened(bool ok);
  void onRead(bool ok);
  void onWritten(bool ok);
  void writeNext();
  Status parse();
  Status dispatch(const proto::Message &message, Values tensors);
  Status greet(const proto::Hello &other);
  void end(const Status &reason);

  LinkListener &listener;
  std::function<void(GrpcLink *)> released;
  std::function<void()> accepted;
  Completion opened, read, written, finished;

  std::unique_ptr<grpc::ClientContext> clientContext;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> clientStream;
  grpc::Status clientStatus;
  std::unique_ptr<grpc::GenericServerContext> serverContext;
  std::unique_ptr<grpc::GenericServerAsyncReaderWriter> serverStream;

  // Only the network's thread touches these.
  grpc::ByteBuffer incoming;
  std::array<FrameParser, 2> parsers;
  proto::Hello hello;
  std::atomic<bool> greeted = false;
  bool refused = false;

  std::mutex mutex;
  std::array<FrameQueue, 2> queues;
  bool isOpen = false, isWriting = false, flushIsDue = false, hasEnded = false;
  Status closeReason;
};

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_GRPCLINK_H
