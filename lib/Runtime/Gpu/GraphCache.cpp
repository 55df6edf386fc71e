#include "GraphCache.h"

namespace dtf::gpu {

static constexpr size_t kMaxGraphs = 256, kMaxSeen = 4096;

Result<Owned<GraphExec>> GraphCache::capture(const Commands &commands) {
  // The relaxed mode leaves other threads, and cuBLAS, free to allocate meanwhile.
  DTF_TRY(driver().streamBeginCapture(recorder.get(), Driver::kRelaxedCapture));
  Status issued = commands.issue(recorder.get(), 0, commands.contents().size());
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
