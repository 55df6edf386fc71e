#include "dtf/Support/StoredBytes.h"

#include "dtf/Support/Hash.h"

#include <algorithm>
#include <cstring>

#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

namespace dtf {

/// A chunk is hashed while it is still in the second cache.
static constexpr uint64_t kChunkBytes = 256 << 10;

ContentHash::ContentHash()
    : state(XXH3_createState(), [](XXH3_state_t *state) { XXH3_freeState(state); }) {
  if (!state)
    throw std::bad_alloc();
  XXH3_128bits_reset(state.get());
}

void ContentHash::add(std::string_view bytes) {
  XXH3_128bits_update(state.get(), bytes.data(), bytes.size());
}

std::string ContentHash::digest() const {
  XXH128_canonical_t bytes;
  XXH128_canonicalFromHash(&bytes, XXH3_128bits_digest(state.get()));
  return toHex({reinterpret_cast<const char *>(bytes.digest), sizeof(bytes.digest)});
}

std::string ContentHash::of(std::string_view bytes) {
  ContentHash hash;
  hash.add(bytes);
  return hash.digest();
}

bool ContentHash::isDigest(std::string_view text) {
  return text.size() == kDigits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

Status readInChunks(const InputFile &file, uint64_t offset, uint64_t size, ChunkReader take) {
  std::string chunk(std::min(size, kChunkBytes), '\0');
  for (uint64_t done = 0; done < size; done += chunk.size()) {
    chunk.resize(std::min(size - done, kChunkBytes));
    DTF_TRY(file.read(offset + done, chunk.data(), chunk.size()));
    DTF_TRY(take(chunk));
  }
  return {};
}

Result<std::string> hashOfRange(const InputFile &file, uint64_t offset, uint64_t size) {
  ContentHash hash;
  DTF_TRY(readInChunks(file, offset, size, [&](std::string_view chunk) {
    hash.add(chunk);
    return Status();
  }));
  return hash.digest();
}

/// Short runs are read many at a time, gaps and all.
static Status readRuns(const InputFile &file, const StoredBytes &stored, ChunkReader take) {
  uint64_t length = stored.size / stored.runs;
  uint64_t together = stored.runs == 1 ? 1 : kChunkBytes / stored.stride;
  if (together <= 1) {
    for (uint64_t run = 0; run < stored.runs; ++run)
      DTF_TRY(readInChunks(file, stored.offset + (run * stored.stride), length, take));
    return {};
  }
  std::string chunk(kChunkBytes, '\0');
  for (uint64_t first = 0; first < stored.runs; first += together) {
    uint64_t count = std::min(together, stored.runs - first);
    DTF_TRY(file.read(stored.offset + (first * stored.stride), chunk.data(),
                      ((count - 1) * stored.stride) + length));
    for (uint64_t run = 1; run < count; ++run)
      std::memmove(&chunk[run * length], &chunk[run * stored.stride], length);
    DTF_TRY(take({chunk.data(), count * length}));
  }
  return {};
}

Status StoredBytes::read(ChunkReader take) const {
  DTF_ASSIGN(InputFile file, InputFile::open(path));
  return read(file, take);
}

Status StoredBytes::read(const InputFile &file, ChunkReader take) const {
  if (runs == 0 || size % runs != 0 || (runs > 1 && (size == 0 || stride < size / runs)))
    return Status(StatusCode::DataLoss, "the place of the weights in '", path, "' is malformed");
  ContentHash found;
  DTF_TRY(readRuns(file, *this, [&](std::string_view chunk) {
    found.add(chunk);
    return take(chunk);
  }));
  if (found.digest() != hash)
    return Status(StatusCode::DataLoss, "'", path, "' has changed or is damaged: the ",
                  formatBytes(size), " at byte ", offset,
                  " are not the weights that the program was compiled with");
  return {};
}

Status StoredBytes::read(void *to) const {
  auto *next = static_cast<char *>(to);
  return read([&](std::string_view chunk) {
    next = std::ranges::copy(chunk, next).out;
    return Status();
  });
}

} // namespace dtf
