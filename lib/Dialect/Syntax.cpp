#include "Syntax.h"

#include "dtf/Dialect/Annotations.h"

using namespace mlir;

namespace dtf {

ParseResult parseDevice(AsmParser &parser, DeviceAttr &device) {
  SMLoc location = parser.getCurrentLocation();
  std::string text;
  if (parser.parseString(&text))
    return failure();
  Result<DeviceName> name = DeviceName::parse(text);
  if (!name.ok())
    return parser.emitError(location, name.status().message());
  device = DeviceAttr::get(parser.getContext(), *name);
  return success();
}

void printDevice(AsmPrinter &printer, DeviceAttr device) { printer.printString(device.getText()); }

ParseResult parsePlacement(OpAsmParser &parser, NamedAttrList &attributes) {
  if (succeeded(parser.parseOptionalKeyword("on"))) {
    DeviceAttr device;
    if (parseDevice(parser, device))
      return failure();
    attributes.set(kDeviceAttr, device);
  }
  if (succeeded(parser.parseOptionalKeyword("with"))) {
    std::string group;
    if (parser.parseString(&group))
      return failure();
    attributes.set(kGroupAttr, parser.getBuilder().getStringAttr(group));
  }
  return parser.parseOptionalAttrDict(attributes);
}

void printPlacement(OpAsmPrinter &printer, Operation *op, DictionaryAttr) {
  if (DeviceAttr device = deviceOf(op))
    printer << " on \"" << device.getText() << '"';
  if (StringAttr group = groupOf(op))
    printer << " with " << group;
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue(),
                                {kDeviceAttr, kGroupAttr});
}

ParseResult parseSignatureOf(OpAsmParser &parser, ArrayRef<Type *> types) {
  SMLoc location = parser.getCurrentLocation();
  Type type;
  if (parser.parseType(type))
    return failure();
  auto function = dyn_cast<FunctionType>(type);
  if (function && (function.getNumInputs() != types.size() - 1 || function.getNumResults() != 1))
    return parser.emitError(location) << "expected " << types.size() - 1
                                      << " operand types and one result type, but got " << type;
  for (auto [index, each] : llvm::enumerate(types.drop_back()))
    *each = function ? function.getInput(index) : type;
  *types.back() = function ? function.getResult(0) : type;
  return success();
}

void printSignatureOf(OpAsmPrinter &printer, ArrayRef<Type> types) {
  if (llvm::all_equal(types))
    printer << types.front();
  else
    printer.printFunctionalType(types.drop_back(), types.take_back());
}

static ParseResult parseNumbers(AsmParser &parser, MutableArrayRef<int64_t> numbers) {
  SMLoc location = parser.getCurrentLocation();
  SmallVector<int64_t> given;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     [&] { return parser.parseInteger(given.emplace_back()); }))
    return failure();
  if (given.size() != numbers.size())
    return parser.emitError(location)
           << "expected " << numbers.size() << " numbers, but got " << given.size();
  llvm::copy(given, numbers.begin());
  return success();
}

ParseResult parseWindow(AsmParser &parser, WindowAttr &attribute) {
  SMLoc location = parser.getCurrentLocation();
  Window window;
  auto has = [&](StringRef keyword) { return succeeded(parser.parseOptionalKeyword(keyword)); };
  if ((has("window") && parseNumbers(parser, window.size)) ||
      (has("strides") && parseNumbers(parser, window.strides)) ||
      (has("dilations") && parseNumbers(parser, window.dilations)))
    return failure();
  if (has("padding")) {
    window.isSame = has("same");
    if (!window.isSame && parseNumbers(parser, window.padding))
      return failure();
  }
  attribute = parser.getChecked<WindowAttr>(location, parser.getContext(), window);
  return success(static_cast<bool>(attribute));
}

void printWindow(AsmPrinter &printer, Operation *, WindowAttr attribute) {
  Window window = attribute.getValue();
  auto printPart = [&](StringRef keyword, ArrayRef<int64_t> numbers, int64_t usual) {
    if (llvm::count(numbers, usual) != std::ssize(numbers))
      printer << ' ' << keyword << " [" << strJoin(numbers) << ']';
  };
  printPart("window", window.size, 1);
  printPart("strides", window.strides, 1);
  printPart("dilations", window.dilations, 1);
  if (window.isSame)
    printer << " padding same";
  else
    printPart("padding", window.padding, 0);
}

static Type heldIn(Type list) {
  auto box = dyn_cast<BoxType>(getElementTypeOrSelf(list));
  return box ? box.getHeld() : Type();
}

ParseResult parseTerms(OpAsmParser &parser, OpAsmParser::UnresolvedOperand &bias,
                       SmallVectorImpl<OpAsmParser::UnresolvedOperand> &terms,
                       UnitAttr &hasResidual) {
  if (succeeded(parser.parseOptionalKeyword("times")) && parser.parseOperand(terms.emplace_back()))
    return failure();
  if (parser.parseKeyword("plus") || parser.parseOperand(bias))
    return failure();
  if (failed(parser.parseOptionalKeyword("onto")))
    return success();
  hasResidual = parser.getBuilder().getUnitAttr();
  return parser.parseOperand(terms.emplace_back());
}

void printTerms(OpAsmPrinter &printer, Operation *, Value bias, ValueRange terms,
                UnitAttr hasResidual) {
  if (terms.size() > (hasResidual ? 1 : 0))
    printer << "times " << terms.front() << ' ';
  printer << "plus " << bias;
  if (hasResidual)
    printer << " onto " << terms.back();
}

ParseResult parsePosition(OpAsmParser &parser,
                          SmallVectorImpl<OpAsmParser::UnresolvedOperand> &position,
                          SmallVectorImpl<Type> &types) {
  if (succeeded(parser.parseOptionalKeyword("part")) &&
      parser.parseOperandList(position, AsmParser::Delimiter::Paren))
    return failure();
  Type word = parser.getBuilder().getI64Type();
  types.assign(position.size(), RankedTensorType::get({}, word));
  if (failed(parser.parseOptionalKeyword("key")))
    return success();
  types.push_back(RankedTensorType::get({3}, word));
  return parser.parseOperand(position.emplace_back());
}

void printPosition(OpAsmPrinter &printer, Operation *op, ValueRange, TypeRange) {
  auto draw = cast<RandomOpInterface>(op);
  if (!draw.getPart().empty())
    printer << " part(" << draw.getPart() << ')';
  if (draw.getKey())
    printer << " key " << draw.getKey();
}

ParseResult parseListAndItem(OpAsmParser &parser, Type &list, Type &item) {
  if (parser.parseType(list))
    return failure();
  item = heldIn(list);
  if (item && failed(parser.parseOptionalArrow()))
    return success();
  return failure((!item && parser.parseArrow()) || parser.parseType(item));
}

void printListAndItem(OpAsmPrinter &printer, Operation *, Type list, Type item) {
  printer << list;
  if (item != heldIn(list))
    printer << " -> " << item;
}

ParseResult parseTypeList(OpAsmParser &parser, SmallVectorImpl<Type> &types) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                        [&] { return parser.parseType(types.emplace_back()); });
}

void printTypeList(OpAsmPrinter &printer, Operation *, TypeRange types) {
  printer << '(' << types << ')';
}

ParseResult parseHeld(OpAsmParser &parser, Type &variable) {
  RankedTensorType held;
  if (parser.parseType(held))
    return failure();
  variable = VariableType::get(parser.getContext(), held);
  return success();
}

void printHeld(OpAsmPrinter &printer, Operation *, VariableType variable) {
  printer << variable.getHeld();
}

ParseResult parseHeldAndValue(OpAsmParser &parser, Type &variable, Type &value) {
  if (parseHeld(parser, variable))
    return failure();
  value = cast<VariableType>(variable).getHeld();
  return succeeded(parser.parseOptionalComma()) ? parser.parseType(value) : success();
}

void printHeldAndValue(OpAsmPrinter &printer, Operation *, VariableType variable, Type value) {
  printer << variable.getHeld();
  if (value != variable.getHeld())
    printer << ", " << value;
}

ParseResult parseAllHeld(OpAsmParser &parser, SmallVectorImpl<Type> &variables,
                         SmallVectorImpl<Type> &parts, Type rows) {
  return parser.parseCommaSeparatedList([&]() -> ParseResult {
    if (parseHeld(parser, variables.emplace_back()))
      return failure();
    parts.push_back(UpdateOp::partOf(cast<VariableType>(variables.back()), rows));
    return success();
  });
}

void printAllHeld(OpAsmPrinter &printer, Operation *, TypeRange variables, TypeRange, Type) {
  llvm::interleaveComma(variables, printer,
                        [&](Type variable) { printer << cast<VariableType>(variable).getHeld(); });
}

} // namespace dtf
