#include "Prediction.h"

#include <cmath>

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

/// The value for all rows, from each batch's. All batches have `batchSize` rows but the last.
template <typename T>
static void combineInto(std::span<T> whole, const std::vector<Tensor> &parts,
                        proto::Port::AcrossBatches how, int64_t batchSize, int64_t numRows) {
  using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;
  // Integers wrap around.
  using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  for (size_t i = 0; i < whole.size(); ++i) {
    Wide total = 0;
    for (int64_t batch = 0; batch < std::ssize(parts); ++batch) {
      auto value = static_cast<Wide>(parts[batch].values<T>()[i]);
      auto rows = static_cast<double>(std::min(batchSize, numRows - (batch * batchSize)));
      if (how == proto::Port::MEAN)
        total += static_cast<Wide>(value * rows / static_cast<double>(numRows));
      else if (how == proto::Port::SUM)
        total = static_cast<Wide>(static_cast<Sum>(total) + static_cast<Sum>(value));
      else if (batch == 0 || std::isnan(static_cast<double>(value)) ||
               (how == proto::Port::MAX ? value > total : value < total))
        total = value;
    }
    whole[i] = static_cast<T>(total);
  }
}

static Result<Tensor> combine(const std::vector<Tensor> &parts, proto::Port::AcrossBatches how,
                              int64_t batchSize, int64_t numRows) {
  DTF_ASSIGN(Tensor stack, join(parts));
  DTF_ASSIGN(Tensor whole,
             Tensor::allocate(stack.type(), {stack.shape().begin() + 1, stack.shape().end()}));
  visitPlain(whole.type(), [&]<typename T>(T) {
    combineInto(whole.values<T>(), parts, how, batchSize, numRows);
  });
  return whole;
}

/// With an open batch, a fetch of a fixed size cannot be one that follows the batch.
static bool hasRows(const proto::Port &fetch, bool isBatchOpen, int64_t batchSize) {
  const auto &dims = fetch.type().dims();
  return fetch.across_batches() == proto::Port::UNKNOWN && !dims.empty() &&
         (dims[0] == kOpenDim || (!isBatchOpen && dims[0] == batchSize));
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
    proto::Port::AcrossBatches how = entry.fetches(i).across_batches();
    bool isMetric = how != proto::Port::UNKNOWN && isPlain(parts[i].front().type());
    DTF_ASSIGN(results.emplace_back(),
               (isMetric ? combine(parts[i], how, batchSize, feeder.numRows()) : join(parts[i]))
                   .within("fetch '", entry.fetches(i).name(), "'"));
    parts[i].clear();
  }
  return results;
}

} // namespace dtf
