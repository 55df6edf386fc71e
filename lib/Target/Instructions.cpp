// The compiler's side of the contract. The generated part calls the functions above it: those that
// a `Dtf_Derived` names, and a `convert` from each value to its field.

#include "Instructions.h"

#include "dtf/Dialect/Datasets.h"
#include "dtf/Dialect/Gpu/Dialect.h"
#include "dtf/Dialect/PackedWeights.h"
#include "dtf/Dialect/Tensors.h"
#include "dtf/Formats/Instructions.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;

namespace dtf {

static std::string handleTypeOf(Operation *op) {
  return llvm::to_string(op->getResult(0).getType());
}

/// Of the handle that the op takes first, or else gives.
static Shape heldShapeOf(Operation *op) {
  Value handle = op->getNumOperands() > 0 ? op->getOperand(0) : op->getResult(0);
  Shape dims;
  for (RankedTensorType held : heldBy(handle.getType()))
    llvm::append_range(dims, toTensorType(held).dims);
  return dims;
}

static Shape elementShapeOf(Operation *op) {
  Shape dims;
  for (RankedTensorType component : componentsOf(op->getResult(0).getType()))
    llvm::append_range(dims, toTensorType(component).dims);
  return dims;
}

static Shape packingsOf(Operation *op) {
  Shape packings;
  for (Value result : op->getResults())
    packings.push_back(static_cast<int64_t>(packingOf(result)));
  return packings;
}

static std::string taskOf(DeviceAttr device) { return device.getName().taskId().key(); }

static int64_t countVariables(Operation *op) {
  return llvm::count_if(op->getOperandTypes(), llvm::IsaPred<VariableType>);
}

/// For numbers, enums and strings, and for a value that has the field's type.
template <typename From, typename To>
static void convert(const From &value, To &field) {
  field = static_cast<To>(value);
}

static void convert(const APFloat &value, double &field) { field = value.convertToDouble(); }

static void convert(ArrayRef<int64_t> values, Shape &field) {
  field.assign(values.begin(), values.end());
}

static void convert(SymbolRefAttr symbol, std::string &field) {
  field = symbol.getLeafReference().str();
}

static void convert(ArrayAttr texts, std::vector<std::string> &field) {
  for (StringRef text : texts.getAsValueRange<StringAttr>())
    field.push_back(text.str());
}

template <typename From, typename To>
static void convert(const std::optional<From> &value, std::optional<To> &field) {
  if (value)
    convert(*value, field.emplace());
}

namespace {

struct OpWriter {
  /// Writes the attributes that the op has on any device.
  void (*write)(Operation *, proto::Instruction &);
  bool isOnCpu;
  /// Empty if a GPU has no such instruction.
  std::string_view gpuName;
};

using OpWriters = DenseMap<TypeID, OpWriter>;

} // namespace

#include "dtf/Target/Instructions.cpp.inc"

/// A value of any other kind stays empty, which only a list may be.
static void encodeSetting(Attribute value, proto::Attribute &encoded) {
  llvm::TypeSwitch<Attribute>(value)
      .Case([&](UnitAttr) { encoded.add_ints(1); })
      .Case([&](IntegerAttr number) { encoded.add_ints(number.getValue().getSExtValue()); })
      .Case([&](DenseI64ArrayAttr numbers) {
        encoded.mutable_ints()->Add(numbers.asArrayRef().begin(), numbers.asArrayRef().end());
      })
      .Case([&](SymbolRefAttr symbol) { encoded.add_strings(symbol.getLeafReference().str()); })
      .Case([&](ArrayAttr items) {
        for (Attribute item : items)
          encodeSetting(item, encoded);
      });
}

LogicalResult encodeInstruction(Operation *op, proto::Instruction &encoded) {
  static const OpWriters writers = allWriters();
  OpWriter writer = writers.lookup(op->getName().getTypeID());
  DictionaryAttr settings = gpu::offloadOf(op);
  bool isOnGpu = settings || isa_and_present<gpu::DtfGpuDialect>(op->getDialect());
  if (isOnGpu ? writer.gpuName.empty() : !writer.isOnCpu)
    return emitError(op->getLoc())
           << "'" << op->getName() << "' has not been lowered; run dtf-lowering-pipeline first";
  writer.write(op, encoded);
  if (!isOnGpu)
    return success();

  // In the IR the settings are a dictionary, so the runtime's own reader checks them here.
  encoded.set_op(std::string(writer.gpuName));
  for (NamedAttribute setting : settings ? settings.getValue() : ArrayRef<NamedAttribute>())
    encodeSetting(setting.getValue(), (*encoded.mutable_attributes())[setting.getName().str()]);
  if (Result<instr::Traits> checked = instr::inspect(encoded); !checked.ok())
    return emitError(op->getLoc())
           << "'" << gpu::kOffloadAttr << "' does not fit: " << checked.status().message();
  return success();
}

void setConstantIndex(int64_t index, proto::Instruction &encoded) {
  if (encoded.op() == instr::GpuConstant::kName)
    instr::write(instr::GpuConstant{{.index = index}}, encoded);
  else
    instr::write(instr::Constant{.index = index}, encoded);
}

} // namespace dtf
