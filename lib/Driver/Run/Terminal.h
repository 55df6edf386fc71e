// What dtf-run says on standard error while it runs.

#ifndef DTF_DRIVER_RUN_TERMINAL_H
#define DTF_DRIVER_RUN_TERMINAL_H

#include "dtf/Formats/NumPy.h"
#include "dtf/Support/Clock.h"

namespace dtf {

/// For a tool other than dtf-run, before it has threads.
void speakAs(const char *tool);
/// Writes a line, in place of the progress line if there is one. Any thread may call it.
void tell(const std::string &text);

/// One line that shows how far a run is, and is rewritten as it goes.
class ProgressLine {
public:
  /// Only a terminal gets one.
  static bool isPossible();

  ProgressLine() = default;
  ProgressLine(const ProgressLine &) = delete;
  ~ProgressLine();

  /// Whether it is time for `show`.
  bool isDue() const { return Clock::now() - shownAt >= kInterval; }
  void show(int64_t position, std::optional<int64_t> end, const std::vector<NamedTensor> &values);

  static constexpr std::chrono::milliseconds kInterval{100};

private:
  Clock::time_point shownAt;
  std::optional<int64_t> shownPosition;
  double stepsPerSecond = 0;
};

} // namespace dtf

#endif // DTF_DRIVER_RUN_TERMINAL_H
