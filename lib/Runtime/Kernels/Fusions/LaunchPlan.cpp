#include "LaunchPlan.h"

#include "dtf/Support/KernelAbi.h"

#include <algorithm>

namespace dtf {

LaunchPlan::LaunchPlan(const instr::Launch &attributes)
    : steps(attributes.dimSteps), loopDims(attributes.loopDims), resultDims(attributes.resultDims),
      numVariables(attributes.numVariables), isSparse(attributes.sparse) {}

LaunchPlan::Inputs LaunchPlan::inputsOf(const Call &call) {
  Inputs inputs;
  for (size_t i = 0; i < call.numInputs(); ++i)
    inputs.push_back(&call.input(i));
  return inputs;
}

static Status mismatch(const LaunchPlan::Inputs &inputs, int64_t first, int64_t second) {
  std::vector<std::string> shapes;
  for (const Tensor *input : inputs)
    if (input->rank() > 0)
      shapes.push_back(formatShape(input->shape()));
  return invalidArgument("incompatible shapes: size ", first, " meets size ", second,
                         " among the operands ", strJoin(shapes));
}

Status LaunchPlan::evaluate(const Inputs &inputs, Sizes &sizes) const {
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

Status LaunchPlan::lockVariables(const Call &call, Locks &locks) const {
  absl::InlinedVector<Variable *, 4> variables;
  for (size_t i = 0; i < numVariables; ++i)
    variables.push_back(&call.input(i).object<Variable>());
  std::ranges::sort(variables);
  if (auto twice = std::ranges::adjacent_find(variables); twice != variables.end())
    return invalidArgument("variable '", (*twice)->name, "' appears twice in one update");
  for (Variable *variable : variables) {
    locks.emplace_back(variable->mutex);
    ++variable->version;
  }
  return {};
}

TensorType LaunchPlan::heldType(const Call &call, size_t index) const {
  TensorType type = call.outputType(index);
  if (isSparse)
    type.dims[0] = kOpenDim;
  return type;
}

Result<Shape> LaunchPlan::resultShape(const Call &call, size_t index, const Inputs &inputs,
                                      const Sizes &sizes) const {
  const int64_t *dim = resultDims.data();
  for (size_t earlier = 0; earlier < index; ++earlier)
    dim += call.outputType(earlier).dims.size();
  Shape shape(call.outputType(index).dims.size());
  for (int64_t &size : shape)
    size = sizes[*dim++];
  if (index < numVariables && shape != inputs[index]->shape())
    return invalidArgument("cannot update a variable of shape ",
                           formatShape(inputs[index]->shape()), " with shape ", formatShape(shape));
  return shape;
}

} // namespace dtf
