#ifndef DTF_RUNTIME_FRAME_H
#define DTF_RUNTIME_FRAME_H

#include "dtf/Runtime/Step.h"

namespace dtf {

/// One run of a block: its values, and the counts that say what may run next.
struct Frame {
  explicit Frame(const Block &block)
      : block(block), slots(block.useCounts.size()), usesLeft(block.useCounts.size()),
        predecessorsLeft(block.instructions.size()) {}

  /// Starts `block`, which is block `index` of `parent`, or a partition if there is no parent.
  static void enter(const Block &block, Step &step, Values arguments, const Call &parent,
                    size_t index) noexcept;

  /// Releases what `instruction` used, and readies what waited for it. The frame may be gone after.
  void retire(const Instruction &instruction, const Status &status) noexcept;
  /// Counts one instruction as done, and leaves the block after the last.
  void countDown();

  const Block &block;
  Step *step = nullptr;
  Call parent;
  size_t indexInParent = 0;
  std::vector<Tensor> slots;
  bool hasConstants = false;
  Buffer arena;
  std::vector<std::atomic<int32_t>> usesLeft;
  std::vector<std::atomic<int32_t>> predecessorsLeft;
  std::atomic<size_t> unfinished = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_FRAME_H
