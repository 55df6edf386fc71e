#include "Handles.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/Entries.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/Training.h"
#include "dtf/Training/ProgramState.h"
#include "dtf/Training/Restore.h"

using namespace dtf;
using capi::OpenSession;
using capi::Port;

dtf_entry::dtf_entry() {
  options.add("entry=NAME", "", name);
  options.add("restore=PATH", "", checkpoint);
  options.add("overwrite", "", overwrites);
}

static Result<std::vector<Port>>
decodePorts(const google::protobuf::RepeatedPtrField<proto::Port> &encoded) {
  std::vector<Port> ports;
  for (const proto::Port &port : encoded) {
    DTF_ASSIGN(TensorType type, decodeType(port.type()));
    ports.push_back({port.name(), std::move(type)});
  }
  return ports;
}

static Status checkWanted(const std::stop_token &stop) {
  return stop.stop_requested() ? Status(StatusCode::Cancelled, "the load was cancelled") : Status();
}

using EntryPointer = std::shared_ptr<const capi::LoadedEntry>;

static Result<EntryPointer> load(const std::shared_ptr<const OpenSession> &client,
                                 const proto::Bundle &bundle, const proto::Entry &entry,
                                 const RunOptions &patience) {
  DTF_ASSIGN(Session::EntryHandle handle,
             client->session->load(bundleForRunning(entry, bundle), client->space, patience));
  auto loaded = std::make_shared<capi::LoadedEntry>(client, handle);
  DTF_ASSIGN(loaded->feeds, decodePorts(entry.feeds()));
  DTF_ASSIGN(loaded->fetches, decodePorts(entry.fetches()));
  DTF_ASSIGN(loaded->variables, WholeVariable::allOf(entry));
  loaded->carriesState = entry.carries_state();
  loaded->mayBorrowFeeds =
      client->host && entry.tasks_size() == 1 && !entry.carries_state() && !changesState(entry);
  loaded->progress = patience.progress;
  loaded->properties = {{"tasks", strCat(entry.tasks_size())},
                        {"carries-state", entry.carries_state() ? "true" : "false"},
                        {"keeps-rows-apart", entry.keeps_rows_apart() ? "true" : "false"}};
  return EntryPointer(loaded);
}

namespace {

/// A task in this process answers before a question can be withdrawn, and a restore is a long
/// series of questions. So this asks no more of them after a stop.
class StoppableSession : public Session {
public:
  explicit StoppableSession(Session &inner) : inner(inner) {}

  const Cluster &cluster() const override { return inner.cluster(); }
  const TaskId &task() const override { return inner.task(); }
  InstructionSet instructionSet() const override { return inner.instructionSet(); }
  Result<EntryHandle> load(const proto::Bundle &bundle, const std::string &space,
                           const RunOptions &options) override {
    return inner.load(bundle, space, options);
  }
  void unload(EntryHandle entry) override { inner.unload(entry); }
  void endSequence(uint64_t sequence) override { inner.endSequence(sequence); }
  std::unique_ptr<PendingRun> begin(EntryHandle entry, Values feeds,
                                    const RunOptions &options) override {
    return inner.begin(entry, std::move(feeds), options);
  }
  Result<Answer> ask(const TaskId &task, const proto::Question &question, const Values &tensors,
                     const RunOptions &options) override {
    DTF_TRY(checkWanted(options.stop));
    return inner.ask(task, question, tensors, options);
  }

private:
  Session &inner;
};

} // namespace

/// Loads the state that the entry uses, and then fills a model's tables.
static Status restoreFor(const dtf_entry &given, const std::shared_ptr<const OpenSession> &client,
                         const proto::Bundle &bundle, const proto::Entry &entry,
                         const RunOptions &patience) {
  if (given.checkpoint.empty() && entry.checkpoint().empty())
    return {};
  StoppableSession session(*client->session);
  Result<const proto::Entry *> found =
      findEntry(bundle, session.task(), {std::string(kLocalInitEntry)});
  RestoreOptions options{given.checkpoint, given.overwrites};
  if (found.ok())
    options.initializedLocally = keysNamedBy(std::array{*found});
  DTF_TRY(restore(StateClient(session, client->space, patience), entry,
                  stateOf(entry, /*entries=*/{}), options)
              .status());
  if (!found.ok())
    return {};
  DTF_ASSIGN(EntryPointer filler, load(client, bundle, **found, patience));
  return session.run(filler->handle, {}, patience).status();
}

static int loadForC(dtf_entry &entry, const dtf_session &session,
                    absl::FunctionRef<Result<OpenBundle>()> open) {
  return runForC(entry.error, [&]() -> Status {
    if (entry.loaded || !session.open)
      return Status(StatusCode::FailedPrecondition,
                    entry.loaded ? "the entry is loaded already" : "the session is not open");
    const TaskId &caller = session.open->session->task();
    DTF_ASSIGN(OpenBundle bundle, open());
    DTF_TRY(moveToCaller(bundle.program, caller));
    DTF_ASSIGN(const proto::Entry *found, findEntry(bundle.program, caller, {entry.name}));
    RunOptions patience = session.open->patience;
    patience.stop = entry.cancellation.get_token();
    patience.progress = entry.progress;
    DTF_TRY(checkWanted(patience.stop));
    DTF_ASSIGN(EntryPointer loaded, load(session.open, bundle.program, *found, patience));
    // The session meets the tasks now, or it would miss one that restarts just after the restore.
    if (patience.abortsAfterRestart) {
      RunOptions meeting = patience;
      meeting.onlyPrepares = true;
      DTF_TRY(session.open->session->run(loaded->handle, {}, meeting).status());
    }
    DTF_TRY(restoreFor(entry, session.open, bundle.program, *found, patience));
    entry.loaded = std::move(loaded);
    return {};
  });
}

static const char *describe(const std::vector<Port> &ports, size_t index, dtf_tensor *type) {
  if (index >= ports.size())
    return nullptr;
  if (type)
    *type = viewForC(ports[index].type);
  return ports[index].name.c_str();
}

dtf_entry *dtf_entry_create() { return createForC<dtf_entry>(); }

void dtf_entry_destroy(dtf_entry *entry) { delete entry; }

const char *dtf_entry_error(const dtf_entry *entry) { return entry->error.c_str(); }

int dtf_entry_set(dtf_entry *entry, const char *option, const char *value) {
  return entry->set(option, value, entry->loaded != nullptr);
}

int dtf_entry_load(dtf_entry *entry, const dtf_session *session, const void *bundle, size_t size) {
  return loadForC(*entry, *session,
                  [&] { return OpenBundle::of({static_cast<const char *>(bundle), size}); });
}

int dtf_entry_load_file(dtf_entry *entry, const dtf_session *session, const char *path) {
  return loadForC(*entry, *session, [&] { return OpenBundle::open(path); });
}

void dtf_entry_cancel(dtf_entry *entry) { entry->cancellation.request_stop(); }

void dtf_entry_progress(const dtf_entry *entry, uint64_t *done, uint64_t *total) {
  *total = entry->progress->total;
  *done = std::min<uint64_t>(entry->progress->done, *total);
}

const char *dtf_entry_feed(const dtf_entry *entry, size_t index, dtf_tensor *type) {
  return entry->loaded ? describe(entry->loaded->feeds, index, type) : nullptr;
}

const char *dtf_entry_fetch(const dtf_entry *entry, size_t index, dtf_tensor *type) {
  return entry->loaded ? describe(entry->loaded->fetches, index, type) : nullptr;
}

const char *dtf_entry_get(const dtf_entry *entry, const char *property) {
  if (!entry->loaded)
    return nullptr;
  auto found = entry->loaded->properties.find(property);
  return found == entry->loaded->properties.end() ? nullptr : found->second.c_str();
}

const char *dtf_entry_variable(const dtf_entry *entry, size_t index, dtf_tensor *type,
                               const char **home) {
  if (!entry->loaded || index >= entry->loaded->variables.size())
    return nullptr;
  const WholeVariable &variable = entry->loaded->variables[index];
  if (type)
    *type = viewForC(variable.type);
  if (home)
    *home = variable.home.c_str();
  return variable.name.c_str();
}
