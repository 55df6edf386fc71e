#include "Repository.h"

namespace dtf::serving {

static constexpr std::chrono::milliseconds kProbeInterval{100};
/// How long one attempt to recover waits for a task.
static constexpr double kRecoverySeconds = 1;

static Status stillLoading() { return Status(StatusCode::Unavailable, "the model is loading"); }

Repository::Repository(const ServerOptions &options, Metrics &metrics)
    : options(options), metrics(metrics),
      watcher([this](const std::stop_token &stop) { watch(stop); }) {}

std::shared_ptr<Deployment> Repository::current() const {
  std::scoped_lock lock(mutex);
  return serving;
}

void Repository::replace(std::shared_ptr<Deployment> next) {
  std::scoped_lock lock(mutex);
  if (serving)
    retired.push_back(std::move(serving));
  serving = std::move(next);
}

Status Repository::load(std::vector<Snapshot> snapshots, double patienceSeconds) {
  std::scoped_lock turn(loading);
  DTF_ASSIGN(std::shared_ptr<Deployment> next,
             Deployment::load(options.openSession, std::move(snapshots), patienceSeconds));
  replace(std::move(next));
  metrics.countLoad(Metrics::Load::Loaded);
  return {};
}

Result<ModelPointer> Repository::find(std::string_view name, std::string_view version) const {
  std::shared_ptr<Deployment> deployment = current();
  if (!deployment)
    return stillLoading();
  std::vector<std::string_view> known;
  for (const Model &model : deployment->models()) {
    if (std::ranges::find(model.names, name) == model.names.end())
      known.insert(known.end(), model.names.begin(), model.names.end());
    else if (version.empty() || version == kModelVersion)
      return ModelPointer(std::move(deployment), &model);
    else
      return Status(StatusCode::NotFound, "the model has no version ", inQuotes(version), ", only ",
                    kModelVersion);
  }
  return Status(StatusCode::NotFound, "there is no model ", inQuotes(name), "; this server has ",
                strJoin(known, ", ", 8));
}

Status Repository::readiness() const {
  std::shared_ptr<Deployment> deployment = current();
  return deployment ? deployment->health() : stillLoading();
}

void Repository::recover() {
  std::scoped_lock turn(loading);
  std::shared_ptr<Deployment> lost = current();
  if (lost->health().ok())
    return;
  if (reported.empty())
    options.notify(reported = lost->health().message());
  // The tasks that are left may have no room for both.
  lost->freeState();
  Result<std::shared_ptr<Deployment>> next =
      Deployment::load(options.openSession, lost->snapshots(), kRecoverySeconds);
  if (next.ok()) {
    replace(std::move(*next));
    metrics.countLoad(Metrics::Load::Recovered);
    options.notify("all tasks have the model again");
    reported.clear();
  } else if (next.status().code() != StatusCode::Unavailable &&
             reported != next.status().message()) {
    options.notify("cannot load the model again: " + (reported = next.status().message()));
  }
}

void Repository::freeUnused() {
  // Freeing one waits for its tasks, so that happens without the lock.
  std::vector<std::shared_ptr<Deployment>> unused;
  std::scoped_lock lock(mutex);
  for (std::shared_ptr<Deployment> &each : retired)
    if (each.use_count() == 1)
      unused.push_back(std::move(each));
  std::erase(retired, nullptr);
}

void Repository::watch(const std::stop_token &stop) {
  std::mutex own;
  std::unique_lock lock(own);
  std::condition_variable_any sleeper;
  while (!sleeper.wait_for(lock, stop, kProbeInterval, [&] { return stop.stop_requested(); })) {
    if (std::shared_ptr<Deployment> deployment = current(); deployment && !deployment->probe().ok())
      recover();
    else
      reported.clear();
    freeUnused();
  }
}

} // namespace dtf::serving
