// The driver's calls on captures and graphs. A graph is the work of one stream, in its order.

#include "Streams.h"

namespace standin {
namespace {

struct Graph {
  static constexpr const char *kName = "graph";

  CUcontext context;
  std::vector<Piece> pieces;
};

struct Executable {
  static constexpr const char *kName = "executable graph";

  CUcontext context;
  std::shared_ptr<const std::vector<Piece>> pieces;
  Point lastLaunch;
};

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
    create(graph, Graph{stream.context, std::move(capture->pieces)});
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph handle,
                                     unsigned long long flags) {
  return guarded(__func__, [&] {
    const auto &graph = own<Graph>(handle);
    require(flags == 0, "the stand-in does not know the flags");
    log("instantiate");
    create(executable,
           Executable{graph.context, std::make_shared<std::vector<Piece>>(graph.pieces)});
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
    enqueue(streamHandle, Fault::join("graph ", graph.pieces->size()), [pieces = graph.pieces] {
      for (const Piece &piece : *pieces)
        piece.work();
    });
    // The launches of one graph keep their order, even on different streams.
    if (graph.lastLaunch.line != stream.line)
      stream.line->pending.back().after = graph.lastLaunch;
    graph.lastLaunch = stream.end();
  });
}
