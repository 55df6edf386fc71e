#include "OpHelpers.h"

using namespace mlir;

namespace dtf {

/// Null if the list may hold anything.
static Type itemTypeOf(Value list) { return cast<BoxType>(getElementTypeOrSelf(list)).getHeld(); }

LogicalResult AppendOp::verify() {
  if (Type held = itemTypeOf(getList()); held && !refines(getItem().getType(), held))
    return emitOpError() << "cannot put " << getItem().getType() << " into a list of " << held;
  return success();
}

LogicalResult ItemOp::verify() {
  if (Type held = itemTypeOf(getList()); held && !mayBeEqual(getType(), held))
    return emitOpError() << "cannot take " << getType() << " from a list of " << held;
  return success();
}

static RankedTensorType rowTypeOf(RankedTensorType rows) {
  return rows.clone(rows.getShape().drop_front());
}

LogicalResult StackOp::verify() {
  if (Type held = itemTypeOf(getInput()); held && !mayBeEqual(rowTypeOf(typeOf(getResult())), held))
    return emitOpError() << "cannot stack a list of " << held << " into " << getType();
  return success();
}

LogicalResult UnstackOp::verify() {
  Type row = rowTypeOf(typeOf(getInput()));
  if (Type held = itemTypeOf(getResult()); held && !refines(row, held))
    return emitOpError() << "cannot put " << row << " into a list of " << held;
  return success();
}

} // namespace dtf
