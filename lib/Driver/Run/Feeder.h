#ifndef DTF_DRIVER_RUN_FEEDER_H
#define DTF_DRIVER_RUN_FEEDER_H

#include "../SharedFlags.h"

#include "dtf/Runtime/Kernel.h"
#include "dtf/Training/Batches.h"

namespace dtf {

/// Gives an entry its feeds, in its order and converted to its types.
class Feeder {
public:
  /// With an `order`, each array from a file is taken a batch at a time; its `numRows` is found
  /// here.
  static Result<Feeder> create(const proto::Entry &entry, const std::vector<FeedSource> &sources,
                               std::optional<BatchOrder> order = std::nullopt);

  bool changesEachStep() const { return !batched.empty(); }
  int64_t numRows() const { return order.numRows; }
  /// Whether the entry takes a batch of any size.
  bool takesShortBatches() const { return hasOpenRows; }
  /// With `numRows`, only the first so many of the batch.
  Result<Values> feedsFor(uint64_t step, std::optional<int64_t> numRows = std::nullopt) const;

private:
  struct Batched {
    size_t position;
    std::string name;
    Rows rows;
    ElementType element;
  };

  Status addBatched(size_t position, const std::string &name, Rows rows, const TensorType &type);

  Values fixed;
  std::vector<Batched> batched;
  BatchOrder order;
  bool hasOpenRows = true;
};

} // namespace dtf

#endif // DTF_DRIVER_RUN_FEEDER_H
