// The calls that reach a gRPC server.

#ifndef DTF_RUNTIME_TRANSPORT_CALLS_H
#define DTF_RUNTIME_TRANSPORT_CALLS_H

#include "dtf/Runtime/Links.h"

#include <grpcpp/generic/async_generic_service.h>

namespace dtf {

/// Failures reach the user as errors of our own. `GRPC_VERBOSITY` brings gRPC's log back.
void silenceGrpc();

/// What is put on the completion queue.
struct Completion {
  std::function<void(bool ok)> run;
};

/// A call of any method. It lives until gRPC is done with it, and as long as its server holds it.
class IncomingCall {
public:
  using Pointer = std::shared_ptr<IncomingCall>;

  /// Waits for the next call. `arrived` gets null if the server has shut down.
  static void await(grpc::AsyncGenericService &service, grpc::ServerCompletionQueue &queue,
                    std::function<void(Pointer)> arrived);

  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  /// Requested when the call is over, however it ends.
  std::stop_source over;

private:
  Completion begun, ended;
  Pointer self;
};

/// Hands the call to `service`. `done` is called when it has nothing left on the completion queue.
void serveUnary(const IncomingCall::Pointer &call, const ForeignService &service,
                uint64_t maxRequestBytes, std::function<void()> done);

/// The same for a task, which answers gRPC's health check itself, and whose `service` may be null.
void serveForeign(const IncomingCall::Pointer &call, const ForeignService &service,
                  std::function<void()> done);

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_CALLS_H
