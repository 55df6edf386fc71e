#include "StepServer.h"

#include "dtf/Support/OutOfMemory.h"

#include <sys/socket.h>

namespace dtf::script {

/// In place of a status code: nothing has run, and the script should ask through gRPC.
static constexpr uint64_t kNotRun = 255;

static Message messageOf(const Status &failure) {
  return {static_cast<uint64_t>(failure.code()), failure.message()};
}

StepServer::StepServer(int channel, Handler handler)
    : channel(channel), handler(std::move(handler)) {
  threads.start([this] { acceptLines(); });
}

StepServer::~StepServer() {
  shutdown(channel, SHUT_RDWR);
  std::unique_lock lock(mutex);
  isStopping = true;
  for (int line : lines)
    shutdown(line, SHUT_RDWR);
  lock.unlock();
  threads.finish();
}

void StepServer::acceptLines() {
  while (Descriptor accepted = acceptLine(channel)) {
    threads.start([this, line = std::make_shared<Descriptor>(std::move(accepted))] {
      std::unique_lock lock(mutex);
      if (isStopping)
        return;
      lines.insert(line->get());
      lock.unlock();
      serve(line->get());
      lock.lock();
      lines.erase(line->get());
    });
  }
}

Message StepServer::answer(std::string_view request) {
  Result<Message> decoded = decode(request);
  if (!decoded.ok())
    return messageOf(decoded.status().within("a feed"));
  std::optional<Result<Values>> fetches =
      orOutOfMemory([&] { return handler(std::move(*decoded)); });
  if (!fetches)
    return {kNotRun};
  return fetches->ok() ? Message{.tensors = std::move(**fetches)} : messageOf(fetches->status());
}

void StepServer::serve(int line) {
  for (std::string request; receiveSome(line, request).ok();) {
    Result<std::string> bytes = encode(answer(std::exchange(request, {})));
    if (!bytes.ok())
      bytes = encode(messageOf(bytes.status().within("a fetch")));
    if (!bytes.ok())
      return;
    if (std::string_view unsent = *bytes; !sendSome(line, unsent).ok())
      return;
  }
}

} // namespace dtf::script
