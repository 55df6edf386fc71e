#include "Coordinator.h"

#include "../KernelLibrary.h"
#include "../Kernels/Control/StepSequencer.h"

namespace dtf {

void Coordinator::run(Client &client, uint64_t request, uint64_t handle, Values feeds,
                      const RunOptions &options, const Step::Callback &done) {
  Runner::Scope scope;
  Result<std::shared_ptr<LoadedEntry>> entry = client.find(handle);
  Status status =
      entry.ok() && !options.onlyPrepares ? (*entry)->checkFeeds(feeds) : entry.status();
  if (!status.ok())
    return done(status, {});
  auto run = std::make_shared<Run>(Run{*entry, std::move(feeds), {}, options, done, request});
  for (const LoadedEntry::Share &share : run->entry->shares) {
    Result<LinkPointer> link = peers.linkTo(share.task);
    if (!link.ok())
      return done(link.status(), {});
    run->links.push_back(*link);
  }
  run->options.steps = std::max<uint64_t>(options.steps, 1);
  Lock lock(mutex);
  runs[run->nextStep] = run;
  advance(run, std::move(lock));
}

Status Coordinator::install(Run &run) {
  LoadedEntry &entry = *run.entry;
  for (size_t i = 0; i < run.links.size(); ++i) {
    LoadedEntry::Share &share = entry.shares[i];
    // A link that closed before this run was listed has not failed it, and must not carry it.
    DTF_ASSIGN(LinkPointer link, peers.linkTo(share.task));
    if (link != run.links[i])
      return Status(StatusCode::Unavailable, peers.describe(share.task),
                    ": the connection was lost");
    if (share.installedOver.lock() == link)
      continue;
    uint64_t incarnation = link->greeting()->incarnation();
    if (entry.incarnations->try_emplace(share.task, incarnation).first->second != incarnation &&
        run.options.abortsAfterRestart)
      return Status(StatusCode::Aborted, peers.describe(share.task),
                    " has restarted, and has lost its state");
    DTF_ASSIGN(InstructionSet cpu, parseInstructionSet(link->greeting()->instruction_set()));
    DTF_TRY(chooseCode(entry.instructionSets, cpu).status().within(peers.describe(share.task)));
    proto::Message message;
    message.mutable_install()->set_session(entry.client);
    message.mutable_install()->set_hash(share.hash);
    link->send(std::move(message), std::span(&share.installation, 1));
    share.installedOver = link;
  }
  for (size_t i = 0; i < run.links.size(); ++i)
    if (const LoadedEntry::Share &share = entry.shares[i];
        share.hasParameters && share.providedOver.lock() != run.links[i])
      return Status(StatusCode::LacksParameters, peers.describe(share.task), " lacks its weights");
  return {};
}

void Coordinator::startShares(const Run &run) {
  const LoadedEntry &entry = *run.entry;
  for (size_t i = 0; i < run.links.size(); ++i) {
    proto::Message message;
    proto::Start &start = *message.mutable_start();
    start.set_step(run.nextStep);
    if (!run.flights.empty())
      start.set_follows(run.flights.back().step);
    start.set_session(entry.client);
    start.set_hash(entry.shares[i].hash);
    start.set_peer_timeout_seconds(run.options.peerTimeoutSeconds);
    if (run.options.firstStep || run.options.onNotes || run.options.journal || run.options.sequence)
      encodeNumbering(run.options, *start.mutable_numbering());
    run.links[i]->send(std::move(message));
  }
}

AnswerCallback Coordinator::noteParameters(Client &client, uint64_t handle, const std::string &task,
                                           AnswerCallback done) {
  Result<std::shared_ptr<LoadedEntry>> entry = client.find(handle);
  if (!entry.ok())
    return done;
  auto share = std::ranges::find((*entry)->shares, task, &LoadedEntry::Share::task);
  if (share == (*entry)->shares.end())
    return done;
  // The answer is about the program that was installed when the question went out.
  Lock lock(mutex);
  return [this, share = std::shared_ptr<LoadedEntry::Share>(*entry, &*share),
          link = share->installedOver, done = std::move(done)](Result<Answer> answer) {
    if (Lock held(mutex); answer.ok() && answer->fields.missing_parameters().empty())
      share->providedOver = link;
    done(std::move(answer));
  };
}

StepContext Coordinator::launch(const std::shared_ptr<Run> &run) {
  const Executable &own = *run->entry->ownShare;
  // Steps that follow one another share their work on the GPUs. Those that overlap each have
  // theirs.
  bool overlaps = own.stepsInFlight > 1;
  if (!run->devices && !own.devices.empty() && !overlaps)
    run->devices = std::make_shared<DeviceRuns>();
  RunOptions &options = run->options;
  StepContext context{options.firstStep,  options.replica, options.wantsSummaries,
                      options.wantsSpans, options.onNotes, options.steps > 1 && !overlaps,
                      run->devices};
  if (overlaps)
    context.sequencer = std::make_shared<StepSequencer>();
  if (!run->flights.empty())
    context.earlierSequencer = run->flights.back().sequencer;
  context.position = numStepsBegun++;
  context.journal = worker.journalFor(run->entry->client, options.journal);
  context.sequence =
      worker.beginInSequence(run->entry->client, options.sequence,
                             {run->nextStep, options.position++, options.maxCarriedBytes});
  run->flights.push_back({run->nextStep, run->links.size() + 1, context.sequencer});
  runs[run->nextStep = uniqueNumber()] = run;
  --options.steps;
  if (options.firstStep)
    ++*options.firstStep;
  return context;
}

void Coordinator::advance(const std::shared_ptr<Run> &run, Lock lock) {
  if (run->options.steps == 0 && run->flights.empty()) {
    runs.erase(run->nextStep);
    lock.unlock();
    Status outcome = run->failure.ok() ? run->entry->finishFetches(run->fetches) : run->failure;
    return run->done(outcome, outcome.ok() ? std::move(run->fetches) : Values());
  }
  const std::shared_ptr<const Executable> &own = run->entry->ownShare;
  size_t room = std::max<size_t>(own->stepsInFlight, 1);
  auto hasRoom = [&] { return run->options.steps > 0 && run->flights.size() < room; };
  // Nothing starts before every task is up, so that a missing one leaves no half-done step.
  while (hasRoom() && std::ranges::all_of(
                          run->links, [](const LinkPointer &link) { return link->greeting(); })) {
    uint64_t step = run->nextStep;
    if (Status status = install(*run); !status.ok())
      return fail(step, status, std::move(lock));
    if (run->options.onlyPrepares) {
      runs.erase(step);
      lock.unlock();
      return run->done({}, {});
    }
    startShares(*run);
    StepContext context = launch(run);
    bool isLast = run->options.steps == 0;
    bool goesOn = hasRoom();
    lock.unlock();
    worker.run(step, own, run->feeds, nullptr, run->options.peerTimeoutSeconds, std::move(context),
               [this, step, isLast](const Status &status, Values fetches) {
                 onDone(step, status, isLast ? std::move(fetches) : Values());
               });
    if (!goesOn)
      return;
    lock.lock();
  }
}

void Coordinator::onDone(uint64_t step, const Status &status, Values fetches) {
  Runner::Scope scope;
  Lock lock(mutex);
  if (!status.ok())
    return fail(step, status, std::move(lock));
  auto found = runs.find(step);
  if (found == runs.end())
    return;
  std::shared_ptr<Run> run = found->second;
  auto &flights = run->flights;
  auto *flight = std::ranges::find(flights, step, &Flight::step);
  if (flight == flights.end())
    return;
  if (!fetches.empty())
    run->fetches = std::move(fetches);
  if (--flight->sharesLeft > 0)
    return;
  runs.erase(found);
  while (!flights.empty() && flights.front().sharesLeft == 0) {
    flights.erase(flights.begin());
    run->stepBegan = Clock::now();
  }
  advance(run, std::move(lock));
}

void Coordinator::fail(uint64_t step, const Status &status, Lock lock) {
  auto found = runs.find(step);
  if (found == runs.end())
    return;
  std::shared_ptr<Run> run = found->second;
  run->failure = status;
  run->options.steps = 0;
  std::vector<uint64_t> cancelled;
  auto *first = std::ranges::find(run->flights, step, &Flight::step);
  for (const Flight &flight : std::span(first, run->flights.end()))
    if (runs.erase(flight.step) > 0)
      cancelled.push_back(flight.step);
  run->flights.erase(first, run->flights.end());
  bool ends = run->flights.empty();
  if (ends)
    runs.erase(run->nextStep);
  lock.unlock();
  for (uint64_t each : cancelled) {
    for (const LinkPointer &link : run->links) {
      proto::Message message;
      message.mutable_cancel()->set_step(each);
      link->sendUrgently(std::move(message));
    }
    worker.cancel(each, status);
  }
  if (ends)
    run->done(status, {});
}

void Coordinator::failWhere(absl::FunctionRef<Status(Run &)> verdict) {
  Runner::Scope scope;
  // A run moves to a new step whenever the lock is free, so each search starts afresh.
  while (true) {
    Lock lock(mutex);
    Status status;
    auto failed = std::find_if(runs.begin(), runs.end(), [&](const auto &entry) {
      status = verdict(*entry.second);
      return !status.ok();
    });
    if (failed == runs.end())
      return;
    const Run &run = *failed->second;
    fail(run.flights.empty() ? run.nextStep : run.flights.front().step, status, std::move(lock));
  }
}

void Coordinator::onRecord(const proto::Record &record) {
  Lock lock(mutex);
  auto found = runs.find(record.owner());
  auto take = found == runs.end() ? nullptr : found->second->options.onNotes;
  lock.unlock();
  if (take)
    take(record.notes());
}

void Coordinator::abandon(uint64_t client, uint64_t request) {
  failWhere([&](const Run &run) {
    return run.entry->client == client && run.request == request
               ? Status(StatusCode::Cancelled, "the run was stopped")
               : Status();
  });
}

void Coordinator::unload(Client &client, uint64_t handle) {
  Runner::Scope scope;
  // Its constants are freed once the lock is.
  Result<std::shared_ptr<LoadedEntry>> entry = client.find(handle);
  Lock lock(mutex);
  client.unload(handle);
}

void Coordinator::endSequence(Client &client, uint64_t sequence) {
  Runner::Scope scope;
  Lock lock(mutex);
  client.endSequence(sequence);
}

void Coordinator::dismiss(Client &client) {
  Runner::Scope scope;
  failWhere([&](const Run &run) {
    return run.entry->client == client.id ? Status(StatusCode::Cancelled, "the client has gone")
                                          : Status();
  });
  Lock lock(mutex);
  client.release();
}

void Coordinator::onGreeting() {
  Runner::Scope scope;
  std::vector<uint64_t> steps;
  {
    Lock lock(mutex);
    for (const auto &[step, run] : runs)
      steps.push_back(step);
  }
  for (uint64_t step : steps) {
    Lock lock(mutex);
    if (auto found = runs.find(step); found != runs.end())
      advance(std::shared_ptr(found->second), std::move(lock));
  }
}

void Coordinator::onLost(const LinkPointer &link, const Status &reason) {
  failWhere([&](const Run &run) {
    return std::ranges::find(run.links, link) != run.links.end() ? reason : Status();
  });
}

Status Coordinator::checkDeadline(Run &run, std::vector<std::function<void()>> &notices) {
  const RunOptions &options = run.options;
  double elapsed = secondsSince(run.stepBegan);
  std::vector<std::string> absent;
  for (size_t i = 0; i < run.links.size() && run.flights.empty(); ++i) {
    if (run.links[i]->greeting())
      continue;
    if (elapsed > options.peerTimeoutSeconds)
      return peers.unreachable(run.entry->shares[i].task, options.peerTimeoutSeconds);
    absent.push_back(peers.describeAwaited(run.entry->shares[i].task));
  }
  std::string waiting = absent.empty() ? "" : "waiting for " + strJoin(absent, ", ", 4);
  if (options.timeoutSeconds > 0 && elapsed > options.timeoutSeconds)
    return Status(StatusCode::DeadlineExceeded, "the step exceeded its timeout of ",
                  options.timeoutSeconds, " s", absent.empty() ? "" : " " + waiting);
  if (!absent.empty() && elapsed > kNoticeSeconds && options.notify &&
      !std::exchange(run.hasNotified, true))
    notices.emplace_back(std::bind_front(options.notify, waiting));
  return {};
}

bool Coordinator::checkDeadlines() {
  // A client may well answer a notice by cancelling its run.
  std::vector<std::function<void()>> notices;
  failWhere([&](Run &run) { return checkDeadline(run, notices); });
  for (const std::function<void()> &notify : notices)
    notify();
  Lock lock(mutex);
  return !runs.empty();
}

} // namespace dtf
