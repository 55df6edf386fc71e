#ifndef DTF_COMPILER_BATCHMETRICS_H
#define DTF_COMPILER_BATCHMETRICS_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/program.pb.h"

namespace dtf {

/// Notes which fetches of `compiled` are a sum, a mean or an extreme over the rows of its batch.
/// `source` has the entry, before any pass.
void markBatchMetrics(mlir::ModuleOp source, proto::Entry &compiled);

} // namespace dtf

#endif // DTF_COMPILER_BATCHMETRICS_H
