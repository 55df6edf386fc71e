#include "GraphCache.h"

namespace dtf::gpu {

static constexpr size_t kMaxGraphs = 256, kMaxSeen = 4096;

static std::vector<Placed> placeInChain(const Commands &commands) {
  std::vector<Placed> chain{{0}};
  while (chain.size() < commands.size())
    chain.push_back({chain.size(), {chain.size() - 1}});
  return chain;
}

Status GraphCache::record(const Commands &commands, std::span<const Placed> order,
                          Recording &recording) {
  auto &ends = recording.ends;
  ends.resize(commands.size());
  for (const auto &[command, after] : order) {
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

Result<GraphCache::Recording> GraphCache::capture(const Commands &commands,
                                                  std::span<const Placed> order) {
  Recording recording;
  // The relaxed mode leaves other threads, and cuBLAS, free to allocate meanwhile.
  DTF_TRY(driver().streamBeginCapture(recorder.get(), Driver::kRelaxedCapture));
  Status issued = record(commands, order, recording);
  Graph captured = nullptr;
  Status ended = driver().streamEndCapture(recorder.get(), &captured);
  recording.source = Owned<Graph>(captured, {driver().graphDestroy.raw});
  DTF_TRY(issued);
  DTF_TRY(ended);
  DTF_ASSIGN(recording.graph,
             make(driver().graphInstantiate, driver().graphExecDestroy, captured, 0));
  return recording;
}

bool GraphCache::succeeds(const Status &status) {
  if (!status.ok())
    reasons.insert(status.message());
  return status.ok();
}

GraphCache::Known *GraphCache::find(absl::flat_hash_map<Words, Known> &table, const Words &words) {
  if (auto found = table.find(words); found != table.end())
    return &found->second;
  if (seen.size() >= kMaxSeen)
    seen.clear();
  if (graphs.size() + chains.size() >= kMaxGraphs)
    clear();
  return seen.insert(absl::HashOf(&table, words)).second ? nullptr : &table[words];
}

bool GraphCache::prepare(Known &known, const Commands &commands, bool asChain) {
  if (known.recording || known.attemptsLeft == 0)
    return known.recording.has_value();
  --known.attemptsLeft;
  Result<Recording> made =
      capture(commands, asChain ? placeInChain(commands) : placeOnBranches(commands));
  if (!succeeds(made.status()))
    return false;
  if (asChain)
    made->contents = commands.contents();
  else
    made->source.reset();
  known.recording = std::move(*made);
  return true;
}

bool GraphCache::replayEdited(const Commands &commands, Stream stream) {
  // The first few steps of any program differ, while the pool grows.
  constexpr int timesWorthAChain = 4;
  Known *known = find(chains, commands.outline());
  if (!known || (!known->recording && ++known->timesSeen < timesWorthAChain) ||
      !prepare(*known, commands, /*asChain=*/true))
    return false;
  auto &[source, graph, ends, contents] = *known->recording;
  for (size_t command = 0; command < commands.size(); ++command) {
    if (!commands.isAsIn(contents, command) &&
        !succeeds(commands.edit(graph.get(), ends[command].front(), command, context))) {
      known->recording.reset();
      return false;
    }
  }
  contents = commands.contents();
  return succeeds(driver().graphLaunch(graph.get(), stream));
}

bool GraphCache::replay(const Commands &commands, Stream stream) {
  if (commands.size() < kFewestWorthAGraph)
    return false;
  Known *known = find(graphs, commands.contents());
  if (!known)
    return replayEdited(commands, stream);
  return prepare(*known, commands, /*asChain=*/false) &&
         succeeds(driver().graphLaunch(known->recording->graph.get(), stream));
}

void GraphCache::clear() {
  seen.clear();
  graphs.clear();
  chains.clear();
}

} // namespace dtf::gpu
