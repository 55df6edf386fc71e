#ifndef DTF_RUNTIME_GPU_COPYLANE_H
#define DTF_RUNTIME_GPU_COPYLANE_H

#include "Pool.h"

#include "dtf/Runtime/ThreadPool.h"

namespace dtf::gpu {

/// A stream for large copies in one direction, which overlap with computation. They pass through a
/// few chunks of pinned memory, so that the host fills or empties one while another travels. All
/// calls block for about as long as the host's share takes. One thread is a quarter as quick as the
/// bus, so any `helpers` take part.
class CopyLane {
public:
  static Result<std::unique_ptr<CopyLane>> open(Context context, Pool &pinned);

  /// Nothing may be using `to`. The queue's further work waits for the copy.
  Status upload(Address to, std::span<const std::byte> from, Queue &queue,
                ThreadPool *helpers = nullptr);
  /// As `upload`, from another GPU, and once `ready` has happened there unless it is null.
  Status fetch(Address to, Address from, Context source, uint64_t bytes, Event ready, Queue &queue);
  /// The work that writes `from` must have ended.
  Status download(std::span<std::byte> to, Address from, ThreadPool *helpers);

private:
  struct Chunk {
    Allocation memory;
    /// Its last copy has ended.
    Owned<Event> end;
  };

  CopyLane(Context context, Pool &pinned) : context(context), pinned(pinned) {}
  Status takeChunks();
  Status uploadChunks(Address to, std::span<const std::byte> from, ThreadPool *helpers);
  Status downloadChunks(std::span<std::byte> to, Address from, ThreadPool *helpers);
  Status holdBack(Queue &queue);

  Context context;
  Pool &pinned;
  std::mutex mutex;
  Owned<Stream> stream;
  Owned<Event> end;
  std::array<Chunk, 3> chunks;
  size_t turn = 0;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_COPYLANE_H
