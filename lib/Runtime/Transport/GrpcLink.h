#ifndef DTF_RUNTIME_TRANSPORT_GRPCLINK_H
#define DTF_RUNTIME_TRANSPORT_GRPCLINK_H

#include "Calls.h"
#include "Link.h"
#include "SharedMemory.h"

#include <grpcpp/alarm.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

namespace dtf {

constexpr const char *kExchangeMethod = "/dtf.v1.Task/Exchange";

class GrpcLink;

/// What the links of one network share.
struct LinkHome {
  LinkListener &listener;
  const proto::Hello self;
  const bool sharesMemory;
  grpc::CompletionQueue *queue = nullptr;
  /// Called once a link has closed and has nothing left on the completion queue.
  std::function<void(GrpcLink *)> release;
  /// Held around each call of the listener.
  std::mutex listening;
};

/// A link over one bidirectional gRPC stream, from either end. The side that connects greets first.
/// If they agree on shared memory, the ordered messages go through that instead.
class GrpcLink : public Link {
public:
  /// It does not block. After a null channel it is asked again, and after `Unavailable` too.
  using ChannelMaker = std::function<Result<std::shared_ptr<grpc::Channel>>()>;

  explicit GrpcLink(LinkHome &home);

  void connect(bool asGuest, ChannelMaker maker);
  void accept(IncomingCall::Pointer call);

  void send(proto::Message message, std::span<const Tensor> tensors) override;
  void sendUrgently(proto::Message message) override;
  void flush() override;
  void close(const Status &reason) override;
  const proto::Hello *greeting() const override { return greeted ? &hello : nullptr; }
  std::string lastError() override;
  void ping() override;
  bool hasEchoed() const override { return echoed; }

private:
  /// The first byte of each gRPC message says which of two byte streams the rest continues.
  enum Lane : uint8_t { Ordered, Urgent };

  // GrpcHandshake.cpp has these.
  void dial();
  void dialLater(std::string error);
  void onOpened(bool ok);
  void onFinished();
  void onAlarm();
  void setAlarm(std::chrono::milliseconds delay);
  Status onFirstMessage(const proto::Message &message);
  Status considerGreeting();
  void beginTraffic();

  void onRead(bool ok);
  void onWritten(bool ok);
  void writeNext();
  void receive(Lane lane, std::string_view bytes);
  Status dispatch(const proto::Message &message, Values tensors);
  void end(const Status &reason);
  /// Releases the lock, and then the link if it has ended and nothing is under way.
  void settle(std::unique_lock<std::mutex> lock);

  LinkHome &home;
  Completion opened, read, written, finished, alarmed;
  grpc::Alarm alarm;

  ChannelMaker makeChannel;
  bool isGuest = false;
  std::unique_ptr<grpc::ClientContext> clientContext;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> clientStream;
  grpc::Status clientStatus;
  std::chrono::milliseconds retryDelay{5}, pollDelay{0};
  IncomingCall::Pointer incomingCall;

  grpc::ByteBuffer incoming;
  std::array<FrameParser, 2> parsers;
  proto::Hello hello;
  std::atomic<bool> greeted = false, isDeaf = false, echoed = false;

  std::mutex mutex;
  /// A greeting or a refusal, which is all that travels until `isTrafficOn`.
  FrameQueue handshake;
  std::array<FrameQueue, 2> queues;
  std::unique_ptr<SharedMemory> memory;
  bool isOpen = false, isTrafficOn = false, isWriting = false, isAlarmSet = false,
       flushIsDue = false, hasEnded = false;
  Status closeReason;
  std::string connectError;
};

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_GRPCLINK_H
