// An instruction is its op without the tokens, which become plain dependencies.

#include "dtf/Target/Program.h"

#include "Instructions.h"
#include "Manifest.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/PackedWeights.h"
#include "dtf/Dialect/Parameters.h"
#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/TensorEncoding.h"

#include <map>

using namespace mlir;

namespace dtf {
namespace {

SmallVector<Value> withoutTokens(ValueRange values) {
  return llvm::filter_to_vector(values, std::not_fn(isToken));
}

class TaskEmitter {
public:
  explicit TaskEmitter(proto::TaskProgram &task) : task(task) {}

  /// `captured` are the outside values that the block takes after its own arguments.
  LogicalResult emit(Block &block, ArrayRef<Value> captured, proto::Block &encoded) {
    DenseMap<Value, uint32_t> slots;
    DenseMap<Operation *, uint32_t> positions;
    for (Value argument : llvm::concat<const Value>(withoutTokens(block.getArguments()), captured))
      slots.try_emplace(argument, slots.size());
    encoded.set_num_arguments(slots.size());

    for (Operation &op : block.without_terminator()) {
      if (isa<OriginOp>(op) || (isa<JoinOp>(op) && op.getNumOperands() == 0))
        continue;
      proto::Instruction &instruction = *encoded.add_instructions();
      if (failed(encodeInstruction(&op, instruction)))
        return failure();
      SmallVector<Value> inputs = inputsOf(&op);
      SetVector<uint32_t> predecessors;
      for (Value input : inputs) {
        if (!isToken(input))
          instruction.add_inputs(slots.at(input));
        if (auto producer = positions.find(input.getDefiningOp()); producer != positions.end())
          predecessors.insert(producer->second);
      }
      instruction.mutable_predecessors()->Add(predecessors.begin(), predecessors.end());
      positions.try_emplace(&op, positions.size());
      for (Value result : withoutTokens(op.getResults()))
        slots.try_emplace(result, slots.size());
      emitOutputs(&op, instruction, encoded);
      if (failed(emitDetails(&op, withoutTokens(ArrayRef(inputs).drop_front(op.getNumOperands())),
                             instruction)))
        return failure();
    }
    for (Value result : withoutTokens(block.getTerminator()->getOperands()))
      encoded.add_results(slots.at(result));
    return success();
  }

private:
  static void emitOutputs(Operation *op, proto::Instruction &instruction, proto::Block &block) {
    auto offsets = op->getAttrOfType<DenseI64ArrayAttr>(kArenaOffsetsAttr);
    for (auto [index, result] : llvm::enumerate(withoutTokens(op->getResults()))) {
      proto::Output &output = *instruction.add_outputs();
      encodeType(toTensorType(result.getType()), *output.mutable_type());
      if (offsets && index < offsets.asArrayRef().size() && offsets[index] >= 0) {
        output.set_arena_offset(offsets[index]);
        block.set_arena_bytes(std::max<uint64_t>(
            block.arena_bytes(), offsets[index] + knownBytesOf(result.getType()) + 1));
      }
    }
  }

  LogicalResult emitDetails(Operation *op, ArrayRef<Value> captured,
                            proto::Instruction &instruction) {
    instruction.set_node(describe(op->getLoc()));
    for (Region &region : op->getRegions())
      if (failed(emit(region.front(), captured, *instruction.add_blocks())))
        return failure();
    auto constant = dyn_cast<ConstantOp>(op);
    if (!constant)
      return success();
    PackedFor packing = packingOf(constant);
    auto [entry, isNew] = constants.try_emplace({constant.getValue(), packing}, constants.size());
    setConstantIndex(entry->second, instruction);
    if (!isNew)
      return success();
    if (Status status = encode(constant.getValue(), packing, *task.add_constants()); !status.ok())
      return emitError(op->getLoc()) << status.message();
    return success();
  }

  static Status encode(ElementsAttr value, PackedFor packing, proto::Constant &encoded) {
    encodeType(toTensorType(value.getType()), *encoded.mutable_type());
    encoded.set_packed_for(static_cast<uint32_t>(packing));
    if (auto parameter = dyn_cast<ParameterAttr>(value)) {
      DTF_ASSIGN(StoredBytes stored, storedBytesOf(parameter));
      encodeParameter(stored, *encoded.mutable_parameter());
      return {};
    }
    encoded.set_splat(isa<SplatElementsAttr>(value) && !value.empty());
    DTF_ASSIGN(Tensor tensor, toTensor(cast<DenseElementsAttr>(value), encoded.splat()));
    encoded.set_data(encodeElements(tensor));
    return {};
  }

  proto::TaskProgram &task;
  DenseMap<std::pair<Attribute, PackedFor>, int64_t> constants;
};

} // namespace

LogicalResult emitProgram(func::FuncOp entry, proto::Entry &program) {
  std::map<TaskId, std::pair<proto::TaskProgram *, std::optional<TaskEmitter>>> tasks;
  for (func::FuncOp function : partitionsOf(entry)) {
    DeviceName device = deviceOf(function) ? deviceOf(function).getName() : DeviceName();
    if (!device.isComplete())
      return emitError(function.getLoc()) << "'" << function.getName() << "' is not a partition";
    if (device.type != "CPU" && device.type != "GPU")
      return emitError(function.getLoc())
             << "ops are placed on " << device.str() << ", but dtf compiles only for CPUs and GPUs";
    auto &[task, emitter] = tasks[device.taskId()];
    if (!task) {
      task = program.add_tasks();
      task->set_task(device.taskId().key());
      if (auto steps = entry->getAttrOfType<IntegerAttr>(kStepsInFlightAttr))
        task->set_steps_in_flight(steps.getValue().getLimitedValue(UINT32_MAX));
      emitter.emplace(*task);
    }
    proto::Partition &partition = *task->add_partitions();
    partition.set_device(device.str());
    if (failed(emitter->emit(function.front(), {}, *partition.mutable_body())))
      return failure();
  }
  emitManifest(entry, program);
  return success();
}

} // namespace dtf
