#include "Tracer.h"

#include <unistd.h>

#include <chrono>

namespace dtf {

/// A long loop would otherwise fill the memory, and no message could hold its spans.
static constexpr int kMaxSpans = 100'000;

/// Tasks on one host share this clock, and those on others as nearly as NTP manages.
static int64_t wallClock() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

static bool isWait(const Instruction &instruction) {
  return !instruction.blocks.empty() || instruction.traits.waits;
}

void Tracer::begin(const Call &call) {
  proto::Span span;
  span.set_op(call.instruction->op);
  span.set_place(call.place());
  span.set_thread(gettid());
  span.set_is_wait(isWait(*call.instruction));
  if (call.numOutputs() == 0 && call.numInputs() > 0)
    span.set_bytes(call.input(call.numInputs() - 1).byteSize());
  std::scoped_lock lock(mutex);
  if (done.spans_size() < kMaxSpans)
    (open[{call.frame, call.instruction}] = std::move(span)).set_start(wallClock());
}

void Tracer::end(const Call &call) {
  int64_t now = wallClock();
  std::scoped_lock lock(mutex);
  auto node = open.extract({call.frame, call.instruction});
  if (!node)
    return;
  proto::Span &span = *done.add_spans() = std::move(node.mapped());
  span.set_nanoseconds(now - span.start());
  for (size_t i = 0; i < call.numOutputs(); ++i)
    span.set_bytes(span.bytes() + call.output(i).byteSize());
}

void Tracer::moveTo(proto::Notes &notes) { notes.mutable_spans()->Swap(done.mutable_spans()); }

} // namespace dtf
