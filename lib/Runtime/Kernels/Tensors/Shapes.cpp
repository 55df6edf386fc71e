// Instructions that make, view and join tensors without computing on their elements.

#include "../../Weights/Constant.h"
#include "../Kernels.h"
#include "../ShapeRules.h"

#include <algorithm>

namespace dtf {

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Constant &attributes) {
  DTF_ASSIGN(std::shared_ptr<Constant> constant, constantOf(setup, attributes.index));
  return makeKernel(Effort::Constant, [constant](const Call &call) -> Status {
    DTF_ASSIGN(call.output(0), constant->value());
    return {};
  });
}

static Status identity(const Call &call) {
  call.output(0) = call.takeInput(0);
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Dim &attributes) {
  return makeKernel(Effort::Constant, [axis = attributes.axis](const Call &call) {
    DTF_TRY(call.allocateOutput(0, {}));
    call.output(0).values<int64_t>()[0] = call.input(0).shape()[axis];
    return Status();
  });
}

static Status reshape(const Call &call) {
  const Tensor &input = call.input(0);
  const Shape asked = call.outputShapeFrom(1);
  Shape shape = asked;
  if (auto open = std::ranges::find(shape, kOpenDim); open != shape.end()) {
    *open = 1;
    *open = input.size() / std::max<int64_t>(checkedProduct(shape).value_or(1), 1);
  }
  if (checkedProduct(shape) != input.size())
    return invalidArgument("cannot reshape ", formatShape(input.shape()), " to [", strJoin(asked),
                           "]");
  call.output(0) = input.reshaped(std::move(shape));
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ExpandDims &attributes) {
  Shape axes = attributes.axes;
  std::ranges::sort(axes);
  return makeKernel(Effort::Constant, [axes](const Call &call) {
    Shape shape = call.input(0).shape();
    for (int64_t axis : axes)
      shape.insert(shape.begin() + axis, 1);
    call.output(0) = call.input(0).reshaped(std::move(shape));
    return Status();
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Squeeze &attributes) {
  Shape axes = attributes.axes;
  std::ranges::sort(axes, std::greater());
  return makeKernel(Effort::Constant, [axes](const Call &call) {
    Shape shape = call.input(0).shape();
    for (int64_t axis : axes) {
      if (shape[axis] != 1)
        return invalidArgument("cannot squeeze axis ", axis, " of ",
                               formatShape(call.input(0).shape()));
      shape.erase(shape.begin() + axis);
    }
    call.output(0) = call.input(0).reshaped(std::move(shape));
    return Status();
  });
}

/// Copies the inputs side by side along `axis` of the output, whose shape is `shape`.
static Status join(const Call &call, size_t axis, const Shape &shape) {
  DTF_TRY(call.allocateOutput(0, shape));
  const Tensor &output = call.output(0);
  if (output.size() == 0)
    return {};
  int64_t rows = sizeBefore(shape, axis);
  size_t width = sizeOf(output.type());
  call.parallelFor(rows, output.size(), [&](int64_t begin, int64_t end) {
    std::byte *to = output.data() + (begin * sizeFrom(shape, axis) * width);
    for (int64_t row = begin; row < end; ++row) {
      for (size_t i = 0; i < call.numInputs(); ++i) {
        int64_t count = sizeFrom(call.input(i).shape(), axis);
        copyElements(output.type(), to, call.input(i).data() + (row * count * width), count);
        to += count * width;
      }
    }
  });
  return {};
}

static KernelPointer makeJoinKernel(Result<Shape> (*shapeOf)(const Call &, size_t), size_t axis) {
  return makeKernel(Effort::PerElement, [shapeOf, axis](const Call &call) -> Status {
    DTF_ASSIGN(Shape shape, shapeOf(call, axis));
    return join(call, axis, shape);
  });
}

/// Only a broadcast that the compiler could not decide comes here, and it is nearly always none.
static Status sumTo(const Call &call) {
  const Tensor &input = call.input(0);
  DTF_ASSIGN(Shape shape, sumToShapeOf(call));
  if (shape == input.shape())
    return identity(call);
  DTF_TRY(call.allocateOutput(0, shape));
  visitPlain(input.type(), [&]<typename T>(T) {
    using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    std::vector<Sum> sums(call.output(0).size());
    Shape position(shape.size());
    for (T value : input.values<T>()) {
      int64_t target = 0;
      for (size_t axis = 0; axis < shape.size(); ++axis)
        target = (target * shape[axis]) + (shape[axis] == 1 ? 0 : position[axis]);
      sums[target] += static_cast<Sum>(value);
      for (size_t axis = shape.size(); axis-- > 0;) {
        if (++position[axis] < input.shape()[axis])
          break;
        position[axis] = 0;
      }
    }
    std::ranges::transform(sums, call.output(0).values<T>().begin(),
                           [](Sum sum) { return static_cast<T>(sum); });
  });
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Identity &) {
  return makeKernel(Effort::Constant, identity);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Reshape &) {
  return makeKernel(Effort::Constant, reshape);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Concat &attributes) {
  return makeJoinKernel(concatShapeOf, attributes.axis);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Pack &attributes) {
  return makeJoinKernel(packShapeOf, attributes.axis);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::SumTo &) {
  return makeKernel(Effort::PerElement, sumTo);
}

} // namespace dtf
