#include "Requests.h"

#include "Serving/HttpRoutes.h"
#include "Serving/JsonCodec.h"
#include "Serving/ProtobufCodec.h"

using namespace dtf;
using namespace dtf::serving;

static constexpr uint64_t kMaxBytes = 1 << 20;

/// The replies read every element of what was decoded.
static void echo(const Result<InferRequest> &request) {
  if (!request.ok()) {
    errorReply(request.status());
    return;
  }
  std::ignore = encodeJsonReply(*request, request->inputs);
  std::ignore = encodeProtobufReply(*request, request->inputs);
}

void fuzzJsonRequest(std::string_view bytes) {
  if (bytes.empty())
    return;
  std::string body(bytes.substr(1));
  size_t jsonBytes = body.size() - static_cast<uint8_t>(bytes.front());
  echo(decodeJsonRequest(std::move(body), jsonBytes, kMaxBytes));
}

void fuzzProtobufRequest(std::string_view bytes) { echo(decodeProtobufRequest(bytes, kMaxBytes)); }

void fuzzPath(std::string_view bytes) { Route::of(bytes); }
