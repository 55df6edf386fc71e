// TensorFlow 1's loops: the nodes between `Enter` and `Exit` form a frame.

#ifndef DTF_IMPORT_TENSORFLOW_FRAMES_H
#define DTF_IMPORT_TENSORFLOW_FRAMES_H

#include "Graph.h"

namespace dtf::import::tensorflow {

struct Frame;

/// What is imported in one go: a node, or a whole frame.
struct Unit {
  const Node *node = nullptr;
  const Frame *frame = nullptr;
};

struct Frame {
  /// Empty outside all loops.
  std::string name;
  Frame *parent = nullptr;
  /// These four kinds make the loop, and are not among the units.
  std::vector<const Node *> enters, merges, exits, nextIterations;
  const Node *loopCond = nullptr;
  /// In an order in which each comes after its inputs.
  std::vector<Unit> units;
};

/// Sorts `nodes` into frames, the outermost first. Edges from other nodes are ignored.
Result<std::deque<Frame>> findFrames(llvm::ArrayRef<const Node *> nodes);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_FRAMES_H
