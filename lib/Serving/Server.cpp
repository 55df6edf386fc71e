#include "dtf/Serving/Server.h"

#include "GrpcMethods.h"
#include "HttpServer.h"

#include "dtf/Runtime/Address.h"

namespace dtf::serving {
namespace {

/// After the last answer, clients have so long to finish sending and receiving.
constexpr double kTransferSeconds = 5;

class ProtocolServer : public Server {
public:
  explicit ProtocolServer(ServerOptions options) : service(std::move(options)) {}

  ~ProtocolServer() override {
    service.beginToStop();
    if (http)
      http->stopAccepting();
    if (grpc)
      grpc->stopAccepting();
    // Each call ends by its timeout, and the two take no new ones.
    Clock::time_point lastBusy = Clock::now();
    while (!isDrained() && secondsSince(lastBusy) < kTransferSeconds) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      if (service.isBusy())
        lastBusy = Clock::now();
    }
    service.stop();
  }

  Status listen() {
    const ServerOptions &options = service.options;
    if (const std::string &address = options.http.address; !address.empty()) {
      DTF_ASSIGN(http, HttpServer::start(service).within("cannot listen on ", address));
    }
    if (const std::string &address = options.grpc.address; !address.empty()) {
      // gRPC would not say why.
      DTF_TRY(checkListenable(address, /*mayBePublic=*/true));
      // gRPC buffers a whole message before its size can be checked, so this also bounds what one
      // oversized request costs.
      const Limits &limits = options.limits;
      uint64_t arriving = std::max(limits.queueBytes / 4, 2 * limits.requestBytes);
      DTF_ASSIGN(grpc, UnaryServer::start(
                           {address, options.grpc.certificate, limits.requestBytes, arriving},
                           std::bind_front(serveGrpc, std::ref(service)))
                           .within("cannot listen on ", address));
    }
    return {};
  }

  Status load(std::vector<Snapshot> snapshots, double patienceSeconds) override {
    return service.repository.load(std::move(snapshots), patienceSeconds);
  }
  void noteFailedLoad() override { service.metrics.countLoad(Metrics::Load::Failed); }
  bool isReady() const override { return service.readiness().ok(); }

private:
  bool isDrained() const { return (!http || http->isDrained()) && (!grpc || grpc->isDrained()); }

  Service service;
  std::unique_ptr<HttpServer> http;
  std::unique_ptr<UnaryServer> grpc;
};

} // namespace

Result<std::unique_ptr<Server>> Server::start(ServerOptions options) {
  auto server = std::make_unique<ProtocolServer>(std::move(options));
  DTF_TRY(server->listen());
  return std::unique_ptr<Server>(std::move(server));
}

} // namespace dtf::serving
