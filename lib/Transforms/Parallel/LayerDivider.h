#ifndef DTF_TRANSFORMS_PARALLEL_LAYERDIVIDER_H
#define DTF_TRANSFORMS_PARALLEL_LAYERDIVIDER_H

#include "Layers.h"

namespace dtf::parallel {

/// One device, and the fraction of each layer that it is to have.
struct Share {
  DeviceAttr device;
  double fraction;
};

/// Divides the layers, and gives each device its own copy of the small work that leads to its
/// pieces. So the pieces' sums go straight from each device to all others. A layer with fewer units
/// than there are shares has only the first devices. Throws `InvalidOp` after an error.
void divideLayers(mlir::func::FuncOp entry, llvm::ArrayRef<Layer> layers,
                  llvm::ArrayRef<Share> shares);

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_LAYERDIVIDER_H
