// Rotary embeddings. A thread takes the same vector of both halves of a head.

#include "Builtins.h"

using namespace mlir;

namespace dtf::gpu {

void Builtins::addRotaryKernel(RotaryOp op, Settings &settings) {
  Type element = op.getType().getElementType(), wide = sumTypeOf(element);
  int64_t half = op.getType().getShape().back() / 2, lanes = lanesFor(element, half);
  auto emit = [&](KernelBuilder &b) {
    Array result = b.takeArray(element);
    std::array inputs{b.takeInput(element), b.takeInput(element), b.takeInput(element)};
    Scalars sizes = b.takeIndices(3);
    std::array strides{b.takeIndices(3), b.takeIndices(3), b.takeIndices(3)};
    int64_t perHead = std::max<int64_t>(half / lanes, 1);
    b.forEachByThread(b.product(sizes) * (half / lanes), [&](Scalar item) {
      Scalar head = item / perHead, start = item % perHead * lanes;
      Scalars position = b.unflatten(head, sizes);
      auto load = [&](size_t input, int64_t side) {
        Scalar index = b.dot(position, strides[input]) + start + (side * half);
        return llvm::map_to_vector<4>(inputs[input].loadLanes(index, lanes),
                                      [&](Scalar x) { return x.to(wide); });
      };
      std::array halves{load(0, 0), load(0, 1)}, cosines{load(1, 0), load(1, 1)},
          sines{load(2, 0), load(2, 1)};
      for (int64_t side : {0, 1}) {
        Scalars values;
        for (auto [own, other, cosine, sine] :
             llvm::zip(halves[side], halves[1 - side], cosines[side], sines[side])) {
          Scalar straight = own * cosine, crossed = other * sine;
          values.push_back((side == 0 && op.getNegating() ? straight - crossed : straight + crossed)
                               .to(element));
        }
        result.storeLanes((((head * 2) + side) * half) + start, values);
      }
    });
  };
  settings.set("rotate",
               define(emit, op.getNegating() ? "rotate_negating" : "rotate", element, half));
  settings.set("elements_per_thread", Builder(op).getI64IntegerAttr(2 * lanes));
}

} // namespace dtf::gpu
