#include "AttentionOperands.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numbers>

using namespace mlir;

namespace dtf::gpu {

AttentionOperands::AttentionOperands(KernelBuilder &b, const AttentionSettings &settings)
    : b(b), settings(settings) {
  // The runtime checks that all counts fit.
  b.narrowIndices(0);
  for (Scalar *count : {&batches, &heads, &groups, &queries, &keys})
    *count = b.takeIndex();
  for (auto [index, operand] : llvm::enumerate(operands)) {
    operand.array = b.takeArray(index == Statistics              ? b.getF32Type()
                                : index == Bias && settings.bias ? settings.bias
                                                                 : settings.element);
    operand.array.isConstant = index < Output || index == Bias;
    for (int axis = 0; axis < 4; ++axis)
      operand.strides.push_back(b.takeWord());
  }
}

Array AttentionOperands::rowOf(Operand operand, Scalar head, Scalar position) const {
  auto [array, strides] = operands[operand];
  Scalar offset = strides[0].like(0);
  for (auto [along, stride] : llvm::zip(std::array{batch, head, position}, strides))
    offset = offset + (along.to(b.getI64Type(), /*isSigned=*/false) * stride);
  array.pointer = b(array.at(offset));
  return array;
}

Scalar AttentionOperands::keysSeenBy(Scalar query) const {
  return settings.isCausal ? smaller(query + 1 + keys - queries, keys) : keys;
}

Scalar AttentionOperands::exponential(Scalar score, Scalar largest, double scale) const {
  mlir::Value exponent = (score - largest) * score.likeReal(std::numbers::log2e * scale);
  return b(LLVM::CallIntrinsicOp::create(b, score.getType(),
                                         b.getStringAttr("llvm.nvvm.ex2.approx.ftz"), exponent)
               .getResult(0));
}

} // namespace dtf::gpu
