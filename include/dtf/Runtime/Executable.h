#ifndef DTF_RUNTIME_EXECUTABLE_H
#define DTF_RUNTIME_EXECUTABLE_H

#include "dtf/Formats/InstructionTraits.h"
#include "dtf/Runtime/DeviceProgram.h"
#include "dtf/Runtime/Resources.h"
#include "dtf/Support/InstructionSet.h"
#include "dtf/program.pb.h"

#include <set>

namespace dtf {

class CallbackHost;
class Constant;
class Kernel;
class KernelLibrary;
class MemoryGate;
class ParameterStore;
struct Frame;
struct Block;
namespace gpu {
class Devices;
}

struct Output {
  TensorType type;
  std::optional<uint64_t> arenaOffset;
};

struct Instruction {
  std::string op;
  instr::Traits traits;
  InstructionSet instructionSet = InstructionSet::Portable;
  /// The node and its device, for errors.
  std::string place;
  std::vector<uint32_t> inputs;
  std::vector<Output> outputs;
  uint32_t firstOutputSlot = 0;
  std::vector<uint32_t> successors;
  /// The instruction's kernel may drop them.
  mutable std::vector<std::unique_ptr<Block>> blocks;
  std::shared_ptr<const Kernel> kernel;
};

struct Block {
  Block();
  ~Block();

  uint32_t numArguments = 0;
  std::vector<Instruction> instructions;
  std::vector<uint32_t> results;
  uint64_t arenaBytes = 0;

  /// Slots that a frame fills once and for all. A large model has hundreds, and each would
  /// otherwise be an instruction of every step.
  std::vector<std::pair<uint32_t, std::shared_ptr<const Constant>>> constants;
  /// The constants that products read, in the order of those instructions.
  struct Weights {
    uint32_t reader, slot;
  };
  std::vector<Weights> weights;
  /// The instructions that wait for nothing.
  std::vector<uint32_t> sources;
  /// For each instruction, how many must finish first.
  std::vector<int32_t> predecessorCounts;
  /// For each slot, how many times it is read.
  std::vector<int32_t> useCounts;

  /// Frames that have finished, kept with their arenas for the next run.
  mutable std::vector<std::unique_ptr<Frame>> idleFrames;
  mutable std::mutex idleFramesMutex;
};

/// What a program binds to when it is loaded.
struct LoadTarget {
  /// As `job:index`.
  std::string task;
  ResourceTable &taskResources;
  ResourceTable &clientResources;
  gpu::Devices *gpus = nullptr;
  ParameterStore *parameters = nullptr;
  /// Null if the task has no script.
  CallbackHost *callbacks = nullptr;
  /// What the task's kernels may use, which can be less than its CPU has.
  InstructionSet instructionSet = hostInstructionSet();
};

/// One task's share of an entry, ready to run. Any number of steps may run it at once.
struct Executable {
  static Result<std::shared_ptr<const Executable>>
  load(const proto::TaskProgram &program,
       const google::protobuf::RepeatedPtrField<proto::Code> &code, const LoadTarget &target);

  /// Prepares all its devices side by side. Without any, it calls `done` at once.
  void prepare(StatusCallback done) const;

  std::shared_ptr<const KernelLibrary> library;
  std::vector<std::shared_ptr<DeviceProgram>> devices;
  std::vector<std::unique_ptr<Block>> partitions;
  /// The other tasks that it sends to or receives from.
  std::set<std::string> peers;
  /// Zero, unless it is a pipeline.
  uint32_t stepsInFlight = 0;
  std::shared_ptr<MemoryGate> gate;
};

} // namespace dtf

#endif // DTF_RUNTIME_EXECUTABLE_H
