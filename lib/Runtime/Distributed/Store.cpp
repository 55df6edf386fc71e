#include "Store.h"

#include "../Kernels/Shared.h"

#include "dtf/Formats/TensorEncoding.h"

namespace dtf {

Store::Space &Store::open(const std::string &space) {
  std::scoped_lock lock(mutex);
  return spaces[space];
}

std::vector<std::pair<std::string, Store::Space *>> Store::all() {
  std::scoped_lock lock(mutex);
  std::vector<std::pair<std::string, Space *>> listed;
  listed.reserve(spaces.size());
  for (auto &[name, space] : spaces)
    listed.emplace_back(name, &space);
  return listed;
}

void Store::forget(uint64_t client) {
  for (auto &[name, space] : all())
    space->board.forget(client);
}

std::vector<proto::Board> Store::boards() {
  std::vector<proto::Board> contents;
  for (auto &[name, space] : all())
    contents.push_back(space->board.contents());
  return contents;
}

Answer Store::inspect(const proto::Question &question) {
  Answer answer;
  for (auto &[name, space] : all()) {
    if (name != question.name_space() && !question.inspect().all_namespaces())
      continue;
    for (const auto &[key, resource] : space->resources.withPrefix("")) {
      Resource::Report contents = resource->report();
      proto::ResourceReport &report = *answer.fields.add_resources();
      report.set_name_space(name);
      report.set_key(key);
      report.set_description(contents.description);
      report.set_bytes(contents.bytes);
      report.set_has_value(contents.hasValue);
    }
  }
  return answer;
}

static Result<Answer> read(ResourceTable &resources, const proto::Question::Read &wanted) {
  ResourceTable::Entries found;
  if (!wanted.prefix().empty())
    found = resources.withPrefix(wanted.prefix());
  for (const std::string &key : wanted.keys())
    if (std::shared_ptr<Resource> resource = resources.find(key))
      found[key] = resource;
  Answer answer;
  for (const auto &[key, resource] : found) {
    DTF_ASSIGN(std::vector<Tensor> tensors, resource->save());
    for (const Tensor &tensor : tensors) {
      answer.fields.add_keys(key);
      answer.tensors.push_back(tensor);
    }
  }
  return answer;
}

static Result<std::shared_ptr<Resource>> openState(ResourceTable &resources,
                                                   const proto::State &state) {
  if (state.table_declaration().empty()) {
    DTF_ASSIGN(std::shared_ptr<Resource> variable, resources.open<Variable>(state.key()));
    return variable;
  }
  DTF_ASSIGN(TensorType value, decodeType(state.type()));
  return openTable(resources, state.key(), state.table_declaration(), value.dims);
}

static Result<Answer> write(ResourceTable &resources, const proto::Question::Write &request,
                            std::span<const Tensor> tensors) {
  // All are opened first, so that a clash of types changes nothing.
  std::vector<std::pair<std::shared_ptr<Resource>, std::span<const Tensor>>> writes;
  for (const proto::State &state : request.state()) {
    size_t count = state.table_declaration().empty() ? 1 : 2;
    if (tensors.size() < count)
      return invalidArgument("no value came for '", state.key(), "'");
    DTF_ASSIGN(std::shared_ptr<Resource> resource, openState(resources, state));
    writes.emplace_back(resource, tensors.first(count));
    tensors = tensors.subspan(count);
  }
  for (const auto &[resource, values] : writes)
    if (!request.only_missing() || !resource->report().hasValue)
      DTF_TRY(resource->restore(values));
  return Answer();
}

static Answer answerWith(const proto::Board &board) {
  Answer answer;
  *answer.fields.mutable_board() = board;
  return answer;
}

void Store::answer(uint64_t client, const proto::Question &question, const Values &tensors,
                   const AnswerCallback &done) {
  Space &space = open(question.name_space());
  switch (question.kind_case()) {
  case proto::Question::kInspect:
    return done(inspect(question));
  case proto::Question::kRead:
    return done(read(space.resources, question.read()));
  case proto::Question::kWrite:
    return done(write(space.resources, question.write(), tensors));
  case proto::Question::kReset:
    space.resources.reset(question.reset().prefix());
    if (question.reset().prefix().empty())
      space.board.clear();
    return done(Answer());
  case proto::Question::kPost:
    return done(answerWith(space.board.post(client, question.post())));
  case proto::Question::kWatch:
    return space.board.watch(client, question.watch().version(),
                             [done](const proto::Board &board) { done(answerWith(board)); });
  default:
    return done(Status(StatusCode::Unimplemented,
                       "this task does not know the question; it needs a later release of dtf"));
  }
}

} // namespace dtf
