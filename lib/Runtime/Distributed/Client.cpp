#include "Client.h"

#include "../Transport/Framing.h"

#include "dtf/Formats/Entries.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Runtime/Callbacks.h"
#include "dtf/Support/Hash.h"

#include <random>

namespace dtf {

uint64_t uniqueNumber() {
  static std::atomic<uint64_t> next = [] {
    std::random_device entropy;
    return std::uniform_int_distribution<uint64_t>()(entropy);
  }();
  return next++;
}

void encodeNumbering(const RunOptions &options, proto::Numbering &numbering) {
  if (options.firstStep)
    numbering.set_step(*options.firstStep);
  numbering.set_replica(options.replica);
  numbering.set_wants_summaries(options.wantsSummaries);
  numbering.set_wants_spans(options.wantsSpans);
  numbering.set_journal(options.journal);
  numbering.set_sequence(options.sequence);
  numbering.set_position(options.position);
  numbering.set_max_carried_bytes(options.maxCarriedBytes);
  numbering.set_wants_notes(options.onNotes != nullptr);
}

Status LoadedEntry::checkFeeds(const Values &values) const {
  if (values.size() != feeds.size())
    return invalidArgument("the entry takes ", feeds.size(), " feeds, but got ", values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const auto &[name, type] = feeds[i];
    if (values[i].type() != type.element || !type.admits(values[i].shape()))
      return invalidArgument("feed '", name, "' must be ", type.str(), ", but is ",
                             values[i].tensorType().str());
  }
  auto sizeOf = [&](const NamedSize &named) { return values[named.feed].shape()[named.axis]; };
  for (size_t i = 1; i < namedSizes.size(); ++i)
    if (const NamedSize &first = namedSizes[i - 1], &second = namedSizes[i];
        first.name == second.name && sizeOf(first) != sizeOf(second))
      return invalidArgument("the size '", first.name, "' is ", sizeOf(first), " in feed '",
                             feeds[first.feed].first, "', but ", sizeOf(second), " in feed '",
                             feeds[second.feed].first, "'");
  return {};
}

Status LoadedEntry::finishFetches(Values &values) const {
  for (size_t i = 0; i < std::min(values.size(), fetches.size()); ++i) {
    if (values[i].type() == ElementType::None)
      return invalidArgument("fetch '", fetches[i],
                             "' has no value, since the branch that computes it was not taken");
    if (values[i].type() == ElementType::Nested) {
      DTF_ASSIGN(values[i], openBoxes(values[i]).within("fetch '", fetches[i], "'"));
    }
  }
  return {};
}

Client::Client(Worker &worker) : id(uniqueNumber()), worker(worker) {}

void Client::isKnownOver(const LinkPointer &link) {
  std::scoped_lock lock(mutex);
  askedOver.insert(link);
}

std::set<LinkPointer> Client::knownOver() const {
  std::set<LinkPointer> links;
  for (const std::weak_ptr<Link> &asked : askedOver)
    links.insert(asked.lock());
  for (const auto &[handle, entry] : entries)
    for (const LoadedEntry::Share &share : entry->shares)
      links.insert(share.installedOver.lock());
  links.erase(nullptr);
  return links;
}

void Client::endSequence(uint64_t sequence) {
  std::scoped_lock lock(mutex);
  for (const LinkPointer &link : knownOver()) {
    proto::Message message;
    message.mutable_end_sequence()->set_sequence(sequence);
    message.mutable_end_sequence()->set_session(id);
    link->send(std::move(message));
  }
}

void Client::release() {
  std::set<LinkPointer> links = knownOver();
  askedOver.clear();
  entries.clear();
  for (const LinkPointer &link : links) {
    proto::Message message;
    message.mutable_release()->set_session(id);
    link->send(std::move(message));
  }
}

Result<std::shared_ptr<LoadedEntry>> Client::makeEntry(const proto::Bundle &bundle,
                                                       const std::string &space) {
  if (bundle.entries().empty() || bundle.entries(0).tasks().empty())
    return Status(StatusCode::DataLoss, "the bundle has nothing to run");
  const proto::Entry &encoded = bundle.entries(0);
  LoadTarget target = worker.targetFor(space, resources);
  if (encoded.caller() != target.task)
    return Status(StatusCode::FailedPrecondition, "entry '", encoded.name(),
                  "' was compiled to run from task ", encoded.caller(), ", but this is task ",
                  target.task);

  auto entry = std::make_shared<LoadedEntry>();
  entry->client = id;
  entry->incarnations = incarnations;
  for (const proto::Port &feed : encoded.feeds()) {
    DTF_ASSIGN(TensorType type, decodeType(feed.type()));
    for (size_t axis = 0; axis < std::min<size_t>(feed.size_names_size(), type.dims.size()); ++axis)
      if (const std::string &name = feed.size_names(static_cast<int>(axis)); !name.empty())
        entry->namedSizes.push_back({name, entry->feeds.size(), axis});
    entry->feeds.emplace_back(feed.name(), type);
  }
  std::ranges::stable_sort(entry->namedSizes, {}, &LoadedEntry::NamedSize::name);
  entry->fetches = namesOf(encoded.fetches());
  DTF_ASSIGN(entry->ownShare, Executable::load(encoded.tasks(0), bundle.code(), target));
  for (const proto::Code &code : bundle.code()) {
    proto::Code &label = *entry->instructionSets.Add();
    label.set_instruction_set(code.instruction_set());
    label.set_kernel_abi(code.kernel_abi());
  }
  proto::Installation installation;
  installation.set_name_space(space);
  *installation.mutable_code() = bundle.code();
  for (int i = 1; i < encoded.tasks_size(); ++i) {
    *installation.mutable_program() = encoded.tasks(i);
    DTF_ASSIGN(Tensor payload, toPayload(installation));
    entry->shares.push_back(
        {encoded.tasks(i).task(), payload, sha256(payload.bytes()),
         std::ranges::any_of(encoded.tasks(i).constants(), &proto::Constant::has_parameter)});
  }
  return entry;
}

void Client::load(uint64_t handle, const proto::Bundle &bundle, const std::string &space,
                  StatusCallback done) {
  Result<std::shared_ptr<LoadedEntry>> entry = makeEntry(bundle, space);
  if (!entry.ok())
    return done(entry.status());
  {
    std::scoped_lock lock(mutex);
    entries[handle] = *entry;
  }
  (*entry)->ownShare->prepare(std::move(done));
}

LoadedEntry::Share *Client::findShare(const std::string &hash) {
  for (const auto &[handle, entry] : entries)
    for (LoadedEntry::Share &share : entry->shares)
      if (share.hash == hash)
        return &share;
  return nullptr;
}

void Client::unload(uint64_t handle) {
  std::scoped_lock lock(mutex);
  auto unloaded = entries.extract(handle);
  if (!unloaded)
    return;
  for (const LoadedEntry::Share &share : unloaded.mapped()->shares) {
    LinkPointer link = share.installedOver.lock();
    if (!link)
      continue;
    // The task still holds the client's private state.
    askedOver.insert(link);
    // Equal shares are one installation, which goes with the last of them.
    if (LoadedEntry::Share *twin = findShare(share.hash)) {
      if (twin->installedOver.expired())
        twin->installedOver = link;
      continue;
    }
    proto::Message message;
    message.mutable_uninstall()->set_session(id);
    message.mutable_uninstall()->set_hash(share.hash);
    link->send(std::move(message));
  }
}

Result<std::shared_ptr<LoadedEntry>> Client::find(uint64_t handle) {
  std::scoped_lock lock(mutex);
  auto found = entries.find(handle);
  if (found == entries.end())
    return Status(StatusCode::NotFound, "the session has loaded no entry ", handle);
  return found->second;
}

} // namespace dtf
