#include "Terminal.h"

#include "dtf/Formats/TensorText.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <iomanip>
#include <iostream>

namespace dtf {

static constexpr const char *kClearLine = "\r\x1b[K";
static std::atomic<bool> isLineShown = false;
static const char *speaker = "dtf-run";

void speakAs(const char *tool) { speaker = tool; }

void tell(const std::string &text) {
  std::cerr << strCat(isLineShown ? kClearLine : "", speaker, ": ", text, "\n");
}

bool ProgressLine::isPossible() { return isatty(STDERR_FILENO) != 0; }

ProgressLine::~ProgressLine() {
  if (isLineShown.exchange(false))
    std::cerr << kClearLine;
}

static std::string formatDuration(double seconds) {
  auto whole = static_cast<int64_t>(std::min(seconds + 0.5, 1e9));
  return strCat(std::setfill('0'), whole / 3600, ":", std::setw(2), whole / 60 % 60, ":",
                std::setw(2), whole % 60);
}

void ProgressLine::show(int64_t position, std::optional<int64_t> end,
                        const std::vector<NamedTensor> &values) {
  constexpr double memory = 0.8;
  Clock::time_point now = Clock::now();
  if (shownPosition && position > *shownPosition) {
    double latest = static_cast<double>(position - *shownPosition) /
                    std::chrono::duration<double>(now - shownAt).count();
    stepsPerSecond =
        stepsPerSecond == 0 ? latest : (memory * stepsPerSecond) + ((1 - memory) * latest);
  }
  shownAt = now;
  shownPosition = position;

  std::string line = strCat("step ", position, end ? strCat("/", *end) : "");
  for (const auto &[name, value] : values)
    line += strCat("  ", name, " = ", formatTensor(value, 6));
  if (stepsPerSecond > 0)
    line += strCat("  ", std::fixed, std::setprecision(stepsPerSecond < 10 ? 2 : 0), stepsPerSecond,
                   " steps/s");
  if (stepsPerSecond > 0 && end)
    line += strCat(
        "  ",
        formatDuration(static_cast<double>(std::max<int64_t>(*end - position, 0)) / stepsPerSecond),
        " left");
  // A line that wraps could not be rewritten.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    line = line.substr(0, size.ws_col - 1);
  isLineShown = true;
  std::cerr << kClearLine + line;
}

} // namespace dtf
