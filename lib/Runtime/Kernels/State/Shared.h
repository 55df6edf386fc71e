// What queues, tables, accumulators and meetings have in common.

#ifndef DTF_RUNTIME_KERNELS_STATE_SHARED_H
#define DTF_RUNTIME_KERNELS_STATE_SHARED_H

#include "../Kernels.h"

#include "dtf/Runtime/Step.h"

namespace dtf {

class SharedResource : public Resource, public Waitable {
public:
  SharedResource(std::string name, std::string declaration)
      : name(std::move(name)), declaration(std::move(declaration)) {}

  /// Ends the waiting calls that can end, or whose steps have failed.
  void wake() override;
  void listWaitsOf(const Step &step, Waits &waits) override;
  Report report() override;
  void reset() override;
  int64_t count();

  const std::string name;
  /// Its type and its settings, in words. All who name it must agree on them.
  const std::string declaration;

protected:
  /// Calls that have ended. They are finished once the mutex is free, since that runs other
  /// kernels.
  using Outcomes = std::vector<std::pair<Call, Status>>;

  /// Its declaration without the settings, which may change from one run to the next.
  std::string typeName() const { return declaration.substr(0, declaration.rfind('>') + 1); }
  Status checkSavedType(const proto::SavedItems &saved) const;

  // All require the mutex.
  virtual void listWaiters(std::vector<Call> &calls) const {}
  virtual Report contents() const = 0;
  virtual void clear() = 0;
  virtual void progress(Outcomes &outcomes) {}
  virtual int64_t size() const = 0;

  std::mutex mutex;
};

template <typename T, typename... Settings>
Result<std::shared_ptr<SharedResource>> openShared(ResourceTable &table, const std::string &key,
                                                   const std::string &declaration,
                                                   const Settings &...settings) {
  DTF_ASSIGN(std::shared_ptr<SharedResource> resource,
             table.open<T>(key, declaration, settings...));
  if (resource->declaration != declaration)
    return invalidArgument("'", key, "' exists as ", resource->declaration,
                           ", but this program declares it as ", declaration);
  return resource;
}

/// For a restore, which may come before any program has named the table.
Result<std::shared_ptr<Resource>> openTable(ResourceTable &table, const std::string &key,
                                            const std::string &declaration,
                                            const Shape &valueShape);

/// The kernel of an op that declares a resource of class `T`.
template <typename T, typename... Settings>
Result<KernelPointer> declareShared(const KernelSetup &setup, const auto &attributes,
                                    const std::string &declaration, const Settings &...settings) {
  ResourceTable &table =
      attributes.isPrivate ? setup.target.clientResources : setup.target.taskResources;
  DTF_ASSIGN(std::shared_ptr<SharedResource> resource,
             openShared<T>(table, resourceKeyOf(attributes), declaration, settings...));
  return handleKernel(resource);
}

/// The resource that is a call's first input.
template <typename T>
T &sharedInput(const Call &call) {
  return static_cast<T &>(call.input(0).object<SharedResource>());
}

/// A kernel that hands its call to a resource, which finishes it now or later.
KernelPointer makeWaitingKernel(std::function<Status(const Call &)> join);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_STATE_SHARED_H
