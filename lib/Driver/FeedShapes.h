#ifndef DTF_DRIVER_FEEDSHAPES_H
#define DTF_DRIVER_FEEDSHAPES_H

#include "SharedFlags.h"

namespace dtf {

/// Tells the planner how large the feeds are. With `batchSize`, that is the number of their rows.
/// A size is rounded up by at most an eighth, so that a stream of differing shapes does not compile
/// each time.
void addFeedShapes(CompilerOptions &options, const std::vector<FeedSource> &feeds,
                   std::optional<int64_t> batchSize = std::nullopt);

} // namespace dtf

#endif // DTF_DRIVER_FEEDSHAPES_H
