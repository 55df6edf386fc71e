// TensorFlow's hashes. Trained weights are indexed by them, so they must never change.

#ifndef DTF_RUNTIME_KERNELS_STRINGS_HASHING_H
#define DTF_RUNTIME_KERNELS_STRINGS_HASHING_H

#include <cstdint>
#include <string_view>

namespace dtf {

uint64_t farmFingerprint(std::string_view bytes);
/// A fingerprint of two, in this order.
uint64_t combineFingerprints(uint64_t first, uint64_t second);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_STRINGS_HASHING_H
