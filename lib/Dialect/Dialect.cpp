#include "dtf/Dialect/Annotations.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/GlobPattern.h"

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
  addInterfaces<Inliner>();
}

Operation *DtfDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                           Location location) {
  auto elements = dyn_cast<DenseElementsAttr>(value);
  if (!elements || elements.getType() != type)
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

bool isResource(Type type) {
  return isa<VariableType, QueueType, TableType, AccumulatorType, MeetingType>(type);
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

DeviceName DeviceAttr::getName() const { return *DeviceName::parse(getText()); }

Attribute DeviceAttr::parse(AsmParser &parser, Type) {
  DeviceAttr device;
  if (parser.parseLess() || parseDevice(parser, device) || parser.parseGreater())
    return {};
  return device;
}

void DeviceAttr::print(AsmPrinter &printer) const { printer << "<\"" << getText() << "\">"; }

LogicalResult TaskAttr::verify(function_ref<InFlightDiagnostic()> emitError, StringRef id, int cpus,
                               int gpus, int) {
  if (Result<TaskId> parsed = TaskId::parse(id); !parsed.ok())
    return emitError() << parsed.status().message();
  if (cpus < 1 || gpus < 0)
    return emitError() << "task " << id << " cannot have " << cpus << " CPUs and " << gpus
                       << " GPUs";
  return success();
}

static Result<Cluster> toCluster(ArrayRef<TaskAttr> tasks) {
  Cluster cluster;
  for (TaskAttr task : tasks)
    DTF_TRY(cluster.addTask(
        {*TaskId::parse(task.getId()), "", task.getCpus(), task.getGpus(), task.getDefaultGpu()}));
  return cluster;
}

LogicalResult ClusterAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                  ArrayRef<TaskAttr> tasks) {
  if (Result<Cluster> cluster = toCluster(tasks); !cluster.ok())
    return emitError() << cluster.status().message();
  return success();
}

ClusterAttr ClusterAttr::of(MLIRContext *context, const Cluster &cluster) {
  return get(context, llvm::map_to_vector(cluster.tasks(), [&](const TaskSpec &task) {
               return TaskAttr::get(context, task.id.key(), task.cpus, task.gpus, task.defaultGpu);
             }));
}

Cluster ClusterAttr::getCluster() const { return *toCluster(getTasks()); }

LogicalResult RuleAttr::verify(function_ref<InFlightDiagnostic()> emitError, DeviceAttr,
                               StringAttr kind, StringAttr name) {
  for (StringAttr glob : {kind, name})
    if (glob && errorToBool(llvm::GlobPattern::create(glob, /*MaxSubPatterns=*/64).takeError()))
      return emitError() << glob << " is not a valid glob";
  return success();
}

} // namespace dtf
