#include "dtf/Formats/Events.h"

#include "dtf/tensorflow_logs.pb.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace dtf {

std::string scalarSummary(const std::string &tag, double value) {
  logs::Summary summary;
  logs::Summary::Value &entry = *summary.add_values();
  entry.set_tag(tag);
  entry.set_scalar(static_cast<float>(value));
  return summary.SerializeAsString();
}

static std::vector<double> makeLimits() {
  std::vector<double> limits{0, -DBL_MAX, DBL_MAX};
  double limit = 1e-12;
  while (limit < 1e20) {
    limits.insert(limits.end(), {-limit, limit});
    limit *= 1.1;
  }
  std::ranges::sort(limits);
  return limits;
}

std::string histogramSummary(const std::string &tag, const Tensor &values) {
  static const std::vector<double> limits = makeLimits();
  std::vector<double> counts(limits.size());
  logs::Summary summary;
  summary.add_values()->set_tag(tag);
  logs::Histogram &histogram = *summary.mutable_values(0)->mutable_histogram();
  histogram.set_min(DBL_MAX);
  histogram.set_max(-DBL_MAX);
  visitPlain(values.type(), [&]<typename T>(T) {
    for (T element : values.values<T>()) {
      auto value = static_cast<double>(element);
      if (!std::isfinite(value))
        continue;
      ++counts[std::upper_bound(limits.begin(), limits.end() - 1, value) - limits.begin()];
      histogram.set_min(std::min(histogram.min(), value));
      histogram.set_max(std::max(histogram.max(), value));
      histogram.set_count(histogram.count() + 1);
      histogram.set_sum(histogram.sum() + value);
      histogram.set_sum_of_squares(histogram.sum_of_squares() + (value * value));
    }
  });
  // A run of empty buckets becomes one.
  for (size_t i = 0; i < limits.size(); ++i) {
    if (counts[i] == 0 && i + 1 < limits.size() && counts[i + 1] == 0)
      continue;
    histogram.add_limits(limits[i]);
    histogram.add_buckets(counts[i]);
  }
  return summary.SerializeAsString();
}

} // namespace dtf
