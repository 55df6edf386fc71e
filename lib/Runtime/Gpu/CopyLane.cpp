#include "CopyLane.h"

#include <cstring>

namespace dtf::gpu {

static constexpr size_t kChunkBytes = size_t{2} << 20;

static void copyOnHost(std::byte *to, std::span<const std::byte> from, ThreadPool *helpers) {
  constexpr size_t partBytes = kChunkBytes / 4;
  if (!helpers)
    return void(std::memcpy(to, from.data(), from.size()));
  helpers->parallelFor(
      static_cast<int64_t>((from.size() + partBytes - 1) / partBytes), [&](int64_t part) {
        size_t first = part * partBytes;
        std::memcpy(to + first, &from[first], std::min(partBytes, from.size() - first));
      });
}

Result<std::unique_ptr<CopyLane>> CopyLane::open(Context context, Pool &pinned) {
  std::unique_ptr<CopyLane> lane(new CopyLane(context, pinned));
  DTF_ASSIGN(lane->stream, makeStream());
  DTF_ASSIGN(lane->end, makeEvent());
  for (Chunk &chunk : lane->chunks) {
    DTF_ASSIGN(chunk.end, makeEvent());
  }
  return lane;
}

Status CopyLane::takeChunks() {
  for (Chunk &chunk : chunks) {
    if (!chunk.memory.lease) {
      DTF_ASSIGN(chunk.memory, pinned.take(kChunkBytes, Pool::User::Other));
    }
  }
  return {};
}

Status CopyLane::holdBack(Queue &queue) {
  DTF_TRY(driver().eventRecord(end.get(), stream.get()));
  return queue.await(end.get());
}

/// After a failure the caller frees the memory, which earlier copies may still be using.
static Status drainIfFailed(const Status &status, Stream stream) {
  if (!status.ok())
    driver().streamSynchronize.raw(stream);
  return status;
}

Status CopyLane::uploadChunks(Address to, std::span<const std::byte> from, ThreadPool *helpers) {
  for (size_t done = 0; done < from.size(); done += kChunkBytes) {
    Chunk &chunk = chunks[turn++ % chunks.size()];
    size_t bytes = std::min(kChunkBytes, from.size() - done);
    DTF_TRY(awaitEvent(chunk.end.get()));
    copyOnHost(pointerTo(chunk.memory.address), from.subspan(done, bytes), helpers);
    DTF_TRY(driver().memcpyHtoD(to + done, pointerTo(chunk.memory.address), bytes, stream.get()));
    DTF_TRY(driver().eventRecord(chunk.end.get(), stream.get()));
  }
  return {};
}

Status CopyLane::upload(Address to, std::span<const std::byte> from, Queue &queue,
                        ThreadPool *helpers) {
  Runner::Scope scope;
  std::scoped_lock lock(mutex);
  DTF_TRY(takeChunks());
  ContextScope current(context);
  Status status = uploadChunks(to, from, helpers);
  return drainIfFailed(status.ok() ? holdBack(queue) : status, stream.get());
}

Status CopyLane::fetch(Address to, Address from, Context source, uint64_t bytes, Event ready,
                       Queue &queue) {
  Runner::Scope scope;
  std::scoped_lock lock(mutex);
  ContextScope current(context);
  if (ready)
    DTF_TRY(driver().streamWaitEvent(stream.get(), ready, 0));
  DTF_TRY(driver().memcpyPeer(to, context, from, source, bytes, stream.get()));
  return drainIfFailed(holdBack(queue), stream.get());
}

Status CopyLane::download(std::span<std::byte> to, Address from, ThreadPool *helpers) {
  std::scoped_lock lock(mutex);
  DTF_TRY(takeChunks());
  ContextScope current(context);
  return drainIfFailed(downloadChunks(to, from, helpers), stream.get());
}

Status CopyLane::downloadChunks(std::span<std::byte> to, Address from, ThreadPool *helpers) {
  size_t count = (to.size() + kChunkBytes - 1) / kChunkBytes;
  auto partOf = [&](size_t number) {
    std::span<std::byte> rest = to.subspan(number * kChunkBytes);
    return rest.first(std::min(kChunkBytes, rest.size()));
  };
  for (size_t started = 0, taken = 0; taken < count; ++taken) {
    for (; started < std::min(count, taken + chunks.size()); ++started) {
      Chunk &chunk = chunks[started % chunks.size()];
      DTF_TRY(driver().memcpyDtoH(pointerTo(chunk.memory.address), from + (started * kChunkBytes),
                                  partOf(started).size(), stream.get()));
      DTF_TRY(driver().eventRecord(chunk.end.get(), stream.get()));
    }
    Chunk &chunk = chunks[taken % chunks.size()];
    DTF_TRY(awaitEvent(chunk.end.get()));
    copyOnHost(partOf(taken).data(), {pointerTo(chunk.memory.address), partOf(taken).size()},
               helpers);
  }
  return {};
}

} // namespace dtf::gpu
