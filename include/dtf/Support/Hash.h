#ifndef DTF_SUPPORT_HASH_H
#define DTF_SUPPORT_HASH_H

#include <string>
#include <string_view>

namespace dtf {

constexpr size_t kHashBytes = 32;

/// The SHA-256 digest of `bytes`.
std::string sha256(std::string_view bytes);

std::string toHex(std::string_view bytes);

} // namespace dtf

#endif // DTF_SUPPORT_HASH_H
