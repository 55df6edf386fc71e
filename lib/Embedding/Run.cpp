#include "Handles.h"
#include "Loans.h"

#include "dtf/Formats/TensorConversion.h"
#include "dtf/Support/TensorNames.h"

#include <ranges>

using namespace dtf;

namespace {

/// A notice may be on its way when the step ends, and must not reach the caller after that.
struct Listener {
  std::mutex mutex;
  std::function<void(const std::string &)> hear;
};

template <typename Named>
TensorNames namesOf(const std::vector<Named> &ports) {
  return TensorNames(std::views::transform(ports, &Named::name));
}

template <typename Named>
Result<size_t> indexOf(const std::vector<Named> &ports, const TensorNames &positions,
                       const char *role, const char *name) {
  if (std::optional<size_t> index = positions.find(name))
    return *index;
  std::vector<std::string> names;
  for (const Named &port : ports)
    names.push_back(port.name);
  return Status(StatusCode::NotFound, "the entry has no ", role, " '", name, "'",
                names.empty() ? "" : "; it has " + strJoin(names, ", ", 8));
}

Shape withoutSteps(const Tensor &stack) { return {stack.shape().begin() + 1, stack.shape().end()}; }

/// Copies the fetch of one step to its place in `stack`, which the first step allocates.
Status addToStack(Tensor &stack, const Tensor &fetch, int64_t step, int64_t steps) {
  if (step == 0) {
    Shape shape = fetch.shape();
    shape.insert(shape.begin(), steps);
    DTF_ASSIGN(stack, Tensor::allocate(fetch.type(), shape));
  }
  if (fetch.shape() != withoutSteps(stack))
    return invalidArgument("one step gives ", formatShape(withoutSteps(stack)), " and another ",
                           formatShape(fetch.shape()), ", which cannot be stacked");
  copyElements(fetch.type(), stack.data() + (step * fetch.byteSize()), fetch.data(), fetch.size());
  return {};
}

Result<Tensor> copyOf(const Tensor &tensor) {
  return Tensor::fromBytes(tensor.type(), tensor.shape(), tensor.bytes());
}

} // namespace

struct dtf_buffer {
  Tensor tensor;
};

struct dtf_run : capi::Handle {
  explicit dtf_run(std::shared_ptr<const capi::LoadedEntry> loaded)
      : entry(std::move(loaded)), given(entry->client->patience), feeds(entry->feeds.size()),
        strings(entry->fetches.size()) {
    given.progress = entry->progress;
    options.addInteger("steps=N", "", 1, INT64_MAX, [this](int64_t count) { given.steps = count; });
    options.add("stacked", "", isStacked);
    options.addSeconds("timeout=SECONDS", "", given.timeoutSeconds);
    options.addSeconds("peer-timeout=SECONDS", "", given.peerTimeoutSeconds);
    options.add("sequence-memory=BYTES", "", [this](const std::string &text) -> Status {
      DTF_ASSIGN(given.maxCarriedBytes, parseByteCount(text));
      return {};
    });
    options.addInteger("first-step=N", "", 0, INT64_MAX,
                       [this](int64_t step) { given.firstStep = step; });
    options.addInteger("replica=N", "", 0, INT32_MAX,
                       [this](int64_t index) { given.replica = static_cast<uint32_t>(index); });
  }

  Status checkFeed(size_t index, const Tensor &value) const {
    auto [name, type] = entry->feeds[index];
    if (value.type() == ElementType::None)
      return invalidArgument("no value is fed for '", name, "' (", type.str(), ")");
    if (isStacked)
      type.dims.insert(type.dims.begin(), static_cast<int64_t>(given.steps));
    if (!type.admits(value.shape()))
      return invalidArgument("feed '", name, "' must be ", type.str(), ", but is ",
                             value.tensorType().str());
    return {};
  }

  /// Steps that are under way, from `begin` to `finish`.
  class Execution {
  public:
    explicit Execution(dtf_run &run) : run(run), now(run.given) {
      now.stop = run.stopSource().get_token();
      if (!run.notify)
        return;
      listener = std::make_shared<Listener>();
      listener->hear = run.notify;
      now.notify = [listener = listener](const std::string &text) {
        std::scoped_lock lock(listener->mutex);
        if (listener->hear)
          listener->hear(text);
      };
    }
    Execution(const Execution &) = delete;

    ~Execution() {
      if (pending) {
        run.stopSource().request_stop();
        std::ignore = pending->finish();
        pending.reset();
      }
      first.reset();
      stopNotices();
      if (wasAccepted)
        run.forgetStop(now);
      if (sequence)
        sequence->isRunning = false;
      for (size_t index : std::exchange(run.lent, {}))
        run.feeds[index] = Tensor();
      run.loans.awaitReturn();
    }

    void begin(dtf_sequence *wanted, bool mustNotBlock) {
      asked = wanted;
      now.mustNotBlock = mustNotBlock;
      if (Status status = beginFirstStep(wanted); !status.ok())
        first = status;
      now.mustNotBlock = false;
    }

    bool isIn(const dtf_sequence *wanted) const { return wanted == asked; }

    void stopNotices() const {
      if (!listener)
        return;
      std::scoped_lock lock(listener->mutex);
      listener->hear = nullptr;
    }

    /// After a failure, a kernel may still be reading a loan, which `finish` waits for.
    bool endsWithin(double seconds) {
      if (first)
        return first->ok();
      if (steps > 1 || !pending->endsWithin(seconds))
        return false;
      first = std::exchange(pending, nullptr)->finish();
      return first->ok();
    }

    Result<Values> finish() {
      Values outcome(run.entry->fetches.size());
      for (int64_t step = 0; step < steps; ++step) {
        if (step > 0)
          DTF_TRY(beginStep(step));
        DTF_ASSIGN(Values fetches, first ? *std::exchange(first, std::nullopt)
                                         : std::exchange(pending, nullptr)->finish());
        if (sequence)
          ++sequence->position;
        for (size_t i = 0; run.isStacked && i < fetches.size(); ++i)
          DTF_TRY(addToStack(outcome[i], fetches[i], step, steps)
                      .within("fetch '", run.entry->fetches[i].name, "'"));
        if (!run.isStacked)
          outcome = std::move(fetches);
        if (now.firstStep)
          ++*now.firstStep;
      }
      for (Tensor &result : outcome)
        if (run.loans.isBorrowed(result)) {
          DTF_ASSIGN(result, copyOf(result));
        }
      return outcome;
    }

  private:
    Status beginFirstStep(dtf_sequence *wanted) {
      if (!wanted && run.entry->carriesState)
        wanted = &ownSequence.emplace(run.entry);
      if (wanted)
        DTF_TRY(enter(*wanted));
      for (size_t i = 0; i < run.feeds.size(); ++i)
        DTF_TRY(run.checkFeed(i, run.feeds[i]));
      wasAccepted = true;
      // A sequence goes step by step, so that it is known how far it has come.
      steps = static_cast<int64_t>(run.isStacked || sequence ? std::exchange(now.steps, 1) : 1);
      return beginStep(0);
    }

    Status enter(dtf_sequence &wanted) {
      if (wanted.entry != run.entry)
        return invalidArgument("the sequence belongs to another entry");
      if (!run.entry->carriesState)
        return Status(StatusCode::FailedPrecondition,
                      "the entry carries no state; compile it with the option 'carry'");
      if (wanted.isRunning.exchange(true))
        return Status(StatusCode::FailedPrecondition,
                      "the sequence is in a step already; each thread needs a sequence of its own");
      sequence = &wanted;
      return {};
    }

    Status beginStep(int64_t step) {
      if (now.stop.stop_requested())
        return Status(StatusCode::Cancelled, "the run was cancelled");
      Values own = run.feeds;
      for (Tensor &stack : run.isStacked ? std::span<Tensor>(own) : std::span<Tensor>())
        stack = stack.reshaped(withoutSteps(stack), step * (stack.size() / steps));
      if (sequence) {
        now.sequence = sequence->id;
        now.position = sequence->position;
      }
      pending = run.entry->client->session->begin(run.entry->handle, std::move(own), now);
      return {};
    }

    dtf_run &run;
    RunOptions now;
    std::shared_ptr<Listener> listener;
    std::optional<dtf_sequence> ownSequence;
    dtf_sequence *asked = nullptr, *sequence = nullptr;
    /// A call that is refused leaves a cancellation for the next.
    bool wasAccepted = false;
    int64_t steps = 1;
    std::unique_ptr<PendingRun> pending;
    std::optional<Result<Values>> first;
  };

  Status feed(const char *name, const dtf_tensor &value, bool isLent) {
    DTF_TRY(checkIdle());
    DTF_ASSIGN(size_t index, indexOf(entry->feeds, feedNames, "feed", name));
    ElementType type = entry->feeds[index].type.element;
    // A failure must not leave the old value to be taken for the new.
    feeds[index] = Tensor();
    std::erase(lent, index);
    // A timeout does not wait for a kernel that is running, which a loan would have to.
    std::optional<Tensor> own = isLent && entry->mayBorrowFeeds && given.timeoutSeconds == 0
                                    ? loans.borrow(value, type)
                                    : std::nullopt;
    if (!own) {
      DTF_ASSIGN(own, copyFromC(value).within("feed '", name, "'"));
    }
    DTF_TRY(checkFeed(index, *own));
    DTF_ASSIGN(feeds[index], convertElements(*own, type).within("feed '", name, "'"));
    if (isLent)
      lent.push_back(index);
    return {};
  }

  Status checkIdle() const {
    return execution ? Status(StatusCode::FailedPrecondition, "the run has begun; execute it first")
                     : Status();
  }

  /// The one that is under way, or else a new one. `sequence` may be null.
  Execution &begun(dtf_sequence *sequence, bool mustNotBlock) {
    if (!execution) {
      results.reset();
      auto fresh = std::make_unique<Execution>(*this);
      fresh->begin(sequence, mustNotBlock);
      execution = std::move(fresh);
    }
    return *execution;
  }

  Status execute(dtf_sequence *sequence) {
    if (!begun(sequence, /*mustNotBlock=*/false).isIn(sequence))
      return Status(StatusCode::FailedPrecondition, "the run has begun in another sequence");
    DTF_ASSIGN(results, std::exchange(execution, nullptr)->finish());
    if (given.firstStep)
      *given.firstStep += given.steps;
    return {};
  }

  Status prepare() {
    DTF_TRY(checkIdle());
    RunOptions now = given;
    now.onlyPrepares = true;
    now.stop = stopSource().get_token();
    Status outcome = entry->client->session->run(entry->handle, {}, now).status();
    forgetStop(now);
    return outcome;
  }

  /// A cancellation counts for one call.
  void forgetStop(const RunOptions &ended) {
    if (!ended.stop.stop_requested())
      return;
    std::scoped_lock lock(stopMutex);
    stop = {};
  }

  Result<size_t> findResult(const char *name) const {
    if (!results)
      return Status(StatusCode::FailedPrecondition,
                    "the run has not succeeded, so it has no results");
    DTF_ASSIGN(size_t index, indexOf(entry->fetches, fetchNames, "fetch", name));
    if ((*results)[index].type() == ElementType::None)
      return Status(StatusCode::FailedPrecondition, "fetch '", name, "' has been taken");
    return index;
  }

  Result<const WholeVariable *> findVariable(const char *name) {
    if (!variableNames)
      variableNames = namesOf(entry->variables);
    DTF_ASSIGN(size_t index, indexOf(entry->variables, *variableNames, "variable", name));
    return &entry->variables[index];
  }

  StateClient state() const { return {*entry->client->session, entry->client->space, given}; }

  std::stop_source stopSource() {
    std::scoped_lock lock(stopMutex);
    return stop;
  }

  const std::shared_ptr<const capi::LoadedEntry> entry;
  const TensorNames feedNames = namesOf(entry->feeds), fetchNames = namesOf(entry->fetches);
  std::optional<TensorNames> variableNames;
  RunOptions given;
  /// Feeds and fetches have one more axis in front, along which the steps lie.
  bool isStacked = false;
  std::function<void(const std::string &)> notify;
  Values feeds;
  /// The feeds that are for one execution only.
  std::vector<size_t> lent;
  capi::Loans loans;
  std::optional<Values> results;
  /// For the views of each fetch.
  std::vector<std::vector<dtf_string>> strings;
  Tensor lastRead;
  std::vector<dtf_string> lastReadStrings;
  std::mutex stopMutex;
  std::stop_source stop;
  /// It goes first, since it uses all else.
  std::unique_ptr<Execution> execution;
};

dtf_run *dtf_run_create(const dtf_entry *entry) {
  return entry->loaded ? createForC<dtf_run>(entry->loaded) : nullptr;
}

void dtf_run_destroy(dtf_run *run) { delete run; }

const char *dtf_run_error(const dtf_run *run) { return run->error.c_str(); }

int dtf_run_set(dtf_run *run, const char *option, const char *value) {
  return run->set(option, value, /*isTooLate=*/run->execution != nullptr);
}

void dtf_run_on_notice(dtf_run *run, void (*callback)(void *, const char *), void *user) {
  run->notify = nullptr;
  if (run->execution)
    run->execution->stopNotices();
  if (callback)
    run->notify = [callback, user](const std::string &text) { callback(user, text.c_str()); };
}

int dtf_run_feed(dtf_run *run, const char *name, const dtf_tensor *value) {
  return runForC(run->error, [&] { return run->feed(name, *value, /*isLent=*/false); });
}

int dtf_run_lend(dtf_run *run, const char *name, const dtf_tensor *value) {
  return runForC(run->error, [&] { return run->feed(name, *value, /*isLent=*/true); });
}

int dtf_run_prepare(dtf_run *run) {
  return runForC(run->error, [&] { return run->prepare(); });
}

int dtf_run_execute(dtf_run *run) { return dtf_run_execute_in(run, nullptr); }

int dtf_run_begin(dtf_run *run, dtf_sequence *sequence, double seconds) {
  bool isOver = false;
  runForC(run->error, [&] {
    isOver = run->begun(sequence, /*mustNotBlock=*/true).endsWithin(seconds);
    return Status();
  });
  return isOver;
}

dtf_sequence *dtf_sequence_create(const dtf_entry *entry) {
  return entry->loaded ? createForC<dtf_sequence>(entry->loaded) : nullptr;
}

void dtf_sequence_destroy(dtf_sequence *sequence) { delete sequence; }

int dtf_run_execute_in(dtf_run *run, dtf_sequence *sequence) {
  return runForC(run->error, [&] { return run->execute(sequence); });
}

void dtf_run_cancel(dtf_run *run) { run->stopSource().request_stop(); }

int dtf_run_fetch(dtf_run *run, const char *name, dtf_tensor *view) {
  return runForC(run->error, [&]() -> Status {
    DTF_ASSIGN(size_t index, run->findResult(name));
    *view = viewForC((*run->results)[index], run->strings[index]);
    return {};
  });
}

int dtf_run_fetch_into(dtf_run *run, const char *name, void *buffer, size_t bytes) {
  return runForC(run->error, [&]() -> Status {
    DTF_ASSIGN(size_t index, run->findResult(name));
    const Tensor &result = (*run->results)[index];
    if (!isPlain(result.type()) || result.byteSize() != bytes)
      return invalidArgument("fetch '", name, "' is ", result.tensorType().str(),
                             ", which a buffer of ", bytes, " bytes does not fit");
    result.bytes().copy(static_cast<char *>(buffer), bytes);
    return {};
  });
}

void dtf_buffer_destroy(dtf_buffer *buffer) { delete buffer; }

int dtf_run_take(dtf_run *run, const char *name, dtf_tensor *view, dtf_buffer **buffer) {
  return runForC(run->error, [&]() -> Status {
    DTF_ASSIGN(size_t index, run->findResult(name));
    Tensor &result = (*run->results)[index];
    if (!isPlain(result.type()))
      return invalidArgument("fetch '", name, "' is strings, which cannot be taken");
    // A small part of a large buffer would keep all of that.
    if (!result.buffer().isUnshared() || result.buffer().size() > 2 * result.byteSize()) {
      DTF_ASSIGN(result, copyOf(result));
    }
    *buffer = new dtf_buffer{std::exchange(result, {})};
    *view = viewForC((*buffer)->tensor, run->strings[index]);
    return {};
  });
}

int dtf_run_assign(dtf_run *run, const char *name, const dtf_tensor *value) {
  return runForC(run->error, [&]() -> Status {
    DTF_ASSIGN(const WholeVariable *variable, run->findVariable(name));
    DTF_ASSIGN(Tensor copy, copyFromC(*value).within("variable '", name, "'"));
    DTF_ASSIGN(copy, convertElements(copy, variable->type.element).within("variable '", name, "'"));
    return variable->assign(run->state(), copy);
  });
}

int dtf_run_read(dtf_run *run, const char *name, dtf_tensor *view) {
  return runForC(run->error, [&]() -> Status {
    DTF_ASSIGN(const WholeVariable *variable, run->findVariable(name));
    DTF_ASSIGN(run->lastRead, variable->read(run->state()));
    *view = viewForC(run->lastRead, run->lastReadStrings);
    return {};
  });
}
