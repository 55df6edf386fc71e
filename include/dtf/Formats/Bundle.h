#ifndef DTF_FORMATS_BUNDLE_H
#define DTF_FORMATS_BUNDLE_H

#include "dtf/Support/Status.h"
#include "dtf/program.pb.h"

namespace dtf {

constexpr uint32_t kBundleVersion = 1;

/// Whether `bytes` begins as a bundle does.
bool isBundle(std::string_view bytes);

Result<std::string> encodeBundle(const proto::Bundle &bundle);

/// Parses a message that holds programs, whose blocks may nest deeper than protobuf's own limit.
bool parseWithPrograms(std::string_view bytes, google::protobuf::MessageLite &message);

/// Checks the version and the checksum.
Result<proto::Bundle> decodeBundle(std::string_view bytes);

} // namespace dtf

#endif // DTF_FORMATS_BUNDLE_H
