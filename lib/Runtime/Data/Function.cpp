#include "Function.h"

#include "../Kernels/Elements.h"

#include "dtf/Support/Clock.h"

namespace dtf::data {

/// A call on another thread, and waking the cursors after it, cost about this much on two cores.
static constexpr double kQuickSeconds = 30e-6;

std::vector<std::shared_ptr<FunctionCode>> FunctionCode::takeFrom(const KernelSetup &setup) {
  std::vector<std::shared_ptr<FunctionCode>> all;
  for (std::unique_ptr<Block> &block : setup.instruction.blocks) {
    auto executable = std::make_shared<Executable>();
    executable->library = setup.executable.library;
    executable->gate = setup.executable.gate;
    executable->partitions.push_back(std::move(block));
    all.emplace_back(std::make_shared<FunctionCode>())->executable = std::move(executable);
  }
  return all;
}

Result<Tensor> retain(const Tensor &tensor) {
  return tensor.buffer() || tensor.type() == ElementType::None ? tensor : copyOf(tensor);
}

namespace {

struct ClosedOutlet : Outlet {
  Status send(const std::string &, uint64_t, uint64_t, Tensor) override {
    return invalidArgument("the function of a stage cannot send to another task");
  }
};

/// Such a function, as one that only calls Python, takes long but holds no thread.
bool beginsByWaiting(const FunctionCode &code) {
  const Block &body = *code.executable->partitions.front();
  return std::ranges::any_of(
      body.sources, [&](uint32_t source) { return body.instructions[source].traits.waits; });
}

} // namespace

struct Invocation::State {
  static void run(const std::shared_ptr<State> &state) {
    state->begunAt = Clock::now();
    state->step->start(
        state->code->executable, std::move(state->values),
        [state](const Status &status, Values results) { state->end(status, std::move(results)); });
  }

  void end(const Status &given, Values results) {
    code->isQuick.store(secondsSince(begunAt) < kQuickSeconds, std::memory_order_relaxed);
    status = given;
    values = std::move(results);
    isDone = true;
    if (std::shared_ptr<Observer> waiting = isAwaited ? observer.lock() : nullptr)
      waiting->notify();
  }

  std::shared_ptr<FunctionCode> code;
  std::weak_ptr<Observer> observer;
  std::shared_ptr<Step> step;
  /// The arguments, and then the results.
  Values values;
  Clock::time_point begunAt;
  Status status;
  std::atomic<bool> isDone = false, isAwaited = false;
};

Invocation &Invocation::operator=(Invocation &&other) noexcept {
  cancel();
  state = std::move(other.state);
  return *this;
}

void Invocation::cancel() {
  // It is made ahead, since a destructor must not throw.
  static const Status *const cancelled =
      new Status(StatusCode::Cancelled, "the iterator no longer needs the element");
  if (std::shared_ptr<State> left = std::move(state); left && !left->isDone) {
    left->isAwaited = false;
    left->step->fail(*cancelled);
  }
}

void Invocation::begin(Context &context, const Function &function, const Element &arguments) {
  static auto *const outlet = new ClosedOutlet;
  if (state)
    return;
  auto call = std::make_shared<State>();
  call->code = function.code;
  call->observer = context.observer;
  call->step = std::make_shared<Step>(0, context.pool, *outlet);
  call->values.assign(arguments.begin(), arguments.end());
  call->values.insert(call->values.end(), function.captured.begin(), function.captured.end());
  state = call;
  if (function.code->isQuick.load(std::memory_order_relaxed) || beginsByWaiting(*function.code))
    State::run(call);
  else
    context.pool.schedule([call] { State::run(call); });
}

Poll Invocation::poll(Context &context, const Function &function, const Element &arguments,
                      Element &results) {
  begin(context, function, arguments);
  if (!state->isDone) {
    state->isAwaited = true;
    // The call may have ended before it could see that.
    if (!state->isDone)
      return Poll::Pending;
  }
  std::shared_ptr<State> ended = std::move(state);
  if (!ended->status.ok())
    return context.fail(ended->status);
  results.clear();
  for (const Tensor &value : std::exchange(ended->values, {})) {
    Result<Tensor> kept = retain(value);
    if (!kept.ok())
      return context.fail(kept.status());
    results.push_back(std::move(*kept));
  }
  return Poll::Ready;
}

} // namespace dtf::data
