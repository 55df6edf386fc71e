// The checks and result shapes of attention, of its gradient and of rotary embeddings, on any
// device.

#ifndef DTF_RUNTIME_KERNELS_TRANSFORMER_ATTENTIONSHAPES_H
#define DTF_RUNTIME_KERNELS_TRANSFORMER_ATTENTIONSHAPES_H

#include "dtf/Formats/Instructions.h"
#include "dtf/Runtime/Kernel.h"

namespace dtf::attending {

/// An operand or the result, as [batch, heads, positions, depth]. A size of 1 has the stride 0.
struct Layout {
  Layout(const Tensor &tensor, const Shape &axes) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      sizes[i] = tensor.shape()[axes[i]];
      strides[i] = sizes[i] == 1 ? 0 : sizeFrom(tensor.shape(), axes[i] + 1);
    }
  }

  std::array<int64_t, 4> sizes, strides;
};

/// The sizes of attention's result, in the usual order. The call may lack the input `biasAt`.
Result<std::array<int64_t, 4>> attendedSizes(const Call &call, const auto &attributes,
                                             size_t biasAt) {
  auto q = Layout(call.input(0), attributes.queryAxes).sizes;
  auto k = Layout(call.input(1), attributes.keyAxes).sizes;
  auto v = Layout(call.input(2), attributes.valueAxes).sizes;
  Shape bias = call.numInputs() > biasAt ? call.input(biasAt).shape() : Shape{1, 1, 1, 1};
  bool fits = k[1] > 0 && q[1] % k[1] == 0 && k[1] == v[1] && q[3] == k[3];
  auto broadcast = [&](int64_t wanted, std::initializer_list<int64_t> others, bool mayGrow) {
    for (int64_t size : others) {
      wanted = mayGrow && wanted == 1 ? size : wanted;
      fits &= size == 1 || size == wanted;
    }
    return wanted;
  };
  std::array usual{broadcast(q[0], {k[0], v[0], bias[0]}, true), broadcast(q[1], {bias[1]}, false),
                   broadcast(q[2], {bias[2]}, true), v[3]};
  broadcast(v[2], {k[2], bias[3]}, false);
  if (!fits)
    return invalidArgument("the query ", formatShape(q), ", the key ", formatShape(k),
                           ", the value ", formatShape(v), " and the mask ", formatShape(bias),
                           " do not fit together");
  return usual;
}

inline Result<Shape> resultShapeOf(const Call &call, const instr::Attention &attributes) {
  DTF_ASSIGN(auto usual, attendedSizes(call, attributes, 3));
  Shape shape(usual.size());
  for (size_t i = 0; i < usual.size(); ++i)
    shape[attributes.resultAxes[i]] = usual[i];
  return shape;
}

/// One for each result.
inline Result<std::vector<Shape>> resultShapesOf(const Call &call,
                                                 const instr::AttentionGradient &attributes) {
  DTF_ASSIGN(auto usual, attendedSizes(call, attributes, 4));
  if (auto given = Layout(call.input(3), attributes.gradientAxes).sizes; given != usual)
    return invalidArgument("the gradient ", formatShape(given), " does not fit the result ",
                           formatShape(usual));
  std::array axes{&attributes.queryAxes, &attributes.keyAxes, &attributes.valueAxes};
  std::vector<Shape> shapes;
  for (int64_t index : attributes.of) {
    Shape &shape = shapes.emplace_back(call.input(index).shape());
    shape[(*axes[index])[0]] = usual[0];
    shape[(*axes[index])[2]] = index == 0 ? usual[2] : call.input(2).shape()[(*axes[2])[2]];
  }
  return shapes;
}

inline Result<Shape> rotatedShapeOf(const std::array<Layout, 3> &operands) {
  Shape shape{1, 1, 1, operands[0].sizes[3]};
  for (const Layout &operand : operands) {
    for (size_t i = 0; i < 3; ++i) {
      if (shape[i] == 1)
        shape[i] = operand.sizes[i];
      else if (operand.sizes[i] != 1 && operand.sizes[i] != shape[i])
        return invalidArgument("incompatible shapes: size ", shape[i], " meets size ",
                               operand.sizes[i]);
    }
  }
  return shape;
}

} // namespace dtf::attending

#endif // DTF_RUNTIME_KERNELS_TRANSFORMER_ATTENTIONSHAPES_H
