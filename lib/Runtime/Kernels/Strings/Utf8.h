#ifndef DTF_RUNTIME_KERNELS_STRINGS_UTF8_H
#define DTF_RUNTIME_KERNELS_STRINGS_UTF8_H

#include "dtf/Support/Tensor.h"

namespace dtf::utf8 {

constexpr int32_t kMalformed = -1;
constexpr int32_t kReplacement = 0xFFFD;

inline bool isContinuation(char byte) { return (byte & 0xC0) == 0x80; }

/// Takes a code point from the front of `text`, which is not empty. Of a malformed sequence it
/// takes as much as could have begun a character, as Unicode recommends, and gives `kMalformed`.
int32_t take(std::string_view &text);
/// A surrogate becomes `kReplacement`.
void append(TensorString &text, int32_t point);

/// These follow Unicode's full mappings, for no particular language.
TensorString toLower(std::string_view text);
TensorString toUpper(std::string_view text);

} // namespace dtf::utf8

#endif // DTF_RUNTIME_KERNELS_STRINGS_UTF8_H
