#ifndef DTF_FORMATS_CHECKPOINTS_PART_H
#define DTF_FORMATS_CHECKPOINTS_PART_H

#include "dtf/Support/Tensor.h"
#include "dtf/tensorflow_logs.pb.h"

namespace dtf {

/// A box within a tensor, as the slices of a partitioned variable are.
struct Part {
  /// Parses the `part` of a SavedTensor.
  static Result<Part> parse(std::string_view text);
  static Result<Part> of(const logs::Slice &slice, const Shape &whole);
  static Part allOf(const Shape &whole);

  logs::Slice slice() const;
  /// Where the index lists this part of the tensor `name`.
  std::string keyFor(std::string_view name) const;
  Shape shape() const;

  Shape whole;
  /// A length of `kOpenDim` is the whole axis. Keys tell that apart from a length that says the
  /// same.
  Shape starts, lengths;
};

/// How many elements two parts of one tensor share.
int64_t overlapOf(const Part &left, const Part &right);
/// Copies those elements.
void copyOverlap(const Tensor &from, const Part &fromPart, const Tensor &to, const Part &toPart);

} // namespace dtf

#endif // DTF_FORMATS_CHECKPOINTS_PART_H
