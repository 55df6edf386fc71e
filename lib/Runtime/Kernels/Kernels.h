// What the kernels of a CPU share.

#ifndef DTF_RUNTIME_KERNELS_KERNELS_H
#define DTF_RUNTIME_KERNELS_KERNELS_H

#include "Elements.h"

#include "dtf/Runtime/Kernel.h"

namespace dtf {

/// Each instruction has an overload, beside its kernel. One that is missing fails the link.
#define DTF_DECLARE(Name)                                                                          \
  Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Name &attributes);
DTF_CPU_INSTRUCTIONS(DTF_DECLARE)
#undef DTF_DECLARE

/// For an op that declares a resource: its key, and the kernel that gives its handle.
std::string resourceKeyOf(const auto &attributes) {
  return (attributes.container.empty() ? "" : attributes.container + ":") + attributes.sharedName;
}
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
