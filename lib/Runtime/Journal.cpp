#include "Journal.h"

#include "Runner.h"

#include <cmath>

namespace dtf {

/// An old value that is kept makes the next update copy it. Up to this size, that costs less than
/// dispatching the update does.
static constexpr size_t kMaxKeptBytes = 4096;

Status changedMeanwhile(const std::string &name) {
  return Status(StatusCode::FailedPrecondition, "'", name,
                "' has changed since an unfinished step changed it");
}

std::optional<int64_t> wholeNumberIn(const Tensor &value) {
  ElementType type = value.type();
  if (value.rank() != 0 || value.device())
    return std::nullopt;
  if (isSigned(type))
    return value.integerAt(0);
  if (type != ElementType::F32 && type != ElementType::F64)
    return std::nullopt;
  double number = type == ElementType::F32 ? value.values<float>()[0] : value.values<double>()[0];
  bool isExact = std::abs(number) < (type == ElementType::F32 ? 0x1p24 : 0x1p53);
  return isExact && std::floor(number) == number ? std::optional(static_cast<int64_t>(number))
                                                 : std::nullopt;
}

namespace {

class VariableChange : public Change {
public:
  /// These three require the variable's mutex.
  explicit VariableChange(std::shared_ptr<Variable> written)
      : variable(std::move(written)), before(variable->value), firstVersion(variable->version),
        numReplacements(variable->numReplacements) {}
  void countWrite() { ++numWrites; }
  void countAddition(uint64_t amount) {
    ++numAdditions;
    added += amount;
  }

  bool canUndo() override {
    std::scoped_lock lock(variable->mutex);
    return isOnlyWriter() || hasOnlyCounted();
  }

  bool undo() override {
    std::scoped_lock lock(variable->mutex);
    Result<Tensor> value = valueWithout(std::array<Change *, 1>{this});
    if (value.ok()) {
      variable->value = *value;
      ++variable->version;
    }
    return value.ok();
  }

  Result<std::vector<Tensor>> saveWithout(std::span<Change *const> changes) override {
    std::scoped_lock lock(variable->mutex);
    DTF_ASSIGN(Tensor value, valueWithout(changes));
    return value.type() == ElementType::None ? std::vector<Tensor>() : std::vector{value};
  }

private:
  /// A write that has been counted may be yet to come, or may have failed.
  bool isOnlyWriter() const { return variable->version - firstVersion <= numWrites; }
  bool hasOnlyCounted() const {
    return numAdditions == numWrites && variable->numReplacements == numReplacements &&
           wholeNumberIn(variable->value);
  }

  Result<Tensor> valueWithout(std::span<Change *const> changes) const {
    if (changes.size() == 1 && isOnlyWriter())
      return before;
    // Integers wrap around.
    auto count = static_cast<uint64_t>(wholeNumberIn(variable->value).value_or(0));
    for (Change *change : changes) {
      const auto &each = static_cast<VariableChange &>(*change);
      if (!each.hasOnlyCounted())
        return changedMeanwhile(variable->name);
      count -= each.added;
    }
    DTF_ASSIGN(Tensor value, Tensor::allocate(variable->value.type(), {}));
    visitPlain(value.type(), [&]<typename T>(T) {
      value.values<T>()[0] = static_cast<T>(static_cast<int64_t>(count));
    });
    return value;
  }

  const std::shared_ptr<Variable> variable;
  const Tensor before;
  const uint64_t firstVersion, numReplacements;
  uint64_t numWrites = 0, numAdditions = 0, added = 0;
};

} // namespace

void Journal::attach(const std::shared_ptr<Step> &started) {
  std::scoped_lock lock(mutex);
  step = started;
}

bool Journal::admit(const Call &call) {
  std::unique_lock lock(mutex);
  if (isHeld) {
    parked.push_back(call);
    // The call may be released, and its step end, as soon as the lock is free.
    std::shared_ptr<Step> waiting = call.step().shared_from_this();
    std::shared_ptr<Journal> self = shared_from_this();
    lock.unlock();
    waiting->wakeOnFailure(self);
    self->wake();
    return false;
  }
  if (call.instruction->traits.effect == StateEffect::Lasting)
    hasLastingChange = true;
  // A queue records its own changes, as items move.
  if (hasLastingChange || call.instruction->traits.effect == StateEffect::Items)
    return true;
  ++numUnrecorded;
  lock.unlock();
  if (!recordVariables(call))
    hasLastingChange = true;
  lock.lock();
  --numUnrecorded;
  return true;
}

bool Journal::recordVariables(const Call &call) {
  for (size_t i = 0; i < call.numInputs() && call.input(i).type() == ElementType::Resource; ++i) {
    auto variable =
        std::static_pointer_cast<Variable>(call.input(i).values<std::shared_ptr<void>>()[0]);
    std::scoped_lock lock(variable->mutex);
    if (variable->value.device() || variable->value.byteSize() > kMaxKeptBytes)
      return false;
    changeTo<VariableChange>(*variable, variable).countWrite();
  }
  return true;
}

void Journal::noteCounted(Variable &counter, int64_t before) {
  std::optional<int64_t> after = wholeNumberIn(counter.value);
  std::scoped_lock lock(mutex);
  if (auto found = changes.find(&counter); after && found != changes.end())
    static_cast<VariableChange &>(*found->second)
        .countAddition(static_cast<uint64_t>(*after) - static_cast<uint64_t>(before));
}

std::shared_ptr<Change> Journal::heldChangeTo(const Resource &resource) {
  std::scoped_lock lock(mutex);
  auto found = changes.find(&resource);
  return isHeld && found != changes.end() ? found->second : nullptr;
}

void Journal::hold() {
  std::scoped_lock lock(mutex);
  isHeld = true;
}

void Journal::release() {
  Runner::Scope scope;
  std::scoped_lock lock(mutex);
  isHeld = false;
  for (const Call &call : std::exchange(parked, {}))
    Runner::push(call);
}

void Journal::wake() {
  Runner::Scope scope;
  std::scoped_lock lock(mutex);
  // The runner skips the calls of a step that has failed.
  if (!parked.empty() && parked.front().step().hasFailed())
    for (const Call &call : std::exchange(parked, {}))
      Runner::push(call);
}

// A resource's mutex comes before the journal's, so changes are looked at without the latter.
std::vector<std::shared_ptr<Change>> Journal::listChanges() {
  std::scoped_lock lock(mutex);
  std::vector<std::shared_ptr<Change>> all;
  for (const auto &[resource, change] : changes)
    all.push_back(change);
  return all;
}

bool Journal::canUndo() {
  if (std::scoped_lock lock(mutex); hasLastingChange || numUnrecorded > 0)
    return false;
  return std::ranges::all_of(listChanges(), &Change::canUndo);
}

bool Journal::undo() {
  bool isUndone = !hasLastingChange;
  for (const std::shared_ptr<Change> &change : listChanges())
    isUndone &= change->undo();
  std::scoped_lock lock(mutex);
  changes.clear();
  return isUndone;
}

bool Journal::isRunning() {
  std::scoped_lock lock(mutex);
  return !step.expired();
}

Waits Journal::listWaits() {
  std::unique_lock lock(mutex);
  std::shared_ptr<Step> running = step.lock();
  lock.unlock();
  return running ? running->listResourceWaits() : Waits();
}

} // namespace dtf
