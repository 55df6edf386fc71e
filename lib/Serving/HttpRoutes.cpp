#include "HttpRoutes.h"

#include "WireTensors.h"

#include "dtf/Support/Document.h"
#include "dtf/Support/Flags.h"

#include <nlohmann/json.hpp>

namespace dtf::serving {

Route Route::of(std::string_view path) {
  using enum Kind;
  if (path.ends_with('/'))
    path.remove_suffix(1);
  for (auto [known, kind] : {std::pair("/v2", Server), std::pair("/v2/health/live", Live),
                             std::pair("/v2/health/ready", Ready), std::pair("/metrics", Metrics)})
    if (path == known)
      return {kind};
  constexpr std::string_view models = "/v2/models/";
  if (!path.starts_with(models))
    return {};
  std::vector<std::string> parts = strSplit(path.substr(models.size()), '/');
  if (parts.empty())
    return {};
  Route route{Model, parts.front()};
  std::span<const std::string> rest = std::span(parts).subspan(1);
  if (rest.size() >= 2 && rest.front() == "versions") {
    route.version = rest[1];
    rest = rest.subspan(2);
  }
  if (rest.size() == 1 && (rest.front() == "ready" || rest.front() == "infer"))
    route.kind = rest.front() == "ready" ? ModelReady : Infer;
  else if (!rest.empty())
    return {};
  return route;
}

static unsigned httpStatusOf(StatusCode code) {
  switch (code) {
  case StatusCode::InvalidArgument:
  case StatusCode::FailedPrecondition:
  case StatusCode::OutOfRange:
    return 400;
  case StatusCode::NotFound:
    return 404;
  case StatusCode::Aborted:
    return 409;
  case StatusCode::ResourceExhausted:
    return 429;
  case StatusCode::Cancelled:
  case StatusCode::Unavailable:
    return 503;
  case StatusCode::DeadlineExceeded:
    return 504;
  default:
    return 500;
  }
}

static HttpReply jsonReply(const nlohmann::json &body, unsigned status = 200) {
  return {status, quoteValue(body)};
}

HttpReply errorReply(const Status &failure, unsigned status) {
  return jsonReply({{"error", failure.message()}}, status ? status : httpStatusOf(failure.code()));
}

static HttpReply readinessReply(nlohmann::json body, const Status &readiness) {
  body["ready"] = readiness.ok();
  if (!readiness.ok())
    body["error"] = readiness.message();
  return jsonReply(body, readiness.ok() ? 200 : httpStatusOf(readiness.code()));
}

static nlohmann::json describePorts(const std::vector<Model::Port> &ports) {
  nlohmann::json all = nlohmann::json::array();
  for (const auto &[name, type] : ports)
    all.push_back({{"name", name}, {"datatype", datatypeOf(type.element)}, {"shape", type.dims}});
  return all;
}

HttpReply answerOverHttp(Service &service, std::string_view method, std::string_view path) {
  using Kind = Route::Kind;
  Route route = Route::of(path);
  if (route.kind == Kind::Unknown)
    return errorReply(Status(StatusCode::NotFound, "this server has no path ", inQuotes(path)));
  if (route.kind == Kind::Infer || (method != "GET" && method != "HEAD")) {
    const char *allowed = route.kind == Kind::Infer ? "POST" : "GET, HEAD";
    HttpReply reply = errorReply(invalidArgument("this path takes only ", allowed), 405);
    reply.headers.emplace_back("Allow", allowed);
    return reply;
  }
  if (route.kind == Kind::Live)
    return jsonReply({{"live", true}});
  if (route.kind == Kind::Ready)
    return readinessReply({}, service.readiness());
  if (route.kind == Kind::Server)
    return jsonReply({{"name", kServerName}, {"version", version()}, {"extensions", kExtensions}});
  if (route.kind == Kind::Metrics)
    return {200, service.renderMetrics(), {{"Content-Type", "text/plain; version=0.0.4"}}};

  Result<ModelPointer> model = service.repository.find(route.model, route.version);
  if (route.kind == Kind::ModelReady)
    return readinessReply({{"name", route.model}},
                          model.ok() ? service.readiness() : model.status());
  if (!model.ok())
    return errorReply(model.status());
  return jsonReply({{"name", route.model},
                    {"versions", nlohmann::json::array({kModelVersion})},
                    {"platform", kPlatform},
                    {"inputs", describePorts((*model)->inputs)},
                    {"outputs", describePorts((*model)->outputs)}});
}

} // namespace dtf::serving
