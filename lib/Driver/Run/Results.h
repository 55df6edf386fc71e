#ifndef DTF_DRIVER_RUN_RESULTS_H
#define DTF_DRIVER_RUN_RESULTS_H

#include "../SharedFlags.h"
#include "dtf/Runtime/Kernel.h"

namespace dtf {

/// The results that were asked for, under their names as typed; all of them if nothing was.
std::vector<NamedTensor> nameFetches(const proto::Entry &entry, const Values &results,
                                     const SelectionFlags &selection);

/// Writes the fetches to the `.npz` file `path`, or prints them if that is empty.
Status deliver(std::vector<NamedTensor> fetches, const std::string &path);

} // namespace dtf

#endif // DTF_DRIVER_RUN_RESULTS_H
