#ifndef DTF_FORMATS_TENSORTEXT_H
#define DTF_FORMATS_TENSORTEXT_H

// Tensors as people read and type them.

#include "dtf/Support/Tensor.h"

namespace dtf {

/// Nested brackets, on one line. Beyond `limit` elements, long axes show only their ends.
std::string formatTensor(const Tensor &tensor, int64_t limit = 1000);

/// Parses a JSON value such as `[[1, 2], [3, 4]]`, as f64, i64, bool or string.
Result<Tensor> parseTensor(std::string_view text);

} // namespace dtf

#endif // DTF_FORMATS_TENSORTEXT_H
