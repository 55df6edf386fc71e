#include "dtf/Planner/Trace.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>

namespace dtf::planner {

std::string_view keyOfNode(std::string_view description) {
  size_t position = description.rfind("' (");
  return position == std::string_view::npos ? description : description.substr(0, position + 1);
}

static Result<Measurements> measure(const nlohmann::json &trace) {
  auto steps = trace.at("otherData").at("steps").get<int64_t>();
  if (steps < 1)
    return invalidArgument("the trace has no steps");
  // By the node, and by the kind of instruction.
  std::map<std::pair<std::string, std::string>, std::vector<double>> durations;
  Measurements measurements;
  for (const nlohmann::json &event : trace.at("traceEvents")) {
    if (event.value("cat", "") != "kernel")
      continue;
    auto place = event.at("args").at("node").get<std::string>();
    size_t split = place.rfind(" on ");
    auto microseconds = event.at("dur").get<double>();
    if (split == std::string::npos || microseconds < 0 || microseconds > 1e15)
      return invalidArgument("the event of '", place, "' is damaged");
    std::string key(keyOfNode(std::string_view(place).substr(0, split)));
    DTF_ASSIGN(measurements[key].device, DeviceName::parse(place.substr(split + 4)));
    durations[{key, event.value("name", "")}].push_back(1e-6 * microseconds);
  }
  for (auto &[names, all] : durations) {
    // If it ran once in each step, the median leaves out a step that was disturbed.
    std::ranges::sort(all);
    measurements[names.first].seconds +=
        std::ssize(all) == steps ? all[all.size() / 2]
                                 : std::reduce(all.begin(), all.end()) / static_cast<double>(steps);
  }
  return measurements;
}

Result<Measurements> parseTrace(std::string_view json) {
  try {
    return measure(nlohmann::json::parse(json));
  } catch (const nlohmann::json::exception &error) {
    std::string_view what = error.what();
    return invalidArgument("not a trace of dtf-run: ", what.substr(what.find("] ") + 2));
  }
}

} // namespace dtf::planner
