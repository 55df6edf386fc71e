#include "dtf/Training/SavedState.h"

#include "dtf/Formats/SavedItems.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/Training.h"

namespace dtf {

static constexpr std::string_view kStepsSuffix = "/steps";

std::vector<std::string> savedNamesOf(const proto::State &state) {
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

/// As many as may be, if the declaration does not tell.
static int64_t bytesOf(const proto::State &state) {
  Result<TensorType> type = decodeType(state.type());
  if (!type.ok() || !type->isStatic() || !isPlain(type->element) ||
      !state.table_declaration().empty())
    return kChunkBytes + 1;
  return product(type->dims) * static_cast<int64_t>(sizeOf(type->element));
}

bool goesInChunks(const proto::State &state) {
  return state.table_declaration().empty() && !state.has_items() &&
         isPlain(static_cast<ElementType>(state.type().element())) && bytesOf(state) > kChunkBytes;
}

/// Lists of state that travel together. A large one is on its own.
static std::vector<std::vector<proto::State>> inBatches(const std::vector<proto::State> &state) {
  std::vector<std::vector<proto::State>> batches;
  int64_t room = 0;
  for (const proto::State &each : state) {
    if (batches.empty() || bytesOf(each) > room) {
      batches.emplace_back();
      room = kChunkBytes;
    }
    batches.back().push_back(each);
    room -= bytesOf(each);
  }
  return batches;
}

static Status saveInChunks(const StateClient &client, const proto::State &state,
                           CheckpointWriter &writer) {
  auto ask = [&](int64_t first) {
    proto::Question question;
    question.mutable_read_chunk()->set_key(state.key());
    question.mutable_read_chunk()->set_first(first);
    question.mutable_read_chunk()->set_max_bytes(kChunkBytes);
    return client.ask(state.task(), question);
  };
  DTF_ASSIGN(Answer answer, ask(0));
  if (answer.tensors.empty())
    return {};
  DTF_ASSIGN(TensorType type, decodeType(answer.fields.type()));
  return writer.add(state.saved_as(), state.saved_part(), type,
                    [&](int64_t first) -> Result<Tensor> {
                      if (first > 0) {
                        DTF_ASSIGN(answer, ask(first));
                      }
                      return answer.tensors.empty() ? Tensor() : std::move(answer.tensors.front());
                    });
}

static Status saveEmptyTable(const proto::State &state, CheckpointWriter &writer) {
  DTF_ASSIGN(std::vector<TensorType> types, savedTypesOf(state));
  for (size_t i = 0; i < types.size(); ++i) {
    types[i].dims[0] = 0;
    DTF_ASSIGN(Tensor none, Tensor::allocate(types[i].element, types[i].dims));
    DTF_TRY(writer.add({savedNamesOf(state)[i], none}));
  }
  return {};
}

Status saveState(const StateClient &client, const std::vector<proto::State> &state,
                 CheckpointWriter &writer) {
  for (const std::vector<proto::State> &batch : inBatches(state)) {
    if (goesInChunks(batch.front())) {
      DTF_TRY(saveInChunks(client, batch.front(), writer));
      continue;
    }
    DTF_ASSIGN(StateValues values, client.read(batch));
    if (values.empty() && !batch.front().table_declaration().empty())
      DTF_TRY(saveEmptyTable(batch.front(), writer));
    for (const auto &[each, tensors] : values) {
      std::vector<std::string> names = savedNamesOf(each);
      for (size_t i = 0; i < std::min(names.size(), tensors.size()); ++i)
        DTF_TRY(writer.add({names[i], tensors[i], each.saved_part()}));
    }
  }
  return {};
}

static Status checkValues(const Checkpoint &checkpoint, const proto::State &state) {
  DTF_ASSIGN(std::vector<TensorType> types, savedTypesOf(state));
  std::vector<std::string> names = savedNamesOf(state);
  for (size_t i = 0; i < names.size(); ++i) {
    DTF_ASSIGN(TensorType saved, checkpoint.check(names[i], state.saved_part()));
    if (saved.element != types[i].element || !types[i].admits(saved.dims))
      return invalidArgument("the checkpoint has ", saved.str(), ", but the program declares ",
                             types[i].str());
    // A table has a value for each key.
    if (i + 1 < names.size())
      types[i + 1].dims[0] = saved.dims[0];
  }
  return {};
}

Result<std::vector<proto::State>> checkSavedState(const Checkpoint &checkpoint,
                                                  const std::vector<proto::State> &state,
                                                  const std::set<std::string> &spareKeys) {
  std::vector<proto::State> found;
  std::vector<std::string> faults;
  StatusCode code = StatusCode::Ok;
  for (const proto::State &each : state) {
    bool isOptional =
        !each.is_used() || each.key().starts_with(kRoundPrefix) || spareKeys.contains(each.key());
    if (each.has_items() || (isOptional && !checkpoint.contains(savedNamesOf(each).front())))
      continue;
    Status status = checkValues(checkpoint, each);
    if (status.ok()) {
      found.push_back(each);
      continue;
    }
    code = status.code();
    faults.push_back(
        strCat(each.table_declaration().empty() ? "variable '" : "table '", each.key(), "'",
               each.saved_as() == each.key() ? "" : " (saved as '" + each.saved_as() + "')", ": ",
               status.message()));
  }
  if (!faults.empty())
    return Status(code, "cannot restore from ", checkpoint.prefix(),
                  ", and nothing was changed:\n  ", strJoin(faults, "\n  ", 10));
  return found;
}

static Status loadInChunks(const StateClient &client, const Checkpoint &checkpoint,
                           const proto::State &state, StateClient::Over over) {
  DTF_ASSIGN(TensorType type, checkpoint.check(state.saved_as(), state.saved_part()));
  proto::Question question;
  proto::Question::WriteChunk &write = *question.mutable_write_chunk();
  write.set_key(state.key());
  write.set_only_missing(over == StateClient::Over::Nothing);
  encodeType(type, *write.mutable_type());
  int64_t size = product(type.dims);
  int64_t most = kChunkBytes / static_cast<int64_t>(sizeOf(type.element));
  for (int64_t first = 0; first < std::max<int64_t>(size, 1); first += most) {
    DTF_ASSIGN(Tensor chunk, checkpoint.readChunk(state.saved_as(), state.saved_part(), first,
                                                  std::min(most, size - first)));
    write.set_first(first);
    DTF_TRY(client.ask(state.task(), question, {chunk}).status());
  }
  return {};
}

Status loadState(const StateClient &client, const Checkpoint &checkpoint,
                 const std::vector<proto::State> &state, StateClient::Over over) {
  for (const std::vector<proto::State> &batch : inBatches(state)) {
    if (goesInChunks(batch.front())) {
      DTF_TRY(loadInChunks(client, checkpoint, batch.front(), over)
                  .within("cannot restore '", batch.front().key(), "'"));
      continue;
    }
    StateValues values;
    for (const proto::State &each : batch) {
      Values &tensors = values.emplace_back(each, Values()).second;
      for (const std::string &name : savedNamesOf(each)) {
        DTF_ASSIGN(tensors.emplace_back(), checkpoint.read(name, each.saved_part()));
      }
    }
    DTF_TRY(client.write(values, over));
  }
  return {};
}

Status restoreState(const StateClient &client, const Checkpoint &checkpoint,
                    const std::vector<proto::State> &state, bool overwrites) {
  // This also waits for every task, so that an absent one leaves the others as they were.
  DTF_ASSIGN(std::vector<std::string> initialized, client.findInitialized(state));
  if (!initialized.empty() && !overwrites)
    return Status(StatusCode::FailedPrecondition,
                  "restoring would replace what is initialized already: ",
                  strJoin(initialized, ", ", 8), "; pass --overwrite, or another --namespace");
  return loadState(client, checkpoint, state, StateClient::Over::Anything);
}

Result<StateValues> readSavedItems(const Checkpoint &checkpoint,
                                   const std::vector<proto::State> &state) {
  StateValues items;
  for (const proto::State &each : state) {
    if (!each.has_items() || !checkpoint.contains(each.saved_as()))
      continue;
    DTF_ASSIGN(Tensor saved,
               checkpoint.read(each.saved_as())
                   .within("cannot restore '", each.key(), "' from ", checkpoint.prefix()));
    items.emplace_back(each, Values{saved});
  }
  return items;
}

void dropSpentInput(StateValues &values, const std::set<std::string> &filledOnce) {
  std::set<std::string> closed;
  for (const auto &[state, tensors] : values) {
    Result<proto::SavedItems> header = state.has_items() ? readItems(tensors.front()) : Status();
    if (header.ok() && header->count() > 0)
      return;
    if (header.ok() && header->is_closed() && !filledOnce.contains(state.key()))
      closed.insert(state.key());
  }
  std::erase_if(values, [&](const auto &each) { return closed.contains(each.first.key()); });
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
