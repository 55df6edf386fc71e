#ifndef DTF_TRAINING_FREEZE_H
#define DTF_TRAINING_FREEZE_H

#include "dtf/Formats/WholeBundle.h"

namespace dtf {

/// Makes the bundle's entries start from the checkpoint at `path` instead of from `init`, and
/// returns what they need of it. It fails, as a restore would, if that does not fit them.
Result<TrainedValues> freeze(proto::Bundle &bundle, const std::string &path);

} // namespace dtf

#endif // DTF_TRAINING_FREEZE_H
