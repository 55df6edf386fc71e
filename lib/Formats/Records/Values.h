#ifndef DTF_FORMATS_RECORDS_VALUES_H
#define DTF_FORMATS_RECORDS_VALUES_H

#include "dtf/Formats/Parsing.h"

namespace dtf {

/// Sets one element of a tensor of numbers. A failure shows the text, and its likely cause.
Status parseNumber(std::string_view text, const Tensor &numbers, int64_t index);

/// The start of some bytes, in quotes and fit for a message.
std::string excerptOf(std::string_view bytes);

} // namespace dtf

#endif // DTF_FORMATS_RECORDS_VALUES_H
