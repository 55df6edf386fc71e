#ifndef DTF_RUNTIME_GPUSURVEY_H
#define DTF_RUNTIME_GPUSURVEY_H

#include "dtf/Runtime/Session.h"

#include <set>

namespace dtf {

/// A task that is up can be reached within this time, however busy it is.
constexpr double kSurveyPatienceSeconds = 2;

using GpuLists = std::vector<std::pair<TaskId, Result<Answer>>>;

/// Asks the tasks side by side. The patience bounds the wait for a task to come up, and not that
/// for its driver to start.
GpuLists askForGpus(Session &session, const std::set<TaskId> &tasks, RunOptions options,
                    double patienceSeconds = kSurveyPatienceSeconds);

std::set<TaskId> allTasksOf(const Cluster &cluster);

} // namespace dtf

#endif // DTF_RUNTIME_GPUSURVEY_H
