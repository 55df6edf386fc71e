#include "Network.h"

#include "GrpcLink.h"

#include <grpc/support/log.h>
#include <grpcpp/grpcpp.h>

namespace dtf {

/// A peer that is frozen or cut off is noticed after at most the sum of these.
static constexpr int kPingIntervalMs = 3000;
static constexpr int kPingTimeoutMs = 10000;

static constexpr std::array<std::pair<const char *, int>, 9> kStreamArguments = {{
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

class Network::State {
public:
  State(LinkListener &listener, proto::Hello self) : listener(listener), self(std::move(self)) {
    // Failures reach the user as errors of our own.
    if (!std::getenv("GRPC_VERBOSITY"))
      gpr_set_log_function([](gpr_log_func_args *) {});
    queue = builder.AddCompletionQueue();
    thread = std::thread([this] { serve(); });
  }

  Status listen(const std::string &address) {
    for (auto [name, value] : kStreamArguments)
      builder.AddChannelArgument(name, value);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddListeningPort(address, grpc::InsecureServerCredentials());
    builder.RegisterAsyncGenericService(&service);
    server = builder.BuildAndStart();
    if (!server)
      return Status(StatusCode::Unavailable, "cannot listen on ", address);
    acceptNext();
    return {};
  }

  LinkPointer connect(const std::string &address) {
    grpc::ChannelArguments arguments;
    for (auto [name, value] : kStreamArguments)
      arguments.SetInt(name, value);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
    arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
    std::scoped_lock lock(mutex);
    if (stopping)
      return nullptr;
    std::shared_ptr<GrpcLink> link = addLink();
    link->connect(grpc::CreateCustomChannel("dns:///" + address, grpc::InsecureChannelCredentials(),
                                            arguments),
                  *queue);
    return link;
  }

  size_t numLinks() {
    std::scoped_lock lock(mutex);
    return std::ranges::count_if(
        links, [](const auto &entry) { return entry.second->greeting() != nullptr; });
  }

  void stop() {
    std::unique_lock lock(mutex);
    if (std::exchange(stopping, true))
      return;
    for (const auto &[address, link] : links)
      link->close(Status(StatusCode::Cancelled, "this process is stopping"));
    lock.unlock();
    if (server)
      server->Shutdown(std::chrono::system_clock::now());
    lock.lock();
    allReleased.wait(lock, [&] { return links.empty(); });
    lock.unlock();
    queue->Shutdown();
    thread.join();
  }

private:
  void serve() {
    void *tag = nullptr;
    bool ok = false;
    while (queue->Next(&tag, &ok)) {
      static_cast<Completion *>(tag)->run(ok);
      releasedLinks.clear();
    }
  }

  /// Requires the mutex.
  std::shared_ptr<GrpcLink> addLink() {
    auto link = std::make_shared<GrpcLink>(listener, self, [this](GrpcLink *ended) {
      std::scoped_lock lock(mutex);
      releasedLinks.push_back(std::move(links.extract(ended).mapped()));
      allReleased.notify_all();
    });
    return links[link.get()] = link;
  }

  void acceptNext() {
    std::scoped_lock lock(mutex);
    if (!stopping)
      addLink()->accept(service, *queue, [this] { acceptNext(); });
  }

  LinkListener &listener;
  const proto::Hello self;
  grpc::ServerBuilder builder;
  grpc::AsyncGenericService service;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
  std::thread thread;
  /// Kept until the completion that released them has returned.
  std::vector<std::shared_ptr<GrpcLink>> releasedLinks;

  std::mutex mutex;
  std::condition_variable allReleased;
  std::map<GrpcLink *, std::shared_ptr<GrpcLink>> links;
  bool stopping = false;
};

Network::Network(LinkListener &listener, proto::Hello self) {
  self.set_protocol_version(kProtocolVersion);
  state = std::make_unique<State>(listener, std::move(self));
}

Network::~Network() { stop(); }

Status Network::listen(const std::string &address) { return state->listen(address); }

LinkPointer Network::connect(const std::string &address) { return state->connect(address); }

size_t Network::numLinks() const { return state->numLinks(); }
void Network::stop() { state->stop(); }

} // namespace dtf
