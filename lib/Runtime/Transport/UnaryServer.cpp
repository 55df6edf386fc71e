#include "dtf/Runtime/UnaryServer.h"

#include "Calls.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <condition_variable>

namespace dtf {
namespace {

constexpr std::array<std::pair<const char *, int>, 8> kUnaryArguments = {{
    // The full stack would inflate a request without bound.
    {GRPC_ARG_MINIMAL_STACK, 1},
    {GRPC_ARG_ENABLE_DEADLINE_CHECKS, 1},
    {GRPC_ARG_ENABLE_CHANNELZ, 0},
    {GRPC_ARG_ALLOW_REUSEPORT, 0},
    {GRPC_ARG_MAX_CONCURRENT_STREAMS, 4096},
    // A client that has vanished is noticed, and one that checks on us is not sent away.
    {GRPC_ARG_KEEPALIVE_TIME_MS, 30000},
    {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
}};

std::shared_ptr<grpc::ServerCredentials>
credentialsFor(const std::optional<ServerCertificate> &certificate) {
  if (!certificate)
    return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      certificate->authority.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                     : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = certificate->authority;
  options.pem_key_cert_pairs.push_back({certificate->key, certificate->own});
  return grpc::SslServerCredentials(options);
}

class GrpcUnaryServer : public UnaryServer {
public:
  GrpcUnaryServer(const Options &options, ForeignService handler)
      : maxRequestBytes(options.maxRequestBytes), handler(std::move(handler)) {
    silenceGrpc();
    grpc::ServerBuilder builder;
    for (auto [name, value] : kUnaryArguments)
      builder.AddChannelArgument(name, value);
    builder.SetResourceQuota(grpc::ResourceQuota().Resize(options.maxBufferedBytes));
    builder.AddListeningPort(options.address, credentialsFor(options.certificate));
    builder.RegisterAsyncGenericService(&service);
    queue = builder.AddCompletionQueue();
    server = builder.BuildAndStart();
    if (server)
      awaitCall();
    network = std::thread([this] {
      void *tag = nullptr;
      for (bool ok = false; queue->Next(&tag, &ok);)
        static_cast<Completion *>(tag)->run(ok);
    });
  }

  ~GrpcUnaryServer() override {
    if (server) {
      GrpcUnaryServer::stopAccepting();
      while (!isShutDown) {
        grpc_server_cancel_all_calls(server->c_server());
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      closer.join();
    }
    std::unique_lock lock(mutex);
    quieter.wait(lock, [&] { return numCalls == 0; });
    lock.unlock();
    queue->Shutdown();
    network.join();
  }

  bool isListening() const { return server != nullptr; }

  void stopAccepting() override {
    if (closer.joinable())
      return;
    closer = std::thread([this] {
      server->Shutdown();
      isShutDown = true;
    });
  }
  bool isDrained() const override { return isShutDown; }

private:
  /// The call that is awaited counts too. After the shutdown, gRPC fails it.
  void awaitCall() {
    ++numCalls;
    IncomingCall::await(service, *queue, [this](const IncomingCall::Pointer &call) {
      if (!call)
        return endCall();
      awaitCall();
      serveUnary(call, handler, maxRequestBytes, [this] { endCall(); });
    });
  }

  void endCall() {
    std::scoped_lock lock(mutex);
    --numCalls;
    quieter.notify_all();
  }

  const uint64_t maxRequestBytes;
  const ForeignService handler;
  grpc::AsyncGenericService service;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
  std::thread network, closer;
  std::atomic<bool> isShutDown = false;

  std::mutex mutex;
  std::condition_variable quieter;
  std::atomic<size_t> numCalls = 0;
};

} // namespace

Result<std::unique_ptr<UnaryServer>> UnaryServer::start(const Options &options,
                                                        ForeignService service) {
  auto server = std::make_unique<GrpcUnaryServer>(options, std::move(service));
  if (!server->isListening())
    return Status(StatusCode::Unavailable, "gRPC cannot use the address or the certificate");
  return std::unique_ptr<UnaryServer>(std::move(server));
}

} // namespace dtf
