#include "Preparation.h"

#include "dtf/Support/Training.h"
#include "dtf/Training/SavedState.h"

#include <filesystem>

namespace dtf {
namespace {

using Over = StateClient::Over;

/// All of a checkpoint that the tasks are to get, checked.
struct Restoration {
  Checkpoint checkpoint;
  std::vector<proto::State> state, unnamed;
  StateValues items, records;
};

Result<Restoration> readRestoration(const Job &job, const Checkpoint &checkpoint, bool resumes) {
  Restoration all{checkpoint};
  // What no initializer names had no value either, if the checkpoint is from before its first use.
  std::set<std::string> spare = job.program.initializedLocally;
  for (const proto::State &state : job.program.state)
    if (resumes && !job.program.initialized.empty() &&
        !job.program.initialized.contains(state.key()))
      spare.insert(state.key());
  DTF_ASSIGN(all.state, checkSavedState(all.checkpoint, job.program.state, spare));
  // What has no place here stays in the checkpoints all the same.
  std::vector<proto::State> unnamed;
  for (const std::string &encoded : checkpoint.notes().unnamedState) {
    proto::State state;
    auto isSame = [&](const proto::State &own) { return own.key() == state.key(); };
    if (resumes && state.ParseFromString(encoded) &&
        std::ranges::count(job.keepers, state.task()) > 0 &&
        !job.program.named.contains(state.key()) && std::ranges::none_of(job.program.state, isSame))
      unnamed.push_back(state);
  }
  DTF_ASSIGN(all.unnamed, checkSavedState(all.checkpoint, unnamed));
  DTF_ASSIGN(all.items, readSavedItems(checkpoint, job.program.state));
  dropSpentInput(all.items, job.filledOnce);
  DTF_ASSIGN(StateValues others, readSavedItems(checkpoint, unnamed));
  std::ranges::move(others, std::back_inserter(all.items));
  DTF_ASSIGN(all.records, readWorkerRecords(checkpoint, job.keepers.front()));
  return all;
}

class Chief {
public:
  Chief(const Job &job, Roster &roster, Archive *archive, bool isFirstAttempt)
      : job(job), roster(roster), archive(archive), isFirstAttempt(isFirstAttempt),
        replaces(isFirstAttempt && job.options.overwrites) {}

  Result<Prepared> prepare() {
    DTF_TRY(survey());
    if (isWhole && !isFirstAttempt)
      return announce({found.generation()});
    if (isOtherJob() && !replaces)
      return refuse(strCat("the state of another job, ",
                           found.logdir().empty() ? "which has no --logdir"
                                                  : "whose --logdir is " + found.logdir()));
    DTF_TRY(openCheckpoints());
    if (isWhole && !replaces) {
      Status fits = checkFitsFolder();
      if (fits.ok())
        return adopt();
      // What is saved already can give way. A folder that is empty may just be another host's.
      if (!found.is_saved() || found.standing() == proto::Orders::RUNNING ||
          (!latest && found.standing() != proto::Orders::ENDED))
        return fits;
    }
    DTF_ASSIGN(std::optional<Checkpoint> source, chooseSource());
    return begin(source);
  }

private:
  Status survey() {
    std::set<uint64_t> generations;
    for (const std::string &task : job.keepers) {
      DTF_ASSIGN(proto::Registry registry, job.readRegistry(task, job.options.stop));
      generations.insert(registry.orders().generation());
      isUntouched &= !registry.has_orders();
      if (found.generation() == 0)
        found = registry.orders();
    }
    isWhole = generations.size() == 1 && found.generation() != 0 && !found.is_torn();
    return {};
  }

  bool areOthersTraining() const {
    return roster.holds([&](const proto::Registry &registry) {
      return std::ranges::any_of(job.workers, [&](const std::string &worker) {
        return isPresent(registrationOf(registry, worker)) &&
               isOfThisRun(registrationOf(registry, worker), registry);
      });
    });
  }

  bool isOtherJob() const {
    if (found.generation() == 0 || !isFirstAttempt)
      return false;
    if (archive || keepsCheckpoints(found))
      return !archive || found.logdir() != archive->location();
    return found.program() != job.programName && !areOthersTraining();
  }

  static Status refuse(const std::string &what) {
    return Status(StatusCode::FailedPrecondition, "the cluster holds ", what,
                  "; pass --overwrite to replace that, or another --namespace");
  }

  /// Finds the folder's latest, and the one that `--restore` names.
  Status openCheckpoints() {
    const std::string &path = job.options.restore;
    std::error_code ignored;
    bool restores =
        !path.empty() && !std::filesystem::equivalent(path, job.options.logdir, ignored);
    if (archive) {
      Result<std::optional<Checkpoint>> whole = archive->findLatest();
      if (whole.ok())
        latest = std::move(*whole);
      else if (!restores && !isWhole)
        return whole.status();
      else
        folderFault = whole.status();
    }
    if (!path.empty() && !restores && !latest)
      return folderFault.ok() ? findCheckpoint(path).status() : folderFault;
    if (!restores || (latest && !isFirstAttempt))
      return {};
    // A scheduler starts the same command again, long after the job has left its start behind.
    Result<Checkpoint> named = findCheckpoint(path);
    if (named.status().code() == StatusCode::NotFound && latest && !replaces &&
        latest->notes().originPath == path)
      return {};
    DTF_ASSIGN(origin, std::move(named));
    return {};
  }

  /// Whether the state on the tasks follows from the checkpoints that this run is told of.
  Status checkFitsFolder() const {
    bool isAtOrigin =
        origin && latest && origin->fingerprint() == latest->fingerprint() && found.is_saved();
    if (origin && origin->fingerprint() != found.origin() && !isAtOrigin)
      return refuse("this job's state, which does not come from " + origin->prefix());
    bool follows = !archive || archive->hasDamage() || areOthersTraining();
    if (latest)
      follows |= (latest->notes().generation == found.generation() ||
                  latest->fingerprint() == found.base()) &&
                 latest->notes().serial >= found.serial();
    else
      follows |= found.serial() == 0 && found.base() == 0;
    return follows ? Status()
                   : refuse(strCat("state that does not follow from the checkpoints in '",
                                   job.options.logdir, "', which have changed since"));
  }

  Result<Prepared> adopt() {
    job.notify("the cluster has this job's state already, and training goes on from that");
    continueFrom(latest);
    // A chief that has restarted has lost what its own task held.
    if (latest) {
      std::vector<proto::State> own = job.ownState;
      for (proto::State &state : own)
        state.set_is_used(false);
      DTF_ASSIGN(own, checkSavedState(*latest, own));
      DTF_TRY(loadState(job.client, *latest, own, Over::Nothing));
    }
    Prepared prepared{found.generation()};
    if (found.is_saved() && latest && !archive->hasDamage())
      prepared.savedAt = roster.registry();
    return announce(prepared);
  }

  /// Nothing if the state is to be initialized.
  Result<std::optional<Checkpoint>> chooseSource() const {
    if (origin && latest && !replaces) {
      uint64_t wanted = origin->fingerprint();
      if (wanted == latest->notes().origin || wanted == latest->fingerprint())
        return latest;
      if (!archive->contains(*origin))
        return Status(StatusCode::FailedPrecondition, "--restore names ", origin->prefix(),
                      ", but ", latest->prefix(),
                      " does not come from that; leave out --restore to go on ",
                      "from the latter, or pass another --logdir, or --overwrite");
    }
    if (origin || latest)
      return origin ? origin : latest;
    DTF_TRY(folderFault);
    if (job.program.entry->checkpoint().empty())
      return std::optional<Checkpoint>();
    DTF_ASSIGN(Checkpoint model, findCheckpoint(job.program.entry->checkpoint()));
    return std::optional(std::move(model));
  }

  void continueFrom(const std::optional<Checkpoint> &checkpoint) {
    if (!archive)
      return;
    archive->continueFrom(checkpoint);
    if (origin)
      archive->noteOrigin(*origin);
  }

  /// Starts a new generation.
  Result<Prepared> begin(const std::optional<Checkpoint> &source) {
    // With orders on some keeper, an earlier chief has begun, and what is there is not to be
    // trusted.
    DTF_ASSIGN(std::vector<std::string> initialized, job.client.findInitialized(job.program.state));
    bool keepsHandiwork = isUntouched && !initialized.empty() && !replaces;
    if (keepsHandiwork && source)
      return Status(StatusCode::FailedPrecondition, "restoring ", source->prefix(),
                    " would replace what is initialized already: ", strJoin(initialized, ", ", 8),
                    "; pass --overwrite, or another --namespace");
    if (!source && !replaces && !isWhole && found.generation() != 0)
      return Status(StatusCode::FailedPrecondition,
                    found.is_torn() ? "the state has part of a step"
                                    : "a ps task has lost its share of the state",
                    ", and there is no checkpoint; "
                    "pass --overwrite to start afresh, and --logdir to keep checkpoints");

    bool resumes = source && archive && archive->contains(*source);
    DTF_ASSIGN(Restoration restoration,
               source ? readRestoration(job, *source, resumes) : Restoration());
    DTF_TRY(clearTheWay(/*emptiesState=*/(!isUntouched || replaces) &&
                        (source || !job.program.initialized.empty())));
    Prepared prepared{uniqueNumber()};
    if (source) {
      DTF_TRY(load(restoration, resumes, prepared));
      job.notify("restored " + source->prefix());
    } else if (keepsHandiwork) {
      job.notify("the variables are initialized already, and training goes on from them");
    } else if (job.program.initialize) {
      DTF_TRY(job.program.initialize(job.cancellable()));
    }
    continueFrom(source);
    firstRound =
        static_cast<int64_t>(stepsIn(restoration.records, job.client.caller()).value_or(0));
    if (resumes && latest && source->prefix() == latest->prefix())
      prepared.savedAt = roster.registry();
    prepared.needsCheckpoint = archive && !prepared.savedAt;
    return announce(prepared);
  }

  /// A job that resumes has its own state as it was, whatever the local initializer makes of it.
  /// But with several workers, each would add to a shared queue once more.
  Status load(Restoration &all, bool resumes, Prepared &prepared) const {
    auto isLocal = [&](const proto::State &state) {
      return job.program.initializedLocally.contains(state.key());
    };
    auto isTakenBack = [&](const proto::State &state) {
      return resumes && isLocal(state) && (state.task() == job.self || job.workers.size() == 1);
    };
    StateValues items, lateItems;
    for (auto &each : all.items) {
      if (!isLocal(each.first) || isTakenBack(each.first))
        (isLocal(each.first) ? lateItems : items).push_back(std::move(each));
      else if (resumes)
        job.notify(strCat("'", each.first.key(), "' is not restored, since every worker's '",
                          kLocalInitEntry, "' names it"));
    }
    Over over = isUntouched && !replaces ? Over::Nothing : Over::Anything;
    DTF_TRY(loadState(job.client, all.checkpoint, all.state, Over::Anything));
    DTF_TRY(loadState(job.client, all.checkpoint, all.unnamed, over));
    DTF_TRY(job.client.write(items, over));
    DTF_TRY(job.client.write(all.records, Over::Anything));

    std::erase_if(all.state, std::not_fn(isTakenBack));
    prepared.afterLocalInit = [&client = job.client, checkpoint = all.checkpoint, late = all.state,
                               lateItems] {
      DTF_TRY(loadState(client, checkpoint, late, Over::Anything));
      return client.write(lateItems, Over::Anything);
    };
    return {};
  }

  Status post(const std::vector<std::string> &tasks, const proto::Orders &orders) const {
    for (size_t i = tasks.size(); i-- > 0;) {
      proto::Question question;
      *question.mutable_post()->mutable_orders() = orders;
      // An empty registration tells a task that the chief is there. The first has the real one.
      if (i > 0) {
        question.mutable_post()->set_worker(job.self);
        question.mutable_post()->mutable_registration();
      }
      DTF_TRY(job.client.ask(tasks[i], question, {}, job.options.stop).status());
    }
    return {};
  }

  /// Stops the other workers, and drops what the last generation has left.
  Status clearTheWay(bool emptiesState) {
    DTF_TRY(post(job.keepers, proto::Orders()));
    auto allHaveStopped = [&](const proto::Registry &registry) {
      return registry.orders().generation() == 0 &&
             std::ranges::none_of(job.workers, [&](const std::string &worker) {
               return isActive(registrationOf(registry, worker));
             });
    };
    if (!roster.waitUntil(allHaveStopped, job.peerTimeout(), job.options.stop)) {
      DTF_TRY(roster.lost());
      return Status(StatusCode::DeadlineExceeded,
                    "other workers go on training, so the state cannot be replaced");
    }
    for (const std::string &task : job.hosts) {
      proto::Question question;
      question.mutable_reset()->set_prefix(std::string(kOwnPrefix));
      DTF_ASSIGN(std::vector<proto::State> state,
                 isOtherJob() ? job.client.list(task) : job.program.state);
      for (const proto::State &each : state)
        if (emptiesState && each.task() == task)
          question.mutable_reset()->add_keys(each.key());
      DTF_TRY(job.client.ask(task, question).status());
    }
    return {};
  }

  Status startMissingRounds() const {
    StateValues values;
    for (const proto::State &round : job.rounds) {
      DTF_ASSIGN(Values count, counterValue(firstRound));
      values.emplace_back(round, count);
    }
    return job.client.write(values, Over::Nothing);
  }

  /// A worker on which the chief's own steps run only serves.
  void listExpectedWorkers(proto::Orders &orders) const {
    for (const std::string &worker : job.workers)
      if (worker != job.self && job.options.others != SupervisorOptions::Others::MayStayAway &&
          (job.options.others == SupervisorOptions::Others::Started ||
           std::ranges::count(job.hosts, worker) == 0))
        orders.add_workers(worker);
  }

  Result<Prepared> announce(Prepared prepared) {
    DTF_TRY(startMissingRounds());
    bool goesOn = found.run() != 0 && !replaces && found.standing() != proto::Orders::ENDED &&
                  found.failure().empty();
    prepared.run = goesOn ? found.run() : uniqueNumber();
    bool isKept = prepared.generation == found.generation();

    proto::Orders orders;
    orders.set_generation(prepared.generation);
    orders.set_run(prepared.run);
    // So the first checkpoint has the state before any step.
    orders.set_pause(prepared.needsCheckpoint ? uniqueNumber() : 0);
    orders.set_registry(job.keepers.front());
    orders.mutable_terms()->insert(job.terms.begin(), job.terms.end());
    listExpectedWorkers(orders);
    orders.set_program(job.programName);
    orders.set_origin(origin ? origin->fingerprint() : isKept ? found.origin() : 0);
    if (archive) {
      orders.set_checkpoint_steps(job.options.checkpointSteps);
      orders.set_logdir(archive->location());
      orders.set_logdir_as_given(job.options.logdir);
      orders.set_base(latest ? latest->fingerprint() : isKept ? found.base() : 0);
      orders.set_origin(archive->origin());
      orders.set_serial(archive->serial());
    }
    // The task with the registry is last, since workers start once it has their orders.
    DTF_TRY(post(job.hosts, orders));
    DTF_TRY(roster.editRegistration(
        [&](proto::Registration &registration) { registration.set_run(prepared.run); }));
    if (prepared.savedAt)
      *prepared.savedAt->mutable_orders() = orders;
    return prepared;
  }

  const Job &job;
  Roster &roster;
  Archive *const archive;
  const bool isFirstAttempt, replaces;

  /// Those of the first keeper that has a generation.
  proto::Orders found;
  bool isWhole = false, isUntouched = true;
  std::optional<Checkpoint> latest, origin;
  /// Why there is no `latest`, although the folder has checkpoints.
  Status folderFault;
  int64_t firstRound = 0;
};

} // namespace

Result<Prepared> prepareAsChief(const Job &job, Roster &roster, Archive *archive,
                                bool isFirstAttempt) {
  return Chief(job, roster, archive, isFirstAttempt).prepare();
}

} // namespace dtf
