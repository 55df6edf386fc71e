#include "Prediction.h"

namespace dtf {

/// The parts, one after the other along their first axis.
static Result<Tensor> join(const std::vector<Tensor> &parts) {
  Shape shape = parts.front().shape();
  shape[0] = 0;
  for (const Tensor &part : parts) {
    if (!std::ranges::equal(std::span(shape).subspan(1), std::span(part.shape()).subspan(1)))
      return invalidArgument("one batch gives ", parts.front().tensorType().str(), " and another ",
                             part.tensorType().str(), ", which cannot be joined");
    shape[0] += part.shape()[0];
  }
  DTF_ASSIGN(Tensor whole, Tensor::allocate(parts.front().type(), shape));
  std::byte *to = whole.data();
  for (const Tensor &part : parts) {
    copyElements(part.type(), to, part.data(), part.size());
    to += part.byteSize();
  }
  return whole;
}

/// With an open batch, a fetch of a fixed size cannot be one that follows the batch.
static bool hasRows(const proto::Port &fetch, bool isBatchOpen, int64_t batchSize) {
  const auto &dims = fetch.type().dims();
  return !dims.empty() && (dims[0] == kOpenDim || (!isBatchOpen && dims[0] == batchSize));
}

Result<Values> predictAllRows(const proto::Entry &entry, const Feeder &feeder, int64_t batchSize,
                              absl::FunctionRef<Result<Values>(const Values &feeds)> run,
                              absl::FunctionRef<void(int64_t, int64_t, const Values &)> onBatch) {
  bool isOpen = feeder.takesShortBatches();
  int64_t numBatches = (feeder.numRows() + batchSize - 1) / batchSize;
  std::vector<std::vector<Tensor>> parts(entry.fetches_size());
  for (int64_t batch = 0; batch < numBatches; ++batch) {
    // A batch of a fixed size is filled up with rows from the start, whose results are dropped.
    int64_t numRows = std::min(batchSize, feeder.numRows() - (batch * batchSize));
    bool isFilledUp = !isOpen && numRows < batchSize;
    DTF_ASSIGN(Values feeds, feeder.feedsFor(batch, isFilledUp ? batchSize : numRows));
    DTF_ASSIGN(Values fetches, run(feeds));
    for (int i = 0; i < entry.fetches_size(); ++i) {
      Shape shape = fetches[i].shape();
      bool isByRow = hasRows(entry.fetches(i), isOpen, batchSize);
      if (isFilledUp && (!isByRow || shape[0] != batchSize))
        return invalidArgument("fetch '", entry.fetches(i).name(),
                               "' is of a whole batch, but the ", "program takes batches of ",
                               batchSize, " and the last has only ", numRows,
                               " rows; fetch only what has a row for each row");
      if (!isByRow)
        shape.insert(shape.begin(), 1);
      else if (isFilledUp)
        shape[0] = numRows;
      parts[i].push_back(fetches[i].reshaped(shape));
    }
    onBatch(batch + 1, numBatches, fetches);
  }
  Values results;
  for (int i = 0; i < entry.fetches_size(); ++i) {
    DTF_ASSIGN(results.emplace_back(),
               join(parts[i]).within("fetch '", entry.fetches(i).name(), "'"));
    parts[i].clear();
  }
  return results;
}

} // namespace dtf
