// A process's gRPC server and connections, all served by one thread.

#include "Certificates.h"
#include "GrpcLink.h"
#include "Network.h"
#include "PeerUser.h"
#include "PrivatePort.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <condition_variable>
#include <future>

namespace dtf {
namespace {

/// A peer that is frozen or cut off is noticed after at most the sum of these.
constexpr int kPingIntervalMs = 3000;
constexpr int kPingTimeoutMs = 10000;

constexpr std::array<std::pair<const char *, int>, 9> kStreamArguments = {{
    {GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
    // Readers never fall behind, so a fixed, wide window beats probing for one.
    {GRPC_ARG_HTTP2_BDP_PROBE, 0},
    {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 16 << 20},
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20},
    {GRPC_ARG_MINIMAL_STACK, 1},
    {GRPC_ARG_ENABLE_CHANNELZ, 0},
}};

class GrpcNetwork : public Network {
public:
  GrpcNetwork(LinkListener &listener, proto::Hello self, const LinkOptions &options,
              std::optional<Certificates> certificates)
      : home{listener, std::move(self), options.sharesMemory},
        certificates(std::move(certificates)), isInsecure(options.insecure) {
    silenceGrpc();
    queue = builder.AddCompletionQueue();
    home.queue = queue.get();
    home.release = [this](GrpcLink *ended) {
      std::scoped_lock lock(mutex);
      releasedLinks.push_back(std::move(links.extract(ended).mapped()));
      quieter.notify_all();
    };
    thread = std::thread([this] { serve(); });
  }
  ~GrpcNetwork() override { GrpcNetwork::stop(); }

  Status listen(const std::string &address, const std::string &plainAddress,
                ForeignService foreign) override {
    foreignService = std::move(foreign);
    for (auto [name, value] : kStreamArguments)
      builder.AddChannelArgument(name, value);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    std::vector<std::string> plain;
    if (certificates)
      builder.AddListeningPort(address, serverCredentials());
    else
      plain.push_back(address);
    if (!plainAddress.empty())
      plain.push_back(plainAddress);
    if (isInsecure)
      for (const std::string &each : std::exchange(plain, {}))
        builder.AddListeningPort(each, grpc::InsecureServerCredentials());
    builder.RegisterAsyncGenericService(&service);
    server = builder.BuildAndStart();
    if (!server)
      return Status(StatusCode::Unavailable, "cannot listen on ", address);
    auto admit = [this](Socket connection) {
      prepareForGrpc(connection);
      grpc::AddInsecureChannelFromFd(server.get(), connection.release());
    };
    for (const std::string &each : plain) {
      DTF_ASSIGN(ports.emplace_back(),
                 PrivatePort::open(each, admit).within("cannot listen on ", each));
    }
    std::scoped_lock lock(mutex);
    awaitCall();
    return {};
  }

  LinkPointer connect(const std::string &address) override { return open(address, false); }
  LinkPointer connectAsGuest(const std::string &address) override { return open(address, true); }

  size_t numLinks() override {
    std::scoped_lock lock(mutex);
    return std::ranges::count_if(
        links, [](const auto &entry) { return entry.second->greeting() != nullptr; });
  }

  void stop() override {
    std::unique_lock lock(mutex);
    if (std::exchange(stopping, true))
      return;
    for (const auto &[address, link] : links)
      link->close(Status(StatusCode::Cancelled, "this process is stopping"));
    lock.unlock();
    ports.clear();
    if (server)
      server->Shutdown(std::chrono::system_clock::now());
    lock.lock();
    quieter.wait(lock, [&] { return links.empty() && foreignCalls == 0; });
    lock.unlock();
    queue->Shutdown();
    thread.join();
  }

private:
  using Channel = std::shared_ptr<grpc::Channel>;
  using Attempt = std::future<Result<Socket>>;

  LinkPointer open(const std::string &address, bool asGuest) {
    std::scoped_lock lock(mutex);
    if (stopping)
      return nullptr;
    std::shared_ptr<GrpcLink> link = addLink();
    link->connect(asGuest, [this, address, attempt = std::make_shared<Attempt>()] {
      return certificates || isInsecure ? channelTo(address) : checkedChannelTo(address, *attempt);
    });
    return link;
  }

  std::shared_ptr<grpc::ServerCredentials> serverCredentials() const {
    grpc::SslServerCredentialsOptions options(
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    options.pem_root_certs = certificates->authority;
    options.pem_key_cert_pairs.push_back({certificates->key, certificates->own});
    return grpc::SslServerCredentials(options);
  }

  static grpc::ChannelArguments channelArguments() {
    grpc::ChannelArguments arguments;
    for (auto [name, value] : kStreamArguments)
      arguments.SetInt(name, value);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    return arguments;
  }

  Channel channelTo(const std::string &address) const {
    grpc::ChannelArguments arguments = channelArguments();
    if (!certificates)
      return grpc::CreateCustomChannel("dns:///" + address, grpc::InsecureChannelCredentials(),
                                       arguments);
    arguments.SetSslTargetNameOverride(kCertifiedName);
    return grpc::CreateCustomChannel(
        "dns:///" + address,
        grpc::SslCredentials({certificates->authority, certificates->key, certificates->own}),
        arguments);
  }

  /// As `channelTo`, but a port on loopback must be this user's. Null while `attempt` goes on.
  Result<Channel> checkedChannelTo(const std::string &address, Attempt &attempt) const {
    if (!attempt.valid()) {
      // Nobody waits for the thread, since looking up a name may take long.
      std::packaged_task work([address] { return connectToOwnUser(address); });
      Attempt begun = work.get_future();
      try {
        std::thread(std::move(work)).detach();
      } catch (const std::system_error &error) {
        return Status(StatusCode::Unavailable, "cannot start a thread: ", error.what());
      }
      attempt = std::move(begun);
    }
    if (attempt.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      return Channel();
    DTF_ASSIGN(Socket connection, attempt.get());
    if (!connection)
      return channelTo(address);
    prepareForGrpc(connection);
    return grpc::CreateCustomInsecureChannelFromFd(address, connection.release(),
                                                   channelArguments());
  }

  bool awaitEvent(void *&tag, bool &ok) {
    grpc::CompletionQueue::NextStatus status{};
    bool hasCome = spinner.await([&] {
      status = queue->AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC));
      return status != grpc::CompletionQueue::TIMEOUT;
    });
    return hasCome ? status == grpc::CompletionQueue::GOT_EVENT : queue->Next(&tag, &ok);
  }

  void serve() {
    Runner::serveNetwork();
    void *tag = nullptr;
    bool ok = false;
    while (awaitEvent(tag, ok)) {
      static_cast<Completion *>(tag)->run(ok);
      releasedLinks.clear();
    }
  }

  // These require the mutex.

  std::shared_ptr<GrpcLink> addLink() {
    auto link = std::make_shared<GrpcLink>(home);
    return links[link.get()] = link;
  }

  void awaitCall() {
    IncomingCall::await(service, *queue, [this](const IncomingCall::Pointer &call) {
      std::scoped_lock lock(mutex);
      if (!call || stopping)
        return;
      awaitCall();
      if (call->context.method() == kExchangeMethod)
        return addLink()->accept(call);
      ++foreignCalls;
      serveForeign(call, foreignService, [this] {
        std::scoped_lock lock(mutex);
        --foreignCalls;
        quieter.notify_all();
      });
    });
  }

  LinkHome home;
  const std::optional<Certificates> certificates;
  const bool isInsecure;
  ForeignService foreignService;
  grpc::ServerBuilder builder;
  grpc::AsyncGenericService service;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
  std::vector<std::unique_ptr<PrivatePort>> ports;
  Spinner spinner;
  std::thread thread;
  /// Kept until the completion that released them has returned.
  std::vector<std::shared_ptr<GrpcLink>> releasedLinks;

  std::mutex mutex;
  std::condition_variable quieter;
  std::map<GrpcLink *, std::shared_ptr<GrpcLink>> links;
  size_t foreignCalls = 0;
  bool stopping = false;
};

} // namespace

Result<std::unique_ptr<Network>> createGrpcNetwork(LinkListener &listener, proto::Hello self,
                                                   const LinkOptions &options) {
  std::optional<Certificates> certificates;
  if (!options.tlsFolder.empty()) {
    DTF_ASSIGN(certificates, readCertificates(options.tlsFolder));
  }
  self.set_protocol_version(kProtocolVersion);
  return std::unique_ptr<Network>(
      std::make_unique<GrpcNetwork>(listener, std::move(self), options, std::move(certificates)));
}

} // namespace dtf
