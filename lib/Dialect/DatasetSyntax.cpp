#include "DatasetSyntax.h"

#include "dtf/Dialect/Datasets.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace dtf {
namespace {

struct StageSetting {
  explicit StageSetting(StringRef text) : isFlag(text.consume_back("?")) {
    name = text.split('=').first;
    fallback = isFlag ? 0 : parseInteger(text.split('=').second);
  }

  bool isFlag;
  StringRef name;
  std::optional<int64_t> fallback;
};

} // namespace

ParseResult parseSettings(OpAsmParser &parser,
                          SmallVectorImpl<OpAsmParser::UnresolvedOperand> &dynamic,
                          DenseI64ArrayAttr &settings, StringRef names) {
  SmallVector<int64_t> values;
  for (StringRef text : llvm::split(names, ' ')) {
    StageSetting setting(text);
    int64_t &value = values.emplace_back(setting.fallback.value_or(0));
    if (failed(parser.parseOptionalKeyword(setting.name))) {
      if (!setting.fallback)
        return parser.emitError(parser.getCurrentLocation()) << "expected '" << setting.name << "'";
      continue;
    }
    OpAsmParser::UnresolvedOperand operand;
    if (OptionalParseResult parsed = parser.parseOptionalOperand(operand); parsed.has_value()) {
      if (failed(*parsed))
        return failure();
      dynamic.push_back(operand);
      value = ShapedType::kDynamic;
    } else if (setting.isFlag) {
      value = 1;
    } else if (parser.parseInteger(value)) {
      return failure();
    }
  }
  settings = parser.getBuilder().getDenseI64ArrayAttr(values);
  return success();
}

void printSettings(OpAsmPrinter &printer, Operation *, OperandRange dynamic,
                   DenseI64ArrayAttr settings, StringRef names) {
  auto operand = dynamic.begin();
  SmallVector<StringRef> texts;
  names.split(texts, ' ');
  for (auto [text, value] : llvm::zip(texts, settings.asArrayRef())) {
    StageSetting setting(text);
    if (value == setting.fallback)
      continue;
    printer << ' ' << setting.name;
    if (ShapedType::isDynamic(value))
      printer << ' ' << *operand++;
    else if (!setting.isFlag)
      printer << ' ' << value;
  }
}

ParseResult parseOrNone(OpAsmParser &parser, UnitAttr &orNone) {
  if (succeeded(parser.parseOptionalKeyword("or_none")))
    orNone = parser.getBuilder().getUnitAttr();
  return success();
}

void printOrNone(OpAsmPrinter &printer, Operation *, UnitAttr orNone) {
  printer << (orNone ? " or_none" : "");
}

SmallVector<Type> nextTypesOf(Type iterator, bool orNone) {
  SmallVector<Type> types;
  if (orNone)
    types.push_back(RankedTensorType::get({}, IntegerType::get(iterator.getContext(), 1)));
  llvm::append_range(types, componentsOf(iterator));
  return types;
}

ParseResult parseNextTypes(OpAsmParser &parser, UnitAttr orNone, Type &iterator,
                           SmallVectorImpl<Type> &values) {
  if (parser.parseType(iterator))
    return failure();
  if (succeeded(parser.parseOptionalArrow()))
    return parser.parseTypeList(values);
  values = nextTypesOf(iterator, orNone != nullptr);
  return success();
}

void printNextTypes(OpAsmPrinter &printer, Operation *, UnitAttr orNone, Type iterator,
                    TypeRange values) {
  printer << iterator;
  if (!llvm::equal(values, nextTypesOf(iterator, orNone != nullptr)))
    printer << " -> " << values;
}

} // namespace dtf
