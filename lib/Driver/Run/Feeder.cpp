#include "Feeder.h"

#include "dtf/Formats/Entries.h"

#include "dtf/Formats/TensorConversion.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/TensorNames.h"

namespace dtf {

/// A file up to this size is loaded, which spares a system call for each row.
static constexpr size_t kLoadedBytes = size_t{16} << 20;

/// The source of each of the entry's feeds. All have values.
static Result<std::vector<const FeedSource *>> arrangeFeeds(const proto::Entry &entry,
                                                            const std::vector<FeedSource> &given) {
  std::vector<std::string> names = namesOf(entry.feeds());
  TensorNames positions(names);
  std::vector<const FeedSource *> feeds(names.size());
  std::vector<std::string> spare;
  for (const FeedSource &source : given) {
    const std::string &name = source.name;
    std::optional<size_t> index = positions.find(name);
    if (!index && source.isOptional) {
      spare.push_back(name);
      continue;
    }
    DTF_TRY(source.problem);
    if (!index)
      return Status(StatusCode::NotFound, "entry '", entry.name(), "' has no feed '", name, "'",
                    suggestNames(name, names));
    feeds[*index] = source.value ? &source : nullptr;
  }
  std::vector<std::string> missing;
  for (size_t i = 0; i < feeds.size(); ++i) {
    DTF_ASSIGN(TensorType type, decodeType(entry.feeds(static_cast<int>(i)).type()));
    if (!feeds[i])
      missing.push_back(strCat("'", names[i], "' (", type.str(), ")"));
  }
  if (!missing.empty())
    return invalidArgument(
        "no value is fed for ", strJoin(missing, ", ", 8), "; pass --feed=NAME=FILE.npy",
        spare.empty() ? "" : ". These arrays match no feed: ", strJoin(spare, ", ", 8));
  return feeds;
}

Status Feeder::addBatched(size_t position, const std::string &name, Rows rows,
                          const TensorType &type) {
  Shape shape = rows.type().dims;
  int64_t count = std::exchange(shape[0], order.batchSize);
  if (count == 0)
    return invalidArgument("it has no rows");
  if (!batched.empty() && count != order.numRows)
    return invalidArgument("it has ", count, " rows, but '", batched.front().name, "' has ",
                           order.numRows, "; --batch-size steps through all fed files together");
  if (!type.admits(shape))
    return invalidArgument("it must be ", type.str(), ", but a batch has the shape ",
                           formatShape(shape));
  if (product(rows.type().dims) * sizeOf(rows.type().element) <= kLoadedBytes) {
    DTF_ASSIGN(Tensor all, rows.all());
    DTF_ASSIGN(all, convertElements(all, type.element));
    rows = Rows(all);
  }
  order.numRows = count;
  hasOpenRows &= type.dims.front() == kOpenDim;
  batched.push_back({position, name, std::move(rows), type.element});
  return {};
}

Result<Feeder> Feeder::create(const proto::Entry &entry, const std::vector<FeedSource> &sources,
                              std::optional<BatchOrder> order) {
  DTF_ASSIGN(std::vector<const FeedSource *> arranged, arrangeFeeds(entry, sources));
  Feeder feeder;
  feeder.order = order.value_or(BatchOrder());
  feeder.fixed.resize(arranged.size());
  for (size_t i = 0; i < arranged.size(); ++i) {
    const proto::Port &port = entry.feeds(static_cast<int>(i));
    DTF_ASSIGN(TensorType type, decodeType(port.type()));
    const Rows &rows = *arranged[i]->value;
    if (order && arranged[i]->isFromFile && !rows.type().dims.empty()) {
      DTF_TRY(feeder.addBatched(i, port.name(), rows, type).within("feed '", port.name(), "'"));
      continue;
    }
    DTF_ASSIGN(Tensor all, rows.all());
    DTF_ASSIGN(feeder.fixed[i],
               convertElements(all, type.element).within("feed '", port.name(), "'"));
  }
  if (order && !feeder.changesEachStep())
    return invalidArgument("--batch-size needs rows to step through; pass --feed=NAME=FILE.npy");
  return feeder;
}

Result<Values> Feeder::feedsFor(uint64_t step, std::optional<int64_t> numRows) const {
  Values feeds = fixed;
  std::vector<int64_t> indices = batched.empty() ? std::vector<int64_t>() : order.rowsOf(step);
  if (numRows)
    indices.resize(*numRows);
  for (const Batched &each : batched) {
    DTF_ASSIGN(Tensor batch, each.rows.take(indices));
    DTF_ASSIGN(feeds[each.position],
               convertElements(batch, each.element).within("feed '", each.name, "'"));
  }
  return feeds;
}

} // namespace dtf
