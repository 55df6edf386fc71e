#include "Handles.h"

#include "dtf/Formats/TensorConversion.h"
#include "dtf/Support/TensorNames.h"

#include <ranges>

using namespace dtf;
using capi::Port;

namespace {

/// A notice may be on its way when the step ends, and must not reach the caller after that.
struct Listener {
  std::mutex mutex;
  std::function<void(const std::string &)> hear;
};

TensorNames namesOf(const std::vector<Port> &ports) {
  return TensorNames(std::views::transform(ports, &Port::name));
}

Result<size_t> indexOf(const std::vector<Port> &ports, const TensorNames &positions,
                       const char *role, const char *name) {
  if (std::optional<size_t> index = positions.find(name))
    return *index;
  std::vector<std::string> names;
  for (const Port &port : ports)
    names.push_back(port.name);
  return Status(StatusCode::NotFound, "the entry has no ", role, " '", name, "'",
                names.empty() ? "" : "; it has " + strJoin(names, ", ", 8));
}

} // namespace

struct dtf_run : capi::Handle {
  explicit dtf_run(std::shared_ptr<const capi::LoadedEntry> loaded)
      : entry(std::move(loaded)), given(entry->client->patience), feeds(entry->feeds.size()),
        strings(entry->fetches.size()) {
    options.addInteger("steps=N", "", 1, INT64_MAX, [this](int64_t count) { given.steps = count; });
    options.addSeconds("timeout=SECONDS", "", given.timeoutSeconds);
    options.addInteger("first-step=N", "", 0, INT64_MAX,
                       [this](int64_t step) { given.firstStep = step; });
    options.addInteger("replica=N", "", 0, INT32_MAX,
                       [this](int64_t index) { given.replica = static_cast<uint32_t>(index); });
  }

  Status execute() {
    results.reset();
    for (size_t i = 0; i < feeds.size(); ++i)
      if (feeds[i].type() == ElementType::None)
        return invalidArgument("no value is fed for '", entry->feeds[i].name, "' (",
                               entry->feeds[i].type.str(), ")");
    RunOptions now = given;
    now.stop = stopSource().get_token();
    auto listener = notify ? std::make_shared<Listener>() : nullptr;
    if (listener) {
      listener->hear = notify;
      now.notify = [listener](const std::string &text) {
        std::scoped_lock lock(listener->mutex);
        if (listener->hear)
          listener->hear(text);
      };
    }
    Result<Values> outcome = now.stop.stop_requested()
                                 ? Status(StatusCode::Cancelled, "the run was cancelled")
                                 : entry->client->session->run(entry->handle, feeds, now);
    if (listener) {
      std::scoped_lock lock(listener->mutex);
      listener->hear = nullptr;
    }
    if (now.stop.stop_requested()) {
      std::scoped_lock lock(stopMutex);
      stop = {};
    }
    DTF_ASSIGN(results, std::move(outcome));
    if (given.firstStep)
      *given.firstStep += given.steps;
    return {};
  }

  Result<size_t> findResult(const char *name) const {
    if (!results)
      return Status(StatusCode::FailedPrecondition,
                    "the run has not succeeded, so it has no results");
    return indexOf(entry->fetches, fetchNames, "fetch", name);
  }

  std::stop_source stopSource() {
    std::scoped_lock lock(stopMutex);
    return stop;
  }

  const std::shared_ptr<const capi::LoadedEntry> entry;
  const TensorNames feedNames = namesOf(entry->feeds), fetchNames = namesOf(entry->fetches);
  RunOptions given;
  std::function<void(const std::string &)> notify;
  Values feeds;
  std::optional<Values> results;
  /// For the views of each fetch.
  std::vector<std::vector<dtf_string>> strings;
  std::mutex stopMutex;
  std::stop_source stop;
};

dtf_run *dtf_run_create(const dtf_entry *entry) {
  return entry->loaded ? createForC<dtf_run>(entry->loaded) : nullptr;
}

void dtf_run_destroy(dtf_run *run) { delete run; }

const char *dtf_run_error(const dtf_run *run) { return run->error.c_str(); }

int dtf_run_set(dtf_run *run, const char *option, const char *value) {
  return run->set(option, value, /*isTooLate=*/false);
}

void dtf_run_on_notice(dtf_run *run, void (*callback)(void *, const char *), void *user) {
  run->notify = nullptr;
  if (callback)
    run->notify = [callback, user](const std::string &text) { callback(user, text.c_str()); };
}

int dtf_run_feed(dtf_run *run, const char *name, const dtf_tensor *value) {
  return runForC(run->error, [&]() -> Status {
    DTF_ASSIGN(size_t index, indexOf(run->entry->feeds, run->feedNames, "feed", name));
    const TensorType &type = run->entry->feeds[index].type;
    // A failure must not leave the old value to be taken for the new.
    run->feeds[index] = Tensor();
    DTF_ASSIGN(Tensor copy, copyFromC(*value).within("feed '", name, "'"));
    if (!type.admits(copy.shape()))
      return invalidArgument("feed '", name, "' must be ", type.str(), ", but is ",
                             copy.tensorType().str());
    DTF_ASSIGN(run->feeds[index], convertElements(copy, type.element).within("feed '", name, "'"));
    return {};
  });
}

int dtf_run_execute(dtf_run *run) {
  return runForC(run->error, [&] { return run->execute(); });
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
