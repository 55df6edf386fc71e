#ifndef DTF_TEST_CUDA_STANDIN_STREAMS_H
#define DTF_TEST_CUDA_STANDIN_STREAMS_H

#include "Handles.h"

#include <deque>
#include <thread>

namespace standin {

struct Line;

/// Passed once a line has done this many of its pieces.
struct Point {
  bool isPassed() const;

  std::shared_ptr<Line> line;
  uint64_t position = 0;
};

struct Piece {
  std::function<void()> work;
  Point after;
};

/// A stream's work, which outlives the stream.
struct Line {
  CUcontext context;
  std::deque<Piece> pending;
  uint64_t numDone = 0;
};

/// A node's handle is its position in the graph, counted from 1.
struct Node {
  std::function<void()> work;
  std::vector<CUgraphNode> after;
  /// As the log has it, such as "upload 16".
  std::string description;
};

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  std::vector<Node> nodes;
  /// What the next node comes after.
  std::vector<CUgraphNode> last;
  bool isInvalid = false;
};

struct Stream {
  static constexpr const char *kName = "stream";

  Point end() const { return {line, line->numDone + line->pending.size()}; }

  CUcontext context;
  std::shared_ptr<Line> line;
  std::shared_ptr<Capture> capture;
};

/// A stream of the current context that takes work: one whose capture, if any, has not failed.
Stream &usable(CUstream handle);
Stream &notCapturing(CUstream handle);

// Each checks its arguments, and returns the work of a node.
std::function<void()> workOf(const CUDA_KERNEL_NODE_PARAMS &launch);
std::function<void()> workOf(const CUDA_MEMCPY3D &copy);

} // namespace standin

#endif // DTF_TEST_CUDA_STANDIN_STREAMS_H
