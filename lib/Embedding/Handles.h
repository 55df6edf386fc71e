// What is behind the handles of dtf-c/Runtime.h. A handle has options until it is set going, and
// from then on a part that does not change, which the handles made from it share.

#ifndef DTF_EMBEDDING_HANDLES_H
#define DTF_EMBEDDING_HANDLES_H

#include "dtf-c/Runtime.h"
#include "dtf/Formats/CInterface.h"
#include "dtf/Runtime/Task.h"
#include "dtf/Support/Flags.h"
#include "dtf/Training/WholeVariable.h"

#include <condition_variable>
#include <map>

namespace dtf::capi {

struct Handle {
  Handle() = default;
  Handle(const Handle &) = delete;

  int set(const char *option, const char *value, bool isTooLate) {
    return runForC(error, [&] {
      return isTooLate
                 ? Status(StatusCode::FailedPrecondition, option, ": it is too late to set it")
                 : options.set(option, value);
    });
  }

  /// They are read as the tools' flags are.
  Flags options{"", "", ""};
  std::string error;
};

struct StartedTask {
  std::mutex mutex;
  std::condition_variable changed;
  bool isShutDown = false;
  std::unique_ptr<Task> task;
};

struct OpenSession {
  /// Null if the task is in another process.
  std::shared_ptr<StartedTask> host;
  std::unique_ptr<Session> session;
  std::string space;
  RunOptions patience;
  std::map<std::string, std::string, std::less<>> compilerOptions;
};

struct Port {
  std::string name;
  TensorType type;
};

struct LoadedEntry {
  LoadedEntry(std::shared_ptr<const OpenSession> client, Session::EntryHandle handle)
      : client(std::move(client)), handle(handle) {}
  LoadedEntry(const LoadedEntry &) = delete;
  ~LoadedEntry() { client->session->unload(handle); }

  const std::shared_ptr<const OpenSession> client;
  const Session::EntryHandle handle;
  std::vector<Port> feeds, fetches;
  std::vector<WholeVariable> variables;
  bool carriesState = false;
  /// It runs in this process alone, and nothing that it does outlives its step.
  bool mayBorrowFeeds = false;
  std::shared_ptr<WeightProgress> progress;
  std::map<std::string, std::string, std::less<>> properties;
};

} // namespace dtf::capi

struct dtf_task : dtf::capi::Handle {
  dtf_task();

  dtf::TaskOptions given;
  std::optional<dtf::TaskId> id;
  /// Their names and addresses.
  std::vector<std::pair<std::string, std::string>> members;
  std::shared_ptr<dtf::capi::StartedTask> started;
};

struct dtf_session : dtf::capi::Handle {
  dtf_session();

  dtf::LinkOptions links;
  dtf::RunOptions patience;
  std::string space;
  std::stop_source cancellation;
  std::shared_ptr<const dtf::capi::OpenSession> open;
};

struct dtf_entry : dtf::capi::Handle {
  dtf_entry();

  std::string name, checkpoint;
  bool overwrites = false;
  const std::shared_ptr<dtf::WeightProgress> progress = std::make_shared<dtf::WeightProgress>();
  std::stop_source cancellation;
  std::shared_ptr<const dtf::capi::LoadedEntry> loaded;
};

struct dtf_sequence {
  explicit dtf_sequence(std::shared_ptr<const dtf::capi::LoadedEntry> entry)
      : entry(std::move(entry)) {}
  ~dtf_sequence() { entry->client->session->endSequence(id); }

  const std::shared_ptr<const dtf::capi::LoadedEntry> entry;
  const uint64_t id = dtf::uniqueNumber();
  std::atomic<bool> isRunning = false;
  /// The steps that have succeeded.
  uint64_t position = 0;
};

#endif // DTF_EMBEDDING_HANDLES_H
