#include "dtf/Training/StateClient.h"

#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/Training.h"

namespace dtf {

Result<Answer> StateClient::ask(const std::string &task, proto::Question question,
                                const Values &tensors, std::stop_token stop) const {
  DTF_ASSIGN(TaskId id, TaskId::parse(task));
  question.set_name_space(space);
  RunOptions own = options;
  if (stop.stop_possible())
    own.stop = std::move(stop);
  return session.ask(id, question, tensors, own);
}

StateClient StateClient::hasty(double seconds) const {
  RunOptions brief = options;
  brief.peerTimeoutSeconds = std::min(brief.peerTimeoutSeconds, seconds);
  return {session, space, brief};
}

static std::map<std::string, Values> byKey(const Answer &answer) {
  std::map<std::string, Values> values;
  for (int i = 0;
       i < std::min<int>(answer.fields.keys_size(), static_cast<int>(answer.tensors.size())); ++i)
    values[answer.fields.keys(i)].push_back(answer.tensors[i]);
  return values;
}

static std::set<std::string> tasksOf(const std::vector<proto::State> &state) {
  std::set<std::string> tasks;
  for (const proto::State &each : state)
    tasks.insert(each.task());
  return tasks;
}

Result<StateValues> StateClient::read(const std::vector<proto::State> &state) const {
  StateValues found;
  for (const std::string &task : tasksOf(state)) {
    proto::Question question;
    for (const proto::State &each : state)
      if (each.task() == task)
        question.mutable_read()->add_keys(each.key());
    DTF_ASSIGN(Answer answer, ask(task, question));
    std::map<std::string, Values> values = byKey(answer);
    for (const proto::State &each : state)
      if (each.task() == task && values.contains(each.key()))
        found.emplace_back(each, values[each.key()]);
  }
  return found;
}

Result<StateValues> StateClient::readAll(const std::string &task, const std::string &prefix) const {
  proto::Question question;
  question.mutable_read()->set_prefix(prefix);
  DTF_ASSIGN(Answer answer, ask(task, question));
  StateValues found;
  for (const auto &[key, values] : byKey(answer))
    found.emplace_back(plainVariable(task, key), values);
  return found;
}

Result<std::vector<proto::State>> StateClient::list(const std::string &task) const {
  proto::Question question;
  question.mutable_inspect();
  DTF_ASSIGN(Answer answer, ask(task, question));
  std::vector<proto::State> held;
  for (const proto::ResourceReport &report : answer.fields.resources()) {
    if (report.state().has_items()) {
      held.push_back(itemsState(task, report.key()));
    } else if (report.has_state() && report.has_value()) {
      held.push_back(plainVariable(task, report.key()));
      held.back().MergeFrom(report.state());
    }
  }
  return held;
}

Result<std::vector<std::string>>
StateClient::findInitialized(const std::vector<proto::State> &state) const {
  std::set<std::pair<std::string, std::string>> initialized;
  for (const std::string &task : tasksOf(state)) {
    DTF_ASSIGN(std::vector<proto::State> held, list(task));
    for (const proto::State &each : held)
      if (!each.has_items())
        initialized.emplace(task, each.key());
  }
  std::vector<std::string> keys;
  for (const proto::State &each : state)
    if (initialized.contains({each.task(), each.key()}))
      keys.push_back(each.key());
  return keys;
}

Status StateClient::write(const StateValues &values, Over over) const {
  std::map<std::string, std::pair<proto::Question, Values>> questions;
  for (const auto &[state, tensors] : values) {
    auto &[question, carried] = questions[state.task()];
    *question.mutable_write()->add_state() = state;
    question.mutable_write()->set_only_missing(over == Over::Nothing);
    carried.insert(carried.end(), tensors.begin(), tensors.end());
  }
  for (const auto &[task, question] : questions)
    DTF_TRY(ask(task, question.first, question.second).status());
  return {};
}

proto::State plainVariable(const std::string &task, const std::string &key) {
  proto::State state;
  state.set_task(task);
  state.set_key(key);
  state.set_saved_as(key);
  return state;
}

proto::State itemsState(const std::string &task, const std::string &key) {
  proto::State state = plainVariable(task, key);
  state.set_saved_as(strCat(kItemsPrefix, key));
  state.set_has_items(true);
  encodeType({ElementType::U8, {kOpenDim}}, *state.mutable_type());
  return state;
}

Result<Values> counterValue(int64_t count) {
  DTF_ASSIGN(Tensor scalar, Tensor::allocate(ElementType::I64, {}));
  scalar.values<int64_t>()[0] = count;
  return Values{scalar};
}

std::optional<int64_t> countIn(const Tensor &scalar) {
  if (!isPlain(scalar.type()) || scalar.size() != 1)
    return std::nullopt;
  return scalar.integerAt(0);
}

} // namespace dtf
