// Launches the fused loops that the compiler generated.

#include "../KernelLibrary.h"
#include "Kernels.h"

#include "dtf/Runtime/Step.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace dtf {
namespace {

class LaunchKernel : public Kernel {
public:
  LaunchKernel(const KernelSetup &setup, GeneratedKernel code)
      : code(code), steps(setup.integers("dim_steps")), loopDims(setup.integers("loop_dims")),
        resultDims(setup.integers("result_dims")), numVariables(setup.integer("num_variables")),
        elementCost(setup.integer("element_cost")), isParallel(setup.integer("parallel")),
        isSparse(setup.integer("sparse")) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  int64_t cost(const Call &call) const override {
    // Variables are not locked yet, so the declared size stands in for theirs.
    if (numVariables > 0)
      return Kernel::cost(call) * elementCost;
    Inputs inputs;
    for (size_t i = 0; i < call.numInputs(); ++i)
      inputs.push_back(&call.input(i));
    Sizes sizes;
    return evaluate(inputs, sizes).ok() ? costOf(sizes) : 0;
  }

private:
  using Inputs = absl::InlinedVector<const Tensor *, 8>;
  using Sizes = absl::InlinedVector<int64_t, 16>;
  using Locks = absl::InlinedVector<std::unique_lock<std::mutex>, 4>;

  int64_t costOf(const Sizes &sizes) const {
    auto cost = static_cast<double>(elementCost);
    for (int64_t dim : loopDims)
      cost *= static_cast<double>(sizes[dim]);
    return static_cast<int64_t>(std::min(cost, 1e15));
  }

  static Status mismatch(const Inputs &inputs, int64_t first, int64_t second) {
    std::vector<std::string> shapes;
    for (const Tensor *input : inputs)
      if (input->rank() > 0)
        shapes.push_back(formatShape(input->shape()));
    return invalidArgument("incompatible shapes: size ", first, " meets size ", second,
                           " among the operands ", strJoin(shapes));
  }

  Status evaluate(const Inputs &inputs, Sizes &sizes) const {
    for (size_t i = 0; i < steps.size(); i += 3) {
      auto kind = static_cast<DimStep>(steps[i]);
      int64_t a = steps[i + 1];
      int64_t b = steps[i + 2];
      if (kind == DimStep::Constant) {
        sizes.push_back(a);
      } else if (kind == DimStep::InputDim) {
        sizes.push_back(inputs[a]->shape()[b]);
      } else if (kind == DimStep::InputValue) {
        sizes.push_back(inputs[a]->integerAt(0));
        if (sizes.back() < 0)
          return invalidArgument("a dimension cannot have size ", sizes.back());
      } else {
        int64_t first = sizes[a];
        int64_t second = sizes[b];
        bool firstGrows = first == 1 && kind != DimStep::Equal;
        bool secondGrows = second == 1 && kind == DimStep::Broadcast;
        if (first != second && !firstGrows && !secondGrows)
          return mismatch(inputs, first, second);
        sizes.push_back(firstGrows ? second : first);
      }
    }
    return {};
  }

  /// Locks in order of address, so that two updates of the same variables cannot deadlock.
  Status lockVariables(const Call &call, Locks &locks) const {
    absl::InlinedVector<Variable *, 4> variables;
    for (size_t i = 0; i < numVariables; ++i)
      variables.push_back(&call.input(i).object<Variable>());
    std::ranges::sort(variables);
    if (auto twice = std::ranges::adjacent_find(variables); twice != variables.end())
      return invalidArgument("variable '", (*twice)->name, "' appears twice in one update");
    for (Variable *variable : variables)
      locks.emplace_back(variable->mutex);
    return {};
  }

  static Status checkDistinct(const Tensor &rows) {
    absl::flat_hash_set<int64_t> seen;
    for (int64_t i = 0; i < rows.size(); ++i)
      if (!seen.insert(rows.integerAt(i)).second)
        return invalidArgument("row ", rows.integerAt(i), " appears twice in one update");
    return {};
  }

  /// Points the first inputs at the variables' values, or at copies of their rows in `parts`.
  Status openVariables(const Call &call, Inputs &inputs, Values &parts) const {
    parts.resize(isSparse ? numVariables : 0);
    for (size_t i = 0; i < numVariables; ++i) {
      auto &variable = call.input(i).object<Variable>();
      inputs[i] = isSparse ? &parts[i] : &variable.value;
      if (!isSparse) {
        DTF_TRY(variable.checkHolds(call.outputType(i)));
        continue;
      }
      TensorType whole = call.outputType(i);
      whole.dims[0] = kOpenDim;
      DTF_TRY(variable.checkHolds(whole));
      DTF_TRY(checkIndices(call.input(numVariables), variable.value.shape()[0]));
      DTF_TRY(makeUnshared(variable.value));
      DTF_ASSIGN(parts[i], takeRows(variable.value, call.input(numVariables)));
    }
    return isSparse ? checkDistinct(call.input(numVariables)) : Status();
  }

  Status run(const Call &call) const {
    Locks locks;
    DTF_TRY(lockVariables(call, locks));
    Inputs inputs;
    for (size_t i = 0; i < call.numInputs(); ++i)
      inputs.push_back(&call.input(i));
    Values parts;
    DTF_TRY(openVariables(call, inputs, parts));
    Sizes sizes;
    DTF_TRY(evaluate(inputs, sizes));

    absl::InlinedVector<void *, 16> buffers;
    for (const Tensor *input : inputs)
      buffers.push_back(input->data());
    const int64_t *dim = resultDims.data();
    for (size_t i = 0; i < call.numOutputs(); ++i) {
      Shape shape(call.outputType(i).dims.size());
      for (int64_t &size : shape)
        size = sizes[*dim++];
      if (i < numVariables && shape != inputs[i]->shape())
        return invalidArgument("cannot update a variable of shape ",
                               formatShape(inputs[i]->shape()), " with shape ", formatShape(shape));
      if (i < numVariables && inputs[i]->buffer().isUnshared())
        call.output(i) = *inputs[i];
      else
        DTF_TRY(call.allocateOutput(i, std::move(shape)));
      buffers.push_back(call.output(i).data());
    }
    buffers.push_back(sizes.data());
    buffers.push_back(call.step().failureFlag());

    split(call, sizes, buffers.data());
    for (size_t i = 0; i < numVariables; ++i) {
      Tensor &value = call.input(i).object<Variable>().value;
      if (isSparse)
        DTF_TRY(scatterRows(Combining::Replace, value, call.input(numVariables), call.output(i)));
      else
        value = call.output(i);
    }
    return {};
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
  Shape steps, loopDims, resultDims;
  /// This many inputs are variables, whose new values are as many first results.
  size_t numVariables;
  int64_t elementCost;
  bool isParallel;
  /// Only the rows that the input after the variables lists are updated.
  bool isSparse;
};

} // namespace

void addGeneratedKernels(KernelTable &table) {
  table["launch"] = [](const KernelSetup &setup) -> Result<KernelPointer> {
    if (!setup.executable.library)
      return Status(StatusCode::DataLoss, "the program lacks its code");
    DTF_ASSIGN(GeneratedKernel code, setup.executable.library->find(setup.string("kernel")));
    return KernelPointer(std::make_shared<LaunchKernel>(setup, code));
  };
}

} // namespace dtf
