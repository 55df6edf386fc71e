// A list is a vector of boxes, whose buffer has room to grow. An unset item has the type `None`.

#ifndef DTF_RUNTIME_KERNELS_TENSORS_LISTS_H
#define DTF_RUNTIME_KERNELS_TENSORS_LISTS_H

#include "dtf/Runtime/Kernel.h"

namespace dtf {

/// Adds unset items, in place if nothing else uses the list.
Status lengthen(Tensor &list, int64_t length);
/// Zeros like a tensor, or like each item of a list.
Result<Tensor> zerosLike(const Tensor &model);
/// Adds to an item, which may be unset or a list itself.
Status addToItem(Tensor &item, const Tensor &addend);
/// Makes an item the call's output, if it has that element type or is unset.
Status yieldItem(const Call &call, Tensor item);

/// Checks the items of a `stack`, on any device.
Result<Shape> stackedShapeOf(const Call &call);

/// A kernel that only moves items, of which input `undefined` may be one that has no value.
KernelPointer makeItemKernel(size_t undefined, Status (*compute)(const Call &));

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_TENSORS_LISTS_H
