#include "Frames.h"

#include "llvm/ADT/DenseMap.h"

#include <queue>

namespace dtf::import::tensorflow {
namespace {

/// Calls `visit` on the numbers below `count`, each after its sources and otherwise in order.
/// Returns one that lies behind a cycle, if any does.
std::optional<size_t> inOrder(size_t count, llvm::ArrayRef<std::pair<size_t, size_t>> edges,
                              llvm::function_ref<void(size_t)> visit) {
  std::vector<llvm::SmallVector<size_t, 2>> users(count);
  std::vector<size_t> sourcesLeft(count);
  for (auto [from, to] : edges) {
    users[from].push_back(to);
    ++sourcesLeft[to];
  }
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < count; ++i)
    if (sourcesLeft[i] == 0)
      ready.push(i);
  while (!ready.empty()) {
    size_t next = ready.top();
    ready.pop();
    visit(next);
    for (size_t user : users[next])
      if (--sourcesLeft[user] == 0)
        ready.push(user);
  }
  auto stuck = llvm::find_if(sourcesLeft, [](size_t left) { return left > 0; });
  return stuck == sourcesLeft.end() ? std::nullopt : std::optional(stuck - sourcesLeft.begin());
}

class FrameFinder {
public:
  explicit FrameFinder(llvm::ArrayRef<const Node *> nodes)
      : nodes(nodes), frameOf(nodes.size()), sourcesOf(nodes.size()) {
    llvm::DenseMap<const Node *, size_t> positions;
    for (auto [position, node] : llvm::enumerate(nodes))
      positions[node] = position;
    for (auto [position, node] : llvm::enumerate(nodes)) {
      auto connect = [&](const Node *source) {
        if (auto found = positions.find(source);
            found != positions.end() && !isOp(*source, "NextIteration")) {
          edges.emplace_back(found->second, position);
          sourcesOf[position].push_back(found->second);
        }
      };
      for (const Edge &edge : node->inputs)
        connect(edge.node);
      llvm::for_each(node->controls, connect);
    }
  }

  Result<std::deque<Frame>> run() {
    frames.emplace_back();
    Status status;
    std::optional<size_t> stuck = inOrder(nodes.size(), edges, [&](size_t position) {
      if (status.ok())
        status = assign(position).within("node '", nodes[position]->name(), "'");
    });
    DTF_TRY(status);
    if (stuck)
      return invalidArgument("node '", nodes[*stuck]->name(),
                             "' depends on a cycle that is not a loop");
    DTF_TRY(orderUnits());
    return std::move(frames);
  }

private:
  /// The frame that a node's outputs are in.
  Frame *outputFrameOf(size_t position) const {
    return isOp(*nodes[position], "Exit") ? frameOf[position]->parent : frameOf[position];
  }

  Status assign(size_t position) {
    const Node &node = *nodes[position];
    llvm::ArrayRef<size_t> sources = sourcesOf[position];
    Frame *frame = sources.empty() ? &frames.front() : outputFrameOf(sources.front());
    if (llvm::any_of(sources, [&](size_t source) { return outputFrameOf(source) != frame; }))
      return invalidArgument("its inputs come from different loops");
    bool isLoopMerge = isOp(node, "Merge") && llvm::any_of(node.inputs, [](const Edge &edge) {
                         return isOp(*edge.node, "NextIteration");
                       });
    if (isOp(node, "Enter")) {
      const tf::AttrValue *name = node.attribute("frame_name");
      Frame *&inner = children[{frame, name ? name->s() : ""}];
      if (!inner)
        inner = &frames.emplace_back(Frame{name ? name->s() : "", frame});
      frame = inner;
    }
    frameOf[position] = frame;
    std::vector<const Node *> *role = isLoopMerge                   ? &frame->merges
                                      : isOp(node, "Enter")         ? &frame->enters
                                      : isOp(node, "Exit")          ? &frame->exits
                                      : isOp(node, "NextIteration") ? &frame->nextIterations
                                                                    : nullptr;
    if (node.op() == "LoopCond")
      frame->loopCond = &node;
    if (!role)
      return {};
    if (!frame->parent || node.inputs.size() != (isLoopMerge ? 2 : 1))
      return invalidArgument("it is not part of a well-formed loop");
    role->push_back(&node);
    structural.insert(position);
    return {};
  }

  /// Orders nodes and frames together: a frame comes after all that enters it, and before all that
  /// uses its exits. Edges within a frame order its own units.
  Status orderUnits() {
    llvm::DenseMap<const Frame *, size_t> numbers;
    for (auto [index, frame] : llvm::enumerate(frames))
      numbers[&frame] = nodes.size() + index;
    std::vector<std::pair<size_t, size_t>> unitEdges;
    for (auto [from, to] : edges)
      unitEdges.emplace_back(isOp(*nodes[from], "Exit") ? numbers[frameOf[from]] : from,
                             isOp(*nodes[to], "Enter") ? numbers[frameOf[to]] : to);
    std::optional<size_t> stuck =
        inOrder(nodes.size() + frames.size(), unitEdges, [&](size_t number) {
          if (number < nodes.size() && !structural.contains(number))
            frameOf[number]->units.push_back({nodes[number]});
          if (number > nodes.size())
            frames[number - nodes.size()].parent->units.push_back(
                {nullptr, &frames[number - nodes.size()]});
        });
    if (stuck)
      return invalidArgument("a loop takes in its own results, so the graph cannot be structured");
    return {};
  }

  llvm::ArrayRef<const Node *> nodes;
  std::vector<Frame *> frameOf;
  std::vector<llvm::SmallVector<size_t, 2>> sourcesOf;
  std::vector<std::pair<size_t, size_t>> edges;
  llvm::DenseSet<size_t> structural;
  std::map<std::pair<const Frame *, std::string>, Frame *> children;
  std::deque<Frame> frames;
};

} // namespace

Result<std::deque<Frame>> findFrames(llvm::ArrayRef<const Node *> nodes) {
  return FrameFinder(nodes).run();
}

} // namespace dtf::import::tensorflow
