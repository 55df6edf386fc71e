// Requests that a client has compressed, with gzip or deflate.

#include "dtf/Runtime/Links.h"
#include "dtf/Support/Tensor.h"

#include <absl/cleanup/cleanup.h>
#include <zlib.h>

namespace dtf {

static constexpr int64_t kPieceBytes = 256 << 10;

/// A few megabytes can inflate to gigabytes, so the pieces are tensors, which count toward the
/// task's memory limit.
Result<std::string> inflateRequest(std::string compressed, uint64_t maxBytes) {
  constexpr int eitherHeader = 32;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + eitherHeader) != Z_OK)
    return Status(StatusCode::ResourceExhausted, "there is no memory to inflate the request");
  absl::Cleanup end = [&] { inflateEnd(&stream); };
  stream.next_in = reinterpret_cast<Bytef *>(compressed.data());
  // gRPC gives a message's length in 32 bits.
  stream.avail_in = static_cast<uInt>(compressed.size());

  std::vector<Tensor> pieces;
  int state = Z_OK;
  while (state == Z_OK) {
    DTF_ASSIGN(pieces.emplace_back(), Tensor::allocate(ElementType::U8, {kPieceBytes})
                                          .within("the compressed request inflates to more than ",
                                                  formatBytes(stream.total_out)));
    stream.next_out = pieces.back().values<uint8_t>().data();
    stream.avail_out = kPieceBytes;
    state = inflate(&stream, Z_NO_FLUSH);
    if (stream.total_out > maxBytes)
      return Status(StatusCode::ResourceExhausted, "the compressed request inflates to more than ",
                    formatBytes(maxBytes), ", which is the limit");
  }
  if (state != Z_STREAM_END || stream.avail_in > 0)
    return invalidArgument("the compressed request is damaged or cut short");

  std::string whole;
  whole.reserve(stream.total_out);
  for (Tensor &piece : pieces)
    whole += std::exchange(piece, {}).bytes().substr(0, stream.total_out - whole.size());
  return whole;
}

Result<std::string> ForeignCall::takeRequest(uint64_t maxBytes) {
  if (isCompressed)
    return inflateRequest(std::exchange(request, {}), maxBytes);
  return std::exchange(request, {});
}

} // namespace dtf
