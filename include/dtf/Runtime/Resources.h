#ifndef DTF_RUNTIME_RESOURCES_H
#define DTF_RUNTIME_RESOURCES_H

#include "dtf/Support/Tensor.h"

#include <map>
#include <mutex>

namespace dtf {

/// State that outlives a step.
class Resource {
public:
  struct Report {
    /// Its kind and type in words, and after a semicolon, its contents.
    std::string description;
    uint64_t bytes = 0;
    /// Whether it holds anything that a restore would overwrite.
    bool hasValue = false;
  };

  virtual ~Resource() = default;

  virtual Report report() { return {}; }
  /// What a checkpoint holds of it, if anything.
  virtual Result<std::vector<Tensor>> save() { return std::vector<Tensor>(); }
  /// Takes what `save` gave.
  virtual Status restore(std::span<const Tensor> tensors) { return {}; }
  /// Makes it as it was before its first use.
  virtual void reset() {}
  /// Whether it saves as dtf/Formats/SavedItems.h says.
  virtual bool hasItems() const { return false; }
};

/// Resources by name. A task has one table for each namespace, and one for each client.
class ResourceTable {
public:
  using Entries = std::map<std::string, std::shared_ptr<Resource>>;

  /// Finds the resource called `name`, or creates it from its name and `arguments`.
  template <typename T, typename... Arguments>
  Result<std::shared_ptr<T>> open(const std::string &name, const Arguments &...arguments) {
    std::unique_lock lock(mutex);
    std::shared_ptr<Resource> &entry = resources[name];
    if (!entry)
      entry = std::make_shared<T>(name, arguments...);
    else if (isUnclaimed(*entry))
      DTF_TRY(claim(entry, std::make_shared<T>(name, arguments...)));
    std::shared_ptr<Resource> existing = entry;
    lock.unlock();
    if (std::shared_ptr<T> resource = std::dynamic_pointer_cast<T>(existing))
      return resource;
    T wanted(name, arguments...);
    return clash(name, *existing, wanted);
  }

  /// For a restore. Only a program can declare a queue or an accumulator, so until one has, a
  /// stand-in keeps its items.
  Result<std::shared_ptr<Resource>> openForItems(const std::string &name);

  /// Null if there is none.
  std::shared_ptr<Resource> find(const std::string &name);
  Entries withPrefix(const std::string &prefix);
  /// Resets those whose names begin with `prefix`, and forgets the ones that no loaded program
  /// names. Other variables are forgotten with their last program, unless they are set again. With
  /// `sparesContainers`, it skips the names of the form `container:name`.
  void reset(const std::string &prefix, bool sparesContainers = false);

private:
  static Status clash(const std::string &name, Resource &existing, Resource &wanted);
  static bool isUnclaimed(const Resource &resource);
  /// Replaces a stand-in.
  static Status claim(std::shared_ptr<Resource> &entry, std::shared_ptr<Resource> declared);

  std::mutex mutex;
  Entries resources;
};

struct Variable : Resource {
  explicit Variable(std::string name);

  Report report() override;
  Result<std::vector<Tensor>> save() override;
  Status restore(std::span<const Tensor> tensors) override;
  void reset() override;

  /// Fails unless the variable holds a value of `type`. The caller holds the mutex.
  Status checkType(const TensorType &type) const;
  /// As `checkType`, and brings the value to the host in row-major order.
  Status checkHolds(const TensorType &type);

  const std::string name;
  std::mutex mutex;
  /// Of type `None` until it is initialised. It stays on the device that used it last, so
  /// `value.toHost()` is how to look at it, and a tensor of the host may always be assigned.
  Tensor value;
  /// Each write adds 1. It starts at random, so that no earlier life of the task has had it.
  uint64_t version;
  /// The writes that did not build on the value before.
  uint64_t numReplacements = 0;
  /// How often products alone have read it at `steadyVersion`. Once that is `patience`, the value
  /// is packed for them.
  uint64_t steadyVersion = 0, steadyReads = 0, patience = 1;
};

} // namespace dtf

#endif // DTF_RUNTIME_RESOURCES_H
