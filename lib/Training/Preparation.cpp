#include "Preparation.h"

#include "dtf/Formats/CheckpointFolder.h"
#include "dtf/Training/SavedState.h"

namespace dtf {
namespace {

using Over = StateClient::Over;

struct Restoration {
  Checkpoint checkpoint;
  std::vector<proto::State> state;
  StateValues records;
};

Result<Restoration> readRestoration(const Job &job, const std::string &path) {
  DTF_ASSIGN(Checkpoint checkpoint, findCheckpoint(path));
  Restoration restoration{checkpoint};
  DTF_ASSIGN(restoration.state, checkSavedState(restoration.checkpoint, job.program.state));
  DTF_ASSIGN(restoration.records, readWorkerRecords(checkpoint, job.keepers.front()));
  return restoration;
}

/// The latest checkpoint of the job; empty if it has none.
Result<std::string> latestCheckpoint(const Job &job) {
  if (job.options.logdir.empty())
    return std::string();
  DTF_ASSIGN(std::vector<std::string> prefixes, listCheckpoints(job.options.logdir));
  return prefixes.empty() ? "" : prefixes.front();
}

Status askKeepers(const Job &job, const proto::Question &question) {
  // The board's task is last, since the others start when it has their orders.
  for (size_t i = job.keepers.size(); i-- > 0;)
    DTF_TRY(job.client.ask(job.keepers[i], question).status());
  return {};
}

Status startMissingRounds(const Job &job, int64_t first) {
  StateValues values;
  for (const proto::State &round : job.rounds) {
    DTF_ASSIGN(Values count, counterValue(first));
    values.emplace_back(round, count);
  }
  return job.client.write(values, Over::Nothing);
}

class Chief {
public:
  Chief(const Job &job, Roster &roster) : job(job), roster(roster) {}

  Result<Prepared> prepare(bool isFirstAttempt) {
    DTF_ASSIGN(latest, latestCheckpoint(job));
    DTF_ASSIGN(uint64_t generation, job.commonGeneration(job.options.stop));
    bool replaces = isFirstAttempt && job.options.overwrites;
    if (generation != 0 && !replaces) {
      if (isFirstAttempt)
        job.notify("the cluster has this job's state already, and training goes on from that");
      DTF_TRY(restoreOwnState());
      return announce({generation});
    }

    // With orders on some keeper, an earlier chief has begun, and what is there is not to be
    // trusted.
    DTF_ASSIGN(bool isUntouched, noKeeperHasOrders());
    DTF_ASSIGN(std::vector<std::string> initialized, job.client.findInitialized(job.program.state));
    std::string source =
        latest.empty() || (replaces && !job.options.restore.empty()) ? job.options.restore : latest;
    bool adopts = isUntouched && !initialized.empty() && !replaces;
    if (adopts && !source.empty())
      return Status(StatusCode::FailedPrecondition, "restoring ", source,
                    " would replace what is initialized already: ", strJoin(initialized, ", ", 8),
                    "; pass --overwrite, or another --namespace");
    if (source.empty() && !replaces && isBrokenGeneration)
      return Status(StatusCode::FailedPrecondition,
                    "a ps task has lost its share of the state, and there is no checkpoint; "
                    "pass --overwrite to start afresh, and --logdir to keep checkpoints");

    Restoration restoration;
    if (!source.empty()) {
      DTF_ASSIGN(restoration, readRestoration(job, source));
    }
    DTF_TRY(clearTheWay());
    if (!source.empty()) {
      DTF_TRY(loadState(job.client, restoration.checkpoint, restoration.state, Over::Anything));
      DTF_TRY(job.client.write(restoration.records, Over::Anything));
      job.notify("restored " + restoration.checkpoint.prefix());
    } else if (adopts) {
      job.notify("the variables are initialized already, and training goes on from them");
    } else if (job.program.initialize) {
      DTF_TRY(job.program.initialize(job.client.patience()));
    }
    firstRound =
        static_cast<int64_t>(stepsIn(restoration.records, job.client.caller()).value_or(0));
    return announce({uniqueNumber(), /*needsCheckpoint=*/!job.options.logdir.empty() &&
                                         (source.empty() || source != latest)});
  }

private:
  Result<bool> noKeeperHasOrders() {
    bool none = true;
    for (const std::string &task : job.keepers) {
      proto::Question question;
      question.mutable_post();
      DTF_ASSIGN(Answer answer, job.client.ask(task, question));
      none &= !answer.fields.board().has_orders();
      isBrokenGeneration |= answer.fields.board().orders().generation() != 0;
    }
    return none;
  }

  /// Stops the other workers, and drops what the last generation's rounds have left.
  Status clearTheWay() {
    proto::Question question;
    question.mutable_post()->mutable_orders()->set_keeps_checkpoints(!job.options.logdir.empty());
    DTF_TRY(askKeepers(job, question));
    auto allHaveStopped = [&](const proto::Board &board) {
      return board.orders().generation() == 0 &&
             std::ranges::none_of(job.workers, [&](const std::string &worker) {
               return isActive(cardOf(board, worker));
             });
    };
    if (!roster.waitUntil(allHaveStopped, job.client.patience().peerTimeoutSeconds,
                          job.options.stop)) {
      DTF_TRY(roster.lost());
      return Status(StatusCode::DeadlineExceeded,
                    "other workers go on training, so the state cannot be replaced");
    }
    question.mutable_reset()->set_prefix("dtf/");
    return askKeepers(job, question);
  }

  /// A chief that has restarted has lost what its own task held.
  Status restoreOwnState() {
    if (latest.empty() || job.ownState.empty())
      return {};
    DTF_ASSIGN(Checkpoint checkpoint, Checkpoint::open(latest));
    DTF_ASSIGN(std::vector<proto::State> saved, checkSavedState(checkpoint, job.ownState));
    return loadState(job.client, checkpoint, saved, Over::Nothing);
  }

  Result<Prepared> announce(Prepared prepared) {
    DTF_TRY(startMissingRounds(job, firstRound));
    proto::Question question;
    proto::Orders &orders = *question.mutable_post()->mutable_orders();
    orders.set_generation(prepared.generation);
    // So the first checkpoint has the state before any step.
    orders.set_pause(prepared.needsCheckpoint ? uniqueNumber() : 0);
    orders.set_checkpoint_steps(job.options.logdir.empty() ? 0 : job.options.checkpointSteps);
    orders.set_keeps_checkpoints(!job.options.logdir.empty());
    // The card tells each keeper to outlast the chief's last checkpoint.
    question.mutable_post()->set_worker(job.self);
    question.mutable_post()->mutable_card();
    DTF_TRY(askKeepers(job, question));
    return prepared;
  }

  const Job &job;
  Roster &roster;
  std::string latest;
  bool isBrokenGeneration = false;
  int64_t firstRound = 0;
};

std::string ownPrefixOf(const Job &job) { return strCat(kWorkerPrefix, job.self, "/state/"); }

/// The chief's large variables need no second copy: its checkpoints hold them under their names.
std::vector<proto::State> recordedStateOf(const Job &job) {
  std::vector<proto::State> recorded = job.ownState;
  if (job.isChief())
    std::erase_if(recorded, goesInStretches);
  return recorded;
}

/// The variable under which a worker's own tensor is recorded.
std::string recordKeyOf(const Job &job, const proto::State &state, size_t index) {
  if (state.table_declaration().empty())
    return ownPrefixOf(job) + state.key();
  return ownPrefixOf(job) + state.key() + (index == 0 ? "-keys" : "-values");
}

} // namespace

Result<Prepared> prepareAsChief(const Job &job, Roster &roster, bool isFirstAttempt) {
  return Chief(job, roster).prepare(isFirstAttempt);
}

Result<Prepared> awaitChief(const Job &job, Roster &roster) {
  uint64_t broken = 0;
  uint64_t generation = 0;
  auto isReady = [&](const proto::Board &board) {
    generation = board.orders().generation();
    return generation != 0 && generation != broken;
  };
  double limit = job.client.patience().peerTimeoutSeconds;
  Clock::time_point lastSeen = Clock::now();
  for (bool hasNotified = false; !job.options.stop.stop_requested();) {
    if (roster.waitUntil(isReady, std::min(kNoticeSeconds, limit), job.options.stop)) {
      DTF_ASSIGN(uint64_t common, job.commonGeneration(job.options.stop));
      if (common == generation)
        return Prepared{generation};
      broken = generation;
      DTF_TRY(roster.editCard([&](proto::Card &card) { card.set_generation(broken); }));
      continue;
    }
    DTF_TRY(roster.lost());
    // A chief that is there may take any time to compile or to restore.
    if (isPresent(cardOf(roster.board(), job.chief)))
      lastSeen = Clock::now();
    if (secondsSince(lastSeen) >= limit)
      return Status(StatusCode::DeadlineExceeded, "the chief, ", job.chief,
                    ", did not come within ", limit,
                    " s to initialize the state; start it, or raise --peer-timeout");
    if (!std::exchange(hasNotified, true))
      job.notify("waiting for the chief, " + job.chief + ", to initialize the state");
  }
  return Status(StatusCode::Cancelled, "stopped while waiting for the chief");
}

Result<uint64_t> prepareWorker(const Job &job) {
  if (job.program.initializeLocal)
    DTF_TRY(job.program.initializeLocal(job.client.patience()));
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
  DTF_TRY(job.client.write(own, Over::Anything));

  DTF_ASSIGN(std::optional<int64_t> round, job.readCount(job.rounds));
  return round ? *round : stepsIn(records, job.client.caller()).value_or(0);
}

Status recordWorker(const Job &job, uint64_t nextStep, bool withOwnState) {
  const std::string &keeper = job.keepers.front();
  DTF_ASSIGN(Values steps, counterValue(static_cast<int64_t>(nextStep)));
  StateValues records{{plainVariable(keeper, stepsKeyOf(job.client.caller())), steps}};
  DTF_ASSIGN(StateValues own, withOwnState ? job.client.read(recordedStateOf(job)) : StateValues());
  for (const auto &[state, values] : own)
    for (size_t i = 0; i < values.size(); ++i)
      records.emplace_back(plainVariable(keeper, recordKeyOf(job, state, i)), Values{values[i]});
  return job.client.write(records, Over::Anything);
}

} // namespace dtf
