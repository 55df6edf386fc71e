#include "dtf/Training/ProgramState.h"

#include "dtf/Runtime/Executable.h"
#include "dtf/Training/StateClient.h"

namespace dtf {

using Visitor = absl::FunctionRef<void(const std::string &task, const proto::Instruction &)>;

static void walk(const std::string &task, const proto::Block &block, Visitor visit) {
  for (const proto::Instruction &instruction : block.instructions()) {
    visit(task, instruction);
    for (const proto::Block &nested : instruction.blocks())
      walk(task, nested, visit);
  }
}

static void walk(const proto::Entry &entry, Visitor visit) {
  for (const proto::TaskProgram &task : entry.tasks())
    for (const proto::Partition &partition : task.partitions())
      walk(task.task(), partition.body(), visit);
}

/// Nothing unless the instruction declares a resource that clients share.
static std::optional<std::string> sharedKeyOf(const proto::Instruction &instruction) {
  const auto &attributes = instruction.attributes();
  auto text = [&](const std::string &name) {
    auto found = attributes.find(name);
    return found == attributes.end() ? "" : strJoin(found->second.strings(), "");
  };
  if (!attributes.contains("shared_name") || attributes.contains("is_private"))
    return std::nullopt;
  return (text("container").empty() ? "" : text("container") + ":") + text("shared_name");
}

/// With its queues, accumulators and iterators, which only its instructions list.
static std::vector<proto::State> declaredBy(const proto::Entry &entry) {
  std::vector<proto::State> state(entry.state().begin(), entry.state().end());
  walk(entry, [&](const std::string &task, const proto::Instruction &instruction) {
    if (instruction.op() == "queue" || instruction.op() == "accumulator" ||
        instruction.op() == "data.iterator" || instruction.op() == "data.pipeline")
      if (std::optional<std::string> key = sharedKeyOf(instruction))
        state.emplace_back(itemsState(task, *key)).set_is_used(true);
  });
  return state;
}

std::vector<proto::State> stateOf(const proto::Entry &running,
                                  const std::vector<const proto::Entry *> &entries) {
  std::map<std::pair<std::string, std::string>, proto::State> found;
  std::set<std::string> tasks{running.caller()};
  for (const proto::State &state : declaredBy(running)) {
    if (state.is_used()) {
      found.try_emplace({state.task(), state.key()}, state);
      tasks.insert(state.task());
    }
  }
  for (const proto::Entry *entry : entries) {
    for (proto::State state : declaredBy(*entry)) {
      state.set_is_used(false);
      if (tasks.contains(state.task()) || state.task().starts_with("ps:"))
        found.try_emplace({state.task(), state.key()}, state);
    }
  }
  std::vector<proto::State> all;
  all.reserve(found.size());
  for (auto &[place, state] : found)
    all.push_back(std::move(state));
  return all;
}

std::set<std::string> keysNamedBy(std::span<const proto::Entry *const> entries) {
  std::set<std::string> keys;
  for (const proto::Entry *entry : entries)
    walk(*entry, [&](const std::string &, const proto::Instruction &instruction) {
      if (std::optional<std::string> key = sharedKeyOf(instruction))
        keys.insert(*key);
    });
  return keys;
}

bool changesState(const proto::Entry &entry) {
  bool changes = false;
  walk(entry, [&](const std::string &, const proto::Instruction &instruction) {
    changes |= stateEffectOf(instruction) != StateEffect::None;
  });
  return changes;
}

} // namespace dtf
