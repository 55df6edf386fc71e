// Launches the fused loops that the compiler generated.

#include "../../Journal.h"
#include "../../KernelLibrary.h"
#include "../Kernels.h"
#include "../ShapeRules.h"
#include "ProductUpdate.h"

#include "dtf/Runtime/Step.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace dtf {
namespace {

class LaunchKernel : public Kernel, LaunchPlan {
public:
  LaunchKernel(const KernelSetup &setup, const instr::Launch &attributes, GeneratedKernel code)
      : LaunchPlan(attributes), code(code), elementCost(attributes.elementCost),
        isParallel(attributes.parallel), rowInputs(attributes.rowInputs) {
    const Instruction &instruction = setup.instruction;
    if (instruction.outputs.empty() || instruction.outputs.front().arenaOffset)
      return;
    for (int64_t index : attributes.overwrites)
      if (index >= 0 && index < std::ssize(instruction.inputs))
        overwritable.push_back(index);
  }

  void start(const Call &call) const override { call.finish(run(call)); }

  int64_t cost(const Call &call) const override {
    // Variables are not locked yet, so the declared size stands in for theirs.
    if (numVariables > 0)
      return Kernel::cost(call) * elementCost;
    Sizes sizes;
    return evaluate(inputsOf(call), sizes).ok() ? costOf(sizes) : 0;
  }

private:
  int64_t costOf(const Sizes &sizes) const {
    auto cost = static_cast<double>(elementCost);
    for (int64_t dim : loopDims)
      cost *= static_cast<double>(sizes[dim]);
    return static_cast<int64_t>(std::min(cost, 1e15));
  }

  Status run(const Call &call) const {
    Locks locks;
    DTF_TRY(lockVariables(call, locks));
    Inputs inputs = inputsOf(call);
    for (size_t i = 0; i < numVariables; ++i) {
      auto &variable = call.input(i).object<Variable>();
      DTF_TRY(variable.checkHolds(heldType(call, i)));
      inputs[i] = &variable.value;
    }
    if (isSparse)
      return rowInputs.empty() ? updateInRounds(call, inputs) : updateRowByRow(call, inputs);
    Journal *journal = numVariables == 1 ? call.step().context().journal.get() : nullptr;
    std::optional<int64_t> count = journal ? wholeNumberIn(*inputs[0]) : std::nullopt;
    DTF_TRY(compute(call, inputs));
    for (size_t i = 0; i < numVariables; ++i)
      call.input(i).object<Variable>().value = call.output(i);
    if (count)
      journal->noteCounted(call.input(0).object<Variable>(), *count);
    return {};
  }

  /// Runs the loops for one row at a time, in the variables' own memory.
  Status updateRowByRow(const Call &call, Inputs &inputs) const {
    auto valueOf = [&](size_t i) -> Tensor & { return call.input(i).object<Variable>().value; };
    Tensor indices = call.input(numVariables);
    // These stand for the listed rows while the sizes are checked.
    Values parts(numVariables);
    for (size_t i = 0; i < numVariables; ++i) {
      DTF_ASSIGN(indices, checkedIndices(indices, valueOf(i).shape()[0]));
      parts[i] = Tensor(valueOf(i).type(), shapeOfRows(valueOf(i), indices), nullptr);
      inputs[i] = &parts[i];
    }
    Sizes sizes;
    DTF_TRY(evaluate(inputs, sizes));
    for (size_t i = 0; i < numVariables; ++i) {
      DTF_TRY(resultShape(call, i, inputs, sizes).status());
      DTF_TRY(makeUnshared(valueOf(i)));
      inputs[i] = &valueOf(i);
    }
    sizes[loopDims.front()] = 1;
    computeRows(call, inputs, indices.values<int64_t>(), sizes);
    for (size_t i = 0; i < numVariables; ++i) {
      if (call.isOutputUsed(i)) {
        DTF_ASSIGN(call.output(i), takeRows(valueOf(i), indices));
      }
    }
    return {};
  }

  void computeRows(const Call &call, const Inputs &inputs, std::span<const int64_t> rows,
                   Sizes &sizes) const {
    absl::InlinedVector<void *, 16> buffers;
    for (const Tensor *input : inputs)
      buffers.push_back(input->data());
    buffers.resize(inputs.size() + numVariables);
    buffers.push_back(sizes.data());
    buffers.push_back(call.step().failureFlag());
    // An input that turns out to have a single row broadcasts.
    Shape strides(inputs.size(), 0);
    for (int64_t index : rowInputs)
      if (const Tensor &input = *inputs[index]; input.shape()[0] > 1)
        strides[index] = static_cast<int64_t>(input.byteSize()) / input.shape()[0];

    // The rows of a large table are seldom in a cache.
    constexpr size_t rowsAhead = 8;
    for (size_t position = 0; position < rows.size(); ++position) {
      int64_t coming = rows[std::min(position + rowsAhead, rows.size() - 1)];
      for (size_t i = 0; i < numVariables; ++i) {
        __builtin_prefetch(inputs[i]->data() + (coming * strides[i]), /*forWriting=*/1);
        buffers[i] = buffers[inputs.size() + i] = inputs[i]->data() + (rows[position] * strides[i]);
      }
      for (size_t i = numVariables; i < inputs.size(); ++i)
        buffers[i] = inputs[i]->data() + (position * strides[i]);
      code(buffers.data(), 0, 1);
    }
  }

  /// For loops that need all the rows at once, as those of earlier releases do. It computes on
  /// copies. A row that is listed again gets its next update in the next round, in which the others
  /// are computed too, but not kept.
  Status updateInRounds(const Call &call, Inputs &inputs) const {
    const Tensor &rows = call.input(numVariables);
    auto valueOf = [&](size_t i) -> Tensor & { return call.input(i).object<Variable>().value; };
    for (size_t i = 0; i < numVariables; ++i) {
      DTF_TRY(checkIndices(rows, valueOf(i).shape()[0]));
      DTF_TRY(makeUnshared(valueOf(i)));
    }
    absl::flat_hash_map<int64_t, size_t> seen;
    std::vector<std::vector<int64_t>> rounds(1);
    for (int64_t position = 0; position < rows.size(); ++position) {
      size_t round = seen[rows.integerAt(position)]++;
      rounds.resize(std::max(rounds.size(), round + 1));
      rounds[round].push_back(position);
    }
    Values parts(numVariables);
    for (const std::vector<int64_t> &positions : rounds) {
      for (size_t i = 0; i < numVariables; ++i) {
        DTF_ASSIGN(parts[i], takeRows(valueOf(i), rows));
        inputs[i] = &parts[i];
      }
      DTF_TRY(compute(call, inputs));
      for (size_t i = 0; i < numVariables; ++i) {
        size_t bytes = sizeFrom(parts[i].shape(), 1) * sizeOf(parts[i].type());
        for (int64_t position : positions)
          std::copy_n(call.output(i).data() + (position * bytes), bytes,
                      valueOf(i).data() + (rows.integerAt(position) * bytes));
      }
    }
    for (size_t i = 0; rounds.size() > 1 && i < numVariables; ++i) {
      DTF_ASSIGN(call.output(i), takeRows(valueOf(i), rows));
    }
    return {};
  }

  Status compute(const Call &call, const Inputs &inputs) const {
    Sizes sizes;
    DTF_TRY(evaluate(inputs, sizes));

    absl::InlinedVector<void *, 16> buffers;
    for (const Tensor *input : inputs)
      buffers.push_back(input->data());
    for (size_t i = 0; i < call.numOutputs(); ++i) {
      DTF_ASSIGN(Shape shape, resultShape(call, i, inputs, sizes));
      if (i < numVariables && inputs[i]->buffer().isUnshared())
        call.output(i) = *inputs[i];
      else if (const Tensor *spent = i == 0 ? findSpent(call, shape) : nullptr)
        call.output(i) = *spent;
      else
        DTF_TRY(call.allocateOutput(i, std::move(shape)));
      buffers.push_back(call.output(i).data());
    }
    buffers.push_back(sizes.data());
    buffers.push_back(call.step().failureFlag());

    split(call, sizes, buffers.data());
    return {};
  }

  /// An input that nothing else will see again, and whose memory the first result can have.
  const Tensor *findSpent(const Call &call, const Shape &shape) const {
    for (int64_t index : overwritable) {
      const Tensor &input = call.input(index);
      if (call.isLastUseOf(index) && input.buffer().isUnshared() && input.shape() == shape &&
          input.type() == call.outputType(0).element && input.buffer().size() == input.byteSize())
        return &input;
    }
    return nullptr;
  }

  void split(const Call &call, const Sizes &sizes, void *const *buffers) const {
    int64_t threads = call.step().pool().intraOpThreads();
    int64_t parts = isParallel ? threads * 8 : 1;
    call.parallelFor(parts, costOf(sizes), [&](int64_t begin, int64_t end) {
      if (end - begin == parts)
        return code(buffers, 0, 1);
      for (int64_t part = begin; part < end; ++part)
        code(buffers, part, parts);
    });
  }

  GeneratedKernel code;
  int64_t elementCost;
  bool isParallel;
  Shape rowInputs, overwritable;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Launch &attributes) {
  if (!setup.executable.library)
    return Status(StatusCode::DataLoss, "the program lacks its code");
  DTF_ASSIGN(GeneratedKernel code, setup.executable.library->find(attributes.kernel));
  if (attributes.product)
    return createProductUpdate(setup, attributes, code);
  return KernelPointer(std::make_shared<LaunchKernel>(setup, attributes, code));
}

} // namespace dtf
