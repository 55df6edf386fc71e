#include "OpHelpers.h"

using namespace mlir;

namespace dtf {

/// Checks that `actual` may be `item`s, laid out along the dimensions `outer`.
static LogicalResult verifyItems(Operation *op, Type actual, ArrayRef<int64_t> outer, Type item) {
  auto tensor = cast<RankedTensorType>(item);
  Type wanted =
      tensor.clone(llvm::to_vector(llvm::concat<const int64_t>(outer, tensor.getShape())));
  if (mayBeEqual(actual, wanted))
    return success();
  InFlightDiagnostic error = op->emitOpError();
  error << "has " << actual << " where its resource needs " << wanted;
  error.attachNote(op->getOperand(0).getLoc()) << "the resource is declared here";
  return error;
}

static LogicalResult verifyComponents(Operation *op, QueueType queue, TypeRange types,
                                      bool isBatch) {
  if (types.size() != queue.getComponents().size())
    return op->emitOpError() << "has " << types.size() << " values for a queue of "
                             << queue.getComponents().size() << " components";
  SmallVector<int64_t> outer(isBatch ? 1 : 0, ShapedType::kDynamic);
  for (auto [type, component] : llvm::zip(types, queue.getComponents()))
    if (failed(verifyItems(op, type, outer, component)))
      return failure();
  return success();
}

LogicalResult EnqueueOp::verify() {
  return verifyComponents(*this, getQueue().getType(), getValues().getTypes(), getMany());
}

LogicalResult DequeueOp::verify() {
  return verifyComponents(*this, getQueue().getType(), getValues().getTypes(),
                          static_cast<bool>(getCount()));
}

static LogicalResult verifyEntries(Operation *op, TableType table, Value keys, Value values) {
  ArrayRef<int64_t> shape = typeOf(keys).getShape();
  return success(succeeded(verifyItems(op, keys.getType(), shape,
                                       RankedTensorType::get({}, table.getKey()))) &&
                 succeeded(verifyItems(op, values.getType(), shape, table.getValue())));
}

LogicalResult InsertOp::verify() {
  return verifyEntries(*this, getTable().getType(), getKeys(), getValues());
}

LogicalResult EntriesOp::verify() {
  return verifyEntries(*this, getTable().getType(), getKeys(), getValues());
}

LogicalResult LookupOp::verify() {
  TableType table = getTable().getType();
  if (!mayBeEqual(getFallback().getType(), table.getValue()) &&
      failed(verifyEntries(*this, table, getKeys(), getFallback())))
    return failure();
  return verifyEntries(*this, table, getKeys(), getResult());
}

LogicalResult AccumulateOp::verify() {
  return verifyItems(*this, getGradient().getType(), {}, getAccumulator().getType().getHeld());
}

} // namespace dtf
