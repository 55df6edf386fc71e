// The driver's calls on streams, events and graphs. Work happens as late as the API allows: when
// the host waits for it, and no sooner. So a missing wait finds stale or poisoned memory.

#include "Driver.h"

#include <algorithm>
#include <cstring>
#include <deque>

namespace standin {
namespace {

struct Line;

/// Passed once a line has done this many of its pieces.
struct Point {
  bool isPassed() const;

  std::shared_ptr<Line> line;
  uint64_t position = 0;
};

struct Piece {
  std::string description;
  std::function<void()> work;
  Point after;
};

/// A stream's work, which outlives the stream.
struct Line {
  CUcontext context;
  std::deque<Piece> pending;
  uint64_t numDone = 0;
};

bool Point::isPassed() const { return !line || line->numDone >= position; }

void reach(const Point &point) {
  if (point.isPassed())
    return;
  Line &line = *point.line;
  auto isFree = [](const Point &other) {
    const std::deque<Piece> &pieces = other.line->pending;
    return std::all_of(pieces.begin(),
                       pieces.begin() + static_cast<int64_t>(other.position - other.line->numDone),
                       [](const Piece &piece) { return piece.after.isPassed(); });
  };
  // Other streams overtake this one wherever nothing forbids it.
  for (uint64_t i = 0; line.numDone + i < point.position; ++i)
    if (Point other = line.pending[i].after;
        !other.isPassed() && other.line != point.line && isFree(other))
      reach(other);
  while (!point.isPassed()) {
    reach(Point(line.pending.front().after));
    Piece piece = std::move(line.pending.front());
    line.pending.pop_front();
    ++line.numDone;
    try {
      if (piece.work)
        piece.work();
    } catch (const Fault &fault) {
      line.context->fault = fault.code;
      throw;
    }
  }
}

} // namespace
} // namespace standin

using namespace standin;

// NOLINTBEGIN(bugprone-reserved-identifier): cuda.h names these.
struct CUgraph_st {
  CUcontext context;
  std::vector<Piece> pieces;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  Point end() const { return {line, line->numDone + line->pending.size()}; }

  std::shared_ptr<Line> line;
  std::unique_ptr<CUgraph_st> capture;
};

struct CUevent_st {
  CUcontext context;
  Point point;
};
// NOLINTEND(bugprone-reserved-identifier)

static CUstream_st &own(CUstream stream) {
  require(stream != nullptr, "the stand-in has no default stream");
  if (stream->line->context != &currentContext())
    throw Fault(CUDA_ERROR_INVALID_HANDLE, "the stream belongs to another context");
  return *stream;
}

static CUstream_st &notCapturing(CUstream stream) {
  if (own(stream).capture)
    throw Fault(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
  return *stream;
}

void standin::enqueue(CUstream stream, const std::string &description, std::function<void()> work) {
  if (own(stream).capture) {
    stream->capture->pieces.push_back({description, std::move(work)});
    return;
  }
  log(description);
  stream->line->pending.push_back({description, std::move(work)});
}

static void wait(const Point &point) {
  if (point.line && point.line->context->fault != CUDA_SUCCESS)
    throw Fault(point.line->context->fault);
  if (!point.isPassed())
    log("wait");
  reach(point);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return guarded(__func__, [&] {
    require(flags <= CU_STREAM_NON_BLOCKING, "bad flags");
    *stream = new CUstream_st{std::make_shared<Line>(Line{&currentContext()})};
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return guarded(__func__, [&] { delete stream; });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return guarded(__func__, [&] { wait(notCapturing(stream).end()); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return guarded(__func__, [&] {
    require(flags == 0, "bad flags");
    notCapturing(stream).line->pending.push_back({.after = event->point});
  });
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  return guarded(__func__, [&] {
    require(flags < CU_EVENT_INTERPROCESS, "bad flags");
    *event = new CUevent_st{&currentContext()};
  });
}

CUresult cuEventDestroy(CUevent event) {
  return guarded(__func__, [&] { delete event; });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return guarded(__func__, [&] {
    if (notCapturing(stream).line->context != event->context)
      throw Fault(CUDA_ERROR_INVALID_HANDLE, "the event and the stream differ in their contexts");
    event->point = stream->end();
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return guarded(__func__, [&] { wait(event->point); });
}

/// The addresses are checked now, and again when the copy happens.
static void copy(CUstream stream, const char *kind, int toOwner, uint64_t to, int fromOwner,
                 uint64_t from, size_t bytes) {
  resolve(toOwner, to, bytes);
  resolve(fromOwner, from, bytes);
  require(to + bytes <= from || from + bytes <= to, "the two ranges overlap");
  enqueue(stream, Fault::join(kind, " ", bytes), [=] {
    std::memcpy(resolve(toOwner, to, bytes), resolve(fromOwner, from, bytes), bytes);
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return guarded(__func__, [&] {
    copy(stream, "upload", currentContext().device, to, Region::kPinned,
         reinterpret_cast<uint64_t>(from), bytes);
  });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return guarded(__func__, [&] {
    copy(stream, "download", Region::kPinned, reinterpret_cast<uint64_t>(to),
         currentContext().device, from, bytes);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return guarded(__func__, [&] {
    copy(stream, "copy", currentContext().device, to, currentContext().device, from, bytes);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext toContext, CUdeviceptr from,
                           CUcontext fromContext, size_t bytes, CUstream stream) {
  return guarded(__func__, [&] {
    copy(stream, "peer", toContext->device, to, fromContext->device, from, bytes);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return guarded(__func__, [&] {
    int device = currentContext().device;
    resolve(device, to, bytes);
    enqueue(stream, Fault::join("fill ", bytes),
            [=] { std::memset(resolve(device, to, bytes), value, bytes); });
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocksX, unsigned blocksY, unsigned blocksZ,
                        unsigned threadsX, unsigned threadsY, unsigned threadsZ,
                        unsigned sharedBytes, CUstream stream, void **parameters, void **extra) {
  return guarded(__func__, [&] {
    if (!function || function->module.expired() || function->context != &currentContext())
      throw Fault(CUDA_ERROR_INVALID_HANDLE, "the kernel is not loaded in the current context");
    const Kernel &kernel = *function->kernel;
    require(blocksZ == 1 && threadsY == 1 && threadsZ == 1 && sharedBytes == 0 && !extra,
            "the stand-in does not know such a launch");
    require(blocksX > 0 && blocksX <= INT32_MAX && blocksY > 0 && blocksY <= 65535, "a grid of ",
            blocksX, " by ", blocksY, " is not possible");
    require(threadsX > 0 && threadsX <= kernel.maxThreads, kernel.name, " cannot have ", threadsX,
            " threads");
    require(kernel.parameterBytes <= 4096 && kernel.sharedBytes <= 48 << 10, kernel.name,
            " has too many parameters, or too much shared memory");
    Launch launch{&kernel,  function->context->device,
                  blocksX,  blocksY,
                  threadsX, std::vector<std::byte>(kernel.parameterBytes)};
    for (auto [offset, bytes] : kernel.parameters)
      std::memcpy(&launch.parameters[offset], *parameters++, bytes);
    enqueue(stream, "launch " + kernel.name, [launch, module = function->module]() mutable {
      if (module.expired())
        throw Fault(CUDA_ERROR_LAUNCH_FAILED, "a kernel was unloaded before it ran");
      execute(launch);
    });
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return guarded(__func__, [&] {
    require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "a bad mode");
    notCapturing(stream).capture = std::make_unique<CUgraph_st>(CUgraph_st{&currentContext()});
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  return guarded(__func__, [&] {
    if (!own(stream).capture)
      throw Fault(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    *graph = stream->capture.release();
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
  return guarded(__func__, [&] {
    require(graph && flags == 0, "a null graph, or flags that the stand-in does not know");
    log("instantiate");
    *executable = new CUgraphExec_st{*graph};
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return guarded(__func__, [&] { delete graph; });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return guarded(__func__, [&] { delete executable; });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return guarded(__func__, [&] {
    require(executable->context == &currentContext(), "the graph belongs to another context");
    enqueue(stream, Fault::join("graph ", executable->pieces.size()),
            [pieces = executable->pieces] {
              for (const Piece &piece : pieces)
                piece.work();
            });
  });
}
