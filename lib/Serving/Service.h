// What the two protocols share: the models, and the way from a request's bytes to its reply.

#ifndef DTF_SERVING_SERVICE_H
#define DTF_SERVING_SERVICE_H

#include "Repository.h"
#include "Reservation.h"
#include "Scheduler.h"

#include "dtf/Support/OnDemandThreads.h"

#include <cmath>
#include <semaphore>

namespace dtf::serving {

/// One inference request, whose bytes have all arrived. It gets one answer or one refusal.
class Call {
public:
  Call(std::string_view protocol, Budget &budget) : protocol(protocol), reservation(budget) {}
  virtual ~Call() = default;

  /// Whether decoding may take long enough to hold up other clients.
  virtual bool isCostly() const = 0;
  virtual Result<InferRequest> decode(uint64_t maxBytes) = 0;
  /// Prepares the reply, for `send`.
  virtual Status encode(const InferRequest &request, const Outputs &outputs) = 0;
  /// Sends that reply, or else the failure.
  virtual void send(const Status &outcome) = 0;

  const std::string_view protocol;
  Reservation reservation;
  /// The model, where the protocol names it before the request is decoded.
  std::string model;
  /// Requested when the client no longer waits.
  std::stop_token isAbandoned;
  double secondsLeft = HUGE_VAL;
};

/// A network thread decodes and encodes only less than this.
constexpr size_t kCostlyBytes = 64 << 10;

class Service {
public:
  explicit Service(ServerOptions given);

  /// It does not block.
  void infer(const std::shared_ptr<Call> &call);
  /// Adds a call to the metrics. `infer` does that for those that it gets.
  void count(const Call &call, const Status &outcome);
  /// Why it should get no requests now.
  Status readiness() const;
  std::string renderMetrics();

  /// From now on it is not ready, but goes on with what it gets.
  void beginToStop() { isStopping = true; }
  bool isBeingStopped() const { return isStopping; }
  /// Whether any call waits for its answer.
  bool isBusy() const { return numCalls > 0; }
  /// Refuses the calls that it has, and all later ones.
  void stop();

  const ServerOptions options;
  Budget budget{options.limits.queueBytes};
  Metrics metrics;
  Repository repository{options, metrics};

private:
  Status submit(const std::shared_ptr<Call> &call);
  void finish(Call &call, const Status &outcome);
  /// Runs costly work on another thread, and only as much at once as there are cores.
  void perform(bool isCostly, std::function<void()> work);
  /// The label for a name that a client has given.
  std::string labelOf(const std::string &model) const;

  std::atomic<bool> isStopping = false;
  std::atomic<size_t> numCalls = 0;
  std::counting_semaphore<> codecTurns;
  OnDemandThreads codecThreads;
  Scheduler scheduler{options.limits, metrics};
};

} // namespace dtf::serving

#endif // DTF_SERVING_SERVICE_H
