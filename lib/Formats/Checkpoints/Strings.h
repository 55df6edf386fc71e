// A tensor of strings in a checkpoint is the lengths as varints, their checksum, and the bytes. Its
// own checksum is not of that, but has each length as a fixed-size number.

#ifndef DTF_FORMATS_CHECKPOINTS_STRINGS_H
#define DTF_FORMATS_CHECKPOINTS_STRINGS_H

#include "dtf/Support/Tensor.h"

namespace dtf {

/// Both give the checksum in `crc`.
std::string encodeSavedStrings(const Tensor &strings, uint32_t &crc);
Result<Tensor> decodeSavedStrings(std::string_view bytes, const Shape &shape, uint32_t &crc);

} // namespace dtf

#endif // DTF_FORMATS_CHECKPOINTS_STRINGS_H
