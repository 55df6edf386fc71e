#ifndef DTF_FORMATS_WHOLEBUNDLE_H
#define DTF_FORMATS_WHOLEBUNDLE_H

#include "dtf/Formats/Checkpoint.h"
#include "dtf/Support/Files.h"
#include "dtf/program.pb.h"

namespace dtf {

/// Some of a checkpoint's tensors.
struct TrainedValues {
  std::optional<Checkpoint> checkpoint;
  std::set<std::string> names;
};

/// Writes a bundle that has its parameters and `values` in itself, a little at a time.
Status writeWholeBundle(proto::Bundle bundle, const TrainedValues &values, const ByteSink &sink);

} // namespace dtf

#endif // DTF_FORMATS_WHOLEBUNDLE_H
