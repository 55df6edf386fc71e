// The messages of inference over gRPC.

#ifndef DTF_SERVING_PROTOBUFCODEC_H
#define DTF_SERVING_PROTOBUFCODEC_H

#include "Inference.h"

namespace dtf::serving {

Result<InferRequest> decodeProtobufRequest(std::string_view bytes, uint64_t maxTensorBytes);
/// All outputs are raw, which every client reads.
Result<std::string> encodeProtobufReply(const InferRequest &request, const Outputs &outputs);

} // namespace dtf::serving

#endif // DTF_SERVING_PROTOBUFCODEC_H
