// How a GrpcLink comes up: connecting until it works, and the exchange of greetings.

#include "GrpcLink.h"

namespace dtf {

static constexpr std::chrono::milliseconds kMaxRetryDelay{250};
static constexpr std::chrono::milliseconds kVerdictInterval{50};

static std::chrono::milliseconds lengthened(std::chrono::milliseconds delay) {
  return std::min((delay * 5 / 4) + std::chrono::milliseconds(1), kMaxRetryDelay);
}

void GrpcLink::connect(bool asGuest, ChannelMaker maker) {
  std::scoped_lock lock(mutex);
  isGuest = asGuest;
  makeChannel = std::move(maker);
  memory = home.sharesMemory ? SharedMemory::create() : nullptr;
  dial();
}

/// Requires the mutex. A new channel has no back-off of its own, and looks the name up again.
void GrpcLink::dial() {
  Result<std::shared_ptr<grpc::Channel>> channel = makeChannel();
  if (channel.ok() && !*channel)
    return setAlarm(std::exchange(pollDelay, lengthened(pollDelay)));
  pollDelay = {};
  if (channel.status().code() == StatusCode::Unavailable)
    return dialLater(channel.status().message());
  if (!channel.ok()) {
    // The link ends on the network's thread.
    closeReason = channel.status();
    return setAlarm({});
  }
  proto::Message message;
  *message.mutable_hello() = home.self;
  if (isGuest)
    message.mutable_hello()->set_task(strCat(kGuestPrefix, home.self.task()));
  if (memory)
    *message.mutable_hello()->mutable_memory() = memory->offer();
  handshake = {};
  handshake.append(message, {});
  clientStream.reset();
  clientContext = std::make_unique<grpc::ClientContext>();
  clientStream =
      grpc::GenericStub(*channel).PrepareCall(clientContext.get(), kExchangeMethod, home.queue);
  clientStream->StartCall(&opened);
}

/// Requires the mutex.
void GrpcLink::dialLater(std::string error) {
  connectError = std::move(error);
  setAlarm(retryDelay = lengthened(retryDelay));
}

void GrpcLink::accept(IncomingCall::Pointer call) {
  std::scoped_lock lock(mutex);
  incomingCall = std::move(call);
  isOpen = true;
  incomingCall->stream.Read(&incoming, &read);
}

void GrpcLink::onOpened(bool ok) {
  if (ok) {
    std::scoped_lock lock(mutex);
    isOpen = true;
    writeNext();
  }
  onRead(ok);
}

/// gRPC's messages nest their causes, the last of which says most.
static std::string explain(const grpc::Status &status) {
  const std::string &text = status.error_message();
  auto says = [&](const char *words) { return text.find(words) != std::string::npos; };
  if (says("DNS resolution failed"))
    return "the host's name does not resolve";
  if (says("Socket closed") || says("reset by peer") || says("Broken pipe"))
    return "it hangs up at once, as a task does whose --tls differs from ours";
  size_t colon = text.rfind(": ");
  return colon == std::string::npos ? text : text.substr(colon + 2);
}

void GrpcLink::onFinished() {
  const std::string &text = clientStatus.error_message();
  if (clientStatus.error_code() == grpc::StatusCode::UNIMPLEMENTED)
    return end(Status(StatusCode::Unavailable, "what listens there is not a dtf task"));
  if (clientStatus.error_code() == grpc::StatusCode::PERMISSION_DENIED)
    return end(Status(StatusCode::FailedPrecondition, "it refused: ", text));
  if (!greeted && text.find("Ssl handshake failed") != std::string::npos)
    return end(Status(StatusCode::FailedPrecondition,
                      "the TLS handshake failed; it has another cluster's certificates, or none"));
  std::unique_lock lock(mutex);
  if (greeted || !closeReason.ok()) {
    lock.unlock();
    return end(Status(StatusCode::Unavailable, "the connection was lost"));
  }
  isOpen = false;
  dialLater(explain(clientStatus));
}

std::string GrpcLink::lastError() {
  std::scoped_lock lock(mutex);
  return connectError.empty() ? "no answer" : connectError;
}

/// Requires the mutex.
void GrpcLink::setAlarm(std::chrono::milliseconds delay) {
  isAlarmSet = true;
  alarm.Set(home.queue, std::chrono::system_clock::now() + delay, &alarmed);
}

void GrpcLink::onAlarm() {
  Runner::Scope scope;
  std::unique_lock lock(mutex);
  isAlarmSet = false;
  if (hasEnded)
    return settle(std::move(lock));
  if (makeChannel && closeReason.ok()) {
    parsers[Urgent].restart();
    return isWriting ? setAlarm(retryDelay) : dial();
  }
  lock.unlock();
  if (makeChannel)
    return end({});
  std::scoped_lock listening(home.listening);
  if (Status status = considerGreeting(); !status.ok())
    close(status);
}

Status GrpcLink::onFirstMessage(const proto::Message &message) {
  if (message.has_refusal())
    return Status(StatusCode::FailedPrecondition, "it refused: ", message.refusal().message());
  if (!message.has_hello() || hello.protocol_version() != 0)
    return Status(StatusCode::DataLoss, "it does not speak dtf's protocol");
  hello = message.hello();
  return considerGreeting();
}

Status GrpcLink::considerGreeting() {
  Result<bool> verdict =
      hello.protocol_version() == kProtocolVersion
          ? home.listener.mayGreet(shared_from_this(), hello)
          : Status(StatusCode::FailedPrecondition, "protocol version ", hello.protocol_version(),
                   " meets version ", kProtocolVersion, "; run one release of dtf everywhere");
  if (makeChannel)
    DTF_TRY(verdict.status());
  std::unique_lock lock(mutex);
  proto::Message answer;
  if (makeChannel) {
    if (!hello.accepts_memory())
      memory.reset();
  } else if (!verdict.ok()) {
    // The other side closes the link, once it has read why.
    encodeStatus(verdict.status(), *answer.mutable_refusal());
    handshake.append(answer, {});
    writeNext();
    isDeaf = true;
    return {};
  } else if (!*verdict) {
    setAlarm(kVerdictInterval);
    return {};
  } else {
    memory =
        home.sharesMemory && hello.has_memory() ? SharedMemory::accept(hello.memory()) : nullptr;
    *answer.mutable_hello() = home.self;
    answer.mutable_hello()->set_accepts_memory(memory != nullptr);
    handshake.append(answer, {});
  }
  beginTraffic();
  lock.unlock();
  greeted = true;
  return home.listener.onGreeting(shared_from_this(), hello);
}

/// Requires the mutex.
void GrpcLink::beginTraffic() {
  isTrafficOn = true;
  if (memory)
    memory->start([this](std::string_view bytes) { receive(Ordered, bytes); },
                  [this] {
                    std::scoped_lock lock(mutex);
                    // What waits for a flush is not done yet.
                    if (!flushIsDue)
                      memory->write(queues[Ordered]);
                  });
  writeNext();
}

} // namespace dtf
