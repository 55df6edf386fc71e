#include "WorkerRecord.h"

#include "dtf/Training/SavedState.h"

namespace dtf {
namespace {

using Over = StateClient::Over;

std::string ownPrefixOf(const Job &job) { return strCat(kWorkerPrefix, job.self, "/state/"); }

/// The chief's large variables need no second copy: its checkpoints hold them under their names.
std::vector<proto::State> recordedStateOf(const Job &job) {
  std::vector<proto::State> recorded = job.ownState;
  if (job.isChief())
    std::erase_if(recorded, goesInChunks);
  return recorded;
}

/// The variable under which a worker's own tensor is recorded.
std::string recordKeyOf(const Job &job, const proto::State &state, size_t index) {
  if (state.table_declaration().empty())
    return ownPrefixOf(job) + (state.has_items() ? state.saved_as() : state.key());
  return ownPrefixOf(job) + state.key() + (index == 0 ? "-keys" : "-values");
}

} // namespace

Result<uint64_t> prepareWorker(const Job &job) {
  if (job.program.initializeLocal)
    DTF_TRY(job.program.initializeLocal(job.cancellable()));
  DTF_ASSIGN(StateValues records,
             job.client.readAll(job.keepers.front(), strCat(kWorkerPrefix, job.self, "/")));
  std::map<std::string, Tensor> recorded;
  for (const auto &[state, values] : records)
    recorded[state.key()] = values.front();
  StateValues own;
  for (const proto::State &state : recordedStateOf(job)) {
    Values values;
    for (size_t i = 0; i < (state.table_declaration().empty() ? 1 : 2); ++i)
      if (auto found = recorded.find(recordKeyOf(job, state, i)); found != recorded.end())
        values.push_back(found->second);
    if (!values.empty())
      own.emplace_back(state, values);
  }
  dropSpentInput(own, job.filledOnce);
  DTF_TRY(job.client.write(own, Over::Anything));

  DTF_ASSIGN(std::optional<int64_t> round, job.readCount(job.rounds));
  return round ? *round : stepsIn(records, job.client.caller()).value_or(0);
}

Status recordWorker(const Job &job, const StateClient &client, uint64_t nextStep,
                    bool withOwnState) {
  const std::string &keeper = job.keepers.front();
  DTF_ASSIGN(Values steps, counterValue(static_cast<int64_t>(nextStep)));
  StateValues records{{plainVariable(keeper, stepsKeyOf(job.client.caller())), steps}};
  DTF_ASSIGN(StateValues own, withOwnState ? client.read(recordedStateOf(job)) : StateValues());
  for (const auto &[state, values] : own)
    for (size_t i = 0; i < values.size(); ++i)
      records.emplace_back(plainVariable(keeper, recordKeyOf(job, state, i)), Values{values[i]});
  return client.write(records, Over::Anything);
}

} // namespace dtf
