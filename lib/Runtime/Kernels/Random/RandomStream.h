#ifndef DTF_RUNTIME_KERNELS_RANDOM_RANDOMSTREAM_H
#define DTF_RUNTIME_KERNELS_RANDOM_RANDOMSTREAM_H

#include "Philox.h"

#include "dtf/Runtime/Kernel.h"

namespace dtf {

/// Where one client's random op has got to, on whichever device it runs.
struct RandomStream : Resource {
  RandomStream(const std::string &name, uint64_t seed, uint64_t seed2);

  /// Without a name, the stream is the node's own.
  static Result<std::shared_ptr<RandomStream>>
  open(const KernelSetup &setup, const std::string &stream, int64_t seed, int64_t seed2);
  /// Fails if the call's first two inputs leave no integer to draw.
  static Status checkRange(const Call &call);

  /// Sets aside the blocks for a call, whatever it uses of them, and returns the first.
  uint64_t reserveBlocks(const Call &call, uint64_t blocks);
  uint64_t reserve(const Call &call, int64_t elements) {
    return reserveBlocks(call, elements * kBlocksPerElement);
  }

  static constexpr uint64_t kBlocksPerElement = 256;
  Philox philox;

private:
  std::mutex mutex;
  uint64_t nextBlock = 0;
  /// The numbered step that drew last, and where its further calls go on.
  std::optional<uint64_t> lastStep;
  uint64_t nextInStep = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_RANDOM_RANDOMSTREAM_H
