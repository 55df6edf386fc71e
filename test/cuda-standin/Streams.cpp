// The driver's calls on streams and events. Work happens as late as the API allows: when the host
// waits for it, and no sooner. So a missing wait finds stale or poisoned memory.

#include "Streams.h"

#include <algorithm>

namespace standin {
namespace {

using Clock = std::chrono::steady_clock;

struct Event {
  static constexpr const char *kName = "event";

  CUcontext context;
  unsigned flags;
  Point point;
  /// When the stream reached it. Null unless it has been recorded with timing.
  std::shared_ptr<Clock::time_point> time;
  /// Set if it was last recorded in a capture, which may have ended since.
  std::optional<std::weak_ptr<Capture>> capture;
};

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
    } catch (const Hang &) {
      // Whoever else waits for it hangs too.
      line.pending.push_front({[] { throw Hang(); }});
      --line.numDone;
      throw;
    } catch (const Fault &fault) {
      line.context->fault = fault.code;
      throw;
    }
  }
}

void checkFault(CUcontext context) {
  if (context->fault != CUDA_SUCCESS)
    throw Fault(context->fault);
}

void passTime(Clock::duration span, bool spins) {
  Clock::time_point end = Clock::now() + span;
  while (Clock::now() < end)
    if (!spins)
      std::this_thread::sleep_until(end);
}

/// It takes a copy of the point, since another thread may record or destroy the event meanwhile.
void wait(Point point, bool spins) {
  if (point.isPassed())
    return;
  log("wait");
  if (spins)
    log("spin");
  if (std::chrono::milliseconds delay(setting("CUDA_STANDIN_SLOW_WORK", 0)); delay.count() > 0) {
    withoutLock([&] { passTime(delay, spins); });
    checkFault(point.line->context);
  }
  try {
    reach(point);
  } catch (const Hang &) {
    withoutLock([] {
      while (true)
        std::this_thread::sleep_for(std::chrono::hours(1));
    });
  }
}

void query(const Point &point) {
  if (!point.isPassed())
    throw Fault(CUDA_ERROR_NOT_READY);
}

/// An event that the host may ask about.
Event &observable(CUevent handle) {
  auto &event = live<Event>(handle);
  checkFault(event.context);
  if (event.capture) {
    if (std::shared_ptr<Capture> capture = event.capture->lock())
      capture->isInvalid = true;
    throw Fault(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture");
  }
  requireNoStrictCapture();
  return event;
}

CUresult measure(const char *name, float *milliseconds, CUevent start, CUevent end) {
  return guarded(name, [&] {
    const Event &first = observable(start), &second = observable(end);
    if (!first.time || !second.time || first.context != second.context)
      throw Fault(CUDA_ERROR_INVALID_HANDLE,
                  "both events must be recorded, in one context, and be made with timing");
    query(first.point);
    query(second.point);
    output(milliseconds) =
        std::chrono::duration<float, std::milli>(*second.time - *first.time).count();
  });
}

} // namespace

bool Point::isPassed() const { return !line || line->numDone >= position; }

Stream &usable(CUstream handle) {
  require(handle != nullptr, "the stand-in has no default stream");
  auto &stream = own<Stream>(handle);
  if (stream.capture && stream.capture->isInvalid)
    throw Fault(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return stream;
}

Stream &notCapturing(CUstream handle) {
  Stream &stream = usable(handle);
  if (stream.capture)
    throw Fault(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
  return stream;
}

void enqueue(CUstream handle, const std::string &description, std::function<void()> work) {
  Stream &stream = usable(handle);
  if (stream.capture) {
    Capture &capture = *stream.capture;
    capture.nodes.push_back({std::move(work), capture.last, description});
    capture.last = {std::bit_cast<CUgraphNode>(capture.nodes.size())};
    return;
  }
  log(description);
  stream.line->pending.push_back({std::move(work)});
}

} // namespace standin

using namespace standin;

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return guarded(__func__, [&] {
    CUcontext context = &currentContext();
    require(flags <= CU_STREAM_NON_BLOCKING, "bad flags");
    create(stream, Stream{context, std::make_shared<Line>(Line{context})});
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return guarded(__func__, [&] { destroyInContext<Stream>(stream); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return guarded({__func__, stream}, [&] {
    requireNoStrictCapture();
    wait(notCapturing(stream).end(), true);
  });
}

CUresult cuStreamQuery(CUstream stream) {
  return guarded({__func__, stream}, [&] {
    requireNoStrictCapture();
    query(notCapturing(stream).end());
  });
}

CUresult cuStreamWaitEvent(CUstream streamHandle, CUevent eventHandle, unsigned flags) {
  return guarded({__func__, streamHandle}, [&] {
    Stream &stream = usable(streamHandle);
    const auto &event = live<Event>(eventHandle);
    require(flags == 0, "bad flags");
    if (event.capture)
      require(stream.capture && event.capture->lock() == stream.capture,
              "the event is from a capture, which the stand-in keeps to one stream");
    else if (!stream.capture)
      stream.line->pending.push_back({.after = event.point});
    else if (event.point.line)
      throw Fault(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a capture waits for work outside it");
  });
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  return guarded(__func__, [&] {
    require(flags < CU_EVENT_INTERPROCESS, "bad flags");
    create(event, Event{&currentContext(), flags});
  });
}

CUresult cuEventDestroy(CUevent event) {
  return guarded(__func__, [&] { destroyInContext<Event>(event); });
}

CUresult cuEventRecord(CUevent eventHandle, CUstream streamHandle) {
  return guarded({__func__, streamHandle}, [&] {
    Stream &stream = usable(streamHandle);
    auto &event = own<Event>(eventHandle);
    event = {event.context, event.flags};
    if (stream.capture) {
      event.capture = stream.capture;
      return;
    }
    if (!(event.flags & CU_EVENT_DISABLE_TIMING)) {
      event.time = std::make_shared<Clock::time_point>(Clock::now());
      if (!stream.line->pending.empty())
        stream.line->pending.push_back({[time = event.time] { *time = Clock::now(); }});
    }
    event.point = stream.end();
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return guarded(__func__, [&] {
    const Event &event = observable(handle);
    wait(event.point, !(event.flags & CU_EVENT_BLOCKING_SYNC));
  });
}

CUresult cuEventQuery(CUevent event) {
  return guarded(__func__, [&] { query(observable(event).point); });
}

// Older drivers have only the first name, which cuda.h now turns into the second.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return measure(__func__, milliseconds, start, end);
}

extern "C" CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
  return measure(__func__, milliseconds, start, end);
}
