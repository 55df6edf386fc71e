#include "Pool.h"

#include <algorithm>
#include <bit>

namespace dtf::gpu {

/// The pool may always hold this much unused memory.
static constexpr uint64_t kIdleAllowance = uint64_t{256} << 20;

/// Work on larger blocks fills the GPU, and finds a block that was just used still in the cache.
static constexpr uint64_t kMaxRestingBytes = uint64_t{1} << 20;
/// Of each size.
static constexpr size_t kMaxResting = 8;

struct Pool::Lease {
  /// First, as `Tensor::onDevice` requires.
  DeviceMemory *owner;
  Pool *pool;
  Address address;
  uint64_t bytes;
  std::atomic<uint64_t> claimed = UINT64_MAX;
};

uint64_t Pool::blockBytesOf(const Tensor &tensor) {
  return reinterpret_cast<Lease *>(tensor.buffer().data())->bytes;
}

void Pool::offerRest(const Tensor &tensor) {
  reinterpret_cast<Lease *>(tensor.buffer().data())->claimed = tensor.byteSize();
}

bool Pool::claim(const Tensor &tensor, uint64_t bytes) {
  auto &lease = *reinterpret_cast<Lease *>(tensor.buffer().data());
  uint64_t used = tensor.byteSize();
  return addressOf(tensor) == lease.address && bytes <= lease.bytes &&
         lease.claimed.compare_exchange_strong(used, bytes);
}

/// Sizes round up to one of eight steps between two powers of two.
static uint64_t sizeClassOf(uint64_t bytes, Pool::User user) {
  uint64_t step =
      std::max<uint64_t>(user == Pool::User::Weights ? 0 : std::bit_floor(bytes) / 8, 256);
  return std::max((bytes + step - 1) / step * step, step);
}

std::optional<Address> Pool::reuse(uint64_t bytes, User user) {
  std::scoped_lock lock(mutex);
  auto sized = idle.find(bytes);
  if (sized == idle.end())
    return std::nullopt;
  std::vector<Block> &blocks = sized->second;
  bool rests = bytes <= kMaxRestingBytes && limit == 0;
  Queue::Batch usable = user != User::Queue ? queue.completed()
                        : rests             ? queue.issued()
                                            : UINT64_MAX;
  auto found = std::find_if(blocks.rbegin(), blocks.rend(),
                            [&](const Block &block) { return block.lastUse <= usable; });
  if (found == blocks.rend() && user == User::Queue && blocks.size() >= kMaxResting)
    found = std::ranges::min_element(blocks.rbegin(), blocks.rend(), {}, &Block::turn);
  if (found == blocks.rend())
    return std::nullopt;
  Address address = found->address;
  blocks.erase(std::prev(found.base()));
  idleBytes -= bytes;
  liveBytes += bytes;
  peakBytes = std::max(peakBytes, liveBytes);
  return address;
}

Status Pool::exhausted(uint64_t bytes) {
  std::string need =
      strCat(formatBytes(bytes), " more are needed beside the ", formatBytes(liveBytes), " in use");
  if (kind == Kind::Pinned)
    return Status(StatusCode::ResourceExhausted, "out of pinned host memory: ", need);
  if (limit > 0 && liveBytes + bytes > limit)
    return Status(StatusCode::ResourceExhausted, "out of GPU memory: ", need, ", and the limit is ",
                  formatBytes(limit), "; raise --gpu-memory-limit, or use smaller batches");
  return Status(StatusCode::ResourceExhausted, "out of GPU memory: ", need,
                "; use smaller batches, place some ops on another device, or stop the GPU's other "
                "users");
}

Result<Address> Pool::grow(uint64_t bytes) {
  std::unique_lock lock(mutex);
  if (limit > 0 && liveBytes + idleBytes + bytes > limit)
    return exhausted(bytes);
  liveBytes += bytes;
  lock.unlock();
  ContextScope current(context);
  Address address = 0;
  void *pinned = nullptr;
  Status status = kind == Kind::Device
                      ? driver().memAlloc(&address, bytes)
                      : driver().memHostAlloc(&pinned, bytes, Driver::kPortableAndMapped);
  lock.lock();
  if (!status.ok()) {
    liveBytes -= bytes;
    return status.code() == StatusCode::ResourceExhausted ? exhausted(bytes) : status;
  }
  peakBytes = std::max(peakBytes, liveBytes);
  return pinned ? addressOf(pinned) : address;
}

Result<Allocation> Pool::take(uint64_t wanted, User user) {
  Buffer lease = Buffer::allocate(sizeof(Lease), [](void *data, size_t) {
    if (auto *held = static_cast<Lease *>(data); held->pool)
      held->pool->give(held->address, held->bytes);
  });
  if (!lease)
    return Status(StatusCode::ResourceExhausted, "out of memory");
  auto *held = new (lease.data()) Lease{&owner, nullptr, 0, sizeClassOf(wanted, user)};

  if (std::optional<Address> address = reuse(held->bytes, user)) {
    held->address = *address;
  } else {
    trimIfWasteful(held->bytes);
    Result<Address> fresh = grow(held->bytes);
    if (fresh.status().code() == StatusCode::ResourceExhausted) {
      trim();
      fresh = grow(held->bytes);
    }
    DTF_ASSIGN(held->address, fresh);
  }
  held->pool = this;
  return Allocation{held->address, std::move(lease)};
}

void Pool::give(Address address, uint64_t bytes) {
  std::scoped_lock lock(mutex);
  std::vector<Block> &blocks = idle[bytes];
  blocks.insert(std::ranges::lower_bound(blocks, address, std::greater(), &Block::address),
                {address, queue.latest(), numGiven++});
  liveBytes -= bytes;
  idleBytes += bytes;
}

void Pool::trimIfWasteful(uint64_t bytes) {
  std::unique_lock lock(mutex);
  if (auto gone = discarded.find(bytes); gone != discarded.end() && gone->second > 0) {
    --gone->second;
    regretted += bytes;
  }
  if (idleBytes <= std::max(kIdleAllowance, 2 * peakBytes) + regretted)
    return;
  lock.unlock();
  auto counts = releaseIdle();
  lock.lock();
  for (auto [size, count] : counts)
    discarded[size] += count;
}

void Pool::trim() {
  releaseIdle();
  std::scoped_lock lock(mutex);
  discarded.clear();
  regretted = 0;
}

absl::flat_hash_map<uint64_t, size_t> Pool::releaseIdle() {
  absl::flat_hash_map<uint64_t, size_t> counts;
  queue.whileIdle([&] {
    std::unique_lock lock(mutex);
    auto unused = std::exchange(idle, {});
    idleBytes = 0;
    lock.unlock();
    for (const auto &[bytes, blocks] : unused) {
      counts[bytes] = blocks.size();
      for (const Block &block : blocks) {
        if (kind == Kind::Device)
          driver().memFree.raw(block.address);
        else
          driver().memFreeHost.raw(pointerTo(block.address));
      }
    }
  });
  return counts;
}

} // namespace dtf::gpu
