// The driver's calls on captures and graphs. A graph's nodes run in the order of their capture.
// Its first launch also checks that any two which share memory are ordered by its edges.

#include "Streams.h"

#include <algorithm>
#include <utility>

namespace standin {
namespace {

struct Graph {
  static constexpr const char *kName = "graph";

  CUcontext context;
  std::vector<Node> nodes;
};

struct Executable {
  static constexpr const char *kName = "executable graph";

  CUcontext context;
  std::shared_ptr<const std::vector<Node>> nodes;
  CUgraph source;
  Point lastLaunch;
  bool isNew = true;
};

size_t positionOf(CUgraphNode node) { return std::bit_cast<size_t>(node) - 1; }

/// The most nodes that must run one after the other.
size_t depthOf(const std::vector<Node> &nodes) {
  std::vector<size_t> depths;
  for (const Node &node : nodes) {
    size_t depth = 0;
    for (CUgraphNode before : node.after)
      depth = std::max(depth, depths[positionOf(before)]);
    depths.push_back(depth + 1);
  }
  return depths.empty() ? 0 : std::ranges::max(depths);
}

void runAndFindRaces(const std::vector<Node> &nodes) {
  std::vector<Footprint> footprints(nodes.size());
  for (size_t later = 0; later < nodes.size(); ++later) {
    {
      Footprint::current = &footprints[later];
      std::shared_ptr<void> ending(nullptr, [](void *) { Footprint::current = nullptr; });
      nodes[later].work();
    }
    std::vector<bool> isBefore(later + 1);
    isBefore[later] = true;
    for (size_t earlier = later + 1; earlier-- > 0;) {
      if (isBefore[earlier])
        for (CUgraphNode before : nodes[earlier].after)
          isBefore[positionOf(before)] = true;
      else if (footprints[earlier].conflictsWith(footprints[later]))
        throw Fault(CUDA_ERROR_LAUNCH_FAILED, "nodes ", earlier, " and ", later,
                    " of a graph race for memory: an edge is missing");
    }
  }
}

Capture &captureOf(CUstream handle) {
  Stream &stream = usable(handle);
  if (!stream.capture)
    throw Fault(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  return *stream.capture;
}

/// Launches that are under way keep the old node. The next one is checked for races again.
void edit(CUgraphExec handle, CUgraphNode node, std::string_view kind, std::function<void()> work) {
  auto &graph = own<Executable>(handle);
  require(find<Graph>(graph.source) != nullptr, "the node has gone with its graph");
  auto nodes = std::make_shared<std::vector<Node>>(*graph.nodes);
  require(positionOf(node) < nodes->size(), "the node is not the graph's");
  Node &edited = (*nodes)[positionOf(node)];
  require(edited.description.starts_with(kind), "'", edited.description, "' cannot become a ",
          kind);
  edited.work = std::move(work);
  graph.nodes = std::move(nodes);
  graph.isNew = true;
  log("edit ", kind);
}

} // namespace

bool isCapturing(CUstream handle) {
  const auto *stream = find<Stream>(handle);
  return stream && stream->capture;
}

void invalidateCapture(CUstream handle) {
  if (isCapturing(handle))
    live<Stream>(handle).capture->isInvalid = true;
}

void requireNoStrictCapture() {
  bool isForbidden = false;
  for (const auto &[handle, stream] : objects<Stream>()) {
    Capture *capture = stream.capture.get();
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
      continue;
    if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
        capture->thread == std::this_thread::get_id())
      isForbidden = capture->isInvalid = true;
  }
  if (isForbidden)
    throw Fault(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a capture that is not relaxed forbids it");
}

} // namespace standin

using namespace standin;

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return guarded({__func__, handle}, [&] {
    Stream &stream = usable(handle);
    require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "a bad mode");
    if (stream.capture)
      throw Fault(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
    stream.capture = std::make_shared<Capture>(Capture{mode, std::this_thread::get_id()});
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
  return guarded({__func__, handle}, [&] {
    output(graph) = nullptr;
    auto &stream = own<Stream>(handle);
    if (!stream.capture)
      throw Fault(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    if (stream.capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        stream.capture->thread != std::this_thread::get_id())
      throw Fault(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
    std::shared_ptr<Capture> capture = std::move(stream.capture);
    if (capture->isInvalid)
      throw Fault(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    create(graph, Graph{stream.context, std::move(capture->nodes)});
  });
}

// cuda.h now turns these names into those of later versions, which older drivers lack.
#undef cuStreamUpdateCaptureDependencies
extern "C" CUresult cuStreamUpdateCaptureDependencies(CUstream handle, CUgraphNode *nodes,
                                                      size_t count, unsigned flags) {
  return guarded({__func__, handle}, [&] {
    Capture &capture = captureOf(handle);
    require(flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES, "the stand-in does not know the flags");
    capture.last.assign(nodes, nodes + count);
    require(std::set(nodes, nodes + count).size() == count, "a node is named twice");
    for (CUgraphNode node : capture.last)
      require(positionOf(node) < capture.nodes.size(), "a node is not the capture's");
  });
}

extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *status,
                                              cuuint64_t *id, CUgraph *graph,
                                              const CUgraphNode **nodes, size_t *count) {
  return guarded({__func__, handle}, [&] {
    const Capture &capture = captureOf(handle);
    require(!id && !graph, "the stand-in tells neither of a capture's number nor of its graph");
    output(status) = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    output(nodes) = capture.last.data();
    output(count) = capture.last.size();
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph handle,
                                     unsigned long long flags) {
  return guarded(__func__, [&] {
    const auto &graph = own<Graph>(handle);
    require(flags == 0, "the stand-in does not know the flags");
    log("instantiate ", graph.nodes.size(), " in ", depthOf(graph.nodes), " levels");
    create(executable,
           Executable{graph.context, std::make_shared<std::vector<Node>>(graph.nodes), handle});
  });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec graph, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *launch) {
  return guarded(__func__, [&] { edit(graph, node, "launch", workOf(*launch)); });
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec graph, CUgraphNode node,
                                        const CUDA_MEMCPY3D *copy, CUcontext context) {
  return guarded(__func__, [&] {
    require(context == &currentContext(), "the copy is for another context");
    edit(graph, node,
         copy->srcMemoryType == CU_MEMORYTYPE_HOST   ? "upload"
         : copy->dstMemoryType == CU_MEMORYTYPE_HOST ? "download"
                                                     : "copy",
         workOf(*copy));
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return guarded(__func__, [&] { destroyInContext<Graph>(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return guarded(__func__, [&] { destroyInContext<Executable>(executable); });
}

CUresult cuGraphLaunch(CUgraphExec graphHandle, CUstream streamHandle) {
  return guarded({__func__, streamHandle}, [&] {
    Stream &stream = notCapturing(streamHandle);
    auto &graph = own<Executable>(graphHandle);
    enqueue(streamHandle, Fault::join("graph ", graph.nodes->size()),
            [nodes = graph.nodes, isFirst = std::exchange(graph.isNew, false)] {
              if (isFirst)
                return runAndFindRaces(*nodes);
              for (const Node &node : *nodes)
                node.work();
            });
    // The launches of one graph keep their order, even on different streams.
    if (graph.lastLaunch.line != stream.line)
      stream.line->pending.back().after = graph.lastLaunch;
    graph.lastLaunch = stream.end();
  });
}
