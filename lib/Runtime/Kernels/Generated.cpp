// Launches the fused loops that the compiler generated.

#include "../KernelLibrary.h"
#include "Kernels.h"
#include "LaunchPlan.h"

#include "dtf/Runtime/Step.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace dtf {
namespace {

class LaunchKernel : public Kernel, LaunchPlan {
public:
  LaunchKernel(const KernelSetup &setup, GeneratedKernel code)
      : LaunchPlan(setup), code(code), elementCost(setup.integer("element_cost")),
        isParallel(setup.integer("parallel")) {}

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

  static Status checkDistinct(const Tensor &rows) {
    absl::flat_hash_set<int64_t> seen;
    for (int64_t i = 0; i < rows.size(); ++i)
      if (!seen.insert(rows.integerAt(i)).second)
        return repeatedRow(rows.integerAt(i));
    return {};
  }

  /// Points the first inputs at the variables' values, or at copies of their rows in `parts`.
  Status openVariables(const Call &call, Inputs &inputs, Values &parts) const {
    parts.resize(isSparse ? numVariables : 0);
    for (size_t i = 0; i < numVariables; ++i) {
      auto &variable = call.input(i).object<Variable>();
      inputs[i] = isSparse ? &parts[i] : &variable.value;
      DTF_TRY(variable.checkHolds(heldType(call, i)));
      if (!isSparse)
        continue;
      DTF_TRY(checkIndices(call.input(numVariables), variable.value.shape()[0]));
      DTF_TRY(makeUnshared(variable.value));
      DTF_ASSIGN(parts[i], takeRows(variable.value, call.input(numVariables)));
    }
    return isSparse ? checkDistinct(call.input(numVariables)) : Status();
  }

  Status run(const Call &call) const {
    Locks locks;
    DTF_TRY(lockVariables(call, locks));
    Inputs inputs = inputsOf(call);
    Values parts;
    DTF_TRY(openVariables(call, inputs, parts));
    Sizes sizes;
    DTF_TRY(evaluate(inputs, sizes));

    absl::InlinedVector<void *, 16> buffers;
    for (const Tensor *input : inputs)
      buffers.push_back(input->data());
    for (size_t i = 0; i < call.numOutputs(); ++i) {
      DTF_ASSIGN(Shape shape, resultShape(call, i, inputs, sizes));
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
  int64_t elementCost;
  bool isParallel;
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
