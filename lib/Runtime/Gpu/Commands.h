#ifndef DTF_RUNTIME_GPU_COMMANDS_H
#define DTF_RUNTIME_GPU_COMMANDS_H

#include "Access.h"
#include "Blas.h"
#include "Dnn.h"

#include <span>
#include <vector>

namespace dtf::gpu {

struct Grid {
  int64_t x = 1, y = 1;
};

enum class Copy : uint8_t { HostToDevice, DeviceToHost, DeviceToDevice };

/// The result, the two factors, the bias and the workspace.
std::array<Access, 5> accessesOfProduct(const Product &product, const Operands &operands);

/// Work for a stream, written down as words. Two lists with the same words do the same.
class Commands {
public:
  void launch(Function function, Grid grid, const Parameters &parameters);
  /// The host's side must be pinned.
  void copy(Copy direction, Address to, Address from, uint64_t bytes);
  void zero(Address to, uint64_t bytes);
  void multiply(Blas &blas, const Product &product, const Operands &operands);
  void convolve(Dnn &dnn, const Dnn::Plan &plan, const ConvolutionOperands &operands,
                std::initializer_list<Access> touched);

  /// Issues the commands from number `begin` up to `end`, and stops at one that is refused.
  Status issue(Stream stream, size_t begin, size_t end) const;

  /// The words without the addresses and sizes of launches and copies, which `edit` can change.
  std::vector<uint64_t> outline() const;
  /// Whether a command is as it is in the words of another list with that outline.
  bool isAsIn(std::span<const uint64_t> other, size_t command) const;
  /// Makes a node that was captured from such a list do this one's command.
  Status edit(GraphExec graph, GraphNode node, size_t command, Context context) const;

  const std::vector<uint64_t> &contents() const { return words; }
  size_t size() const { return starts.size(); }
  std::span<const Access> accessesOf(size_t command) const;
  bool hasHostCopies() const { return copiesWithHost; }
  void clear();

private:
  enum class Kind : uint8_t { Launch, Copy, Zero, Multiply, Convolve };

  /// Where a command begins, in each of the two lists.
  struct Start {
    size_t word, access;
  };

  std::span<const uint64_t> wordsOf(size_t command) const;
  template <typename Command>
  void append(Kind kind, const Command &command, std::span<const Access> touched);

  std::vector<uint64_t> words;
  std::vector<Access> accesses;
  std::vector<Start> starts;
  bool copiesWithHost = false;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_COMMANDS_H
