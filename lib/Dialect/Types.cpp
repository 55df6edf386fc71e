#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf {

bool isResource(Type type) {
  return isa<VariableType, QueueType, ReaderType, AreaType, TableType, AccumulatorType, MeetingType,
             DatasetType, IteratorType>(type);
}

bool isStepVariable(Type type) {
  auto variable = dyn_cast<VariableType>(type);
  return variable && variable.getHeld().getRank() == 0 &&
         variable.getHeld().getElementType().isSignlessInteger(64);
}

bool mayBeEqual(Type left, Type right) {
  if (!isa<RankedTensorType>(left) || !isa<RankedTensorType>(right))
    return left == right;
  return getElementTypeOrSelf(left) == getElementTypeOrSelf(right) &&
         succeeded(verifyCompatibleShape(left, right));
}

bool refines(Type exact, Type general) {
  if (exact == general || !mayBeEqual(exact, general))
    return exact == general;
  return llvm::equal(
      cast<ShapedType>(exact).getShape(), cast<ShapedType>(general).getShape(),
      [](int64_t size, int64_t dim) { return ShapedType::isDynamic(dim) || dim == size; });
}

LogicalResult TableType::verify(function_ref<InFlightDiagnostic()> emitError, Type key,
                                RankedTensorType value) {
  if (!isa<StringType>(key) && !dtf::isInteger(toElementType(key)))
    return emitError() << "a table's keys are strings or integers, not " << key;
  if (!value.hasStaticShape())
    return emitError() << "a table's values have a static shape, not " << value;
  return success();
}

} // namespace dtf
