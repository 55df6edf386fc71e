// The small files that people write by hand, or paste from a program.

#ifndef DTF_SUPPORT_DOCUMENT_H
#define DTF_SUPPORT_DOCUMENT_H

#include "dtf/Support/Status.h"

#include <nlohmann/json_fwd.hpp>

namespace dtf {

/// Editors on Windows put that mark in front of UTF-8.
std::string_view withoutByteOrderMark(std::string_view text);

/// UTF-8, or what a byte order mark says. Line ends and no-break spaces become plain ones.
Result<std::string> decodeText(std::string_view bytes);

/// Reads YAML, and so JSON and Python's dicts too. Tuples are lists, and C's comments are comments.
Result<nlohmann::json> parseDocument(std::string_view bytes);

/// For a message, whatever bytes its strings have.
std::string quoteValue(const nlohmann::json &value);

} // namespace dtf

#endif // DTF_SUPPORT_DOCUMENT_H
