#ifndef DTF_RUNTIME_KERNELS_FUSIONS_PRODUCTUPDATE_H
#define DTF_RUNTIME_KERNELS_FUSIONS_PRODUCTUPDATE_H

#include "LaunchPlan.h"

#include "dtf/Support/KernelAbi.h"

namespace dtf {

/// For a launch with a `product`, which is an optimizer's update with the gradient that it needs.
Result<KernelPointer> createProductUpdate(const KernelSetup &setup, const instr::Launch &attributes,
                                          GeneratedKernel code);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_FUSIONS_PRODUCTUPDATE_H
