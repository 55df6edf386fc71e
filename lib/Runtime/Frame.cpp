#include "Frame.h"

#include "Runner.h"
#include "Tracer.h"
#include "Weights/Constant.h"

#include <ranges>

namespace dtf {

static Frame *takeFrame(const Block &block) {
  std::scoped_lock lock(block.idleFramesMutex);
  if (block.idleFrames.empty())
    return new Frame(block);
  Frame *frame = block.idleFrames.back().release();
  block.idleFrames.pop_back();
  return frame;
}

/// Counts down, and says whether that was the last. The last needs no atomic write.
static bool isLast(std::atomic<int32_t> &count) {
  return count.load(std::memory_order_acquire) == 1 ||
         count.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

static Status fillConstants(Frame &frame) {
  for (const auto &[slot, constant] : frame.block.constants) {
    DTF_ASSIGN(frame.slots[slot], constant->value());
  }
  frame.hasConstants = true;
  return {};
}

void Frame::enter(const Block &block, Step &step, Values arguments, const Call &parent,
                  size_t index) noexcept {
  Frame *frame = takeFrame(block);
  frame->step = &step;
  frame->parent = parent;
  frame->indexInParent = index;
  if (block.arenaBytes > 0 && !frame->arena) {
    frame->arena = Buffer::allocate(block.arenaBytes);
    if (!frame->arena)
      step.fail(Status(StatusCode::ResourceExhausted, "out of memory: the step needs an arena of ",
                       formatBytes(block.arenaBytes)));
  }
  if (Status status = frame->hasConstants ? Status() : fillConstants(*frame); !status.ok())
    step.fail(status);
  for (size_t slot = 0; slot < block.useCounts.size(); ++slot)
    frame->usesLeft[slot].store(block.useCounts[slot], std::memory_order_relaxed);
  for (size_t i = 0; i < block.instructions.size(); ++i)
    frame->predecessorsLeft[i].store(block.predecessorCounts[i], std::memory_order_relaxed);
  for (size_t slot = 0; slot < std::min<size_t>(arguments.size(), block.numArguments); ++slot)
    if (block.useCounts[slot] > 0)
      frame->slots[slot] = std::move(arguments[slot]);

  Runner::Scope scope;
  frame->unfinished.store(std::max<size_t>(block.instructions.size(), 1),
                          std::memory_order_relaxed);
  // An empty block ends through the runner too, so that a loop of them does not recurse.
  if (block.instructions.empty())
    Runner::push({frame, nullptr});
  for (uint32_t source : std::views::reverse(block.sources))
    Runner::push({frame, &block.instructions[source]});
}

static Status checkOutput(const Tensor &value, const TensorType &type) {
  if (value.type() == ElementType::None || type.admits(value.shape()))
    return {};
  return invalidArgument("the result has shape ", formatShape(value.shape()),
                         ", but the program expects ", formatShape(type.dims));
}

static void prefetch(const void *first, size_t bytes) {
  constexpr size_t line = 64;
  for (size_t at = 0; at < bytes + line - 1; at += line)
    __builtin_prefetch(static_cast<const std::byte *>(first) + at);
}

/// A large model's weights push its instructions out of every cache in each step. They run in about
/// the order in which they are listed, so each level of pointers is fetched a little before the
/// next.
static void fetchFollowing(const Frame &frame, const Instruction &instruction) {
  constexpr size_t leastInstructions = 256;
  const std::vector<Instruction> &all = frame.block.instructions;
  if (all.size() < leastInstructions || &all.back() - &instruction < 6)
    return;
  prefetch(&instruction + 6, sizeof(Instruction));
  const Instruction &later = (&instruction)[3];
  __builtin_prefetch(later.inputs.data());
  __builtin_prefetch(later.successors.data());
  for (const auto &output : later.outputs)
    prefetch(&output, sizeof(output));
  prefetch(later.kernel.get(), 128);
  if (!later.outputs.empty())
    prefetch(&frame.slots[later.firstOutputSlot], sizeof(Tensor));
  const Instruction &next = (&instruction)[1];
  for (const auto &output : next.outputs)
    __builtin_prefetch(output.type.dims.data());
  for (uint32_t slot : next.inputs)
    prefetch(&frame.slots[slot], sizeof(Tensor));
}

void Frame::retire(const Instruction &instruction, const Status &status) noexcept {
  fetchFollowing(*this, instruction);
  if (!status.ok())
    step->fail(status.within(instruction.place));
  for (size_t i = 0; i < instruction.outputs.size(); ++i) {
    size_t slot = instruction.firstOutputSlot + i;
    if (Status fits = checkOutput(slots[slot], instruction.outputs[i].type); !fits.ok())
      step->fail(fits.within(instruction.place));
    if (block.useCounts[slot] == 0)
      slots[slot] = Tensor();
  }
  for (uint32_t slot : instruction.inputs)
    if (isLast(usesLeft[slot]))
      slots[slot] = Tensor();
  // The runner takes the latest first, so the reverse order follows the schedule.
  for (uint32_t successor : std::views::reverse(instruction.successors))
    if (isLast(predecessorsLeft[successor]))
      Runner::push({this, &block.instructions[successor]});
  countDown();
}

void Frame::countDown() {
  if (unfinished.fetch_sub(1, std::memory_order_acq_rel) > 1)
    return;
  Values results;
  for (uint32_t slot : block.results)
    results.push_back(isLast(usesLeft[slot]) ? std::exchange(slots[slot], Tensor()) : slots[slot]);
  Step &owner = *step;
  Call caller = parent;
  size_t index = indexInParent;
  {
    std::scoped_lock lock(block.idleFramesMutex);
    block.idleFrames.emplace_back(this);
  }
  if (!caller.frame)
    owner.partitionEnded(std::move(results));
  else if (owner.hasFailed())
    caller.instruction->kernel->abandon(caller);
  else
    caller.instruction->kernel->resume(caller, index, std::move(results));
}

void Call::finish(const Status &status) const {
  Runner::Scope scope;
  if (Tracer *tracer = step().tracer())
    tracer->end(*this);
  frame->retire(*instruction, status);
}

void Call::runBlock(size_t index, Values arguments) const {
  Frame::enter(*instruction->blocks[index], step(), std::move(arguments), *this, index);
}

} // namespace dtf
