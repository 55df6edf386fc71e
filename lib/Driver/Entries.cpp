#include "Entries.h"

#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/Training.h"

#include <algorithm>

namespace dtf {

using Ports = google::protobuf::RepeatedPtrField<proto::Port>;

static std::vector<std::string> namesOf(const Ports &ports) {
  std::vector<std::string> names;
  for (const proto::Port &port : ports)
    names.push_back(port.name());
  return names;
}

template <typename Names>
static std::optional<size_t> findName(const Names &names, const std::string &name) {
  auto found = std::ranges::find_if(
      names, [&](const std::string &each) { return isSameTensor(each, name); });
  return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
}

/// An entry may return more than is asked for, but must not do more.
static Status checkFits(const proto::Entry &entry, const SelectionFlags &selection) {
  std::vector<std::string> fetches = namesOf(entry.fetches());
  for (const std::string &name : selection.fetches)
    if (!findName(fetches, name))
      return Status(StatusCode::NotFound, "entry '", entry.name(), "' has no fetch '", name, "'",
                    fetches.empty() ? "" : "; it has " + strJoin(fetches, ", ", 8));
  for (const std::string &name : selection.targets)
    if (!findName(entry.targets(), name) && !findName(fetches, name))
      return Status(StatusCode::NotFound, "entry '", entry.name(), "' has no target '", name, "'");
  if (selection.fetches.empty() && selection.targets.empty())
    return {};
  for (const std::string &name : entry.targets())
    if (!findName(selection.targets, name))
      return invalidArgument("entry '", entry.name(), "' also runs the target '", name,
                             "'; pass it to --target, or compile an entry without it");
  return {};
}

Result<const proto::Entry *> findEntry(const proto::Bundle &bundle, const TaskId &caller,
                                       const SelectionFlags &selection) {
  if (const std::string &name = selection.initializer; !name.empty()) {
    Result<const proto::Entry *> function = findEntry(bundle, caller, {name});
    return function.ok() ? function : findEntry(bundle, caller, {.targets = {name}});
  }
  std::set<std::string> callers;
  std::vector<std::string> names;
  std::vector<const proto::Entry *> fitting;
  Status misfit;
  for (const proto::Entry &entry : bundle.entries()) {
    callers.insert(entry.caller());
    if (entry.caller() != caller.key())
      continue;
    names.push_back(entry.name());
    if (!selection.entry.empty() && entry.name() != selection.entry)
      continue;
    Status status = checkFits(entry, selection);
    if (status.ok() && entry.name() == "main")
      return &entry;
    if (status.ok())
      fitting.push_back(&entry);
    else if (misfit.ok())
      misfit = status;
  }
  if (names.empty())
    return Status(StatusCode::FailedPrecondition, "the program was placed to run from ",
                  strJoin(callers, ", ", 8), ", but the caller is ", caller.key(),
                  "; pass the --cluster and the task that it was placed for");
  if (fitting.size() > 1)
    std::erase_if(fitting, [](const proto::Entry *entry) { return isHelperEntry(entry->name()); });
  if (fitting.size() == 1)
    return fitting.front();
  if (fitting.empty())
    DTF_TRY(misfit);
  return Status(StatusCode::NotFound, "there is no entry '",
                selection.entry.empty() ? "main" : selection.entry, "'; pass --entry with one of ",
                strJoin(names));
}

Result<std::vector<const FeedSource *>> arrangeFeeds(const proto::Entry &entry,
                                                     const std::vector<FeedSource> &given) {
  std::vector<std::string> names = namesOf(entry.feeds());
  std::vector<const FeedSource *> feeds(names.size());
  for (const FeedSource &source : given) {
    const std::string &name = source.name;
    std::optional<size_t> index = findName(names, name);
    if (!index)
      return Status(StatusCode::NotFound, "entry '", entry.name(), "' has no feed '", name, "'",
                    suggestNames(name, names));
    feeds[*index] = source.value ? &source : nullptr;
  }
  std::vector<std::string> missing;
  for (size_t i = 0; i < feeds.size(); ++i) {
    DTF_ASSIGN(TensorType type, decodeType(entry.feeds(static_cast<int>(i)).type()));
    if (!feeds[i])
      missing.push_back(strCat("'", names[i], "' (", type.str(), ")"));
  }
  if (!missing.empty())
    return invalidArgument("no value is fed for ", strJoin(missing, ", ", 8),
                           "; pass --feed=NAME=FILE.npy");
  return feeds;
}

std::vector<NamedTensor> nameFetches(const proto::Entry &entry, const Values &results,
                                     const SelectionFlags &selection) {
  std::vector<std::string> names = namesOf(entry.fetches());
  std::vector<NamedTensor> fetches;
  if (selection.fetches.empty() && selection.targets.empty())
    for (size_t i = 0; i < results.size(); ++i)
      fetches.push_back({names[i], results[i]});
  for (const std::string &name : selection.fetches)
    fetches.push_back({name, results[findName(names, name).value_or(0)]});
  return fetches;
}

} // namespace dtf
