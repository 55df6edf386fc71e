// The bodies of inference over HTTP: JSON, which the binary tensor extension lets raw bytes follow.

#ifndef DTF_SERVING_JSONCODEC_H
#define DTF_SERVING_JSONCODEC_H

#include "Inference.h"

namespace dtf::serving {

/// Of lists and objects.
constexpr int kMaxNesting = 64;
/// The parser reads so far past a body's end. A string with that much room is not copied.
constexpr size_t kJsonPadding = 64;

/// The JSON is the first `jsonBytes` of the body.
Result<InferRequest> decodeJsonRequest(std::string body, size_t jsonBytes, uint64_t maxTensorBytes);

struct JsonReply {
  std::string body;
  /// Set if any output is binary.
  std::optional<size_t> jsonBytes;
};
Result<JsonReply> encodeJsonReply(const InferRequest &request, const Outputs &outputs);

} // namespace dtf::serving

#endif // DTF_SERVING_JSONCODEC_H
