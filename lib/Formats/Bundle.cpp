#include "dtf/Formats/Bundle.h"

#include "dtf/Support/Hash.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <climits>
#include <cstring>

namespace dtf {

static constexpr std::string_view kMagic = "\x89"
                                           "DTFB\r\n\x1a";
static constexpr size_t kHashOffset = kMagic.size() + sizeof(kBundleVersion);
static constexpr size_t kHeaderBytes = kHashOffset + kHashBytes;

bool isBundle(std::string_view bytes) { return bytes.starts_with(kMagic.substr(0, 5)); }

Result<std::string> encodeBundle(const proto::Bundle &bundle) {
  if (size_t size = bundle.ByteSizeLong(); size > INT_MAX)
    return Status(StatusCode::ResourceExhausted, "the compiled program takes ", formatBytes(size),
                  ", and a bundle holds 2 GiB; keep large weights in variables");
  std::string bytes(kMagic);
  bytes.append(reinterpret_cast<const char *>(&kBundleVersion), sizeof(kBundleVersion));
  bytes.resize(kHeaderBytes);
  {
    // Maps would otherwise come in an order that differs from one process to the next.
    google::protobuf::io::StringOutputStream end(&bytes);
    google::protobuf::io::CodedOutputStream stream(&end);
    stream.SetSerializationDeterministic(true);
    bundle.SerializeToCodedStream(&stream);
  }
  bytes.replace(kHashOffset, kHashBytes, sha256(std::string_view(bytes).substr(kHeaderBytes)));
  return bytes;
}

bool parseWithPrograms(std::string_view bytes, google::protobuf::MessageLite &message) {
  // Two for each of the 200 branches and loops that the compiler admits, and those that it adds.
  constexpr int maxDepth = 512;
  if (bytes.size() > INT_MAX)
    return false;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(maxDepth);
  return message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

Result<proto::Bundle> decodeBundle(std::string_view bytes) {
  if (bytes.size() < kHeaderBytes || !bytes.starts_with(kMagic))
    return Status(StatusCode::DataLoss, "the bundle is damaged: its header is incomplete");
  uint32_t version = 0;
  std::memcpy(&version, &bytes[kMagic.size()], sizeof(version));
  if (version == 0 || version > kBundleVersion)
    return Status(StatusCode::FailedPrecondition, "the bundle has format version ", version,
                  ", and this dtf reads up to ", kBundleVersion, "; upgrade dtf");
  std::string_view payload = bytes.substr(kHeaderBytes);
  proto::Bundle bundle;
  if (sha256(payload) != bytes.substr(kHashOffset, kHashBytes))
    return Status(StatusCode::DataLoss, "the bundle is damaged: its checksum does not match");
  if (!parseWithPrograms(payload, bundle))
    return Status(StatusCode::DataLoss, "the bundle is damaged: it holds no program");
  return bundle;
}

} // namespace dtf
