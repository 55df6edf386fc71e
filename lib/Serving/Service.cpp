#include "Service.h"

namespace dtf::serving {

Service::Service(ServerOptions given)
    : options(std::move(given)), codecTurns(std::max(2, usableCores())) {}

static uint64_t bytesIn(const std::vector<NamedTensor> &tensors) {
  uint64_t bytes = 0;
  for (const auto &[name, value] : tensors) {
    bytes += value.byteSize();
    if (value.type() == ElementType::String)
      for (const TensorString &text : value.values<TensorString>())
        bytes += text.size();
  }
  return bytes;
}

void Service::perform(bool isCostly, std::function<void()> work) {
  if (!isCostly)
    return work();
  codecThreads.run([this, work = std::move(work)] {
    codecTurns.acquire();
    work();
    codecTurns.release();
  });
}

void Service::infer(const std::shared_ptr<Call> &call) {
  ++numCalls;
  perform(call->isCostly(), [this, call] {
    if (Status status = orOutOfMemory([&] { return submit(call); }); !status.ok())
      finish(*call, status);
  });
}

Status Service::submit(const std::shared_ptr<Call> &call) {
  auto job = std::make_shared<Job>();
  InferRequest &request = job->request;
  DTF_ASSIGN(request, call->decode(options.limits.requestBytes));
  call->model = request.model;
  DTF_ASSIGN(job->model, repository.find(request.model, request.version));
  DTF_TRY(call->reservation.resize(bytesIn(request.inputs)));
  job->isAbandoned = call->isAbandoned;
  job->timeoutSeconds = std::min({options.limits.timeoutSeconds, call->secondsLeft,
                                  request.timeoutSeconds > 0 ? request.timeoutSeconds : HUGE_VAL});
  job->done = [this, call](const JobPointer &ended, Result<Outputs> outputs) {
    if (!outputs.ok())
      return finish(*call, outputs.status());
    bool isCostly = bytesIn(*outputs) >= kCostlyBytes;
    perform(isCostly, [this, call, ended, outputs = std::move(*outputs)] {
      finish(*call, orOutOfMemory([&] { return call->encode(ended->request, outputs); }));
    });
  };
  return scheduler.submit(job);
}

std::string Service::labelOf(const std::string &model) const {
  Result<ModelPointer> found = repository.find(model, "");
  return found.ok() ? (*found)->names.front() : "";
}

void Service::count(const Call &call, const Status &outcome) {
  metrics.countRequest(labelOf(call.model), call.protocol, outcome.code());
}

void Service::finish(Call &call, const Status &outcome) {
  // A client that has its answer finds it in the metrics.
  count(call, outcome);
  call.send(outcome);
  --numCalls;
}

Status Service::readiness() const {
  return isStopping ? Status(StatusCode::Unavailable, "the server is stopping")
                    : repository.readiness();
}

std::string Service::renderMetrics() {
  Metrics::Gauges gauges{.isReady = readiness().ok()};
  scheduler.report(gauges);
  return metrics.render(gauges);
}

void Service::stop() {
  scheduler.stop();
  codecThreads.finish();
}

} // namespace dtf::serving
