#ifndef DTF_RUNTIME_RESOURCES_H
#define DTF_RUNTIME_RESOURCES_H

#include "dtf/Support/Tensor.h"

#include <map>
#include <memory>
#include <mutex>

namespace dtf {

/// State that outlives a step.
class Resource {
public:
  virtual ~Resource() = default;
};

/// Resources by name. A task has one table that all share, and one for each client.
class ResourceTable {
public:
  /// Finds the resource called `name`, or creates it from its name and `arguments`.
  template <typename T, typename... Arguments>
  Result<std::shared_ptr<T>> open(const std::string &name, const Arguments &...arguments) {
    std::scoped_lock lock(mutex);
    std::shared_ptr<Resource> &entry = resources[name];
    if (!entry)
      entry = std::make_shared<T>(name, arguments...);
    if (std::shared_ptr<T> resource = std::dynamic_pointer_cast<T>(entry))
      return resource;
    return invalidArgument("the name '", name, "' is taken by another kind of resource");
  }

private:
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<Resource>> resources;
};

struct Variable : Resource {
  explicit Variable(std::string name) : name(std::move(name)) {}

  /// Fails unless the variable holds a value of `type`. The caller holds the mutex.
  Status checkType(const TensorType &type) const;
  /// As `checkType`, and brings the value to the host if a GPU had it.
  Status checkHolds(const TensorType &type);

  const std::string name;
  std::mutex mutex;
  /// Of type `None` until it is initialised. It stays on the device that used it last, so
  /// `value.toHost()` is how to look at it, and a tensor of the host may always be assigned.
  Tensor value;
};

} // namespace dtf

#endif // DTF_RUNTIME_RESOURCES_H
