#include "Sequences.h"

#include "Deployment.h"

namespace dtf::serving {

ModelPointer Sequences::modelFor(const ModelPointer &latest, const InferRequest &request) const {
  if (request.sequence.empty() || request.startsSequence)
    return latest;
  auto found = all.find(keyOf(*latest, request));
  return found == all.end() ? latest : found->second.model;
}

bool Sequences::isBlocked(const Model &model, const InferRequest &request) const {
  if (request.sequence.empty())
    return false;
  auto found = all.find(keyOf(model, request));
  return found != all.end() && found->second.isInStep;
}

Result<Sequences::Live *> Sequences::enter(const ModelPointer &model, const InferRequest &request) {
  Key key = keyOf(*model, request);
  if (request.startsSequence) {
    all.erase(key);
    if (all.size() >= limits.sequences)
      return Status(StatusCode::ResourceExhausted, "the server holds ", all.size(),
                    " sequences, which is its limit; end one with 'sequence_end', or try later");
    all.emplace(key, Live{model, model->entry.sequence()});
  }
  auto found = all.find(key);
  if (found == all.end())
    return Status(StatusCode::FailedPrecondition, "there is no sequence ",
                  inQuotes(request.sequence),
                  ": it has ended, expired or lost a task, or it lacks 'sequence_start'");
  found->second.isInStep = true;
  return &found->second;
}

void Sequences::leave(const Model &model, const InferRequest &request, bool goesOn) {
  auto found = all.find(keyOf(model, request));
  found->second.isInStep = false;
  found->second.lastUsed = Clock::now();
  if (!goesOn)
    all.erase(found);
}

void Sequences::expire() {
  std::erase_if(all, [&](const auto &each) {
    const Live &live = each.second;
    return !live.isInStep && (secondsSince(live.lastUsed) > limits.sequenceIdleSeconds ||
                              !live.model->deployment.health().ok());
  });
}

} // namespace dtf::serving
