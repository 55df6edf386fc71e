// Launches the fused loops that the compiler generated.

#include "../Kernels/Elements.h"
#include "../Kernels/Fusions/LaunchPlan.h"
#include "Rows.h"

namespace dtf::gpu {
namespace {

/// Whether a transpose from one shape to the other is sure to move only axes of size 1, as that of
/// a decoder's single token does.
bool keepsOrder(Shape from, Shape to) {
  for (Shape *shape : {&from, &to})
    shape->erase(std::ranges::remove(*shape, 1).begin(), shape->end());
  return from == to && std::ranges::all_of(
                           from, [&](int64_t size) { return std::ranges::count(from, size) == 1; });
}

class LaunchKernel : public GpuKernel, LaunchPlan {
public:
  LaunchKernel(const KernelSetup &setup, const instr::GpuLaunch &attributes)
      : GpuKernel(setup), LaunchPlan(attributes), code(find(attributes.kernel)),
        combine(findIfNamed(attributes.combine)), reads(attributes.reads),
        sizeSteps(attributes.sizeSteps),
        elementsPerThread(std::max<int64_t>(attributes.elementsPerThread, 1)),
        outputsPerBlock(attributes.outputsPerBlock), threadsPerRow(attributes.threadsPerRow),
        onlyMoves(attributes.onlyMoves && reads.size() == 1),
        numReductions(std::min<size_t>(attributes.numReductions, setup.instruction.outputs.size())),
        destinations(numVariables) {
    if (isSparse)
      require(rows.emplace(setup, attributes, numVariables, numVariables).readiness);
  }

private:
  static Variable &variableOf(const Call &call, size_t index) {
    return call.input(index).object<Variable>();
  }

  Status run(const Call &call) const override {
    Locks locks;
    DTF_TRY(lockVariables(call, locks));
    Inputs inputs = inputsOf(call);
    for (size_t i = 0; i < numVariables; ++i) {
      DTF_TRY(makeResident(variableOf(call, i), heldType(call, i)));
      inputs[i] = &variableOf(call, i).value;
    }
    if (isSparse)
      return updateRows(call, inputs);
    DTF_TRY(compute(call, inputs));
    for (size_t i = 0; i < numVariables; ++i)
      variableOf(call, i).value = call.output(i);
    return {};
  }

  /// A row that repeats is updated in as many rounds. Each round lists the positions that it
  /// writes.
  static std::vector<Shape> roundsOf(const Tensor &indices) {
    std::vector<Shape> rounds(1);
    absl::flat_hash_map<int64_t, size_t> times;
    for (int64_t i = 0; i < indices.size(); ++i) {
      size_t round = times[indices.integerAt(i)]++;
      if (round == rounds.size())
        rounds.emplace_back();
      rounds[round].push_back(i);
    }
    return rounds;
  }

  Result<Tensor> upload(Shape &numbers) const {
    return device.resident(
        {ElementType::I64, {std::ssize(numbers)}, reinterpret_cast<std::byte *>(numbers.data())});
  }

  Status updateRows(const Call &call, Inputs &inputs) const {
    const Tensor &given = call.input(numVariables);
    for (size_t i = 0; i < numVariables; ++i)
      DTF_TRY(checkIndices(given, inputs[i]->shape()[0]));
    Shape all(given.size());
    for (int64_t i = 0; i < given.size(); ++i)
      all[i] = given.integerAt(i);
    DTF_ASSIGN(Tensor indices, upload(all));

    Values parts(numVariables);
    std::vector<Shape> rounds = roundsOf(given);
    for (const Shape &positions : rounds) {
      Shape round(all.size(), -1);
      for (int64_t position : positions)
        round[position] = all[position];
      for (size_t i = 0; i < numVariables; ++i) {
        DTF_ASSIGN(parts[i], rows->gather(call, i, variableOf(call, i).value, indices));
        inputs[i] = &parts[i];
      }
      DTF_TRY(compute(call, inputs));
      DTF_ASSIGN(Tensor written, round == all ? indices : upload(round));
      for (size_t i = 0; i < numVariables; ++i)
        DTF_TRY(rows->scatter(call, i, variableOf(call, i).value, written, call.output(i), {}));
    }
    for (size_t i = 0; rounds.size() > 1 && i < numVariables; ++i) {
      DTF_ASSIGN(call.output(i), rows->gather(call, i, variableOf(call, i).value, indices));
    }
    return {};
  }

  Status compute(const Call &call, const Inputs &inputs) const {
    Sizes sizes;
    DTF_TRY(evaluate(inputs, sizes));
    if (onlyMoves) {
      DTF_ASSIGN(Shape shape, resultShape(call, 0, inputs, sizes));
      if (const Tensor &source = *inputs[reads[0]]; source.device() == &device &&
                                                    source.type() == call.outputType(0).element &&
                                                    keepsOrder(source.shape(), shape)) {
        call.output(0) = source.reshaped(std::move(shape));
        return {};
      }
    }

    Parameters parameters;
    Values copies;
    std::vector<Rescue> rescues;
    for (int64_t index : reads) {
      const Tensor *tensor = inputs[index];
      // A size is on the host, and the loops may compute with it too.
      if (tensor->device() != &device) {
        DTF_ASSIGN(copies.emplace_back(), device.resident(*tensor));
        tensor = &copies.back();
      }
      parameters.add(*tensor);
    }
    for (size_t i = 0; i < call.numOutputs(); ++i) {
      DTF_ASSIGN(Shape shape, resultShape(call, i, inputs, sizes));
      if (i < numVariables) {
        DTF_ASSIGN(call.output(i), destinations[i].replacing(*inputs[i], device));
      } else {
        DTF_TRY(allocateOutput(call, i, std::move(shape)));
      }
      const Tensor &result = call.output(i);
      parameters.add(writing(result));
      if (i < numVariables && !isSparse && result.data() != inputs[i]->data())
        rescues.push_back({addressOf(result), addressOf(*inputs[i]), result.byteSize()});
    }
    for (int64_t step : sizeSteps)
      parameters.add(sizes[step]);
    if (numVariables > 0)
      parameters.add(runOf(call).failureFlag());

    return launchLoops(call, sizes, std::move(parameters), rescues);
  }

  Status launchCode(Grid grid, Parameters parameters, std::span<const Rescue> rescues = {}) const {
    Tensor table;
    if (parameters.words.size() > kMaxParameters) {
      Shape rest(parameters.words.begin() + kMaxParameters - 1, parameters.words.end());
      DTF_ASSIGN(table, upload(rest));
      parameters.words.resize(kMaxParameters - 1);
      parameters.add(table);
    }
    launch(code, grid, parameters, rescues);
    return {};
  }

  Status launchLoops(const Call &call, const Sizes &sizes, Parameters parameters,
                     std::span<const Rescue> rescues) const {
    int64_t outputs = call.output(0).size();
    if (outputs == 0)
      return {};
    if (outputsPerBlock == 0 && threadsPerRow == 0)
      return launchCode(gridFor(divideUp(outputs, elementsPerThread)), std::move(parameters),
                        rescues);

    Shape space;
    for (int64_t step : loopDims)
      space.push_back(sizes[step]);
    std::optional<int64_t> elements = checkedProduct(space);
    if (!elements)
      return invalidArgument("[", strJoin(space), "] is not a possible shape");
    if (threadsPerRow > 0)
      return launchCode(gridFor(*elements / space.back() * threadsPerRow), std::move(parameters));
    Grid grid{std::min(divideUp(outputs, outputsPerBlock), kMaxBlocks)};
    grid.y = sharesFor(grid.x, *elements / outputs);
    if (grid.y == 1)
      return launchCode(grid, std::move(parameters));
    Values partials(numReductions);
    Parameters joined;
    for (size_t i = 0; i < numReductions; ++i) {
      DTF_ASSIGN(partials[i], device.allocate(call.output(i).type(), {grid.y, outputs}));
      parameters.words[reads.size() + i] = addressOf(partials[i]);
      parameters.accesses[reads.size() + i] = writing(partials[i]);
      joined.add(writing(call.output(i)));
      joined.add(partials[i]);
    }
    joined.add(Shape{outputs, grid.y});
    DTF_TRY(launchCode(grid, std::move(parameters)));
    launch(combine, gridFor(outputs * kThreadsPerWarp), joined);
    return {};
  }

  /// Few long reductions would leave most of the GPU idle, so several blocks share each. That takes
  /// a second kernel, which a short one does not repay.
  int64_t sharesFor(int64_t blocks, int64_t length) const {
    constexpr int64_t blocksPerMultiprocessor = 4;
    constexpr int64_t turnsPerShare = 4;
    int64_t turns = length / (kThreadsPerBlock * elementsPerThread / outputsPerBlock);
    if (!combine || turns <= kTurnsWorthSharing)
      return 1;
    int64_t wanted = device.info().multiprocessors * blocksPerMultiprocessor / blocks;
    return std::clamp<int64_t>(wanted, 1, turns / turnsPerShare);
  }

  KernelRef code, combine;
  /// The inputs whose addresses the kernel takes, and the steps whose sizes it does.
  Shape reads, sizeSteps;
  int64_t elementsPerThread;
  /// One of these is not zero if it reduces: once, or in several passes over each row.
  int64_t outputsPerBlock, threadsPerRow;
  bool onlyMoves;
  size_t numReductions;
  mutable std::vector<Destination> destinations;
  std::optional<RowMover> rows;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuLaunch &attributes) {
  return create<LaunchKernel>(setup, attributes);
}

} // namespace dtf::gpu
