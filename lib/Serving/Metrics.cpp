#include "Metrics.h"

#include <absl/status/status.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace dtf::serving {

struct Metrics::Families {
  template <typename Builder>
  auto add(Builder builder, const char *name, const char *help)
      -> decltype(builder.Register(std::declval<prometheus::Registry &>())) {
    return builder.Name(name).Help(help).Register(registry);
  }

  using Counters = prometheus::Family<prometheus::Counter>;
  using Histograms = prometheus::Family<prometheus::Histogram>;

  prometheus::Registry registry;
  const std::vector<double> secondBuckets{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005,
                                          0.01,   0.025,   0.05,   0.1,   0.25,   0.5,
                                          1,      2.5,     5,      10,    25,     60};
  const std::vector<double> sizeBuckets{1, 2, 4, 8, 16, 32, 64, 128, 256};

  Counters &requests = add(prometheus::BuildCounter(), "dtf_requests_total",
                           "Inference requests that have ended, well or not.");
  Counters &errors = add(prometheus::BuildCounter(), "dtf_request_errors_total",
                         "Those that have failed, by gRPC's name for the cause.");
  Counters &loads = add(prometheus::BuildCounter(), "dtf_loads_total",
                        "Versions that were loaded or failed, and recoveries of lost tasks.");
  Histograms &waits = add(prometheus::BuildHistogram(), "dtf_queue_seconds",
                          "The time that a request has waited for its step.");
  Histograms &steps =
      add(prometheus::BuildHistogram(), "dtf_step_seconds", "The time that a step has taken.");
  Histograms &batches =
      add(prometheus::BuildHistogram(), "dtf_batch_size", "The requests that a step has joined.");
  prometheus::Gauge &ready =
      add(prometheus::BuildGauge(), "dtf_ready", "1 while requests are taken.").Add({});
  prometheus::Gauge &queued =
      add(prometheus::BuildGauge(), "dtf_queued_requests", "Requests that wait for a step.")
          .Add({});
  prometheus::Gauge &sequences =
      add(prometheus::BuildGauge(), "dtf_sequences", "Sequences that hold state.").Add({});
};

static const char *nameOf(Metrics::Load outcome) {
  return std::array{"loaded", "failed", "recovered"}[static_cast<size_t>(outcome)];
}

Metrics::Metrics() : families(std::make_unique<Families>()) {
  // An alert on a counter misses its first step unless it has been zero.
  for (Load outcome : {Load::Loaded, Load::Failed, Load::Recovered})
    families->loads.Add({{"outcome", nameOf(outcome)}});
}

Metrics::~Metrics() = default;

void Metrics::countRequest(const std::string &model, std::string_view protocol,
                           StatusCode outcome) {
  prometheus::Labels labels{{"model", model}, {"protocol", std::string(protocol)}};
  families->requests.Add(labels).Increment();
  if (outcome == StatusCode::Ok)
    return;
  labels["code"] = absl::StatusCodeToString(static_cast<absl::StatusCode>(outcome));
  families->errors.Add(labels).Increment();
}

void Metrics::countWait(const std::string &model, double seconds) {
  families->waits.Add({{"model", model}}, families->secondBuckets).Observe(seconds);
}

void Metrics::countStep(const std::string &model, double seconds, size_t requests) {
  families->steps.Add({{"model", model}}, families->secondBuckets).Observe(seconds);
  families->batches.Add({{"model", model}}, families->sizeBuckets)
      .Observe(static_cast<double>(requests));
}

void Metrics::countLoad(Load outcome) {
  families->loads.Add({{"outcome", nameOf(outcome)}}).Increment();
}

std::string Metrics::render(const Gauges &now) {
  families->ready.Set(now.isReady ? 1 : 0);
  families->queued.Set(static_cast<double>(now.queued));
  families->sequences.Set(static_cast<double>(now.sequences));
  return prometheus::TextSerializer().Serialize(families->registry.Collect());
}

} // namespace dtf::serving
