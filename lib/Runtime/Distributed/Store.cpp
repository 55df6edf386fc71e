#include "Store.h"

#include "../Kernels/State/Shared.h"
#include "../Runner.h"

#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/OutOfMemory.h"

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

std::shared_ptr<Journal> Store::journalFor(uint64_t client, uint64_t id) {
  std::scoped_lock lock(mutex);
  std::shared_ptr<Journal> &journal = journals[client];
  if (!journal || journal->id != id)
    journal = std::make_shared<Journal>(id);
  return journal;
}

std::shared_ptr<Sequence> Store::beginInSequence(uint64_t client, uint64_t sequence,
                                                 const SequenceStep &step) {
  std::scoped_lock lock(mutex);
  std::shared_ptr<Sequence> &state = sequences[{client, sequence}];
  if (!state)
    state = std::make_shared<Sequence>();
  state->begin(step);
  return state;
}

void Store::endSequence(uint64_t client, uint64_t sequence) {
  std::scoped_lock lock(mutex);
  sequences.erase({client, sequence});
}

void Store::forget(uint64_t client) {
  for (auto &[name, space] : all())
    space->registry.forget(client);
  parameters.forget(client);
  std::scoped_lock lock(mutex);
  std::erase_if(transits, [&](const auto &each) { return std::get<0>(each.first) == client; });
  journals.erase(client);
  sequences.erase(sequences.lower_bound({client, 0}), sequences.upper_bound({client, UINT64_MAX}));
  clientsAwaiting.erase(client);
}

std::vector<proto::Registry> Store::registries() {
  std::vector<proto::Registry> contents;
  for (auto &[name, space] : all())
    contents.emplace_back(space->registry.contents()).set_name_space(name);
  return contents;
}

static void describeState(Resource &resource, proto::ResourceReport &report) {
  if (auto *variable = dynamic_cast<Variable *>(&resource)) {
    std::scoped_lock lock(variable->mutex);
    encodeType(variable->value.tensorType(), *report.mutable_state()->mutable_type());
  } else if (resource.hasItems()) {
    report.mutable_state()->set_has_items(true);
  } else if (auto *shared = dynamic_cast<SharedResource *>(&resource);
             shared && shared->declaration.starts_with("!dtf.table<")) {
    report.mutable_state()->set_table_declaration(shared->declaration);
  }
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
      describeState(*resource, report);
    }
  }
  std::scoped_lock lock(mutex);
  for (const auto &[key, sequence] : sequences) {
    Resource::Report contents = sequence->report();
    proto::ResourceReport &report = *answer.fields.add_resources();
    report.set_key(strCat("sequence ", std::hex, key.second));
    report.set_description(contents.description);
    report.set_bytes(contents.bytes);
  }
  return answer;
}

Result<std::vector<Tensor>> Store::save(Resource &resource) {
  std::vector<std::shared_ptr<Change>> unfinished;
  std::vector<Change *> changes;
  std::unique_lock lock(mutex);
  for (const auto &[client, journal] : journals)
    if (std::shared_ptr<Change> change = journal->heldChangeTo(resource))
      changes.push_back(unfinished.emplace_back(change).get());
  lock.unlock();
  return changes.empty() ? resource.save() : changes.front()->saveWithout(changes);
}

Result<Answer> Store::read(ResourceTable &resources, const proto::Question::Read &wanted) {
  ResourceTable::Entries found;
  if (!wanted.prefix().empty())
    found = resources.withPrefix(wanted.prefix());
  for (const std::string &key : wanted.keys())
    if (std::shared_ptr<Resource> resource = resources.find(key))
      found[key] = resource;
  Answer answer;
  for (const auto &[key, resource] : found) {
    DTF_ASSIGN(std::vector<Tensor> tensors, save(*resource));
    for (const Tensor &tensor : tensors) {
      answer.fields.add_keys(key);
      answer.tensors.push_back(tensor);
    }
  }
  return answer;
}

static Result<std::shared_ptr<Resource>> openState(ResourceTable &resources,
                                                   const proto::State &state) {
  if (state.has_items())
    return resources.openForItems(state.key());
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

Result<Tensor> Store::resumeTransit(const TransitKey &key, uint64_t first) {
  std::scoped_lock lock(mutex);
  auto transit = transits.extract(key);
  if (!transit || transit.mapped().second != first)
    return Status(StatusCode::Aborted, "the transfer of '", std::get<2>(key), "' was interrupted");
  return transit.mapped().first;
}

void Store::suspendTransit(const TransitKey &key, Tensor value, uint64_t next) {
  std::scoped_lock lock(mutex);
  transits[key] = {std::move(value), next};
}

Result<Answer> Store::readChunk(uint64_t client, const proto::Question &question) {
  const proto::Question::ReadChunk &wanted = question.read_chunk();
  TransitKey key{client, question.name_space(), wanted.key(), false};
  Tensor value;
  if (wanted.first() > 0) {
    DTF_ASSIGN(value, resumeTransit(key, wanted.first()));
  } else if (auto variable = std::dynamic_pointer_cast<Variable>(
                 resourcesOf(question.name_space()).find(wanted.key()))) {
    DTF_ASSIGN(std::vector<Tensor> saved, save(*variable));
    value = saved.empty() ? Tensor() : saved.front();
  }
  Answer answer;
  if (value.type() == ElementType::None)
    return answer;
  uint64_t left = value.size() - wanted.first();
  uint64_t count = std::min(left, std::max<uint64_t>(wanted.max_bytes() / sizeOf(value.type()), 1));
  encodeType(value.tensorType(), *answer.fields.mutable_type());
  answer.tensors.push_back(
      value.reshaped({static_cast<int64_t>(count)}, static_cast<int64_t>(wanted.first())));
  if (count < left)
    suspendTransit(key, value, wanted.first() + count);
  return answer;
}

Result<Answer> Store::writeChunk(uint64_t client, const proto::Question &question,
                                 const Values &tensors) {
  const proto::Question::WriteChunk &given = question.write_chunk();
  TransitKey key{client, question.name_space(), given.key(), true};
  DTF_ASSIGN(TensorType type, decodeType(given.type()));
  if (!type.isStatic() || !isPlain(type.element))
    return invalidArgument("a ", type.str(), " cannot be written in chunks");
  DTF_ASSIGN(Tensor value, given.first() > 0 ? resumeTransit(key, given.first())
                                             : Tensor::allocate(type.element, type.dims));
  if (tensors.size() != 1 || tensors[0].type() != value.type() ||
      std::cmp_greater(tensors[0].size(), value.size() - given.first()))
    return invalidArgument("what came for '", given.key(), "' is not a chunk of ", type.str());
  std::ranges::copy(tensors[0].bytes(), reinterpret_cast<char *>(value.data()) +
                                            (given.first() * sizeOf(value.type())));
  if (uint64_t next = given.first() + tensors[0].size(); std::cmp_less(next, value.size())) {
    suspendTransit(key, value, next);
    return Answer();
  }
  DTF_ASSIGN(std::shared_ptr<Variable> variable,
             resourcesOf(question.name_space()).open<Variable>(given.key()));
  if (!given.only_missing() || !variable->report().hasValue)
    DTF_TRY(variable->restore(std::span(&value, 1)));
  return Answer();
}

Answer Store::consultJournal(uint64_t client, const proto::Question::Journal &question) {
  using Action = proto::Question::Journal;
  std::shared_ptr<Journal> journal = journalFor(client, question.id());
  if (question.action() == Action::HOLD)
    journal->hold();
  else if (question.action() == Action::RELEASE)
    journal->release();
  Answer answer;
  answer.fields.set_is_running(journal->isRunning());
  bool undoes = question.action() == Action::UNDO && !answer.fields.is_running();
  answer.fields.set_can_undo(undoes ? journal->undo() : journal->canUndo());
  for (const auto &[node, what] : journal->listWaits()) {
    proto::WaitReport &report = *answer.fields.add_waits();
    report.set_node(node);
    report.set_waits_for(what);
  }
  return answer;
}

static Answer answerWith(const proto::Registry &registry) {
  Answer answer;
  *answer.fields.mutable_registry() = registry;
  return answer;
}

/// A variable may be on a GPU, or be held by a kernel that waits for one.
static bool mayReachVariables(const proto::Question &question) {
  return !question.has_post() && !question.has_watch() && !question.has_load_parameters() &&
         !question.has_write_parameter();
}

void Store::answer(uint64_t client, const proto::Question &question, const Values &tensors,
                   const AnswerCallback &done) {
  if (!Runner::mustHandOver() || !mayReachVariables(question))
    return answerHere(client, question, tensors, done);
  {
    std::scoped_lock lock(mutex);
    clientsAwaiting.insert(client);
  }
  blocking.run([this, client, question, tensors, done] {
    try {
      answerHere(client, question, tensors, done);
    } catch (const std::bad_alloc &) {
      done(kOutOfMemory);
    }
    std::unique_lock lock(mutex);
    bool hasGone = clientsAwaiting.extract(client).empty();
    lock.unlock();
    if (hasGone)
      forget(client);
  });
}

void Store::answerHere(uint64_t client, const proto::Question &question, const Values &tensors,
                       const AnswerCallback &done) {
  Space &space = open(question.name_space());
  switch (question.kind_case()) {
  case proto::Question::kInspect:
    return done(inspect(question));
  case proto::Question::kRead:
    return done(read(space.resources, question.read()));
  case proto::Question::kWrite:
    return done(write(space.resources, question.write(), tensors));
  case proto::Question::kReadChunk:
    return done(readChunk(client, question));
  case proto::Question::kWriteChunk:
    return done(writeChunk(client, question, tensors));
  case proto::Question::kLoadParameters:
    return parameters.load(question.load_parameters(), done);
  case proto::Question::kWriteParameter:
    return parameters.write(client, question.write_parameter(), tensors, done);
  case proto::Question::kReset:
    space.resources.reset(question.reset().prefix(), question.reset().spares_containers());
    for (const std::string &key : question.reset().keys())
      if (std::shared_ptr<Resource> resource = space.resources.find(key))
        resource->reset();
    if (question.reset().prefix().empty())
      space.registry.clear();
    return done(Answer());
  case proto::Question::kJournal:
    return done(consultJournal(client, question.journal()));
  case proto::Question::kPost:
    return done(answerWith(space.registry.post(client, question.post())));
  case proto::Question::kWatch:
    return space.registry.watch(
        client, question.watch().version(),
        [done](const proto::Registry &registry) { done(answerWith(registry)); });
  default:
    return done(Status(StatusCode::Unimplemented,
                       "this task does not know the question; it needs a later release of dtf"));
  }
}

} // namespace dtf
