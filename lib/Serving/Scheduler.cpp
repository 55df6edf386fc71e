#include "Scheduler.h"

#include "Deployment.h"

#include <malloc.h>

namespace dtf::serving {

/// While there are jobs, their deadlines and clients are looked at so often.
static constexpr std::chrono::milliseconds kBusyInterval{10};
static constexpr std::chrono::milliseconds kIdleInterval{200};
static constexpr std::chrono::seconds kTrimInterval{5};

static Status stopping() { return Status(StatusCode::Unavailable, "the server is stopping"); }

Scheduler::Scheduler(const Limits &limits, Metrics &metrics)
    : limits(limits), metrics(metrics), housekeeper([this] { keepHouse(); }) {}

Status Scheduler::submit(const JobPointer &job) {
  Lock lock(mutex);
  job->model = sequences.modelFor(job->model, job->request);
  lock.unlock();
  DTF_TRY(job->model->admit(job->request));
  job->joinableRows = job->model->joinableRowsOf(job->request);

  lock.lock();
  DTF_TRY(objectionTo(*job));
  if (queue.size() >= limits.queuedRequests)
    return Status(StatusCode::ResourceExhausted, "the queue is full, with ", queue.size(),
                  " requests; try later");
  queue.push_back(job);
  findWorker();
  if (std::exchange(isHousekeeperAsleep, false))
    hasChores.notify_one();
  return {};
}

void Scheduler::stop() {
  Lock lock(mutex);
  if (std::exchange(isStopping, true))
    return;
  hasWork.notify_all();
  hasChores.notify_one();
  lock.unlock();
  housekeeper.join();
  for (std::thread &worker : workers)
    worker.join();
}

void Scheduler::report(Metrics::Gauges &gauges) const {
  Lock lock(mutex);
  gauges.queued = queue.size();
  gauges.sequences = sequences.size();
}

size_t Scheduler::stepsAtOnce(const Model &model) const {
  if (limits.concurrentSteps > 0)
    return limits.concurrentSteps;
  // Each task has a step to work on, and the next is on its way. More would only make the batches
  // smaller, but requests that cannot be joined need a step for each core.
  size_t forTasks = 2 * model.numTasks;
  return model.keepsRowsApart ? forTasks : std::max<size_t>(forTasks, numCores);
}

Status Scheduler::objectionTo(const Job &job) const {
  if (isStopping)
    return stopping();
  if (secondsSince(job.arrival) > job.timeoutSeconds)
    return Status(StatusCode::DeadlineExceeded, "the request has exceeded its timeout of ",
                  job.timeoutSeconds, " s");
  if (job.isAbandoned.stop_requested())
    return Status(StatusCode::Cancelled, "the client has gone");
  return job.model->deployment.health();
}

Scheduler::Place Scheduler::findRunnable() {
  // An earlier request of a sequence is passed over for the same reasons as a later one.
  return std::ranges::find_if(queue, [&](const JobPointer &job) {
    return running.size() < stepsAtOnce(*job->model) &&
           !sequences.isBlocked(*job->model, job->request);
  });
}

void Scheduler::findWorker() {
  if (isStopping || findRunnable() == queue.end())
    return;
  if (numIdle > 0)
    hasWork.notify_one();
  else if (workers.size() <= running.size())
    workers.emplace_back([this] { work(); });
}

Status Scheduler::gather(Place first, Batch &batch) {
  const Job *leader = first->get();
  DTF_TRY(objectionTo(*leader));
  batch.model = leader->model;
  if (!leader->request.sequence.empty()) {
    DTF_ASSIGN(batch.sequence, sequences.enter(leader->model, leader->request));
    batch.model = batch.sequence->model;
  }
  // If one step took all that waits, the others would have nothing, and a pipeline would idle.
  size_t outstanding = queue.size(), steps = stepsAtOnce(*batch.model);
  for (const Batch &other : running)
    outstanding += other.jobs.size();
  size_t share = (outstanding + steps - 1) / steps;

  batch.jobs.push_back(std::move(*first));
  int64_t rows = leader->joinableRows;
  auto next = queue.erase(first);
  while (rows > 0 && rows < limits.batchRows && batch.jobs.size() < share && next != queue.end()) {
    const Job &other = **next;
    if (other.model != batch.model || other.joinableRows == 0 ||
        rows + other.joinableRows > limits.batchRows ||
        !batch.model->canJoin(leader->request, other.request)) {
      ++next;
      continue;
    }
    rows += other.joinableRows;
    batch.jobs.push_back(std::move(*next));
    next = queue.erase(next);
  }
  return {};
}

bool Scheduler::answer(const JobPointer &job, Result<Outputs> outcome, Answers &answers) {
  if (std::exchange(job->isAnswered, true))
    return false;
  answers.emplace_back(job, std::move(outcome));
  return true;
}

void Scheduler::deliver(Answers &answers) {
  for (auto &[job, outcome] : std::exchange(answers, {}))
    job->done(job, std::move(outcome));
}

void Scheduler::failFollowers(const Job &failed, Place from, Answers &answers) {
  while (!failed.request.sequence.empty() && from != queue.end()) {
    const Job &job = **from;
    if (job.request.sequence != failed.request.sequence ||
        job.model->names != failed.model->names) {
      ++from;
      continue;
    }
    if (job.request.startsSequence)
      return;
    answer(*from, Status(StatusCode::Aborted, "an earlier request of the sequence has failed"),
           answers);
    from = queue.erase(from);
  }
}

Scheduler::Place Scheduler::failQueued(Place job, const Status &cause, Answers &answers) {
  answer(*job, cause, answers);
  failFollowers(**job, std::next(job), answers);
  return queue.erase(job);
}

void Scheduler::settleSequence(const Batch &batch, bool hasAdvanced, bool isHeard,
                               Answers &answers) {
  const Job &job = *batch.jobs.front();
  // A client that was told of a failure would repeat a step that has been taken.
  bool goesOn = hasAdvanced ? isHeard && !job.request.endsSequence : !job.request.startsSequence;
  sequences.leave(*batch.model, job.request, goesOn);
  if (!hasAdvanced || !isHeard)
    failFollowers(job, queue.begin(), answers);
}

Result<std::vector<Outputs>> Scheduler::takeStep(Batch &batch, std::span<const JobPointer> jobs) {
  auto step = std::make_shared<Step>(*batch.model, limits.sequenceBytes);
  Lock lock(mutex);
  if (std::ranges::all_of(jobs, &Job::isAnswered))
    return Status(StatusCode::Cancelled, "nobody waits for the step");
  batch.step = step;
  batch.served = jobs;
  lock.unlock();
  std::vector<const InferRequest *> requests;
  for (const JobPointer &job : jobs)
    requests.push_back(&job->request);
  Clock::time_point start = Clock::now();
  auto results = step->run(requests, batch.sequence ? &batch.sequence->state : nullptr);
  metrics.countStep(batch.model->names.front(), secondsSince(start), jobs.size());
  return results;
}

void Scheduler::run(Batch &batch, std::span<const JobPointer> jobs) {
  Result<std::vector<Outputs>> results = orEmbeddingError([&] { return takeStep(batch, jobs); });
  Status lost = results.ok() ? Status() : batch.model->deployment.probe();
  // One client's bad input must not fail the others, nor show in their errors.
  if (!results.ok() && lost.ok() && jobs.size() > 1) {
    for (const JobPointer &job : jobs)
      run(batch, {&job, 1});
    return;
  }
  Answers answers;
  Lock lock(mutex);
  // Its results are freed once the lock is.
  std::shared_ptr<Step> step = std::move(batch.step);
  bool isHeard = false;
  for (size_t index = 0; index < jobs.size(); ++index) {
    Result<Outputs> outcome = lost.ok() ? results.status() : lost;
    if (results.ok())
      outcome = std::move((*results)[index]);
    isHeard = answer(jobs[index], std::move(outcome), answers);
  }
  if (batch.sequence)
    settleSequence(batch, results.ok(), isHeard, answers);
  lock.unlock();
  deliver(answers);
}

void Scheduler::work() {
  pthread_setname_np(pthread_self(), "dtf-steps");
  Answers answers;
  for (Lock lock(mutex); !isStopping;) {
    auto first = findRunnable();
    if (first == queue.end()) {
      ++numIdle;
      hasWork.wait(lock);
      --numIdle;
      continue;
    }
    Batch taken;
    if (Status status = gather(first, taken); !status.ok()) {
      failQueued(first, status, answers);
      lock.unlock();
      deliver(answers);
      lock.lock();
      continue;
    }
    auto batch = running.insert(running.end(), std::move(taken));
    findWorker();
    lock.unlock();
    for (const JobPointer &job : batch->jobs)
      metrics.countWait(batch->model->names.front(), secondsSince(job->arrival));
    run(*batch, batch->jobs);
    lock.lock();
    running.erase(batch);
  }
}

void Scheduler::keepHouse() {
  Clock::time_point lastExpiry, quietSince = Clock::now();
  Lock lock(mutex);
  for (bool isLastRound = false; !isLastRound;) {
    isHousekeeperAsleep = queue.empty() && running.empty();
    if (isHousekeeperAsleep && !isStopping)
      hasChores.wait_for(lock, kIdleInterval);
    hasChores.wait_for(lock, kBusyInterval, [&] { return isStopping; });
    isLastRound = isStopping;

    Answers answers;
    for (auto job = queue.begin(); job != queue.end();) {
      Status objection = objectionTo(**job);
      job = objection.ok() ? std::next(job) : failQueued(job, objection, answers);
    }
    std::vector<std::shared_ptr<Step>> unwanted;
    for (Batch &batch : running) {
      for (const JobPointer &job : batch.jobs)
        if (Status objection = job->isAnswered ? Status() : objectionTo(*job); !objection.ok())
          answer(job, objection, answers);
      if (batch.step && std::ranges::all_of(batch.served, &Job::isAnswered))
        unwanted.push_back(std::move(batch.step));
    }
    if (Clock::now() - lastExpiry >= kIdleInterval) {
      sequences.expire();
      lastExpiry = Clock::now();
    }
    bool isQuiet = isHousekeeperAsleep;
    lock.unlock();
    // malloc would keep what a burst of large requests has taken. A busy server needs it again.
    if (!isQuiet || Clock::now() - quietSince >= kTrimInterval) {
      if (isQuiet)
        malloc_trim(0);
      quietSince = Clock::now();
    }
    for (const std::shared_ptr<Step> &step : std::exchange(unwanted, {}))
      step->cancel();
    deliver(answers);
    lock.lock();
  }
}

} // namespace dtf::serving
