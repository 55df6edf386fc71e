#ifndef DTF_RUNTIME_GPU_POOL_H
#define DTF_RUNTIME_GPU_POOL_H

#include "Queue.h"

namespace dtf::gpu {

/// Memory from a pool, which goes back with the last copy.
struct Allocation {
  Address address = 0;
  Buffer lease;
};

/// A GPU's memory, or pinned memory of the host. It grows on demand. A block is given back while
/// the queue may still have work that uses it, so it is free at once only for later work of that
/// queue. The lowest free address goes first, so that a steady step's commands repeat. A small
/// block rests until its batch is issued, since its next user would have to wait for its last.
class Pool {
public:
  enum class Kind : uint8_t { Device, Pinned };
  /// Who touches the memory first. Weights are large and stay, so their sizes are not rounded up.
  enum class User : uint8_t { Queue, Other, Weights };

  /// `limit` is in bytes, or zero.
  Pool(Kind kind, DeviceMemory &owner, Context context, Queue &queue, uint64_t limit)
      : kind(kind), owner(owner), context(context), queue(queue), limit(limit) {}
  ~Pool() { trim(); }

  Result<Allocation> take(uint64_t bytes, User user);
  /// Waits for the queue, and gives all unused memory back to the driver.
  void trim();

  /// All that a tensor keeps in use, which is more if it is a view.
  static uint64_t blockBytesOf(const Tensor &tensor);
  /// Lets `claim` hand out the rest of the block with which this tensor begins.
  static void offerRest(const Tensor &tensor);
  /// Lets a tensor grow to `bytes`, if its block has the room and nobody else has grown into that.
  static bool claim(const Tensor &tensor, uint64_t bytes);

private:
  struct Block {
    Address address;
    /// The last batch that may use it.
    Queue::Batch lastUse;
    /// How many blocks were given back before it.
    uint64_t turn;
  };
  struct Lease;

  std::optional<Address> reuse(uint64_t bytes, User user);
  /// Changing shapes would otherwise leave memory behind in every size class.
  void trimIfWasteful(uint64_t bytes);
  /// Returns how many blocks of each size went.
  absl::flat_hash_map<uint64_t, size_t> releaseIdle();
  Result<Address> grow(uint64_t bytes);
  Status exhausted(uint64_t bytes);
  void give(Address address, uint64_t bytes);

  const Kind kind;
  DeviceMemory &owner;
  Context context;
  Queue &queue;
  const uint64_t limit;

  /// It is never held while the driver is called, since any thread may give memory back.
  std::mutex mutex;
  /// By size, with the highest address first.
  absl::flat_hash_map<uint64_t, std::vector<Block>> idle;
  uint64_t idleBytes = 0, liveBytes = 0, peakBytes = 0, numGiven = 0;
  /// The blocks that went as waste, by size. One that is needed again was none, so the pool may
  /// from then on hold that much more. A step with many sizes would otherwise never keep its
  /// memory.
  absl::flat_hash_map<uint64_t, size_t> discarded;
  uint64_t regretted = 0;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_POOL_H
