#include "Coordinator.h"

#include "../KernelLibrary.h"

namespace dtf {

void Coordinator::run(Client &client, uint64_t request, uint64_t handle, Values feeds,
                      const RunOptions &options, const Step::Callback &done) {
  Runner::Scope scope;
  Result<std::shared_ptr<LoadedEntry>> entry = client.find(handle);
  if (Status status = entry.ok() ? (*entry)->checkFeeds(feeds) : entry.status(); !status.ok())
    return done(status, {});
  auto run = std::make_shared<Run>(Run{*entry, std::move(feeds), {}, options, done, request});
  for (const LoadedEntry::Share &share : run->entry->shares) {
    Result<LinkPointer> link = peers.linkTo(share.task);
    if (!link.ok())
      return done(link.status(), {});
    run->links.push_back(*link);
  }
  beginStep(std::move(run), Lock(mutex));
}

void Coordinator::beginStep(std::shared_ptr<Run> run, Lock lock) {
  uint64_t step = uniqueNumber();
  run->stepBegan = Clock::now();
  run->fetches.clear();
  runs[step] = std::move(run);
  startIfTasksAreUp(step, std::move(lock));
}

Status Coordinator::sendShares(uint64_t step, Run &run) {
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
  for (size_t i = 0; i < run.links.size(); ++i) {
    proto::Message message;
    proto::Start &start = *message.mutable_start();
    start.set_step(step);
    start.set_session(entry.client);
    start.set_hash(entry.shares[i].hash);
    start.set_peer_timeout_seconds(run.options.peerTimeoutSeconds);
    if (run.options.firstStep || run.options.onNotes)
      encodeNumbering(run.options, *start.mutable_numbering());
    run.links[i]->send(std::move(message));
  }
  return {};
}

void Coordinator::startIfTasksAreUp(uint64_t step, Lock lock) {
  auto found = runs.find(step);
  if (found == runs.end())
    return;
  std::shared_ptr<Run> run = found->second;
  // Nothing starts before every task is up, so that a missing one leaves no half-done step.
  if (run->sharesLeft > 0 ||
      !std::ranges::all_of(run->links, [](const LinkPointer &link) { return link->greeting(); }))
    return;
  if (Status status = sendShares(step, *run); !status.ok())
    return fail(step, status, std::move(lock));
  run->sharesLeft = run->links.size() + 1;
  if (!run->devices && !run->entry->ownShare->devices.empty())
    run->devices = std::make_shared<DeviceRuns>();
  const RunOptions &options = run->options;
  StepContext context{options.firstStep,  options.replica, options.wantsSummaries,
                      options.wantsSpans, options.onNotes, options.steps > 1,
                      run->devices};
  lock.unlock();
  worker.run(step, run->entry->ownShare, run->feeds, nullptr, run->options.peerTimeoutSeconds,
             std::move(context), [this, step](const Status &status, Values fetches) {
               onDone(step, status, std::move(fetches));
             });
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
  if (!fetches.empty())
    run->fetches = std::move(fetches);
  if (--run->sharesLeft > 0)
    return;
  runs.erase(found);
  if (run->options.steps > 1) {
    --run->options.steps;
    if (run->options.firstStep)
      ++*run->options.firstStep;
    return beginStep(std::move(run), std::move(lock));
  }
  lock.unlock();
  run->done({}, std::move(run->fetches));
}

void Coordinator::fail(uint64_t step, const Status &status, Lock lock) {
  auto node = runs.extract(step);
  lock.unlock();
  if (!node)
    return;
  Run &run = *node.mapped();
  if (run.sharesLeft > 0) {
    for (const LinkPointer &link : run.links) {
      proto::Message message;
      message.mutable_cancel()->set_step(step);
      link->sendUrgently(std::move(message));
    }
    worker.cancel(step, status);
  }
  run.done(status, {});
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
    fail(failed->first, status, std::move(lock));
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
  for (uint64_t step : steps)
    startIfTasksAreUp(step, Lock(mutex));
}

void Coordinator::onLost(const LinkPointer &link, const Status &reason) {
  failWhere([&](const Run &run) {
    return std::ranges::find(run.links, link) != run.links.end() ? reason : Status();
  });
}

Status Coordinator::checkDeadline(Run &run) {
  const RunOptions &options = run.options;
  double elapsed = secondsSince(run.stepBegan);
  std::vector<std::string> absent;
  for (size_t i = 0; i < run.links.size() && run.sharesLeft == 0; ++i) {
    if (run.links[i]->greeting())
      continue;
    if (elapsed > options.peerTimeoutSeconds)
      return peers.unreachable(run.entry->shares[i].task, options.peerTimeoutSeconds);
    absent.push_back(peers.describeAwaited(run.entry->shares[i].task));
  }
  std::string waiting = "waiting for " + strJoin(absent, ", ", 4);
  if (options.timeoutSeconds > 0 && elapsed > options.timeoutSeconds)
    return Status(StatusCode::DeadlineExceeded, "the step exceeded its timeout of ",
                  options.timeoutSeconds, " s", absent.empty() ? "" : " " + waiting);
  if (!absent.empty() && elapsed > kNoticeSeconds && options.notify &&
      !std::exchange(run.hasNotified, true))
    options.notify(waiting);
  return {};
}

bool Coordinator::checkDeadlines() {
  failWhere([&](Run &run) { return checkDeadline(run); });
  Lock lock(mutex);
  return !runs.empty();
}

} // namespace dtf
