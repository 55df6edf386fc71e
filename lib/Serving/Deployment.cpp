#include "Deployment.h"

#include <random>

namespace dtf::serving {

/// Other servers may use the same tasks.
static std::string newNamespace() {
  std::random_device random;
  return strCat("serving-", std::hex, random(), random());
}

Deployment::Deployment(const SessionOpener &open, std::vector<Snapshot> snapshots,
                       double patienceSeconds)
    : open(open), loadedFrom(std::move(snapshots)), space(newNamespace()),
      session(open({{"namespace", space},
                    {"abort-after-restart", "true"},
                    {"peer-timeout", strCat(patienceSeconds)}})) {}

Deployment::~Deployment() {
  // A variable that a loaded entry names would stay behind, empty.
  loaded.clear();
  freeState();
}

Result<std::shared_ptr<Deployment>> Deployment::load(const SessionOpener &open,
                                                     std::vector<Snapshot> snapshots,
                                                     double patienceSeconds) {
  return orEmbeddingError([&]() -> Result<std::shared_ptr<Deployment>> {
    auto deployment = std::make_shared<Deployment>(open, std::move(snapshots), patienceSeconds);
    for (const Snapshot &snapshot : deployment->loadedFrom)
      DTF_TRY(deployment->add(snapshot));
    return deployment;
  });
}

Status Deployment::add(const Snapshot &snapshot) {
  auto loadEntry = [&](const std::string &name) {
    return embed::Entry::fromFile(session, snapshot.file->path(), {{"entry", name}});
  };
  const Model &model = loaded.emplace_back(*this, snapshot.names, loadEntry(snapshot.entry));
  for (const std::string &name : snapshot.initializers)
    embed::Run(loadEntry(name)).execute();
  return model.checkServable();
}

Status Deployment::probe() const {
  DTF_TRY(health());
  Status found = orEmbeddingError([&] {
    for (const Model &model : loaded)
      embed::Run(model.entry, {{"peer-timeout", kNoWaitForTasks}}).prepare();
    return Status();
  });
  std::scoped_lock lock(mutex);
  if (!found.ok() && failure.ok()) {
    // The advice to wait longer is not for those who read this.
    std::string cause = found.message();
    failure = Status(StatusCode::Unavailable,
                     "the model has lost a task: ", cause.substr(0, cause.find(" did not answer")));
  }
  return failure;
}

Status Deployment::health() const {
  std::scoped_lock lock(mutex);
  return failure;
}

void Deployment::freeState() const {
  // Its own session is dead if that one's task has restarted. A task that is down has no state.
  std::ignore = orEmbeddingError([&] {
    open({{"namespace", space}, {"peer-timeout", "1"}}).reset();
    return Status();
  });
}

} // namespace dtf::serving
