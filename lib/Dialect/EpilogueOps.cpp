#include "OpHelpers.h"

#include "dtf/Dialect/Fusion.h"

using namespace mlir;

namespace dtf {

/// `properties` are those of the `Product` that the op's first two operands would go to.
template <typename Product, typename Op>
static LogicalResult verifyEpilogue(Op op, const typename Product::Properties &properties) {
  if (op.getType().getElementTypeBitWidth() < 32 && !gpu::isForGpu(op))
    return op.emitOpError() << "takes " << op.getType().getElementType()
                            << " only in the partition of a GPU";
  if (size_t count = op.getTerms().size();
      count < op.getHasResidual() || count > op.getHasResidual() + 1U)
    return op.emitOpError() << "has " << count << " terms, but takes one scale at most, and "
                            << (op.getHasResidual() ? "a residual" : "no residual");
  SmallVector<Type> types;
  typename Product::Adaptor product(op.getOperands().take_front(2), {}, properties);
  if (failed(Product::inferReturnTypes(op.getContext(), op.getLoc(), product, types)))
    return failure();
  if (!mayBeEqual(types.front(), op.getType()))
    return op.emitOpError() << "has the result " << op.getType() << ", but its product is "
                            << types.front();
  Type row = op.getType().clone(op.getType().getShape().take_back());
  Value residual = op.getResidual();
  if (residual && gpu::isForGpu(op))
    return op.emitOpError() << "takes no residual in the partition of a GPU";
  if (residual && !mayBeEqual(residual.getType(), op.getType()))
    return op.emitOpError() << "needs a residual of " << op.getType() << ", but has "
                            << residual.getType();
  for (Value vector : op.getOperands().drop_front(2).drop_back(residual ? 1 : 0))
    if (!mayBeEqual(vector.getType(), row))
      return op.emitOpError() << "needs a scale and a bias of " << row << ", but has "
                              << vector.getType();
  return success();
}

LogicalResult FusedMatmulOp::verify() {
  return verifyEpilogue<MatmulOp>(
      *this, {.transpose_a = getTransposeAAttr(), .transpose_b = getTransposeBAttr()});
}

SizeRule FusedMatmulOp::getSizeRule(unsigned, int64_t axis) {
  return sizeOfProduct(*this, axis, getTransposeA(), getTransposeB());
}

void FusedMatmulOp::estimateWork(WorkEstimate &work) {
  work.multiply(getA(), getB(), getTransposeA());
}

LogicalResult FusedConvOp::verify() {
  return verifyEpilogue<ConvOp>(*this, {.window = getWindowAttr()});
}

SizeRule FusedConvOp::getSizeRule(unsigned, int64_t axis) { return sizeOfConvolution(*this, axis); }

void FusedConvOp::estimateWork(WorkEstimate &work) {
  work.convolve(getResult(), getB(), getWindow());
}

} // namespace dtf
