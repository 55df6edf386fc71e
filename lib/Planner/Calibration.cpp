#include "dtf/Planner/Calibration.h"

#include <algorithm>
#include <iomanip>

namespace dtf::planner {

void fitRate(Speed &speed, double Speed::*rate, const Work &work, double seconds) {
  speed.*rate = HUGE_VAL;
  double others = speed.secondsFor(work);
  speed.*rate = 1;
  speed.*rate = (speed.secondsFor(work) - others) / std::max(seconds - others, seconds / 4);
}

double roundedFigure(double value) { return std::stod(strCat(std::setprecision(3), value)); }

Figures figuresOf(const Speed &speed) {
  return {{"flops", roundedFigure(speed.flops)},
          {"convolution_flops", roundedFigure(speed.convolutionFlops)},
          {"int8_flops", roundedFigure(speed.byteFlops)},
          {"bf16_flops", roundedFigure(speed.bfloatFlops)},
          {"element_ops", roundedFigure(speed.elementOps)},
          {"draws", roundedFigure(speed.draws)},
          {"cache_bandwidth", roundedFigure(speed.cacheBandwidth)},
          {"memory_bandwidth", roundedFigure(speed.memoryBandwidth)},
          {"weight_bandwidth", roundedFigure(speed.weightBandwidth)},
          {"cache_bytes", speed.cacheBytes},
          {"overhead", roundedFigure(speed.overhead)}};
}

void levelAlike(std::vector<TaskSpec> &tasks) {
  constexpr double tolerance = 1.3;
  std::vector<std::vector<TaskSpec *>> sets;
  for (TaskSpec &task : tasks) {
    auto alike = std::ranges::find_if(sets, [&](const std::vector<TaskSpec *> &set) {
      double ratio = set.front()->speeds.at("cpu").at("flops") / task.speeds.at("cpu").at("flops");
      return shareHost(*set.front(), task) && std::max(ratio, 1 / ratio) < tolerance;
    });
    (alike == sets.end() ? sets.emplace_back() : *alike).push_back(&task);
  }
  for (const std::vector<TaskSpec *> &set : sets) {
    Figures best = set.front()->speeds.at("cpu");
    for (const TaskSpec *task : set)
      for (const auto &[name, figure] : task->speeds.at("cpu"))
        best[name] =
            name == "overhead" ? std::min(best[name], figure) : std::max(best[name], figure);
    for (TaskSpec *task : set)
      task->speeds["cpu"] = best;
  }
}

} // namespace dtf::planner
