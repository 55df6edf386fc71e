#include "GraphBuilder.h"

#include "Limits.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace dtf {

static constexpr llvm::StringLiteral kSegmentsAttr = "operandSegmentSizes";

GraphBuilder::GraphBuilder()
    : context(MLIRContext::Threading::DISABLED), handler(&context, [this](Diagnostic &diagnostic) {
        said += (said.empty() ? "" : "; ") + diagnostic.str();
      }) {
  context.loadDialect<DtfDialect, func::FuncDialect>();
  context.printOpOnDiagnostic(false);
  module = ModuleOp::create(UnknownLoc::get(&context));
}

Status GraphBuilder::beginEntry(StringRef name) {
  if (name.empty() || module->lookupSymbol(name))
    return invalidArgument("an entry needs a name that no other has");
  writeSignature();
  OpBuilder builder = OpBuilder::atBlockEnd(module->getBody());
  entry = func::FuncOp::create(builder, module->getLoc(), name, builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(entry.addEntryBlock());
  func::ReturnOp::create(builder, module->getLoc());
  values.clear();
  feedNames.clear();
  fetchNames.clear();
  return {};
}

void GraphBuilder::writeSignature() {
  if (!entry)
    return;
  entry.setType(FunctionType::get(&context, entry.front().getArgumentTypes(),
                                  entry.front().getTerminator()->getOperandTypes()));
  entry.setAllArgAttrs(feedNames);
  entry.setAllResultAttrs(fetchNames);
}

static DictionaryAttr named(Builder builder, StringRef name) {
  return builder.getDictionaryAttr(builder.getNamedAttr(kNameAttr, builder.getStringAttr(name)));
}

Result<Location> GraphBuilder::locationFor(StringRef name) {
  if (name.empty() || name.find_first_of(",;: ") != StringRef::npos)
    return invalidArgument("a name must not be empty, or hold a comma, a colon, a `;` or a space");
  if (values.contains(name))
    return invalidArgument("the entry has that name already");
  if (!entry)
    DTF_TRY(beginEntry("main"));
  return Location(NameLoc::get(StringAttr::get(&context, name)));
}

Result<Value> GraphBuilder::find(StringRef name) const {
  auto [maker, position] = name.split(':');
  auto found = values.find(maker);
  if (found == values.end())
    return Status(StatusCode::NotFound, "the entry has no value '", maker.str(), "'",
                  suggestNames(maker, {values.keys().begin(), values.keys().end()}));
  size_t index = 0;
  if ((!position.empty() && position.getAsInteger(10, index)) || index >= found->second.size())
    return Status(StatusCode::NotFound, "'", maker.str(), "' has no result ", position.str());
  return found->second[index];
}

Result<SmallVector<Type>> GraphBuilder::parseTypes(StringRef text) {
  DTF_TRY(checkNesting(text));
  auto list = dyn_cast_or_null<TupleType>(parseType(strCat("tuple<", text.str(), ">"), &context));
  if (!list)
    return complaint().within("'", text.str(), "' is not a list of types");
  return SmallVector<Type>(list.getTypes());
}

Status GraphBuilder::addFeed(StringRef name, StringRef type) {
  DTF_ASSIGN(Location location, locationFor(name));
  DTF_ASSIGN(SmallVector<Type> types, parseTypes(type));
  if (types.size() != 1 || !isa<RankedTensorType>(types.front()))
    return invalidArgument("expected a type such as tensor<?x3xf32>, but got '", type.str(), "'");
  feedNames.push_back(named(Builder(&context), name));
  values[name] = {entry.front().addArgument(types.front(), location)};
  return {};
}

Status GraphBuilder::addConstant(StringRef name, const Tensor &value) {
  DTF_ASSIGN(Location location, locationFor(name));
  OperationState state(location, ConstantOp::getOperationName());
  DenseElementsAttr elements = fromTensor(&context, value);
  state.addAttribute("value", elements);
  state.addTypes(elements.getType());
  return insert(name, state);
}

Status GraphBuilder::setOperands(OperationState &state, StringRef inputs) {
  SmallVector<int32_t> sizes;
  for (StringRef list : llvm::split(inputs, ';')) {
    sizes.push_back(0);
    for (StringRef input : llvm::split(list, ',')) {
      if (input.trim().empty())
        continue;
      DTF_ASSIGN(state.operands.emplace_back(), find(input.trim()));
      ++sizes.back();
    }
  }
  if (!state.name.hasTrait<OpTrait::AttrSizedOperandSegments>())
    return {};
  // Only an op can tell how many lists it has.
  OwningOpRef<Operation *> blank = Operation::create(OperationState(state.location, state.name));
  size_t count = cast<DenseI32ArrayAttr>(*blank->getInherentAttr(kSegmentsAttr)).size();
  if (sizes.size() > count)
    return invalidArgument("the op has ", count, " operands or lists of them, not ", sizes.size());
  sizes.resize(count);
  state.addAttribute(kSegmentsAttr, DenseI32ArrayAttr::get(&context, sizes));
  return {};
}

template <typename Enum>
static Attribute enumAttribute(StringAttr word) {
  std::optional<Enum> value = symbolizeEnum<Enum>(word);
  return value ? Builder(word.getContext()).getI32IntegerAttr(static_cast<int32_t>(*value))
               : Attribute(word);
}

/// Lets an enum be written as its word, and a list of integers as `[0, 1]`.
static Attribute inStoredForm(StringRef name, Attribute value) {
  if (auto list = dyn_cast<ArrayAttr>(value);
      list && llvm::all_of(list, llvm::IsaPred<IntegerAttr>))
    return DenseI64ArrayAttr::get(
        value.getContext(),
        llvm::map_to_vector(list.getAsValueRange<IntegerAttr>(),
                            [](const APInt &x) { return x.sextOrTrunc(64).getSExtValue(); }));
  auto convert = llvm::StringSwitch<Attribute (*)(StringAttr)>(name)
                     .Case("combining", enumAttribute<Combining>)
                     .Case("comparison", enumAttribute<Comparison>)
                     .Case("kind", enumAttribute<SummaryKind>)
                     .Case("optimizer", enumAttribute<Optimizer>)
                     .Case("reduction", enumAttribute<Reduction>)
                     .Default(nullptr);
  return convert && isa<StringAttr>(value) ? convert(cast<StringAttr>(value)) : value;
}

Status GraphBuilder::setAttributes(OperationState &state, const Op &given) {
  DTF_TRY(checkNesting(given.attributes));
  auto all = dyn_cast_or_null<DictionaryAttr>(
      parseAttribute(strCat("{", given.attributes.str(), "}"), &context));
  if (!all)
    return complaint().within("'", given.attributes.str(), "' is not a list of attributes");
  std::vector<std::string> known;
  for (StringAttr name : state.name.getAttributeNames())
    if (name != kSegmentsAttr)
      known.push_back(name.str());
  for (NamedAttribute each : all) {
    StringRef name = each.getName();
    if (!llvm::is_contained(known, name) && name != kGroupAttr)
      return invalidArgument("the op has no attribute '", name.str(), "'",
                             known.empty() ? "" : "; it has " + strJoin(known));
    state.addAttribute(name, inStoredForm(name, each.getValue()));
  }
  if (failed(state.name.verifyInherentAttrs(state.attributes,
                                            [&] { return emitError(state.location); })))
    return complaint();
  DTF_ASSIGN(DeviceName device, DeviceName::parse(given.device));
  if (!device.isEmpty())
    state.addAttribute(kDeviceAttr, DeviceAttr::get(&context, device));
  return {};
}

/// Whether the verifier refuses something other than the op's result, whose type is `none`.
static bool failsBeforeResult(Operation *op) {
  auto isNone = [](const DiagnosticArgument &argument) {
    return argument.getKind() == DiagnosticArgument::DiagnosticArgumentKind::Type &&
           isa<NoneType>(argument.getAsType());
  };
  bool blamesResult = false;
  ScopedDiagnosticHandler listener(op->getContext(), [&](Diagnostic &diagnostic) {
    blamesResult = llvm::any_of(diagnostic.getArguments(), isNone);
    // That leaves the diagnostic to the builder's own handler.
    return failure();
  });
  return failed(op->getName().verifyInvariants(op)) &&
         (!blamesResult || llvm::any_of(op->getOperandTypes(), llvm::IsaPred<NoneType>));
}

Status GraphBuilder::inferResult(OperationState &state) {
  // Inference trusts the operands and attributes. The verifier checks those before the results, so
  // they are sound if it gets as far as refusing a result that no op can have.
  state.types = {NoneType::get(&context)};
  OwningOpRef<Operation *> trial = Operation::create(state);
  if (failsBeforeResult(*trial))
    return complaint();
  said.clear();
  state.types.clear();
  if (failed(cast<InferTypeOpInterface>(*trial).inferReturnTypes(
          &context, state.location, trial->getOperands(), trial->getRawDictionaryAttrs(),
          trial->getPropertiesStorage(), trial->getRegions(), state.types)))
    return complaint();
  return {};
}

Status GraphBuilder::addOp(StringRef name, const Op &given) {
  DTF_ASSIGN(Location location, locationFor(name));
  StringRef kind = given.kind;
  kind.consume_front("dtf.");
  auto registered = RegisteredOperationName::lookup(("dtf." + kind).str(), &context);
  if (!registered) {
    std::vector<std::string> kinds;
    for (RegisteredOperationName each : context.getRegisteredOperationsByDialect("dtf"))
      kinds.push_back(each.stripDialect().str());
    return Status(StatusCode::NotFound, "there is no op '", kind.str(), "'",
                  suggestNames(kind, kinds));
  }
  if (!registered->hasTrait<OpTrait::ZeroRegions>() ||
      registered->hasTrait<OpTrait::IsTerminator>())
    return Status(StatusCode::Unimplemented, "'", kind.str(),
                  "' needs regions, which only .mlir text can have");

  OperationState state(location, *registered);
  DTF_TRY(setOperands(state, given.inputs));
  DTF_TRY(setAttributes(state, given));
  DTF_ASSIGN(state.types, parseTypes(given.types));
  if (state.types.empty() && kind == "read" && !state.operands.empty())
    llvm::append_range(state.types, heldBy(state.operands.front().getType()));
  if (registered->hasInterface<OrderedOpInterface>()) {
    state.addTypes(TokenType::get(&context));
  } else if (state.types.empty()) {
    if (!registered->hasInterface<InferTypeOpInterface>() ||
        !registered->hasTrait<OpTrait::OneResult>())
      return invalidArgument("the types of the results of '", kind.str(), "' must be given");
    DTF_TRY(inferResult(state));
  }
  return insert(name, state);
}

Status GraphBuilder::insert(StringRef name, const OperationState &state) {
  Operation *op = OpBuilder(entry.front().getTerminator()).create(state);
  if (failed(verify(op))) {
    op->erase();
    return complaint();
  }
  values[name] = SmallVector<Value, 2>(op->getResults());
  return {};
}

Status GraphBuilder::addFetch(StringRef name) {
  DTF_ASSIGN(Value value, find(name));
  if (!isa<RankedTensorType, TokenType>(value.getType()))
    return invalidArgument("it is neither a tensor nor a token");
  fetchNames.push_back(named(Builder(&context), name));
  cast<func::ReturnOp>(entry.front().getTerminator()).getOperandsMutable().append(value);
  return {};
}

std::string GraphBuilder::text() {
  writeSignature();
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  module->print(stream, OpPrintingFlags().enableDebugInfo().useLocalScope().printNameLocAsPrefix());
  return printed + "\n";
}

} // namespace dtf
