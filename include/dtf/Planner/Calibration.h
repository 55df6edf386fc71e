// From timings to the figures of a cluster file.

#ifndef DTF_PLANNER_CALIBRATION_H
#define DTF_PLANNER_CALIBRATION_H

#include "dtf/Planner/CostModel.h"

namespace dtf::planner {

/// Sets `rate` so that the model gives `seconds` for `work`. The other rates that it needs are
/// known.
void fitRate(Speed &speed, double Speed::*rate, const Work &work, double seconds);

/// The speed as `Speed::of` reads it.
Figures figuresOf(const Speed &speed);

/// More digits would be noise, and would tell alike devices apart.
double roundedFigure(double value);

/// Tasks of one host whose CPUs measure about the same are the same. A plan that followed the noise
/// would give one of them too much. Noise only slows a probe, so the best figures stand.
void levelAlike(std::vector<TaskSpec> &tasks);

} // namespace dtf::planner

#endif // DTF_PLANNER_CALIBRATION_H
