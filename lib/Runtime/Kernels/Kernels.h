// The families of instructions. Each instruction is named after its op in the dialect, and has that
// op's operands, less the tokens, and its attributes.

#ifndef DTF_RUNTIME_KERNELS_KERNELS_H
#define DTF_RUNTIME_KERNELS_KERNELS_H

#include "Elements.h"

#include "dtf/Runtime/Kernel.h"

namespace dtf {

void addArrayKernels(KernelTable &table);
void addCheckKernels(KernelTable &table);
void addControlKernels(KernelTable &table);
void addConvolutionKernels(KernelTable &table);
void addGeneratedKernels(KernelTable &table);
void addIndexingKernels(KernelTable &table);
void addListKernels(KernelTable &table);
void addMatmulKernels(KernelTable &table);
void addOrderedKernels(KernelTable &table);
void addPoolingKernels(KernelTable &table);
void addRandomKernels(KernelTable &table);
void addSetKernels(KernelTable &table);
void addShapeKernels(KernelTable &table);
void addSharedKernels(KernelTable &table);
void addStringKernels(KernelTable &table);
void addTurnKernels(KernelTable &table);
void addVariableKernels(KernelTable &table);

/// The factory of a kernel without attributes.
template <Effort effort, Status (*compute)(const Call &)>
Result<KernelPointer> createSimple(const KernelSetup &) {
  return makeKernel(effort, compute);
}

/// For an op that declares a resource: its key, and the kernel that gives its handle.
std::string resourceKeyOf(const KernelSetup &setup);
Result<KernelPointer> handleKernel(std::shared_ptr<void> resource);

/// The product of the dimensions before `axis`.
inline int64_t sizeBefore(const Shape &shape, size_t axis) {
  return product(std::span(shape).first(axis));
}

/// The product of the dimensions from `axis` on.
inline int64_t sizeFrom(const Shape &shape, size_t axis) {
  return product(std::span(shape).subspan(axis));
}

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_KERNELS_H
