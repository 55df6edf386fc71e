#ifndef DTF_DRIVER_RUN_PREDICTION_H
#define DTF_DRIVER_RUN_PREDICTION_H

#include "Feeder.h"

namespace dtf {

/// Runs every row of the feeds through an entry, a batch at a time and in order, and joins the
/// results. A fetch with a row for each fed row has them all, and any other is stacked, one for
/// each batch. `onBatch` hears how many batches are done, of how many, and the last one's fetches.
Result<Values> predictAllRows(const proto::Entry &entry, const Feeder &feeder, int64_t batchSize,
                              absl::FunctionRef<Result<Values>(const Values &feeds)> run,
                              absl::FunctionRef<void(int64_t, int64_t, const Values &)> onBatch);

} // namespace dtf

#endif // DTF_DRIVER_RUN_PREDICTION_H
