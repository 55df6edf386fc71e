#include "dtf/Formats/Entries.h"

#include "dtf/Support/TensorNames.h"
#include "dtf/Support/Training.h"

#include <algorithm>
#include <set>

namespace dtf {

std::vector<std::string> namesOf(const google::protobuf::RepeatedPtrField<proto::Port> &ports) {
  std::vector<std::string> names;
  for (const proto::Port &port : ports)
    names.push_back(port.name());
  return names;
}

/// An entry may return more than is asked for, but must not do more.
static Status checkFits(const proto::Entry &entry, const EntryChoice &choice) {
  std::vector<std::string> fetches = namesOf(entry.fetches());
  std::vector<std::string> targets(entry.targets().begin(), entry.targets().end());
  TensorNames fetched(fetches), run(targets), asked(choice.targets);
  for (const std::string &name : choice.fetches)
    if (!fetched.find(name))
      return Status(StatusCode::NotFound, "entry '", entry.name(), "' has no fetch '", name, "'",
                    fetches.empty() ? "" : "; it has " + strJoin(fetches, ", ", 8));
  for (const std::string &name : choice.targets)
    if (!run.find(name) && !fetched.find(name))
      return Status(StatusCode::NotFound, "entry '", entry.name(), "' has no target '", name, "'");
  if (choice.fetches.empty() && choice.targets.empty())
    return {};
  for (const std::string &name : targets)
    if (!asked.find(name))
      return invalidArgument("entry '", entry.name(), "' also runs the target '", name,
                             "'; pass it to --target, or compile an entry without it");
  return {};
}

Result<const proto::Entry *> findEntry(const proto::Bundle &bundle, const TaskId &caller,
                                       const EntryChoice &choice) {
  std::set<std::string> callers;
  std::vector<std::string> names;
  std::vector<const proto::Entry *> fitting;
  Status misfit;
  for (const proto::Entry &entry : bundle.entries()) {
    callers.insert(entry.caller());
    if (entry.caller() != caller.key())
      continue;
    names.push_back(entry.name());
    if (!choice.name.empty() && entry.name() != choice.name)
      continue;
    Status status = checkFits(entry, choice);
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
                choice.name.empty() ? "main" : choice.name, "'; pass --entry with one of ",
                strJoin(names));
}

static Status moveDevice(std::string &device, const TaskId &task) {
  DTF_ASSIGN(DeviceName name, DeviceName::parse(device));
  name.job = task.job;
  name.task = task.index;
  device = name.str();
  return {};
}

/// A task's devices name it in their sends and receives.
static void moveTransfers(proto::Block &block, const TaskId &task) {
  for (proto::Instruction &instruction : *block.mutable_instructions()) {
    if (auto peer = instruction.mutable_attributes()->find("task");
        peer != instruction.mutable_attributes()->end())
      for (std::string &name : *peer->second.mutable_strings())
        name = task.key();
    for (proto::Block &nested : *instruction.mutable_blocks())
      moveTransfers(nested, task);
  }
}

Status moveToCaller(proto::Bundle &bundle, const TaskId &caller) {
  if (std::ranges::any_of(bundle.entries(), [&](const proto::Entry &entry) {
        return entry.caller() == caller.key() || !entry.runs_anywhere();
      }))
    return {};
  std::string first = bundle.entries().empty() ? "" : bundle.entries(0).caller();
  for (proto::Entry &entry : *bundle.mutable_entries()) {
    if (entry.caller() != first)
      continue;
    entry.set_caller(caller.key());
    for (proto::State &state : *entry.mutable_state())
      state.set_task(caller.key());
    for (proto::PlacedNode &node : *entry.mutable_placement())
      DTF_TRY(moveDevice(*node.mutable_device(), caller));
    for (proto::TaskProgram &task : *entry.mutable_tasks()) {
      task.set_task(caller.key());
      for (proto::Partition &partition : *task.mutable_partitions()) {
        DTF_TRY(moveDevice(*partition.mutable_device(), caller));
        moveTransfers(*partition.mutable_body(), caller);
      }
    }
  }
  return {};
}

proto::Bundle bundleForRunning(const proto::Entry &entry, const proto::Bundle &bundle) {
  proto::Bundle single;
  *single.mutable_code() = bundle.code();
  *single.add_entries() = entry;
  single.mutable_entries(0)->clear_placement();
  return single;
}

} // namespace dtf
