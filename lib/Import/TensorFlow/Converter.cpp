#include "Converter.h"

#include "GraphImporter.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::import::tensorflow {

NodeContext::NodeContext(GraphImporter &importer, const Node &node, Flows inputs, Flow control)
    : importer(importer), builder(importer.builder()), node(node), inputs(std::move(inputs)),
      control(std::move(control)) {}

const Flow &NodeContext::flow(size_t index) const {
  if (index >= inputs.size())
    builder.fail("it needs at least ", index + 1, " inputs, but has ", inputs.size());
  return inputs[index];
}

Expr NodeContext::read(Value variable) {
  // The read is placed with the variable, whichever node asks for it.
  llvm::SaveAndRestore group(builder.group, groupOf(variable.getDefiningOp()));
  auto op = builder.emit<ReadOp>(variable, after());
  happened(op.getDone());
  return builder(op.getResult());
}

Expr NodeContext::input(size_t index) {
  const Flow &given = flow(index);
  if (given.isReference)
    return read(given.value);
  if (!given.value || given.isResource())
    builder.fail("input ", index, " must be a tensor");
  if (!given.aliasOf || !(control.writes & builder.bitOf(given.aliasOf)) ||
      given.token == control.token)
    return builder(given.value);
  auto op = builder.emit<RefreshOp>(given.value, given.aliasOf, after());
  happened(op.getDone());
  return builder(op.getResult());
}

Expr NodeContext::shapeSource(size_t index) {
  Value given = flow(index).value;
  auto type = given ? dyn_cast<VariableType>(given.getType()) : VariableType();
  if (!type)
    return input(index);
  return type.getHeld().hasStaticShape() ? builder.typed<UndefinedOp>(type.getHeld()) : read(given);
}

SmallVector<Value> NodeContext::inputRange(size_t first, size_t count) {
  SmallVector<Value> values;
  for (size_t i = 0; i < count; ++i)
    values.push_back(input(first + i));
  return values;
}

void NodeContext::follow(Value handle) {
  if (!follows && handle.getDefiningOp())
    follows = groupOf(handle.getDefiningOp());
}

SmallVector<Expr> NodeContext::scalars(size_t index) {
  Expr tensor = input(index);
  if (!tensor.type().hasStaticShape())
    builder.fail("the length of input ", index, ", which is ", tensor.getType(),
                 ", decides a rank and must be known before the run");
  return scalarsOf(tensor);
}

SmallVector<int64_t> NodeContext::constants(size_t index) {
  return llvm::map_to_vector(scalars(index), [&](Expr scalar) {
    std::optional<int64_t> value = splatIntegerOf(scalar);
    if (!value)
      builder.fail("input ", index, " must be known before the run, but it depends on data");
    return *value;
  });
}

int64_t NodeContext::constant(size_t index) {
  SmallVector<int64_t> values = constants(index);
  if (values.size() != 1)
    builder.fail("input ", index, " must be one integer, but holds ", values.size());
  return values.front();
}

SmallVector<StringRef> NodeContext::constantTexts(size_t index) {
  Expr given = input(index);
  if (given.type().hasStaticShape() && given.type().getNumElements() == 0)
    return {};
  auto op = given.getDefiningOp<ConstantOp>();
  auto strings = op ? dyn_cast<DenseStringElementsAttr>(op.getValue()) : DenseStringElementsAttr();
  if (!strings)
    builder.fail("input ", index, " must be strings that are known before the run");
  return llvm::to_vector(strings.getValues<StringRef>());
}

int64_t NodeContext::axis(int64_t given, int64_t rank) const {
  if (given < -rank || given >= rank)
    builder.fail("axis ", given, " is out of range for rank ", rank);
  return given < 0 ? given + rank : given;
}

const tf::AttrValue &NodeContext::attribute(const std::string &name) const {
  const tf::AttrValue *value = node.attribute(name);
  if (!value)
    builder.fail("it lacks the attribute '", name, "'");
  return *value;
}

int64_t NodeContext::integer(const std::string &name, int64_t fallback) const {
  return node.attribute(name) ? attribute(name).i() : fallback;
}

double NodeContext::real(const std::string &name, double fallback) const {
  return node.attribute(name) ? attribute(name).f() : fallback;
}

bool NodeContext::flag(const std::string &name, bool fallback) const {
  return node.attribute(name) ? attribute(name).b() : fallback;
}

std::string NodeContext::text(const std::string &name) const {
  return node.attribute(name) ? attribute(name).s() : "";
}

SmallVector<int64_t> NodeContext::integers(const std::string &name) const {
  return node.attribute(name) ? llvm::to_vector(attribute(name).list().i())
                              : SmallVector<int64_t>();
}

Type NodeContext::element(const std::string &name, tf::DataType fallback) const {
  bool usesFallback = fallback != tf::DT_INVALID && !node.attribute(name);
  return fromElementType(
      builder.getContext(),
      orFail(decodeElementType(usesFallback ? fallback : attribute(name).type())));
}

Flow &NodeContext::output(Value value) {
  Flow &added = outputs.emplace_back();
  added.value = value && isa<RankedTensorType>(value.getType())
                    ? simplifyShortIntegers(builder(value))
                    : value;
  return added;
}

Flow &NodeContext::forward(size_t input) {
  if (flow(input).isResource())
    follow(flow(input).value);
  return outputs.emplace_back(flow(input));
}

void NodeContext::happened(Value token, ValueRange written) {
  control.token = token;
  for (Value variable : written)
    control.writes |= builder.bitOf(variable);
}

void NodeContext::check(Expr condition, StringRef message, ValueRange shown) {
  if (splatIntegerOf(condition) != 1)
    happened(builder.emit<AssertOp>(condition, message, shown, after()));
}

void NodeContext::checkIndices(Expr indices, Expr limit, StringRef what) {
  Expr wide = indices.wide();
  Expr isInside = apply<AndOp>(wide.compare(Comparison::GreaterEqual, 0),
                               wide.compare(Comparison::Less, limit));
  Expr none = builder.integer(INT64_MAX);
  Expr offender = isInside.select(none, apply<MinimumOp>(wide, none - 1)).reduceAll(Reduction::Min);
  check(offender.compare(Comparison::Equal, none),
        (what + " is out of range; it and its limit are").str(), {offender, limit});
}

void ConverterTable::add(StringRef ops, const Converter &convert) {
  for (StringRef op : llvm::split(ops, ' '))
    converters[op] = convert;
}

void ConverterTable::add(StringRef ops, Expr (*formula)(Expr)) {
  add(ops, [formula](NodeContext &node) { node.output(formula(node.input(0))); });
}

void ConverterTable::add(StringRef ops, Expr (*formula)(Expr, Expr)) {
  add(ops, [formula](NodeContext &node) {
    Expr first = node.input(0);
    node.output(formula(first, node.input(1)));
  });
}

const ConverterTable &converters() {
  static const ConverterTable table = [] {
    ConverterTable all;
    for (auto *add : {addArrayOps,    addBoxOps,         addCellOps,          addColorOps,
                      addComplexOps,  addControlOps,     addDataOps,          addDiagonalOps,
                      addDrawOps,     addExampleOps,     addFeatureOps,       addFourierOps,
                      addImageOps,    addIndexingOps,    addListOps,          addMathOps,
                      addMatrixOps,   addNeuralOps,      addNormalizationOps, addOptimizerOps,
                      addOptionalOps, addParserOps,      addPythonOps,        addQuantizationOps,
                      addRaggedOps,   addReaderOps,      addReductionOps,     addResizeOps,
                      addSamplingOps, addSegmentOps,     addSerializationOps, addSetOps,
                      addSharedOps,   addSlicingOps,     addSparseLayoutOps,  addSparseMathOps,
                      addSpecialOps,  addStagingOps,     addStateOps,         addStorageOps,
                      addStringOps,   addTensorArrayOps, addVolumeOps,        addWindowOps})
      add(all);
    return all;
  }();
  return table;
}

const Converter *findConverter(StringRef op) {
  const ConverterTable &table = converters();
  auto found = table.converters.find(op);
  return found == table.converters.end() ? nullptr : &found->second;
}

} // namespace dtf::import::tensorflow
