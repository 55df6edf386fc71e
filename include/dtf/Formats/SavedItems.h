// The contents of a queue or an accumulator, as one tensor of a checkpoint.

#ifndef DTF_FORMATS_SAVEDITEMS_H
#define DTF_FORMATS_SAVEDITEMS_H

#include "dtf/Support/Tensor.h"
#include "dtf/program.pb.h"

#include <functional>

namespace dtf {

/// A header and then its items, each a message behind its length (u64), as a vector of u8.
class ItemsWriter {
public:
  explicit ItemsWriter(const proto::SavedItems &header);

  void add(std::span<const Tensor> components);
  Result<Tensor> finish() const;

private:
  std::string bytes;
};

/// Returns the header, and gives the items to `take` unless that is null.
Result<proto::SavedItems> readItems(const Tensor &saved,
                                    const std::function<void(std::span<const Tensor>)> &take = {});

} // namespace dtf

#endif // DTF_FORMATS_SAVEDITEMS_H
