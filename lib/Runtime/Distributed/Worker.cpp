#include "Worker.h"

#include "../Kernels/Control/StepSequencer.h"

#include "../Transport/Framing.h"

namespace dtf {

static constexpr size_t kFailedStepsKept = 4096;
/// Tensors wait this long for their step. If it has not started by then, its caller has gone.
static constexpr double kUnclaimedSeconds = 600;

Worker::Running *Worker::findOrAdd(uint64_t id) {
  if (stopping || failedSteps.contains(id))
    return nullptr;
  Running &running = steps[id];
  if (!running.step)
    running.step = std::make_shared<Step>(id, pool, peers);
  return &running;
}

void Worker::bury(uint64_t id, const Status &reason) {
  if (!failedSteps.try_emplace(id, reason).second)
    return;
  failureOrder.push_back(id);
  if (failureOrder.size() > kFailedStepsKept) {
    failedSteps.erase(failureOrder.front());
    failureOrder.pop_front();
  }
}

void Worker::run(uint64_t id, const std::shared_ptr<const Executable> &executable, Values feeds,
                 const LinkPointer &caller, double peerTimeoutSeconds, StepContext context,
                 Step::Callback done) {
  std::unique_lock lock(mutex);
  Running *running = findOrAdd(id);
  if (!running) {
    Status reason = stopping ? Status(StatusCode::Unavailable, peers.describe(task), " is stopping")
                             : failedSteps[id];
    lock.unlock();
    done(reason, {});
    return;
  }
  if (running->executable) {
    lock.unlock();
    return done(invalidArgument("two tasks of the cluster are one process, which is ", task), {});
  }
  running->executable = executable;
  running->caller = caller;
  running->sequencer = context.sequencer;
  running->callerTask = caller ? caller->greeting()->task() : task;
  running->peerTimeoutSeconds = peerTimeoutSeconds;
  std::shared_ptr<Step> step = running->step;
  lock.unlock();
  if (context.onNotes)
    context.onNotes = [this, pass = std::move(context.onNotes)](proto::Notes &notes) {
      notes.set_task(task);
      pass(notes);
    };
  step->start(
      executable, std::move(feeds),
      [this, id, done = std::move(done)](const Status &status, Values fetches) {
        done(status, std::move(fetches));
        std::scoped_lock lock(mutex);
        steps.erase(id);
        if (!status.ok())
          bury(id, status);
        stepEnded.notify_all();
      },
      std::move(context));
}

void Worker::cancel(uint64_t id, const Status &reason) {
  std::unique_lock lock(mutex);
  bury(id, reason);
  auto found = steps.find(id);
  if (found == steps.end())
    return;
  std::shared_ptr<Step> step = found->second.step;
  if (!found->second.executable)
    steps.erase(found);
  lock.unlock();
  step->cancel(reason);
}

void Worker::onInstall(const LinkPointer &caller, const proto::Install &install,
                       const Values &payload) {
  Guest &guest = guests[install.session()];
  guest.caller = caller;
  proto::Installation installation;
  Status parsed = fromPayload(payload, installation);
  Result<std::shared_ptr<const Executable>> loaded =
      parsed.ok() ? Executable::load(installation.program(), installation.code(),
                                     targetFor(installation.name_space(), guest.resources))
                  : parsed;
  // This is a head start, while the weights come. A step prepares it too, and hears of any failure.
  if (loaded.ok())
    (*loaded)->prepare([](const Status &) {});
  guest.programs.insert_or_assign(install.hash(), std::move(loaded));
}

void Worker::onUninstall(const proto::Uninstall &uninstall) {
  if (auto guest = guests.find(uninstall.session()); guest != guests.end())
    guest->second.programs.erase(uninstall.hash());
}

static StepContext contextOf(const LinkPointer &caller, const proto::Start &start) {
  const proto::Numbering &numbering = start.numbering();
  StepContext context{numbering.has_step() ? std::optional(numbering.step()) : std::nullopt,
                      numbering.replica(), numbering.wants_summaries(), numbering.wants_spans()};
  if (context.wantsSummaries || context.wantsSpans || numbering.wants_notes())
    context.onNotes = recordOver(caller, start.step());
  return context;
}

Status Worker::lineUp(const proto::Start &start, StepContext &context) {
  context.sequencer = std::make_shared<StepSequencer>();
  std::scoped_lock lock(mutex);
  context.position = numStepsLinedUp++;
  if (!start.has_follows())
    return {};
  if (auto failed = failedSteps.find(start.follows()); failed != failedSteps.end())
    return failed->second;
  if (auto earlier = steps.find(start.follows()); earlier != steps.end())
    context.earlierSequencer = earlier->second.sequencer;
  return {};
}

void Worker::onStart(const LinkPointer &caller, const proto::Start &start) {
  auto report = [caller, id = start.step()](const Status &status, const Values &) {
    proto::Message message;
    message.mutable_done()->set_step(id);
    if (!status.ok())
      encodeStatus(status, *message.mutable_done()->mutable_error());
    caller->send(std::move(message));
  };
  Status status(StatusCode::Internal, "task ", task, " was not sent the program");
  if (auto guest = guests.find(start.session()); guest != guests.end()) {
    if (auto program = guest->second.programs.find(start.hash());
        program != guest->second.programs.end()) {
      StepContext context = contextOf(caller, start);
      const proto::Numbering &numbering = start.numbering();
      context.journal = journalFor(start.session(), numbering.journal());
      context.sequence =
          beginInSequence(start.session(), numbering.sequence(),
                          {start.step(), numbering.position(), numbering.max_carried_bytes()});
      status = program->second.status();
      if (status.ok() && (*program->second)->stepsInFlight > 0)
        status = lineUp(start, context);
      if (status.ok())
        return run(start.step(), *program->second, {}, caller, start.peer_timeout_seconds(),
                   std::move(context), report);
    }
  }
  cancel(start.step(), status);
  report(status, {});
}

void Worker::onData(const proto::Data &data, Values tensors) {
  std::unique_lock lock(mutex);
  Running *running = findOrAdd(data.step());
  if (!running)
    return;
  std::shared_ptr<Step> step = running->step;
  lock.unlock();
  step->deliver(data.channel(), tensors.empty() ? Tensor() : std::move(tensors[0]));
}

void Worker::onCredit(const proto::Credit &credit) {
  std::unique_lock lock(mutex);
  auto found = steps.find(credit.step());
  std::shared_ptr<Step> step = found == steps.end() ? nullptr : found->second.step;
  lock.unlock();
  if (step)
    step->onCredit(credit.channel(), credit.bytes());
}

void Worker::onRelease(const proto::Release &release) {
  guests.erase(release.session());
  store.forget(release.session());
}

void Worker::reportWaits(proto::Answer &answer) {
  std::vector<Running> all;
  {
    std::scoped_lock lock(mutex);
    for (const auto &[id, running] : steps)
      all.push_back(running);
  }
  for (const Running &running : all) {
    for (const auto &[node, what] : running.step->listWaits()) {
      proto::WaitReport &report = *answer.add_waits();
      report.set_caller(running.callerTask);
      report.set_node(node);
      report.set_waits_for(what);
      report.set_seconds(secondsSince(running.since));
    }
  }
}

void Worker::failWhere(absl::FunctionRef<Status(const Running &)> verdict) {
  std::vector<std::pair<uint64_t, Status>> failures;
  {
    std::scoped_lock lock(mutex);
    for (const auto &[id, running] : steps)
      if (Status status = verdict(running); !status.ok())
        failures.emplace_back(id, status);
  }
  for (const auto &[id, status] : failures)
    cancel(id, status);
}

void Worker::onLost(const LinkPointer &link, const std::string &peer, const Status &reason) {
  std::erase_if(guests, [&](const auto &entry) {
    if (entry.second.caller == link)
      store.forget(entry.first);
    return entry.second.caller == link;
  });
  failWhere([&](const Running &running) {
    bool needsPeer = running.executable && running.executable->peers.contains(peer);
    return running.caller == link || needsPeer ? reason : Status();
  });
}

bool Worker::checkDeadlines() {
  bool anyRunning = false;
  failWhere([&](const Running &running) {
    if (!running.executable)
      return secondsSince(running.since) > kUnclaimedSeconds
                 ? Status(StatusCode::Aborted, "the step never started")
                 : Status();
    anyRunning = true;
    for (const std::string &peer : running.executable->peers)
      if (secondsSince(running.since) > running.peerTimeoutSeconds && peers.isAwaited(peer))
        return peers.unreachable(peer, running.peerTimeoutSeconds).within("from task ", task);
    return Status();
  });
  return anyRunning;
}

void Worker::stop() {
  {
    std::scoped_lock lock(mutex);
    stopping = true;
  }
  failWhere([&](const Running &) {
    return Status(StatusCode::Unavailable, peers.describe(task), " is stopping");
  });
  std::unique_lock lock(mutex);
  stepEnded.wait(lock, [&] { return steps.empty(); });
}

} // namespace dtf
