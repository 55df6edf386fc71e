#include "Converter.h"

#include "GraphImporter.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace dtf::import::onnx {

NodeContext::NodeContext(GraphImporter &importer, const ox::Node &node, Flows inputs)
    : importer(importer), builder(importer.builder), node(node), opset(importer.opset()),
      inputs(std::move(inputs)), isInputUsed(numInputs()), isAttributeUsed(node.attribute_size()) {}

Flow NodeContext::flow(size_t index) {
  if (index >= inputs.size())
    return {};
  isInputUsed[index] = true;
  return inputs[index];
}

Expr NodeContext::input(size_t index) {
  Flow given = flow(index);
  if (!given.value || given.isSequence())
    builder.fail("input ", index, " must be a tensor, but is ",
                 given.value ? "a sequence" : "absent");
  return builder(given.value);
}

Expr NodeContext::input(size_t index, int64_t rank) {
  Expr given = input(index);
  if (given.rank() != rank)
    builder.fail("input ", index, " must have rank ", rank, ", but is ", given.getType());
  return given;
}

Exprs NodeContext::inputsFrom(size_t first) {
  Exprs all{input(first)};
  for (size_t index = first + 1; index < inputs.size(); ++index)
    all.push_back(input(index));
  return all;
}

Expr NodeContext::scalar(size_t index) {
  Expr given = input(index);
  return simplifyShortIntegers(given.squeeze(llvm::to_vector(llvm::seq(given.rank()))));
}

Exprs NodeContext::sizes(size_t index) {
  Expr given = input(index);
  if (!given.type().hasStaticShape())
    refuse("a list of sizes or axes whose own length only the run can tell, as input ", index,
           " has,");
  return llvm::map_to_vector<3>(scalarsOf(given), [](Expr each) { return each.wide(); });
}

Integers NodeContext::constants(size_t index) {
  DenseIntElementsAttr dense;
  if (matchPattern(input(index), m_Constant(&dense)) && dense.size() <= kLargestCount)
    return llvm::map_to_vector(dense, [](const APInt &each) { return each.getSExtValue(); });
  if (std::optional<Integers> known = knownIntegersOf(input(index)))
    return *known;
  builder.fail(unimplemented("input ", index, " must be known before the run"));
}

int64_t NodeContext::constant(size_t index) {
  Integers known = constants(index);
  if (known.size() != 1)
    builder.fail("input ", index, " must have one element, not ", known.size());
  return known.front();
}

std::optional<Integers> NodeContext::constantsOrAttribute(size_t index, StringRef name) {
  if (has(index))
    return constants(index);
  return attribute(name) ? std::optional(integers(name)) : std::nullopt;
}

int64_t NodeContext::axis(int64_t given, int64_t rank) const {
  if (given < -rank || given >= rank)
    builder.fail("axis ", given, " is out of range for rank ", rank);
  return given < 0 ? given + rank : given;
}

Integers NodeContext::axes(ArrayRef<int64_t> given, int64_t rank) const {
  Integers all;
  for (int64_t each : given) {
    if (llvm::is_contained(all, axis(each, rank)))
      builder.fail("axis ", each, " is given twice");
    all.push_back(axis(each, rank));
  }
  return all;
}

int64_t NodeContext::staticSize(Expr tensor, int64_t along) const {
  std::optional<int64_t> size = splatIntegerOf(tensor.dim(axis(along, tensor.rank())));
  if (!size)
    builder.fail(unimplemented("axis ", along, " of ", toTensorType(tensor.type()).str(),
                               " must have a size that is known before the run"));
  return *size;
}

const ox::Attribute *NodeContext::attribute(StringRef name) {
  for (int index = 0; index < node.attribute_size(); ++index) {
    if (node.attribute(index).name() == name) {
      isAttributeUsed[index] = true;
      return importer.resolve(node.attribute(index));
    }
  }
  return nullptr;
}

const ox::Attribute &NodeContext::required(StringRef name) {
  const ox::Attribute *found = attribute(name);
  if (!found)
    builder.fail("it lacks the attribute '", name, "'");
  return *found;
}

int64_t NodeContext::integer(StringRef name, int64_t fallback) {
  const ox::Attribute *found = attribute(name);
  return found ? found->i() : fallback;
}

int64_t NodeContext::count(StringRef name, std::optional<int64_t> fallback) {
  int64_t given = fallback ? integer(name, *fallback) : required(name).i();
  if (given < 1 || given > kLargestCount)
    builder.fail("its '", name, "' must be from 1 to ", kLargestCount, ", not ", given);
  return given;
}

double NodeContext::real(StringRef name, double fallback) {
  const ox::Attribute *found = attribute(name);
  return found ? found->f() : fallback;
}

Integers NodeContext::integers(StringRef name) {
  const ox::Attribute *found = attribute(name);
  return found ? llvm::to_vector(found->ints()) : Integers();
}

StringRef NodeContext::choice(StringRef name, ArrayRef<StringRef> choices) {
  const ox::Attribute *found = attribute(name);
  if (!found || found->s().empty())
    return choices.front();
  if (!llvm::is_contained(choices, found->s()))
    refuse("the ", name.str(), " '", found->s(), "'");
  return found->s();
}

Type NodeContext::element(StringRef name, Type fallback) {
  if (fallback && integer(name, 0) == 0)
    return fallback;
  Result<DataType> type = DataType::decode(required(name).i());
  if (!type.ok())
    builder.fail(type.status());
  return fromElementType(builder.getContext(), type->element);
}

void NodeContext::ignore(StringRef names) {
  for (StringRef name : llvm::split(names, ' '))
    attribute(name);
}

Flow &NodeContext::output(Value value) {
  return outputs.emplace_back(Flow{value ? simplifyShortIntegers(builder(value)) : Value()});
}

void NodeContext::check(Expr condition, StringRef message, ValueRange shown) {
  if (splatIntegerOf(simplifySize(condition)).value_or(0) == 0)
    builder.emit<AssertOp>(condition, message, shown, ValueRange());
}

void NodeContext::checkAllUsed() {
  for (auto [given, isUsed] : llvm::zip(node.attribute(), isAttributeUsed))
    if (!isUsed && importer.resolve(given))
      refuse("the attribute '", given.name(), "' of ", qualifiedOpOf(node));
  for (auto [index, isUsed] : llvm::enumerate(isInputUsed))
    if (!isUsed && has(index))
      refuse("input ", index, " of ", qualifiedOpOf(node));
}

void ConverterTable::add(StringRef ops, const Converter &convert) {
  for (StringRef op : llvm::split(ops, ' '))
    converters[op.consume_front("ms.") ? "com.microsoft." + op.str() : op.str()] = convert;
}

void ConverterTable::add(StringRef ops, Expr (*formula)(Expr)) {
  add(ops, [formula](NodeContext &node) { node.output(formula(node.input(0))); });
}

void ConverterTable::add(StringRef ops, Expr (*formula)(Expr, Expr)) {
  add(ops, [formula](NodeContext &node) { node.output(formula(node.input(0), node.input(1))); });
}

const ConverterTable &converters() {
  static const ConverterTable all = [] {
    ConverterTable table;
    for (auto addFamily : {addActivationOps,
                           addAttentionOps,
                           addControlOps,
                           addConvolutionOps,
                           addElementwiseOps,
                           addIndexingOps,
                           addLossOps,
                           addNormalizationOps,
                           addPoolOps,
                           addProductOps,
                           addQuantizationOps,
                           addQuantizedOps,
                           addRandomOps,
                           addRecurrentOps,
                           addReductionOps,
                           addResizeOps,
                           addRuntimeAttentionOps,
                           addSamplingOps,
                           addSequenceOps,
                           addShapeOps,
                           addSignalOps,
                           addSlicingOps})
      addFamily(table);
    return table;
  }();
  return all;
}

const Converter *findConverter(const ox::Node &node) {
  auto found = converters().converters.find(qualifiedOpOf(node));
  return found == converters().converters.end() ? nullptr : &found->second;
}

} // namespace dtf::import::onnx
