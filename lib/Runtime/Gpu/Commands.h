#ifndef DTF_RUNTIME_GPU_COMMANDS_H
#define DTF_RUNTIME_GPU_COMMANDS_H

#include "Blas.h"

#include <absl/container/flat_hash_set.h>

#include <span>
#include <vector>

namespace dtf::gpu {

struct Grid {
  int64_t x = 1, y = 1;
};

enum class Copy : uint8_t { HostToDevice, DeviceToHost, DeviceToDevice };

/// Work for a stream, written down as words. Two lists with the same words do the same.
class Commands {
public:
  void launch(Function function, Grid grid, std::span<const uint64_t> parameters);
  /// The host's side must be pinned.
  void copy(Copy direction, Address to, Address from, uint64_t bytes);
  void zero(Address to, uint64_t bytes);
  void multiply(Blas &blas, const Product &product, const Operands &operands);

  Status issue(Stream stream) const;

  size_t size() const { return count; }
  void clear();

private:
  friend class GraphCache;
  enum class Kind : uint8_t { Launch, Copy, Zero, Multiply };

  template <typename Command>
  void append(Kind kind, const Command &command);

  std::vector<uint64_t> words;
  size_t count = 0;
};

/// Issues a list of commands that comes a second time as one CUDA graph. Since the list holds every
/// address and size, a graph is right whenever it is found, whatever program the work came from.
class GraphCache {
public:
  /// Nothing else may use `recorder`.
  explicit GraphCache(Owned<Stream> recorder) : recorder(std::move(recorder)) {}

  Status issue(const Commands &commands, Stream stream);
  /// Must be called before any memory or code that the commands named is freed.
  void clear();

private:
  Result<Owned<GraphExec>> capture(const Commands &commands);

  Owned<Stream> recorder;
  /// The hashes of the lists that came once.
  absl::flat_hash_set<size_t> seen;
  /// Null where the capture failed.
  absl::flat_hash_map<std::vector<uint64_t>, Owned<GraphExec>> graphs;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_COMMANDS_H
