#include "dtf/Runtime/Resources.h"

#include <random>

namespace dtf {
namespace {

class UnclaimedItems : public Resource {
public:
  bool hasItems() const override { return true; }

  Report report() override {
    std::scoped_lock lock(mutex);
    return {"restored items; no program has named them yet",
            saved.empty() ? 0 : saved.front().byteSize(), !saved.empty()};
  }

  Result<std::vector<Tensor>> save() override {
    std::scoped_lock lock(mutex);
    return saved;
  }

  Status restore(std::span<const Tensor> tensors) override {
    std::scoped_lock lock(mutex);
    saved.assign(tensors.begin(), tensors.end());
    return {};
  }

  void reset() override { std::ignore = restore({}); }

private:
  std::mutex mutex;
  std::vector<Tensor> saved;
};

} // namespace

bool ResourceTable::isUnclaimed(const Resource &resource) {
  return dynamic_cast<const UnclaimedItems *>(&resource) != nullptr;
}

Status ResourceTable::claim(std::shared_ptr<Resource> &entry, std::shared_ptr<Resource> declared) {
  DTF_ASSIGN(std::vector<Tensor> saved, entry->save());
  // The caller finds that the kinds clash.
  if (!saved.empty() && !declared->hasItems())
    return {};
  if (!saved.empty())
    DTF_TRY(declared->restore(saved));
  entry = std::move(declared);
  return {};
}

Result<std::shared_ptr<Resource>> ResourceTable::openForItems(const std::string &name) {
  std::unique_lock lock(mutex);
  std::shared_ptr<Resource> &entry = resources[name];
  if (!entry)
    entry = std::make_shared<UnclaimedItems>();
  std::shared_ptr<Resource> existing = entry;
  lock.unlock();
  if (existing->hasItems())
    return existing;
  return invalidArgument("'", name, "' exists as ", existing->report().description,
                         ", but the checkpoint has a queue or an accumulator of that name");
}

Status ResourceTable::clash(const std::string &name, Resource &existing, Resource &wanted) {
  std::string kind = wanted.report().description;
  return invalidArgument("'", name, "' exists as ", existing.report().description,
                         ", but this program declares it as ", kind.substr(0, kind.find(';')));
}

std::shared_ptr<Resource> ResourceTable::find(const std::string &name) {
  std::scoped_lock lock(mutex);
  auto found = resources.find(name);
  return found == resources.end() ? nullptr : found->second;
}

/// Whether it is a variable that a reset has emptied, and whose last program has gone since.
static bool isLeftOver(const std::shared_ptr<Resource> &resource) {
  auto *variable = resource.use_count() == 1 ? dynamic_cast<Variable *>(resource.get()) : nullptr;
  if (!variable)
    return false;
  std::scoped_lock lock(variable->mutex);
  return variable->numReplacements > 0 && variable->value.type() == ElementType::None;
}

ResourceTable::Entries ResourceTable::withPrefix(const std::string &prefix) {
  std::scoped_lock lock(mutex);
  Entries found;
  for (auto entry = resources.lower_bound(prefix);
       entry != resources.end() && entry->first.starts_with(prefix);) {
    if (isLeftOver(entry->second))
      entry = resources.erase(entry);
    else
      found.insert(*entry++);
  }
  return found;
}

void ResourceTable::reset(const std::string &prefix, bool sparesContainers) {
  auto isMeant = [&](const std::string &name) {
    size_t colon = name.find(':');
    return name.starts_with(prefix) &&
           (!sparesContainers || colon == 0 || colon == std::string::npos);
  };
  for (const auto &[name, resource] : withPrefix(prefix))
    if (isMeant(name))
      resource->reset();
  std::scoped_lock lock(mutex);
  std::erase_if(resources, [&](const auto &entry) {
    return isMeant(entry.first) && entry.second.use_count() == 1;
  });
}

Variable::Variable(std::string name) : name(std::move(name)) {
  static thread_local std::mt19937_64 starts(std::random_device{}());
  version = starts();
}

Resource::Report Variable::report() {
  std::scoped_lock lock(mutex);
  if (value.type() == ElementType::None)
    return {"a variable; not initialized"};
  return {"a variable of " + value.tensorType().str(), value.byteSize(), true};
}

Result<std::vector<Tensor>> Variable::save() {
  std::scoped_lock lock(mutex);
  if (value.type() == ElementType::None)
    return std::vector<Tensor>();
  DTF_ASSIGN(Tensor snapshot, value.toHost());
  return std::vector{snapshot};
}

Status Variable::restore(std::span<const Tensor> tensors) {
  std::scoped_lock lock(mutex);
  value = tensors.front();
  ++numReplacements;
  ++version;
  return {};
}

void Variable::reset() {
  std::scoped_lock lock(mutex);
  value = Tensor();
  ++numReplacements;
  ++version;
}

Status Variable::checkHolds(const TensorType &type) {
  DTF_TRY(checkType(type));
  if (value.device() || value.packing()) {
    DTF_ASSIGN(value, value.toHost());
  }
  return {};
}

Status Variable::checkType(const TensorType &type) const {
  if (value.type() == ElementType::None)
    return Status(StatusCode::FailedPrecondition, "variable '", name,
                  "' is not initialized; run its initializer first");
  if (value.type() != type.element || !type.admits(value.shape()))
    return invalidArgument("variable '", name, "' holds ", value.tensorType().str(),
                           ", but this program declares it as ", type.str());
  return {};
}

} // namespace dtf
