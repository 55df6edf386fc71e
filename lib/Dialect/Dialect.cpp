#include "dtf/Dialect/Annotations.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FoldInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Syntax.h"

using namespace mlir;

#include "dtf/Dialect/Dialect.cpp.inc"
#include "dtf/Dialect/Enums.cpp.inc"
#include "dtf/Dialect/Interfaces.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dtf/Dialect/Types.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dtf/Dialect/Attributes.cpp.inc"

namespace dtf {
namespace {

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const override { return true; }
};

/// A pipeline's constants stay in its region, or every step would hand them in.
struct Folder : DialectFoldInterface {
  using DialectFoldInterface::DialectFoldInterface;

  bool shouldMaterializeInto(Region *region) const override {
    return isa<DataPipelineOp>(region->getParentOp());
  }
};

} // namespace

void DtfDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dtf/Dialect/Types.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dtf/Dialect/Attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dtf/Dialect/Ops.cpp.inc"
      >();
  addInterfaces<Folder, Inliner>();
}

Operation *DtfDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                           Location location) {
  auto elements = dyn_cast<ElementsAttr>(value);
  if (!isa<DenseElementsAttr, ParameterAttr>(value) || elements.getType() != type)
    return nullptr;
  return ConstantOp::create(builder, location, elements);
}

template <typename Element>
static bool isArrayOf(Attribute value) {
  auto array = dyn_cast<ArrayAttr>(value);
  return array && llvm::all_of(array, llvm::IsaPred<Element>);
}

LogicalResult DtfDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  auto expect = [&](bool holds, StringRef what) -> LogicalResult {
    if (holds)
      return success();
    return op->emitError() << "'" << name << "' must be " << what << ", but is " << value;
  };
  if (name == kDeviceAttr)
    return expect(isa<DeviceAttr>(value), "a #dtf.device");
  if (name == kCallerAttr)
    return expect(isa<DeviceAttr>(value) && cast<DeviceAttr>(value).getName().isComplete(),
                  "a complete #dtf.device");
  if (name == kGroupAttr || name == kGlobalStepAttr || name == kCheckpointAttr)
    return expect(isa<StringAttr>(value), "a string");
  if (name == kStepsInFlightAttr)
    return expect(isa<IntegerAttr>(value) &&
                      cast<IntegerAttr>(value).getValue().isStrictlyPositive(),
                  "a positive integer");
  if (name == kRowsApartAttr)
    return expect(isa<UnitAttr>(value), "a unit attribute");
  if (name == kClusterAttr)
    return expect(isa<ClusterAttr>(value), "a #dtf.cluster");
  if (name == kRulesAttr)
    return expect(isArrayOf<RuleAttr>(value), "a list of #dtf.rule");
  if (name == kArenaOffsetsAttr)
    return expect(isa<DenseI64ArrayAttr>(value), "an array of i64");
  if (name == kPartitionsAttr) {
    auto isFunction = [&](Attribute symbol) {
      return SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(op, cast<SymbolRefAttr>(symbol));
    };
    return expect(isArrayOf<FlatSymbolRefAttr>(value) &&
                      llvm::all_of(cast<ArrayAttr>(value), isFunction),
                  "a list of this module's functions");
  }
  return op->emitError() << "unknown attribute '" << name << "'";
}

static LogicalResult verifyName(Operation *op, NamedAttribute attribute) {
  if (attribute.getName() != kNameAttr)
    return op->emitError() << "an argument or a result can have a '" << kNameAttr << "', but no '"
                           << attribute.getName().strref() << "'";
  if (!isa<StringAttr>(attribute.getValue()))
    return op->emitError() << "'" << kNameAttr << "' must be a string, but is "
                           << attribute.getValue();
  return success();
}

LogicalResult DtfDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned index,
                                                   NamedAttribute attribute) {
  auto function = dyn_cast<func::FuncOp>(op);
  if (attribute.getName() != kSizesAttr || !function || !function.isPublic())
    return verifyName(op, attribute);
  Type type = function.getArgumentTypes()[index];
  if (!isArrayOf<StringAttr>(attribute.getValue()) || !isa<RankedTensorType>(type) ||
      std::ssize(cast<ArrayAttr>(attribute.getValue())) != cast<ShapedType>(type).getRank())
    return op->emitError() << "'" << kSizesAttr << "' must have a string for each axis of " << type
                           << ", but is " << attribute.getValue();
  return success();
}

LogicalResult DtfDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                                      NamedAttribute attribute) {
  return verifyName(op, attribute);
}

} // namespace dtf
