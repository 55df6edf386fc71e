#ifndef DTF_IMPORT_TENSORFLOW_INSPECT_H
#define DTF_IMPORT_TENSORFLOW_INSPECT_H

#include "Models/Model.h"

namespace dtf::import::tensorflow {

/// Lists the inputs, likely outputs, signatures, variables, devices and unsupported ops.
std::string describeModel(Model &model);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_INSPECT_H
