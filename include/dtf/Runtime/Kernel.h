#ifndef DTF_RUNTIME_KERNEL_H
#define DTF_RUNTIME_KERNEL_H

#include "dtf/Runtime/Executable.h"
#include "dtf/Runtime/ThreadPool.h"

namespace dtf {

class Constant;
class Step;

/// The values that enter or leave a block.
using Values = absl::InlinedVector<Tensor, 4>;

/// One run of one instruction.
class Call {
public:
  Call() = default;
  Call(Frame *frame, const Instruction *instruction) : frame(frame), instruction(instruction) {}

  Step &step() const;
  /// The node and its device.
  const std::string &place() const { return instruction->place; }
  /// For `simd::run`.
  InstructionSet instructionSet() const { return instruction->instructionSet; }

  size_t numInputs() const { return instruction->inputs.size(); }
  const Tensor &input(size_t index) const;
  bool isLastUseOf(size_t index) const;
  /// Moves the input out if this is its last use, so that its buffer may become unshared.
  Tensor takeInput(size_t index) const;
  /// The values of `count` scalar inputs.
  Shape integers(size_t first, size_t count) const;

  size_t numOutputs() const { return instruction->outputs.size(); }
  const TensorType &outputType(size_t index) const { return instruction->outputs[index].type; }
  Tensor &output(size_t index) const;
  /// One that is not may be left unset.
  bool isOutputUsed(size_t index) const;
  /// Gives the output memory, in the arena if the compiler planned that.
  Status allocateOutput(size_t index, Shape shape) const;
  /// The output's shape, with its open dimensions taken from the scalar inputs from `first` on.
  Shape outputShapeFrom(size_t first) const;

  /// Splits `count` items of `cost` in all over the threads that the work can keep busy.
  void parallelFor(int64_t count, int64_t cost,
                   absl::FunctionRef<void(int64_t begin, int64_t end)> body) const;

  /// For a waiting kernel: ends the call, from any thread.
  void finish(const Status &status) const;
  /// For a waiting kernel: runs one of the instruction's blocks, and then `Kernel::resume`.
  void runBlock(size_t index, Values arguments) const;
  /// Frees a block that no call is running or will run again, with its kernels and their constants.
  void dropBlock(size_t index) const { instruction->blocks[index].reset(); }

private:
  friend class Journal;
  friend class Lookahead;
  friend class Runner;
  friend class Tracer;
  friend struct Frame;

  Frame *frame = nullptr;
  const Instruction *instruction = nullptr;
};

/// Costs count simple operations on elements: very roughly, a quarter of a nanosecond each.
/// Work below this is not worth handing to another thread.
constexpr int64_t kHandOverCost = 200'000;

/// How many threads so much work can keep busy. To share it with one that is awake costs far less
/// than a hand-over, and pays from a few microseconds on.
constexpr int64_t sharesOf(int64_t cost) {
  return std::max<int64_t>(cost / (kHandOverCost / 2), cost >= kHandOverCost / 4 ? 2 : 1);
}

/// How an instruction runs. No kernel blocks its thread.
class Kernel {
public:
  virtual ~Kernel() = default;

  /// Runs the call, and finishes it now or later.
  virtual void start(const Call &call) const = 0;
  /// Continues a call whose block `index` has ended.
  virtual void resume(const Call &call, size_t index, Values results) const {}
  /// Takes the place of `resume` if the step has failed by then.
  virtual void abandon(const Call &call) const { call.finish({}); }
  /// By default, the sizes of the inputs and the outputs, as far as they are known.
  virtual int64_t cost(const Call &call) const;
  /// Whether it only computes, so that its cost also bounds its time.
  virtual bool isArithmetic() const { return false; }
  /// Whether inputs may be the results of a branch that was not taken.
  virtual bool acceptsUndefined() const { return false; }
};

using KernelPointer = std::shared_ptr<const Kernel>;

/// What a kernel is made from, beside its attributes.
struct KernelSetup {
  /// The node's name or source position.
  const std::string &node;
  const Instruction &instruction;
  const LoadTarget &target;
  const std::vector<std::shared_ptr<Constant>> &constants;
  Executable &executable;
  /// Null in a CPU's partition.
  DeviceProgram *device = nullptr;
};

struct LoadedKernel {
  KernelPointer kernel;
  instr::Traits traits;
};

/// Reads the attributes, and hands them to the `createKernel` for their type.
Result<LoadedKernel> loadKernel(const proto::Instruction &encoded, const KernelSetup &setup);

/// Whether a kernel's time grows with its tensors, or it only passes on references.
enum class Effort : uint8_t { PerElement, Constant };

/// A kernel that finishes at once.
KernelPointer makeKernel(Effort effort, std::function<Status(const Call &)> compute);

} // namespace dtf

#endif // DTF_RUNTIME_KERNEL_H
