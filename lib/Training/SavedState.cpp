#include "dtf/Training/SavedState.h"

#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/Training.h"

namespace dtf {

static constexpr std::string_view kStepsSuffix = "/steps";

std::vector<proto::State> stateOf(const proto::Entry &running,
                                  const std::vector<const proto::Entry *> &entries) {
  std::map<std::pair<std::string, std::string>, proto::State> found;
  std::set<std::string> tasks{running.caller()};
  for (const proto::State &state : running.state()) {
    if (state.is_used()) {
      found.try_emplace({state.task(), state.key()}, state);
      tasks.insert(state.task());
    }
  }
  for (const proto::Entry *entry : entries) {
    for (proto::State state : entry->state()) {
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

static std::vector<std::string> savedNamesOf(const proto::State &state) {
  if (state.table_declaration().empty())
    return {state.saved_as()};
  return {state.saved_as() + "-keys", state.saved_as() + "-values"};
}

static Result<std::vector<TensorType>> savedTypesOf(const proto::State &state) {
  DTF_ASSIGN(TensorType held, decodeType(state.type()));
  if (state.table_declaration().empty())
    return std::vector{held};
  held.dims.insert(held.dims.begin(), kOpenDim);
  return std::vector<TensorType>{{static_cast<ElementType>(state.table_key()), {kOpenDim}}, held};
}

Result<std::vector<SavedTensor>> toSavedTensors(const std::vector<proto::State> &state,
                                                const StateValues &values) {
  std::vector<SavedTensor> saved;
  std::set<std::string> present;
  for (const auto &[each, tensors] : values) {
    std::vector<std::string> names = savedNamesOf(each);
    for (size_t i = 0; i < std::min(names.size(), tensors.size()); ++i)
      saved.push_back({names[i], tensors[i], each.saved_part()});
    present.insert(each.key());
  }
  for (const proto::State &each : state) {
    if (each.table_declaration().empty() || present.contains(each.key()))
      continue;
    DTF_ASSIGN(std::vector<TensorType> types, savedTypesOf(each));
    for (size_t i = 0; i < types.size(); ++i) {
      types[i].dims[0] = 0;
      DTF_ASSIGN(Tensor none, Tensor::allocate(types[i].element, types[i].dims));
      saved.push_back({savedNamesOf(each)[i], none});
    }
  }
  return saved;
}

static Result<Values> readValues(const Checkpoint &checkpoint, const proto::State &state) {
  DTF_ASSIGN(std::vector<TensorType> types, savedTypesOf(state));
  Values values;
  for (const std::string &name : savedNamesOf(state)) {
    TensorType &type = types[values.size()];
    if (!values.empty())
      type.dims[0] = values[0].size();
    DTF_ASSIGN(Tensor value, checkpoint.read(name, state.saved_part()));
    if (value.type() != type.element || !type.admits(value.shape()))
      return invalidArgument("the checkpoint has ", value.tensorType().str(),
                             ", but the program declares ", type.str());
    values.push_back(value);
  }
  return values;
}

Result<StateValues> readSavedState(const Checkpoint &checkpoint,
                                   const std::vector<proto::State> &state) {
  StateValues found;
  std::vector<std::string> faults;
  StatusCode code = StatusCode::Ok;
  for (const proto::State &each : state) {
    bool isOptional = !each.is_used() || each.key().starts_with(kRoundPrefix);
    if (isOptional && !checkpoint.contains(savedNamesOf(each).front()))
      continue;
    Result<Values> values = readValues(checkpoint, each);
    if (values.ok()) {
      found.emplace_back(each, *values);
      continue;
    }
    code = values.status().code();
    faults.push_back(
        strCat(each.table_declaration().empty() ? "variable '" : "table '", each.key(), "'",
               each.saved_as() == each.key() ? "" : " (saved as '" + each.saved_as() + "')", ": ",
               values.status().message()));
  }
  if (!faults.empty())
    return Status(code, "cannot restore from ", checkpoint.prefix(),
                  ", and nothing was changed:\n  ", strJoin(faults, "\n  ", 10));
  return found;
}

Status restoreState(const StateClient &client, const StateValues &values, bool overwrites) {
  std::vector<proto::State> state;
  for (const auto &[each, tensors] : values)
    state.push_back(each);
  // This also waits for every task, so that an absent one leaves the others as they were.
  DTF_ASSIGN(std::vector<std::string> initialized, client.findInitialized(state));
  if (!initialized.empty() && !overwrites)
    return Status(StatusCode::FailedPrecondition,
                  "restoring would replace what is initialized already: ",
                  strJoin(initialized, ", ", 8), "; pass --overwrite, or another --namespace");
  return client.write(values, StateClient::Over::Anything);
}

std::string stepsKeyOf(const TaskId &worker) {
  return strCat(kWorkerPrefix, worker.key(), kStepsSuffix);
}

Result<StateValues> readWorkerRecords(const Checkpoint &checkpoint, const std::string &task) {
  StateValues records;
  for (const std::string &name : checkpoint.names()) {
    if (!name.starts_with(kWorkerPrefix))
      continue;
    DTF_ASSIGN(Tensor value, checkpoint.read(name).within("cannot restore '", name, "' from ",
                                                          checkpoint.prefix()));
    records.emplace_back(plainVariable(task, name), Values{value});
  }
  return records;
}

std::optional<uint64_t> stepsIn(const StateValues &records, const TaskId &worker) {
  std::optional<uint64_t> furthest;
  for (const auto &[state, values] : records) {
    std::string_view key = state.key();
    std::optional<int64_t> steps = countIn(values.front());
    if (!steps ||
        key.substr(std::min(key.find('/', kWorkerPrefix.size()), key.size())) != kStepsSuffix)
      continue;
    if (key == stepsKeyOf(worker))
      return steps;
    furthest = std::max<uint64_t>(furthest.value_or(0), *steps);
  }
  return furthest;
}

} // namespace dtf
