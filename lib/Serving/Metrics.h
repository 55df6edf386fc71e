#ifndef DTF_SERVING_METRICS_H
#define DTF_SERVING_METRICS_H

#include "dtf/Support/Status.h"

namespace dtf::serving {

/// What a server shows Prometheus. Threads may share it.
class Metrics {
public:
  enum class Load : uint8_t { Loaded, Failed, Recovered };
  struct Gauges {
    bool isReady = false;
    size_t queued = 0, sequences = 0;
  };

  Metrics();
  ~Metrics();

  /// `model` is empty if the request has named none that is served.
  void countRequest(const std::string &model, std::string_view protocol, StatusCode outcome);
  void countWait(const std::string &model, double seconds);
  void countStep(const std::string &model, double seconds, size_t requests);
  void countLoad(Load outcome);

  /// In Prometheus's text format.
  std::string render(const Gauges &now);

private:
  struct Families;
  std::unique_ptr<Families> families;
};

} // namespace dtf::serving

#endif // DTF_SERVING_METRICS_H
