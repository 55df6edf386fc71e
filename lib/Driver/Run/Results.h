#ifndef DTF_DRIVER_RUN_RESULTS_H
#define DTF_DRIVER_RUN_RESULTS_H

#include "dtf/Formats/NumPy.h"

namespace dtf {

/// Writes the fetches to the `.npz` file `path`, or prints them if that is empty.
Status deliver(std::vector<NamedTensor> fetches, const std::string &path);

} // namespace dtf

#endif // DTF_DRIVER_RUN_RESULTS_H
