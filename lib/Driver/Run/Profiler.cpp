#include "Profiler.h"

#include "dtf/Support/Clock.h"

#include <nlohmann/json.hpp>

#include <iomanip>

namespace dtf {

static constexpr uint64_t kMaxTracedSteps = 20;
/// A run without an end keeps only so many times, the latest.
static constexpr size_t kMaxTimes = 1 << 20;

// The last tenth is traced, since by then all is warm. Tracing slows a step, so the rest are timed.
Profiler::Profiler(std::optional<uint64_t> total)
    : firstTraced(total ? *total - std::clamp<uint64_t>(*total / 10, 1, kMaxTracedSteps)
                        : kMaxTracedSteps),
      endTraced(firstTraced + kMaxTracedSteps) {}

Result<Values> Profiler::observe(RunOptions options,
                                 absl::FunctionRef<Result<Values>(const RunOptions &)> step) {
  options.wantsSpans = taken >= firstTraced && taken < endTraced;
  if (options.wantsSpans)
    options.onNotes = [collected = collected, other = options.onNotes](const proto::Notes &notes) {
      if (other)
        other(notes);
      std::scoped_lock lock(collected->mutex);
      collected->notes.push_back(notes);
    };
  auto start = Clock::now();
  Result<Values> results = step(options);
  double elapsed = secondsSince(start);
  // The first step also sends the program and connects.
  if (options.wantsSpans)
    tracedSeconds.push_back(elapsed);
  else if (taken > 0)
    (seconds.size() < kMaxTimes ? seconds.emplace_back() : seconds[taken % kMaxTimes]) = elapsed;
  ++taken;
  return results;
}

static std::string formatTime(double seconds) {
  bool isShort = seconds < 1e-3;
  return strCat(std::fixed, std::setprecision(isShort ? 1 : 2), seconds * (isShort ? 1e6 : 1e3),
                isShort ? " us" : " ms");
}

std::string Profiler::takePeaks(const StateClient &client, const proto::Entry &entry) {
  proto::Question question;
  question.mutable_inspect()->set_restarts_peak(true);
  std::vector<std::string> peaks;
  for (const proto::TaskProgram &program : entry.tasks())
    if (Result<Answer> answer = client.ask(program.task(), question); answer.ok())
      peaks.push_back(strCat(formatBytes(answer->fields.peak_bytes()), " on ", program.task()));
  return strCat("peak memory of tensors: ", strJoin(peaks, ", ", 16), "\n");
}

std::string Profiler::report() const {
  constexpr size_t maxOps = 10;
  std::vector<double> sorted = seconds.empty() ? tracedSeconds : seconds;
  if (sorted.empty())
    return "";
  std::ranges::sort(sorted);
  std::string text = strCat("step time over ", sorted.size(), " steps: median ",
                            formatTime(sorted[sorted.size() / 2]), ", p99 ",
                            formatTime(sorted[sorted.size() * 99 / 100]), "\n");

  std::scoped_lock lock(collected->mutex);
  std::map<std::string, double> costs;
  double total = 0;
  for (const proto::Notes &notes : collected->notes) {
    for (const proto::Span &span : notes.spans()) {
      double cost = span.is_wait() ? 0
                                   : 1e-9 * static_cast<double>(span.nanoseconds()) /
                                         static_cast<double>(tracedSeconds.size());
      costs[span.op() + " " + span.place()] += cost;
      total += cost;
    }
  }
  std::vector<std::pair<std::string, double>> ranked(costs.begin(), costs.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<std::string, double>::second);
  ranked.resize(std::min(ranked.size(), total > 0 ? maxOps : 0));
  text += ranked.empty()
              ? ""
              : strCat("the costliest ops, in a step of the ", tracedSeconds.size(), " traced:\n");
  for (const auto &[op, cost] : ranked)
    text += strCat(std::setw(12), formatTime(cost), std::setw(5), std::lround(100 * cost / total),
                   "%  ", op, "\n");
  return text;
}

std::string Profiler::timeline() const {
  using Json = nlohmann::json;
  std::scoped_lock lock(collected->mutex);
  int64_t origin = INT64_MAX;
  for (const proto::Notes &notes : collected->notes)
    for (const proto::Span &span : notes.spans())
      origin = std::min(origin, span.start());

  Json events = Json::array();
  std::map<std::string, size_t> tasks;
  for (const proto::Notes &notes : collected->notes) {
    auto [task, isNew] = tasks.try_emplace(notes.task(), tasks.size() + 1);
    if (isNew)
      events.push_back({{"ph", "M"},
                        {"name", "process_name"},
                        {"pid", task->second},
                        {"args", {{"name", notes.task()}}}});
    for (const proto::Span &span : notes.spans()) {
      bool isTransfer = span.op() == "send" || span.op() == "recv";
      double start = 1e-3 * static_cast<double>(span.start() - origin);
      double length = 1e-3 * static_cast<double>(span.nanoseconds());
      Json event{{"name", span.op() + " " + span.place().substr(0, span.place().rfind(" on "))},
                 {"cat", isTransfer       ? "transfer"
                         : span.is_wait() ? "wait"
                                          : "kernel"},
                 {"pid", task->second},
                 {"tid", span.thread()},
                 {"ts", start},
                 {"args", {{"node", span.place()}, {"bytes", span.bytes()}}}};
      // Waits hold no thread and overlap freely, so they are asynchronous events.
      event.update(span.is_wait() ? Json{{"ph", "b"}, {"id", events.size()}}
                                  : Json{{"ph", "X"}, {"dur", length}});
      events.push_back(event);
      event.update({{"ph", "e"}, {"ts", start + length}});
      if (span.is_wait())
        events.push_back(event);
    }
  }
  return Json{{"traceEvents", events}, {"otherData", {{"steps", tracedSeconds.size()}}}}.dump(
      -1, ' ', false, Json::error_handler_t::replace);
}

} // namespace dtf
