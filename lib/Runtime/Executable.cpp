#include "dtf/Runtime/Executable.h"

#include "Frame.h"
#include "Gpu/Program.h"
#include "KernelLibrary.h"
#include "MemoryGate.h"
#include "Weights/Constant.h"
#include "dtf/Formats/Instructions.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/DeviceName.h"

#include <ranges>

namespace dtf {

Block::Block() = default;
Block::~Block() = default;

namespace {

class Loader {
public:
  Loader(Executable &executable, const LoadTarget &target,
         std::vector<std::shared_ptr<Constant>> constants)
      : executable(executable), target(target), constants(std::move(constants)) {}

  Result<std::unique_ptr<Block>> load(const proto::Block &encoded, const std::string &device) {
    auto block = std::make_unique<Block>();
    block->numArguments = encoded.num_arguments();
    block->arenaBytes = encoded.arena_bytes();
    block->useCounts.resize(block->numArguments);
    Indices indices;
    for (const proto::Instruction &instruction : encoded.instructions()) {
      bool isConstant =
          instruction.op() == instr::Constant::kName && instruction.predecessors().empty();
      std::optional<uint32_t> index = block->instructions.size();
      DTF_TRY(isConstant ? holdConstant(*block, instruction)
                         : append(*block, instruction, indices, device));
      indices.push_back(isConstant ? std::nullopt : index);
    }
    // A check that needs nothing goes first. Its message says more than that of the op it guards.
    std::ranges::stable_partition(block->sources, [&](uint32_t source) {
      return block->instructions[source].op == instr::Assert::kName;
    });
    DTF_TRY(useSlots(*block, encoded.results(), block->results));
    return block;
  }

  /// That of the partition that is being loaded; null for a CPU's.
  DeviceProgram *deviceProgram = nullptr;

private:
  /// Where each encoded instruction is among the block's. A constant is not.
  using Indices = std::vector<std::optional<uint32_t>>;

  static Status damaged() { return Status(StatusCode::DataLoss, "the program is damaged"); }

  static Status useSlots(Block &block, const google::protobuf::RepeatedField<uint32_t> &slots,
                         std::vector<uint32_t> &uses) {
    for (uint32_t slot : slots) {
      if (slot >= block.useCounts.size())
        return damaged();
      ++block.useCounts[slot];
      uses.push_back(slot);
    }
    return {};
  }

  Status holdConstant(Block &block, const proto::Instruction &encoded) const {
    instr::Constant attributes;
    DTF_TRY(instr::read(encoded, attributes));
    auto index = static_cast<size_t>(attributes.index);
    if (index >= constants.size() || encoded.outputs_size() != 1)
      return damaged();
    DTF_ASSIGN(TensorType type, decodeType(encoded.outputs(0).type()));
    if (!type.admits(constants[index]->type.dims))
      return damaged();
    block.constants.emplace_back(block.useCounts.size(), constants[index]);
    // This use never ends, so the slot is never cleared or moved from.
    block.useCounts.push_back(1);
    return {};
  }

  Status append(Block &block, const proto::Instruction &encoded, const Indices &indices,
                const std::string &device) {
    auto index = static_cast<uint32_t>(block.instructions.size());
    int32_t &count = block.predecessorCounts.emplace_back();
    for (uint32_t predecessor : encoded.predecessors()) {
      if (predecessor >= indices.size())
        return damaged();
      if (std::optional<uint32_t> earlier = indices[predecessor]) {
        block.instructions[*earlier].successors.push_back(index);
        ++count;
      }
    }
    if (count == 0)
      block.sources.push_back(index);

    Instruction &instruction = block.instructions.emplace_back();
    instruction.op = encoded.op();
    instruction.instructionSet = target.instructionSet;
    instruction.place = strCat(encoded.node(), " on ", device);
    DTF_TRY(useSlots(block, encoded.inputs(), instruction.inputs));
    instruction.firstOutputSlot = block.useCounts.size();
    for (const proto::Output &output : encoded.outputs()) {
      DTF_ASSIGN(TensorType type, decodeType(output.type()));
      instruction.outputs.push_back(
          {type, output.has_arena_offset() ? std::optional(output.arena_offset()) : std::nullopt});
      block.useCounts.push_back(0);
    }
    for (const proto::Block &nested : encoded.blocks()) {
      DTF_ASSIGN(instruction.blocks.emplace_back(), load(nested, device));
    }
    KernelSetup setup{encoded.node(), instruction, target, constants, executable, deviceProgram};
    DTF_ASSIGN(LoadedKernel loaded, loadKernel(encoded, setup).within(instruction.place));
    instruction.kernel = std::move(loaded.kernel);
    instruction.traits = loaded.traits;
    if (instruction.kernel->isArithmetic())
      for (uint32_t slot : instruction.inputs)
        if (std::ranges::binary_search(block.constants | std::views::keys, slot))
          block.weights.push_back({index, slot});
    return {};
  }

  Executable &executable;
  const LoadTarget &target;
  std::vector<std::shared_ptr<Constant>> constants;
};

/// Null for a CPU.
Result<std::shared_ptr<DeviceProgram>>
loadOn(const std::string &name, const google::protobuf::RepeatedPtrField<proto::Code> &code,
       const LoadTarget &target) {
  Result<DeviceName> parsed = DeviceName::parse(name);
  if (!parsed.ok() || parsed->type != "GPU")
    return std::shared_ptr<DeviceProgram>();
  if (!target.gpus)
    return Status(StatusCode::NotFound, "the task has no GPUs");
  return std::shared_ptr<DeviceProgram>(
      std::make_shared<gpu::Program>(*target.gpus, parsed->index.value_or(0), name, code));
}

/// Whether the partition only hands on feeds and fetches.
bool onlyRelays(const Block &partition) {
  return std::ranges::all_of(partition.instructions,
                             [](const Instruction &each) { return each.traits.relays; });
}

} // namespace

Result<std::shared_ptr<const Executable>>
Executable::load(const proto::TaskProgram &program,
                 const google::protobuf::RepeatedPtrField<proto::Code> &code,
                 const LoadTarget &target) {
  auto executable = std::make_shared<Executable>();
  executable->gate = std::make_shared<MemoryGate>();
  DTF_ASSIGN(executable->library,
             KernelLibrary::open(code, target.instructionSet).within("task ", target.task));
  constexpr uint32_t maxStepsInFlight = 1024;
  executable->stepsInFlight = std::min(program.steps_in_flight(), maxStepsInFlight);
  std::vector<std::shared_ptr<Constant>> constants;
  for (const proto::Constant &constant : program.constants()) {
    DTF_ASSIGN(constants.emplace_back(), loadConstant(constant, target));
  }
  Loader loader(*executable, target, std::move(constants));
  size_t numWorking = 0;
  for (const proto::Partition &partition : program.partitions()) {
    DTF_ASSIGN(std::shared_ptr<DeviceProgram> device,
               loadOn(partition.device(), code, target).within("cannot use ", partition.device()));
    loader.deviceProgram = device.get();
    if (device) {
      device->index = executable->devices.size();
      executable->devices.push_back(device);
    }
    DTF_ASSIGN(executable->partitions.emplace_back(),
               loader.load(partition.body(), partition.device()));
    numWorking += device || !onlyRelays(*executable->partitions.back());
  }
  for (const std::shared_ptr<DeviceProgram> &device : executable->devices) {
    device->isAlone = numWorking == 1 && executable->peers.empty();
    device->isStage = executable->stepsInFlight > 0 && !device->isAlone;
  }
  return std::shared_ptr<const Executable>(executable);
}

void Executable::prepare(StatusCallback done) const {
  struct Progress {
    StatusCallback done;
    size_t left;
    Status failure;
    std::mutex mutex;
  };
  if (devices.empty())
    return done({});
  std::shared_ptr<Progress> progress(new Progress{std::move(done), devices.size()});
  // The last callback may end the executable's life.
  for (const std::shared_ptr<DeviceProgram> &device : std::vector(devices))
    device->prepare([progress](const Status &status) {
      std::unique_lock lock(progress->mutex);
      if (progress->failure.ok())
        progress->failure = status;
      if (--progress->left > 0)
        return;
      lock.unlock();
      std::exchange(progress->done, nullptr)(progress->failure);
    });
}

} // namespace dtf
