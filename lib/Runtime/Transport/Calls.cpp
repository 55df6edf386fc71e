#include "Calls.h"

#include <grpc/support/log.h>

#include <cmath>
#include <utility>

namespace dtf {

void silenceGrpc() {
  if (!std::getenv("GRPC_VERBOSITY"))
    gpr_set_log_function([](gpr_log_func_args *) {});
}

void IncomingCall::await(grpc::AsyncGenericService &service, grpc::ServerCompletionQueue &queue,
                         std::function<void(Pointer)> arrived) {
  auto call = std::make_shared<IncomingCall>();
  IncomingCall *raw = call.get();
  // `ended` comes only for a call that began, and may come first. Each completion owns the call
  // while it runs, since it is part of it.
  call->self = call;
  call->begun.run = [raw, keep = call, arrived = std::move(arrived)](bool ok) mutable {
    Pointer own = std::move(keep);
    if (!ok)
      raw->self = nullptr;
    arrived(ok ? own : nullptr);
  };
  call->ended.run = [raw](bool) {
    Pointer own = std::move(raw->self);
    raw->over.request_stop();
  };
  call->context.AsyncNotifyWhenDone(&call->ended);
  service.RequestCall(&call->context, &call->stream, &queue, &queue, &call->begun);
}

namespace {

constexpr std::string_view kHealthService = "/grpc.health.v1.Health/";
/// A HealthCheckResponse whose status is SERVING.
constexpr std::string_view kServing = "\x08\x01";

grpc::ByteBuffer toBuffer(std::string bytes) {
  auto *owner = new std::string(std::move(bytes));
  grpc::Slice slice(
      owner->data(), owner->size(), [](void *text) { delete static_cast<std::string *>(text); },
      owner);
  return {&slice, 1};
}

/// gRPC's own filter, which the server leaves out, would inflate a message without bound, and on
/// the network's thread. Only the C buffer, which is all that a ByteBuffer holds, has the mark.
bool isCompressed(const grpc::ByteBuffer &message) {
  static_assert(std::is_standard_layout_v<grpc::ByteBuffer> && sizeof(message) == sizeof(void *));
  const grpc_byte_buffer *buffer = *reinterpret_cast<grpc_byte_buffer *const *>(&message);
  return buffer->data.raw.compression != GRPC_COMPRESS_NONE;
}

double secondsUntil(std::chrono::system_clock::time_point deadline) {
  return deadline == std::chrono::system_clock::time_point::max()
             ? HUGE_VAL
             : std::chrono::duration<double>(deadline - std::chrono::system_clock::now()).count();
}

/// Deletes itself.
class UnaryCall {
public:
  UnaryCall(IncomingCall::Pointer incoming, const ForeignService &service, bool answersHealth,
            uint64_t maxRequestBytes, std::function<void()> done)
      : call(std::move(incoming)), service(service), answersHealth(answersHealth),
        maxRequestBytes(maxRequestBytes), done(std::move(done)),
        read{[this](bool ok) { onRead(ok); }}, finished{[this](bool) { end(); }} {
    call->stream.Read(&request, &read);
  }

private:
  void onRead(bool ok) {
    const std::string &method = call->context.method();
    if (!ok)
      return reply(invalidArgument("the request is missing"));
    if (request.Length() > maxRequestBytes)
      return reply(requestTooLarge(request.Length(), maxRequestBytes));
    bool asksForHealth = answersHealth && method.starts_with(kHealthService);
    if (asksForHealth && method.ends_with("/Check"))
      return reply(std::string(kServing));
    // A watch has its one answer, and stays open for as long as the task serves.
    if (asksForHealth && method.ends_with("/Watch"))
      return call->stream.Write(toBuffer(std::string(kServing)), &finished);
    if (!service)
      return reply(
          Status(StatusCode::Unimplemented, "this is a dtf task, and has no method ", method));

    std::vector<grpc::Slice> slices;
    std::ignore = request.Dump(&slices);
    std::string bytes;
    bytes.reserve(request.Length());
    for (const grpc::Slice &slice : slices)
      bytes.append(reinterpret_cast<const char *>(slice.begin()), slice.size());
    bool wasCompressed = isCompressed(request);
    request.Clear();
    service({method, std::move(bytes), wasCompressed, call->context.peer(),
             secondsUntil(call->context.deadline()), call->over.get_token(),
             [this](Result<std::string> response) { reply(std::move(response)); },
             [this](std::shared_ptr<void> kept) { held = std::move(kept); }});
  }

  void reply(Result<std::string> response) {
    // The message travels in a header, and those are small.
    constexpr size_t maxMessageBytes = 2500;
    if (response.ok())
      return call->stream.WriteAndFinish(toBuffer(std::move(*response)), {}, grpc::Status::OK,
                                         &finished);
    const Status &status = response.status();
    call->stream.Finish(
        {static_cast<grpc::StatusCode>(status.code()), status.message().substr(0, maxMessageBytes)},
        &finished);
  }

  void end() {
    std::function<void()> last = std::move(done);
    delete this;
    last();
  }

  IncomingCall::Pointer call;
  const ForeignService &service;
  const bool answersHealth;
  const uint64_t maxRequestBytes;
  std::shared_ptr<void> held;
  std::function<void()> done;
  Completion read, finished;
  grpc::ByteBuffer request;
};

} // namespace

Status requestTooLarge(uint64_t bytes, uint64_t maxBytes) {
  return Status(StatusCode::ResourceExhausted, "the request has ", bytes,
                " bytes, and the limit is ", formatBytes(maxBytes));
}

// NOLINTBEGIN(bugprone-unused-return-value): each call owns itself.
void serveUnary(const IncomingCall::Pointer &call, const ForeignService &service,
                uint64_t maxRequestBytes, std::function<void()> done) {
  new UnaryCall(call, service, /*answersHealth=*/false, maxRequestBytes, std::move(done));
}

void serveForeign(const IncomingCall::Pointer &call, const ForeignService &service,
                  std::function<void()> done) {
  new UnaryCall(call, service, /*answersHealth=*/true, UINT64_MAX, std::move(done));
}
// NOLINTEND(bugprone-unused-return-value)

} // namespace dtf
