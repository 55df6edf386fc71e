#include "Shared.h"

#include "dtf/Support/OutOfMemory.h"

namespace dtf {

void SharedResource::wake() {
  Outcomes outcomes;
  std::vector<std::shared_ptr<Step>> starved;
  {
    std::scoped_lock lock(mutex);
    try {
      progress(outcomes);
    } catch (const std::bad_alloc &) {
      // The calls still wait here, and leave when their steps fail.
      std::vector<Call> calls;
      listWaiters(calls);
      for (const Call &call : calls)
        starved.push_back(call.step().shared_from_this());
    }
  }
  for (const std::shared_ptr<Step> &step : starved)
    step->fail(kOutOfMemory.within("'", name, "'"));
  for (const auto &[call, status] : outcomes)
    call.finish(status);
}

void SharedResource::listWaitsOf(const Step &step, Waits &waits) {
  std::scoped_lock lock(mutex);
  std::vector<Call> calls;
  listWaiters(calls);
  for (const Call &call : calls)
    if (&call.step() == &step)
      waits.emplace_back(call.place(), strCat("'", name, "', ", contents().description));
}

Resource::Report SharedResource::report() {
  std::scoped_lock lock(mutex);
  Report held = contents();
  held.description = strCat(declaration, "; ", held.description);
  return held;
}

void SharedResource::reset() {
  {
    std::scoped_lock lock(mutex);
    clear();
  }
  wake();
}

Status SharedResource::checkSavedType(const proto::SavedItems &saved) const {
  if (saved.type() == typeName())
    return {};
  return invalidArgument("'", name, "' was saved as ", saved.type(),
                         ", but this program declares it as ", typeName());
}

int64_t SharedResource::count() {
  std::scoped_lock lock(mutex);
  return size();
}

namespace {

class WaitingKernel : public Kernel {
public:
  explicit WaitingKernel(std::function<Status(const Call &)> join) : join(std::move(join)) {}

  void start(const Call &call) const override {
    // Once the call has joined, another thread may finish it, and its inputs with it.
    auto resource =
        std::static_pointer_cast<SharedResource>(call.input(0).values<std::shared_ptr<void>>()[0]);
    call.step().wakeOnFailure(resource);
    if (Status status = join(call); !status.ok())
      return call.finish(status);
    resource->wake();
  }

private:
  std::function<Status(const Call &)> join;
};

} // namespace

KernelPointer makeWaitingKernel(std::function<Status(const Call &)> join) {
  return std::make_shared<WaitingKernel>(std::move(join));
}

static Status count(const Call &call) {
  DTF_TRY(call.allocateOutput(0, {}));
  call.output(0).values<int64_t>()[0] = sharedInput<SharedResource>(call).count();
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Count &) {
  return makeKernel(Effort::Constant, count);
}

} // namespace dtf
