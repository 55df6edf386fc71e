#include "Hashing.h"

#include "../Kernels.h"

#include <farmhash.h>
#include <highwayhash/sip_hash.h>

#include <cstring>

namespace dtf {

// Austin Appleby's MurmurHash64A, whose steps also combine fingerprints.
static constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;

static uint64_t foldHighBits(uint64_t word) { return word ^ (word >> 47); }
static uint64_t absorb(uint64_t state, uint64_t word) {
  return (state ^ (foldHighBits(word * kMultiplier) * kMultiplier)) * kMultiplier;
}
static uint64_t finish(uint64_t state) { return foldHighBits(foldHighBits(state) * kMultiplier); }

static uint64_t murmurHash(std::string_view bytes) {
  constexpr uint64_t seed = 0xDECAFCAFFE;
  uint64_t state = seed ^ (bytes.size() * kMultiplier);
  while (!bytes.empty()) {
    uint64_t word = 0;
    size_t count = std::min(bytes.size(), sizeof(word));
    std::memcpy(&word, bytes.data(), count);
    state = count == sizeof(word) ? absorb(state, word) : (state ^ word) * kMultiplier;
    bytes.remove_prefix(count);
  }
  return finish(state);
}

uint64_t farmFingerprint(std::string_view bytes) {
  return util::Fingerprint64(bytes.data(), bytes.size());
}

uint64_t combineFingerprints(uint64_t first, uint64_t second) {
  return finish(absorb(first ^ kMultiplier, second));
}

static uint64_t hashOf(std::string_view bytes, const instr::Hash &how) {
  if (how.function == instr::HashFunction::Farm)
    return farmFingerprint(bytes);
  if (how.function == instr::HashFunction::Murmur)
    return murmurHash(bytes);
  const highwayhash::HH_U64 key[2] = {static_cast<uint64_t>(how.key[0]),
                                      static_cast<uint64_t>(how.key[1])};
  return highwayhash::SipHash(key, bytes.data(), bytes.size());
}

static Status hashEach(const Call &call, const instr::Hash &how) {
  const Tensor &input = call.input(0);
  bool hashesRows = input.type() != ElementType::String;
  Shape shape = input.shape();
  size_t rowBytes = hashesRows ? shape.back() * sizeOf(input.type()) : 0;
  if (hashesRows)
    shape.pop_back();
  DTF_TRY(call.allocateOutput(0, shape));
  std::span<uint64_t> hashes = call.output(0).values<uint64_t>();
  const auto *texts = reinterpret_cast<const TensorString *>(input.data());
  const auto *rows = reinterpret_cast<const char *>(input.data());
  constexpr int64_t costOfHash = 60;
  call.parallelFor(
      std::ssize(hashes), std::ssize(hashes) * costOfHash, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          uint64_t hash = hashOf(hashesRows ? std::string_view(rows + (i * rowBytes), rowBytes)
                                            : std::string_view(texts[i]),
                                 how);
          hashes[i] = how.buckets > 0 ? hash % how.buckets : hash;
        }
      });
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Hash &attributes) {
  if (attributes.function == instr::HashFunction::Sip && attributes.key.size() != 2)
    return invalidArgument("SipHash needs a key of 2 integers, but has ", attributes.key.size());
  return makeKernel(Effort::PerElement,
                    [attributes](const Call &call) { return hashEach(call, attributes); });
}

} // namespace dtf
