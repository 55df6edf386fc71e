#include "Runner.h"

#include "Frame.h"
#include "Journal.h"
#include "Lookahead.h"
#include "MemoryGate.h"
#include "Tracer.h"

#include "dtf/Support/OutOfMemory.h"

#include <pthread.h>

namespace dtf {

/// What dispatching a call costs, however small its work.
static constexpr int64_t kDispatchCost = 300;
/// How much small work a thread does before it flushes, and lets other work have a turn.
static constexpr int64_t kTurnCost = 8 * kHandOverCost;
/// How much large work a network thread may do between two looks at its links: a few milliseconds.
static constexpr int64_t kNetworkTurnCost = 64 * kHandOverCost;

Runner &Runner::ofThisThread() {
  static thread_local Runner runner;
  return runner;
}

Runner::Scope::Scope() { ++ofThisThread().depth; }

Runner::Scope::~Scope() {
  Runner &runner = ofThisThread();
  if (runner.depth == 1)
    runner.drain();
  --runner.depth;
}

void Runner::push(const Call &call) { ofThisThread().ready.push_back(call); }

void Runner::flushSoon(std::shared_ptr<Flushable> output) {
  ofThisThread().outputs.push_back(std::move(output));
}

void Runner::serveNetwork() {
  ofThisThread().servesNetwork = true;
  pthread_setname_np(pthread_self(), "dtf-network");
}

static std::atomic<bool> isDeviceInUse = false;

void Runner::noteDeviceInUse() { isDeviceInUse = true; }

bool Runner::mustHandOver() {
  return isDeviceInUse && (ofThisThread().servesNetwork || ofThisThread().isImpatient);
}

/// Fails if an input is undefined and the kernel would look into it.
Status Runner::checkInputs(const Call &call) {
  for (size_t i = 0; i < call.numInputs(); ++i)
    if (call.input(i).type() == ElementType::None && !call.instruction->kernel->acceptsUndefined())
      return invalidArgument("operand ", i,
                             " has no value, since the branch that computes it was not taken");
  return {};
}

int64_t Runner::costOf(const Call &call) {
  if (!call.instruction || call.step().hasFailed() || !checkInputs(call).ok())
    return 0;
  return call.instruction->kernel->cost(call);
}

void Runner::execute(const Call &call) {
  if (!call.instruction)
    return call.frame->countDown();
  if (call.step().hasFailed())
    return call.finish({});
  if (Status status = checkInputs(call); !status.ok())
    return call.finish(status);
  // A kernel throws only while the call is still its own, since finishing one never does.
  try {
    if (call.instruction->traits.effect != StateEffect::None)
      if (Journal *journal = call.step().context().journal.get(); journal && !journal->admit(call))
        return;
    if (Tracer *tracer = call.step().tracer())
      tracer->begin(call);
    call.instruction->kernel->start(call);
  } catch (const std::bad_alloc &) {
    // What it has made so far may be all the memory that there is.
    for (size_t i = 0; i < call.numOutputs(); ++i)
      call.output(i) = Tensor();
    call.finish(kOutOfMemory);
  }
}

/// A result with an open size is taken to be as large as the largest input. That input counts in
/// any case: while it is being read, an update of its variable has to make a copy.
static uint64_t memoryAtStake(const Call &call) {
  uint64_t largestInput = 0, total = 0;
  for (size_t i = 0; i < call.numInputs(); ++i)
    largestInput = std::max<uint64_t>(largestInput, call.input(i).byteSize());
  for (size_t i = 0; i < call.numOutputs(); ++i) {
    const TensorType &type = call.outputType(i);
    std::optional<int64_t> elements = checkedProduct(type.dims);
    total += elements && isPlain(type.element)
                 ? std::min<uint64_t>(*elements, memoryLimit()) * sizeOf(type.element)
                 : largestInput;
  }
  return std::max(total, largestInput);
}

void Runner::executeLarge(const Call &call) {
  Lookahead::ofThisThread().clear();
  uint64_t bytes = call.instruction ? memoryAtStake(call) : 0;
  if (bytes < MemoryGate::kLeastBytes)
    execute(call);
  else if (call.step().gate()->enter({call, bytes, call.step().rankOf(*call.instruction)}))
    executeAdmitted(call, bytes);
}

void Runner::executeAdmitted(const Call &call, uint64_t bytes) {
  // The step may end with this call, and its program with it.
  std::shared_ptr<MemoryGate> gate = call.step().gate();
  execute(call);
  for (const MemoryGate::Entrant &next : gate->leave(bytes))
    next.call.step().pool().schedule(
        [next] {
          Scope scope;
          executeAdmitted(next.call, next.bytes);
        },
        next.rank);
}

void Runner::handOver(std::vector<Call> calls) {
  ThreadPool &pool = calls.front().step().pool();
  const Call &next = calls.back();
  JobRank rank = next.instruction ? next.step().rankOf(*next.instruction) : JobRank();
  pool.schedule(
      [calls = std::move(calls)] {
        Scope scope;
        for (size_t i = 0; i + 1 < calls.size(); ++i)
          push(calls[i]);
        executeLarge(calls.back());
      },
      rank);
}

void Runner::flush() {
  // NOLINTNEXTLINE(modernize-loop-convert): flushing one may add others.
  for (size_t i = 0; i < outputs.size(); ++i)
    std::exchange(outputs[i], nullptr)->flush();
  outputs.clear();
}

/// Returns false if the turn ended with calls still ready.
bool Runner::runSmallCalls() {
  for (int64_t spent = 0; !ready.empty();) {
    if (spent > kTurnCost)
      return false;
    Call call = ready.back();
    ready.pop_back();
    int64_t cost = costOf(call);
    if (cost >= kHandOverCost) {
      large.push_back(call);
      continue;
    }
    // A peer that waits for a message would lose more than a write of its own costs.
    if (cost >= kHandOverCost / 4 && call.instruction->kernel->isArithmetic())
      flush();
    spent += cost + kDispatchCost;
    execute(call);
  }
  return true;
}

void Runner::drain() {
  auto mayKeep = [](const Call &call) {
    const ThreadPool &pool = call.step().pool();
    return pool.ownsThisThread() && !pool.hasWaitingJobs();
  };
  // On one core, a hand-over gains nothing, and takes as long as a layer of a small model does.
  auto mayKeepForNow = [this, spent = int64_t{0}](const Call &call) mutable {
    return servesNetwork && !mustHandOver() && call.step().pool().leavesOnlyCore() &&
           call.instruction->kernel->isArithmetic() && (spent += costOf(call)) <= kNetworkTurnCost;
  };
  while (!ready.empty() || !large.empty() || !outputs.empty()) {
    if (!ready.empty() && mustHandOver())
      handOver(std::exchange(ready, {}));
    bool ranAll = runSmallCalls();
    flush();
    if (!ranAll && !mayKeep(ready.back()))
      handOver(std::exchange(ready, {}));
    if (large.empty())
      continue;
    // In a pipeline the thread keeps the most urgent, as the pool would have chosen.
    auto placeOf = [](const Call &call) { return call.step().rankOf(*call.instruction).place; };
    if (large.front().step().rankOf(*large.front().instruction).line)
      std::ranges::sort(large, {}, placeOf);
    Call first = large.front();
    if (mayKeepForNow(first)) {
      large.erase(large.begin());
      executeLarge(first);
      continue;
    }
    bool keepFirst = ready.empty() && mayKeep(first);
    for (size_t i = keepFirst ? 1 : 0; i < large.size(); ++i)
      handOver({large[i]});
    large.clear();
    if (keepFirst)
      executeLarge(first);
  }
}

} // namespace dtf
