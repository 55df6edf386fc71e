#ifndef DTF_RUNTIME_KERNELS_RANDOM_NORMALS_H
#define DTF_RUNTIME_KERNELS_RANDOM_NORMALS_H

#include "dtf/Support/InstructionSet.h"

#include <cstddef>
#include <cstdint>

namespace dtf {

/// The count is rounded up to a multiple of at most this.
constexpr size_t kNormalsBatch = 32;

/// Turns each two random words into two normal numbers, by the Box-Muller transform.
void toNormals(InstructionSet set, const uint32_t *words, size_t count, float *normals);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_RANDOM_NORMALS_H
