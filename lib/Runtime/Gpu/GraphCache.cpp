#include "GraphCache.h"

#include "Branches.h"

namespace dtf::gpu {

static constexpr size_t kMaxGraphs = 256, kMaxSeen = 4096;

Status GraphCache::record(const Commands &commands) {
  // A library's call may become several nodes. These are the last ones of each command.
  std::vector<std::vector<GraphNode>> ends(commands.size());
  for (const auto &[command, after] : placeOnBranches(commands)) {
    std::vector<GraphNode> before;
    for (size_t awaited : after)
      before.insert(before.end(), ends[awaited].begin(), ends[awaited].end());
    DTF_TRY(driver().streamUpdateCaptureDependencies(recorder.get(), before.data(), before.size(),
                                                     Driver::kSetDependencies));
    DTF_TRY(commands.issue(recorder.get(), command, command + 1));
    int state = 0;
    const GraphNode *last = nullptr;
    size_t count = 0;
    DTF_TRY(driver().streamGetCaptureInfo(recorder.get(), &state, nullptr, nullptr, &last, &count));
    ends[command].assign(last, last + count);
  }
  return {};
}

Result<Owned<GraphExec>> GraphCache::capture(const Commands &commands) {
  // The relaxed mode leaves other threads, and cuBLAS, free to allocate meanwhile.
  DTF_TRY(driver().streamBeginCapture(recorder.get(), Driver::kRelaxedCapture));
  Status issued = record(commands);
  Graph captured = nullptr;
  Status ended = driver().streamEndCapture(recorder.get(), &captured);
  Owned<Graph> graph(captured, {driver().graphDestroy.raw});
  DTF_TRY(issued);
  DTF_TRY(ended);
  return make(driver().graphInstantiate, driver().graphExecDestroy, graph.get(), 0);
}

bool GraphCache::succeeds(const Status &status) {
  if (!status.ok())
    reasons.insert(status.message());
  return status.ok();
}

bool GraphCache::replay(const Commands &commands, Stream stream) {
  if (commands.size() < kFewestWorthAGraph)
    return false;
  const std::vector<uint64_t> &words = commands.contents();
  auto found = graphs.find(words);
  if (found == graphs.end()) {
    if (seen.size() >= kMaxSeen)
      seen.clear();
    if (graphs.size() >= kMaxGraphs)
      clear();
    if (seen.insert(absl::Hash<std::vector<uint64_t>>()(words)).second)
      return false;
    found = graphs.try_emplace(words).first;
  }
  Known &known = found->second;
  if (!known.graph && known.attemptsLeft > 0) {
    --known.attemptsLeft;
    if (Result<Owned<GraphExec>> made = capture(commands); succeeds(made.status()))
      known.graph = std::move(*made);
  }
  return known.graph && succeeds(driver().graphLaunch(known.graph.get(), stream));
}

void GraphCache::clear() {
  seen.clear();
  graphs.clear();
}

} // namespace dtf::gpu
