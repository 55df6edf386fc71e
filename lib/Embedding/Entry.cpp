#include "Handles.h"

#include "../Driver/Entries.h"
#include "../Driver/Run/Restore.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/Training.h"
#include "dtf/Training/SavedState.h"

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

static Result<Session::EntryHandle> send(const OpenSession &client, const proto::Bundle &bundle,
                                         const proto::Entry &entry) {
  proto::Bundle single;
  *single.mutable_code() = bundle.code();
  *single.add_entries() = entry;
  single.mutable_entries(0)->clear_placement();
  return client.session->load(single, client.space);
}

/// Loads the state that the entry uses, and then fills a model's tables.
static Status restoreFor(const dtf_entry &given, const OpenSession &client,
                         const proto::Bundle &bundle, const proto::Entry &entry) {
  if (given.checkpoint.empty() && entry.checkpoint().empty())
    return {};
  Result<const proto::Entry *> filler =
      findEntry(bundle, client.session->task(), {std::string(kLocalInitEntry)});
  std::vector<proto::State> state = stateOf(entry, {&entry});
  std::erase_if(state, [](const proto::State &each) { return !each.is_used(); });
  DTF_TRY(restore(StateClient(*client.session, client.space, client.patience), entry, state,
                  {.restore = given.checkpoint, .overwrites = given.overwrites})
              .status());
  if (!filler.ok())
    return {};
  DTF_ASSIGN(Session::EntryHandle handle, send(client, bundle, **filler));
  return client.session->run(handle, {}, client.patience).status();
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
  return runForC(entry->error, [&]() -> Status {
    if (entry->loaded || !session->open)
      return Status(StatusCode::FailedPrecondition,
                    entry->loaded ? "the entry is loaded already" : "the session is not open");
    const OpenSession &client = *session->open;
    DTF_ASSIGN(proto::Bundle decoded, decodeBundle({static_cast<const char *>(bundle), size}));
    DTF_ASSIGN(const proto::Entry *found,
               findEntry(decoded, client.session->task(), {entry->name}));

    capi::LoadedEntry loaded{session->open};
    DTF_ASSIGN(loaded.feeds, decodePorts(found->feeds()));
    DTF_ASSIGN(loaded.fetches, decodePorts(found->fetches()));
    DTF_ASSIGN(loaded.handle, send(client, decoded, *found));
    DTF_TRY(restoreFor(*entry, client, decoded, *found));
    entry->loaded = std::make_shared<capi::LoadedEntry>(std::move(loaded));
    return {};
  });
}

const char *dtf_entry_feed(const dtf_entry *entry, size_t index, dtf_tensor *type) {
  return entry->loaded ? describe(entry->loaded->feeds, index, type) : nullptr;
}

const char *dtf_entry_fetch(const dtf_entry *entry, size_t index, dtf_tensor *type) {
  return entry->loaded ? describe(entry->loaded->fetches, index, type) : nullptr;
}
