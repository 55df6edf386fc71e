// Iterators as resources, and the kernels that use them.

#include "../Kernels/State/Shared.h"
#include "Stage.h"
#include "Traversal.h"

#include "dtf/Formats/SavedItems.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf {
namespace data {
namespace {

/// Replacing a traversal cancels its functions, which may run other kernels. So an old one is let
/// go only once the mutex is free.
class Iterator : public SharedResource {
public:
  using SharedResource::SharedResource;

  std::shared_ptr<Traversal> current() {
    std::scoped_lock lock(mutex);
    return traversal;
  }

  /// Goes to the dataset's start, or to a position that was restored before it had a dataset.
  Status start(const DatasetPointer &dataset, ThreadPool &pool, bool replaces) {
    auto other = std::make_shared<Traversal>(name, declaration, dataset, pool);
    std::scoped_lock lock(mutex);
    if (traversal && !replaces)
      return {};
    if (!restored.empty())
      DTF_TRY(moveTo(*other, restored.front()));
    restored.clear();
    traversal.swap(other);
    return {};
  }

  bool hasItems() const override { return true; }

  Result<std::vector<Tensor>> save() override {
    std::unique_lock lock(mutex);
    if (!traversal)
      return restored;
    std::shared_ptr<Traversal> saved = traversal;
    lock.unlock();
    return saved->save();
  }

  Status restore(std::span<const Tensor> tensors) override {
    DTF_ASSIGN(proto::SavedItems header, readItems(tensors[0]).within("'", name, "'"));
    DTF_TRY(checkSavedType(header));
    std::shared_ptr<Traversal> other;
    std::scoped_lock lock(mutex);
    if (!traversal) {
      restored = {tensors[0]};
      return {};
    }
    other = traversal->afresh();
    DTF_TRY(moveTo(*other, tensors[0]));
    traversal.swap(other);
    return {};
  }

  void reset() override {
    std::shared_ptr<Traversal> old = current();
    SharedResource::reset();
  }

private:
  Status moveTo(Traversal &fresh, const Tensor &saved) const {
    return orOutOfMemory([&] {
      Position position;
      auto take = [&](std::span<const Tensor> item) {
        position.emplace_back(item.begin(), item.end());
      };
      DTF_TRY(readItems(saved, take).status().within("'", name, "'"));
      return fresh.restore(std::move(position));
    });
  }

  Report contents() const override {
    return {traversal ? "started" : "not started", 0, traversal || !restored.empty()};
  }
  void clear() override {
    traversal.reset();
    restored.clear();
  }
  int64_t size() const override { return 0; }

  std::shared_ptr<Traversal> traversal;
  /// At most one.
  std::vector<Tensor> restored;
};

/// The iterators of which a client has asked for the string, by that.
class HandleDirectory : public Resource {
public:
  explicit HandleDirectory(const std::string &) {}

  static Result<std::shared_ptr<HandleDirectory>> open(const KernelSetup &setup) {
    return setup.target.clientResources.open<HandleDirectory>("dtf/iterator handles");
  }

  Status add(const Call &call) {
    const std::string &name = sharedInput<Iterator>(call).name;
    DTF_TRY(call.allocateOutput(0, {}));
    call.output(0).values<TensorString>()[0] = std::string_view(name);
    std::scoped_lock lock(mutex);
    handles[name] = call.input(0);
    return {};
  }

  Status find(const Call &call, const std::string &task) {
    std::string name(std::string_view(call.input(0).values<TensorString>()[0]));
    std::scoped_lock lock(mutex);
    auto found = handles.find(name);
    if (found == handles.end())
      return invalidArgument("'", name.substr(0, 100),
                             "' is not the handle of an iterator that this session has on task ",
                             task);
    call.output(0) = found->second;
    return {};
  }

private:
  std::mutex mutex;
  std::map<std::string, Tensor> handles;
};

class NextKernel : public Kernel {
public:
  explicit NextKernel(bool orNone) : orNone(orNone) {}

  void start(const Call &call) const override {
    auto &iterator = sharedInput<Iterator>(call);
    if (std::shared_ptr<Traversal> traversal = iterator.current())
      return traversal->request(call, orNone, iterator);
    call.finish(Status(StatusCode::FailedPrecondition, "iterator '", iterator.name,
                       "' has not been initialized; run its initializer first"));
  }

private:
  const bool orNone;
};

} // namespace
} // namespace data

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::DataIterator &attributes) {
  if (!attributes.isPrivate || !attributes.sharedName.empty())
    return declareShared<data::Iterator>(setup, attributes, attributes.type);
  // One without a name is new each time.
  return makeKernel(Effort::Constant, [attributes](const Call &call) -> Status {
    std::shared_ptr<SharedResource> fresh =
        std::make_shared<data::Iterator>(attributes.container, attributes.type);
    DTF_ASSIGN(call.output(0), Tensor::handleTo(fresh));
    return {};
  });
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::DataPipeline &attributes) {
  ResourceTable &table =
      attributes.isPrivate ? setup.target.clientResources : setup.target.taskResources;
  DTF_ASSIGN(std::shared_ptr<SharedResource> resource,
             openShared<data::Iterator>(table, resourceKeyOf(attributes), attributes.type));
  DTF_ASSIGN(Tensor handle, Tensor::handleTo(resource));
  data::StageMaker maker(setup, attributes, [](const data::StageInputs &inputs) {
    return data::openerOfDeferred(inputs.function(0, 0));
  });
  return makeKernel(Effort::Constant, [resource, handle, maker](const Call &call) -> Status {
    call.output(0) = handle;
    auto &iterator = static_cast<data::Iterator &>(*resource);
    if (iterator.current())
      return {};
    DTF_ASSIGN(data::DatasetPointer dataset, maker.make(call));
    return iterator.start(dataset, call.step().pool(), /*replaces=*/false);
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::DataStart &) {
  return makeKernel(Effort::Constant, [](const Call &call) {
    return sharedInput<data::Iterator>(call).start(data::datasetBehind(call.input(1)),
                                                   call.step().pool(), /*replaces=*/true);
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::DataNext &attributes) {
  return KernelPointer(std::make_shared<data::NextKernel>(attributes.orNone));
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataHandle &) {
  DTF_ASSIGN(auto directory, data::HandleDirectory::open(setup));
  return makeKernel(Effort::Constant,
                    [directory](const Call &call) { return directory->add(call); });
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataFind &) {
  DTF_ASSIGN(auto directory, data::HandleDirectory::open(setup));
  return makeKernel(Effort::Constant, [directory, task = setup.target.task](const Call &call) {
    return directory->find(call, task);
  });
}

} // namespace dtf
