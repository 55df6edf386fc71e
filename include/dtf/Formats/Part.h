#ifndef DTF_FORMATS_PART_H
#define DTF_FORMATS_PART_H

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
/// The shared elements, as runs that lie side by side in both parts.
class SharedRuns {
public:
  SharedRuns(const Part &from, const Part &to);

  /// Where a run begins among the elements of each part. Both grow with `run`.
  int64_t startInFrom(int64_t run) const { return startIn(from, run); }
  int64_t startInTo(int64_t run) const { return startIn(to, run); }

  int64_t count = 0, length = 1;

private:
  int64_t startIn(const Part &part, int64_t run) const;

  Part from, to, both;
};

/// Copies the shared elements.
void copyOverlap(const Tensor &from, const Part &fromPart, const Tensor &to, const Part &toPart);

} // namespace dtf

#endif // DTF_FORMATS_PART_H
