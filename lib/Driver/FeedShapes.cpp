#include "FeedShapes.h"

#include <bit>

namespace dtf {

static int64_t roundedUp(int64_t size) {
  auto unit = static_cast<int64_t>(std::max<uint64_t>(std::bit_floor<uint64_t>(size) / 8, 1));
  return (size + unit - 1) / unit * unit;
}

void addFeedShapes(CompilerOptions &options, const std::vector<FeedSource> &feeds,
                   std::optional<int64_t> batchSize) {
  int64_t rows = 0;
  CompilerOptions shapes;
  for (const FeedSource &feed : feeds) {
    Shape shape = feed.value ? feed.value->type().dims : Shape();
    if (shape.empty())
      continue;
    std::ranges::transform(shape, shape.begin(), roundedUp);
    shape.front() = batchSize.value_or(shape.front());
    rows = std::max(rows, shape.front());
    shapes.emplace_back("feed-shape", strCat(feed.name, "=", strJoin(shape, ",")));
  }
  if (rows = batchSize.value_or(rows); rows > 0)
    options.emplace_back("open-size", std::to_string(rows));
  options.insert(options.end(), shapes.begin(), shapes.end());
}

} // namespace dtf
