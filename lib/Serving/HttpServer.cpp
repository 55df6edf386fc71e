#include "HttpServer.h"

#include "HttpRoutes.h"
#include "JsonCodec.h"
#include "SocketWatch.h"

#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <sys/resource.h>

namespace dtf::serving {
namespace {

/// A connection may be silent for so long, and a request's body may take so long to arrive.
constexpr unsigned kPatienceSeconds = 60;
/// For a request's line and headers, and for each piece of its body.
constexpr size_t kConnectionBytes = 64 << 10;
constexpr rlim_t kMaxConnections = 16384;
constexpr const char *kJsonLengthHeader = "Inference-Header-Content-Length";

std::string_view headerOf(MHD_Connection *connection, const char *name) {
  const char *value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return strTrim(value ? value : "");
}

int socketOf(MHD_Connection *connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

MHD_Result queueReply(MHD_Connection *connection, HttpReply reply, bool closes) {
  auto body = std::make_unique<std::string>(std::move(reply.body));
  MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
      body->size(), body->data(), [](void *text) { delete static_cast<std::string *>(text); },
      body.get());
  if (!response)
    return MHD_NO;
  std::ignore = body.release();
  // A browser must not take a client's text in an error for a page.
  reply.headers.emplace_back("X-Content-Type-Options", "nosniff");
  if (closes)
    reply.headers.emplace_back("Connection", "close");
  for (const auto &[name, value] : reply.headers)
    MHD_add_response_header(response, name.c_str(), value.c_str());
  MHD_Result result = MHD_queue_response(connection, reply.status, response);
  MHD_destroy_response(response);
  return result;
}

/// One request of any kind, from its headers to its reply.
class HttpCall : public Call {
public:
  HttpCall(MHD_Connection *connection, Service &service, SocketWatch &sockets, Route route)
      : Call("http", service.budget), connection(connection), service(service), sockets(sockets),
        route(std::move(route)) {
    model = this->route.model;
    isAbandoned = hangUp.get_token();
  }

  /// Refuses what it can before the body is read.
  Status readHeaders() {
    if (service.isBeingStopped())
      return service.readiness();
    DTF_TRY(service.repository.find(route.model, route.version).status());
    std::string encoding = toUpper(headerOf(connection, "Content-Encoding"));
    isCompressed = encoding == "GZIP" || encoding == "DEFLATE";
    if (!isCompressed && !encoding.empty() && encoding != "IDENTITY")
      return invalidArgument("the Content-Encoding must be gzip or deflate, not ",
                             inQuotes(encoding));
    if (std::string_view text = headerOf(connection, kJsonLengthHeader); !text.empty()) {
      jsonBytes = parseInteger(text);
      if (jsonBytes.value_or(0) <= 0)
        return invalidArgument(kJsonLengthHeader, " must be a positive number, not ",
                               inQuotes(text));
    }
    std::string_view text = headerOf(connection, "Content-Length");
    uint64_t length = text.empty() ? 0 : parseInteger(text).value_or(INT64_MAX);
    DTF_TRY(checkSize(length));
    return service.budget.checkRoomFor(length);
  }

  /// After a failure, the rest is dropped, since no reply can be sent in the middle of a body.
  void take(std::string_view piece) {
    if (!refusal.ok())
      return;
    refusal = checkSize(body.size() + piece.size());
    if (refusal.ok())
      refusal = reservation.resize(body.size() + piece.size());
    if (refusal.ok())
      body += piece;
    else
      std::string().swap(body);
  }

  void refuse(const Status &cause) {
    service.count(*this, cause);
    reply = replyTo(cause);
  }

  /// Nothing else touches the connection until `send`.
  void suspend() {
    sockets.watch(socket, hangUp);
    MHD_suspend_connection(connection);
  }

  bool isCostly() const override { return isCompressed || body.size() >= kCostlyBytes; }

  Result<InferRequest> decode(uint64_t maxBytes) override {
    Result<InferRequest> request = decodeBody(std::exchange(body, {}), maxBytes);
    isTooLarge = request.status().code() == StatusCode::ResourceExhausted;
    return request;
  }

  Status encode(const InferRequest &request, const Outputs &outputs) override {
    DTF_ASSIGN(JsonReply encoded, encodeJsonReply(request, outputs));
    reservation.force(encoded.body.size());
    reply = HttpReply{.body = std::move(encoded.body)};
    if (encoded.jsonBytes)
      reply->headers = {{"Content-Type", "application/octet-stream"},
                        {kJsonLengthHeader, std::to_string(*encoded.jsonBytes)}};
    return {};
  }

  void send(const Status &outcome) override {
    if (!outcome.ok())
      reply = replyTo(outcome);
    sockets.forget(socket);
    MHD_resume_connection(connection);
  }

  MHD_Connection *const connection;
  const int socket = socketOf(connection);
  const Clock::time_point arrival = Clock::now();
  bool infers = false;
  Status refusal;
  std::optional<HttpReply> reply;

private:
  Status checkSize(uint64_t bytes) {
    uint64_t limit = service.options.limits.requestBytes;
    isTooLarge = bytes > limit;
    return isTooLarge ? requestTooLarge(bytes, limit) : Status();
  }

  Result<InferRequest> decodeBody(std::string bytes, uint64_t maxBytes) const {
    if (isCompressed) {
      DTF_ASSIGN(bytes, inflateRequest(std::move(bytes), maxBytes));
    }
    size_t json = jsonBytes.value_or(bytes.size());
    DTF_ASSIGN(InferRequest request, decodeJsonRequest(std::move(bytes), json, maxBytes));
    request.model = route.model;
    request.version = route.version;
    return request;
  }

  /// Trying later does not help a request that is too large.
  HttpReply replyTo(const Status &failure) const {
    return errorReply(failure, isTooLarge ? MHD_HTTP_CONTENT_TOO_LARGE : 0);
  }

  Service &service;
  SocketWatch &sockets;
  const Route route;
  std::stop_source hangUp;
  std::string body;
  std::optional<int64_t> jsonBytes;
  bool isCompressed = false, isTooLarge = false;
};

/// Raises the limit on open files, and leaves half of them for all else.
unsigned makeRoomForConnections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, 2 * kMaxConnections));
  setrlimit(RLIMIT_NOFILE, &files);
  return std::min(files.rlim_cur / 2, kMaxConnections);
}

/// libmicrohttpd asks a client for a certificate, but lets in one that has none.
void requireCertificate(void *, MHD_Connection *connection, void **,
                        MHD_ConnectionNotificationCode event) {
  if (event != MHD_CONNECTION_NOTIFY_STARTED)
    return;
  auto *session = static_cast<gnutls_session_t>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
  gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
  gnutls_session_set_verify_cert(session, nullptr, 0);
}

class MicroHttpServer : public HttpServer {
public:
  explicit MicroHttpServer(Service &service) : service(service) {}
  ~MicroHttpServer() override {
    for (MHD_Daemon *daemon : daemons)
      MHD_stop_daemon(daemon);
  }

  Status listenOn(Socket port) {
    if (listen(port.get(), SOMAXCONN) != 0)
      return Status(StatusCode::Unavailable, std::generic_category().message(errno));
    std::vector<MHD_OptionItem> options{
        {MHD_OPTION_LISTEN_SOCKET, port.get()},
        {MHD_OPTION_CONNECTION_LIMIT, makeRoomForConnections()},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBytes},
        {MHD_OPTION_CONNECTION_TIMEOUT, kPatienceSeconds},
        {MHD_OPTION_NOTIFY_COMPLETED, reinterpret_cast<intptr_t>(&onEnd), this}};
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME;
    if (const std::optional<ServerCertificate> &tls = service.options.http.certificate) {
      auto add = [&](MHD_OPTION option, const char *text) {
        options.push_back({option, 0, const_cast<char *>(text)});
      };
      flags |= MHD_USE_TLS;
      add(MHD_OPTION_HTTPS_PRIORITIES, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1");
      add(MHD_OPTION_HTTPS_MEM_CERT, tls->own.c_str());
      add(MHD_OPTION_HTTPS_MEM_KEY, tls->key.c_str());
      if (!tls->authority.empty()) {
        add(MHD_OPTION_HTTPS_MEM_TRUST, tls->authority.c_str());
        options.push_back(
            {MHD_OPTION_NOTIFY_CONNECTION, reinterpret_cast<intptr_t>(&requireCertificate)});
      }
    }
    options.push_back({MHD_OPTION_END});
    // The daemon closes the port, also if it cannot start.
    port.release();
    MHD_Daemon *daemon = MHD_start_daemon(flags, 0, nullptr, nullptr, &onRequest, this,
                                          MHD_OPTION_ARRAY, options.data(), MHD_OPTION_END);
    if (!daemon)
      return Status(StatusCode::Unavailable,
                    "libmicrohttpd cannot use the address or the certificate");
    daemons.push_back(daemon);
    return {};
  }

  void stopAccepting() override {
    for (MHD_Daemon *daemon : daemons) {
      // The daemon's thread may still use the number, so it is closed only after that has ended.
      closedPorts.emplace_back(MHD_quiesce_daemon(daemon));
      shutdown(closedPorts.back().get(), SHUT_RDWR);
    }
  }
  bool isDrained() const override { return numRequests == 0; }

private:
  using CallPointer = std::shared_ptr<HttpCall>;

  /// It is called for the headers, for each piece of the body, at its end, and after a resume.
  static MHD_Result onRequest(void *self, MHD_Connection *connection, const char *path,
                              const char *method, const char *, const char *piece, size_t *size,
                              void **state) noexcept {
    auto &server = *static_cast<MicroHttpServer *>(self);
    try {
      if (!*state)
        return server.begin(connection, method, path, *state);
      const CallPointer &call = *static_cast<CallPointer *>(*state);
      if (*size == 0)
        return server.respond(call, method, path);
      if (size_t count = std::exchange(*size, 0); call->infers)
        call->take({piece, count});
      return secondsSince(call->arrival) < kPatienceSeconds ? MHD_YES : MHD_NO;
    } catch (const std::bad_alloc &) {
      return MHD_NO;
    }
  }

  static void onEnd(void *self, MHD_Connection *, void **state, MHD_RequestTerminationCode) {
    if (!*state)
      return;
    delete static_cast<CallPointer *>(std::exchange(*state, nullptr));
    --static_cast<MicroHttpServer *>(self)->numRequests;
  }

  MHD_Result begin(MHD_Connection *connection, std::string_view method, std::string_view path,
                   void *&state) {
    Route route = Route::of(path);
    bool infers = route.kind == Route::Kind::Infer && method == "POST";
    auto call = std::make_shared<HttpCall>(connection, service, sockets, std::move(route));
    call->infers = infers;
    state = new CallPointer(call);
    ++numRequests;
    Status status = infers ? call->readHeaders() : Status();
    if (status.ok())
      return MHD_YES;
    call->refuse(status);
    sockets.drain(call->socket);
    return queueReply(connection, std::move(*call->reply), /*closes=*/true);
  }

  MHD_Result respond(const CallPointer &call, std::string_view method, std::string_view path) {
    if (!call->infers)
      call->reply = answerOverHttp(service, method, path);
    else if (!call->refusal.ok())
      call->refuse(call->refusal);
    if (call->reply)
      return queueReply(call->connection, std::move(*call->reply), service.isBeingStopped());
    call->suspend();
    service.infer(call);
    return MHD_YES;
  }

  Service &service;
  SocketWatch sockets;
  std::vector<MHD_Daemon *> daemons;
  std::vector<Socket> closedPorts;
  std::atomic<size_t> numRequests = 0;
};

} // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::start(Service &service) {
  DTF_ASSIGN(std::vector<SocketAddress> addresses, resolve(service.options.http.address));
  DTF_ASSIGN(std::vector<Socket> ports, bindAll(addresses));
  auto server = std::make_unique<MicroHttpServer>(service);
  for (Socket &port : ports)
    DTF_TRY(server->listenOn(std::move(port)));
  return std::unique_ptr<HttpServer>(std::move(server));
}

} // namespace dtf::serving
