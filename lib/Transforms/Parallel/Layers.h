#ifndef DTF_TRANSFORMS_PARALLEL_LAYERS_H
#define DTF_TRANSFORMS_PARALLEL_LAYERS_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Dims.h"

namespace dtf::parallel {

/// Ops that can be divided together with hardly a word between the pieces, as attention can by its
/// heads. They run from products that are divided by columns to those that sum over these columns.
struct Layer {
  llvm::MapVector<mlir::Operation *, Factor> ops;
  /// The carried state that is divided with them, and its axis.
  llvm::SmallVector<std::pair<CarriedOp, int64_t>> states;
  /// What the pieces have to add up or join at the end.
  llvm::SmallVector<mlir::Value> results;
  /// The most equal runs that all of its tensors can be cut into.
  int64_t units = 0;
  /// Of its products' weights.
  double weightBytes = 0;
};

/// A product whose result is only cut into slices of columns, as a packed query, key and value are,
/// becomes one product for each slice. Their heads can then be divided alike.
void separatePackedProducts(mlir::Block &block);

/// Each product with constant weights is in one layer, which may be only that product.
std::vector<Layer> findLayers(mlir::Block &block);

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_LAYERS_H
