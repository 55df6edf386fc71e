#include "Stages.h"

#include "../../Structure.h"
#include "../../UnknownRanks.h"
#include "../Items.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::import::tensorflow {

Components componentsIn(const Flow &handle) {
  Components components;
  for (auto [index, type] : llvm::enumerate(componentsOf(handle.value.getType()))) {
    bool isKnown = handle.contents && index < handle.contents->fields.size();
    components.push_back({type, isKnown ? handle.contents->fields[index] : nullptr});
  }
  return components;
}

Components componentsFrom(NodeContext &node, ArrayRef<Flow> tensors) {
  if (tensors.empty())
    node.builder.fail("a dataset's elements need at least one tensor");
  return llvm::map_to_vector(tensors, [&](const Flow &flow) {
    if (!flow.value || flow.isResource())
      node.builder.fail(
          unimplemented("a dataset's elements must be tensors, and not datasets or resources"));
    return Component{typeOf(flow.value), flow.contents};
  });
}

SmallVector<RankedTensorType> typesOf(const Components &components) {
  return llvm::map_to_vector(components, [](const Component &each) { return each.type; });
}

Flow handleFlow(NodeContext &node, Value handle, const Components &components, StringRef part) {
  Contents &contents = newContents(node, part);
  contents.fields.clear();
  for (const Component &component : components)
    contents.fields.push_back(component.contents);
  return {.value = handle, .contents = &contents};
}

std::optional<Shape> declaredShapeOfComponent(const NodeContext &node, size_t index) {
  const tf::AttrValue *shapes = node.node.attribute("output_shapes");
  if (!shapes || std::cmp_greater_equal(index, shapes->list().shape_size()))
    return std::nullopt;
  return decodeShape(shapes->list().shape(static_cast<int>(index)));
}

Components refinedByNode(const NodeContext &node, Components components) {
  for (auto [index, component] : llvm::enumerate(components)) {
    std::optional<Shape> declared = declaredShapeOfComponent(node, index);
    SmallVector<int64_t> shape(component.type.getShape());
    if (!declared || declared->size() != shape.size())
      continue;
    for (auto [size, given] : llvm::zip(shape, *declared))
      size = ShapedType::isDynamic(size) && given >= 0 ? given : size;
    component.type = component.type.clone(shape);
  }
  return components;
}

Flow datasetInput(NodeContext &node, size_t index) {
  Value dataset = node.resource<DatasetType>(index);
  return {.value = dataset, .contents = node.flow(index).contents};
}

Flows flowsOfInputs(NodeContext &node, size_t first, size_t count) {
  Flows flows;
  for (size_t index = first; index < first + count; ++index) {
    const Flow &given = node.flow(index);
    bool isHandle = !given.value || (given.isResource() && !given.isReference);
    flows.push_back({.value = isHandle ? given.value : node.input(index),
                     .contents = given.contents,
                     .table = given.table});
  }
  return flows;
}

size_t lengthOf(const NodeContext &node, const std::string &attribute) {
  return node.node.attribute(attribute) ? node.attribute(attribute).list().type_size() : 0;
}

std::vector<std::string> constantTexts(NodeContext &node, size_t index) {
  Value value = node.input(index);
  while (auto copy = value.getDefiningOp<IdentityOp>())
    value = copy.getInput();
  auto constant = value.getDefiningOp<ConstantOp>();
  auto texts = constant ? dyn_cast<DenseStringElementsAttr>(constant.getValue()) : nullptr;
  if (!texts)
    node.builder.fail("input ", index, " must be text that is known before the run");
  auto all = texts.getValues<StringRef>();
  return {all.begin(), all.end()};
}

std::string constantText(NodeContext &node, size_t index) {
  if (node.input(index).rank() != 0)
    node.builder.fail("input ", index, " must be one string, but is ", node.input(index).getType());
  return constantTexts(node, index).front();
}

StageSettings::StageSettings(std::initializer_list<Expr> scalars) {
  for (Expr scalar : scalars) {
    if (scalar.rank() != 0 || !isa<IntegerType>(scalar.element()))
      scalar.builder().fail("a count, a seed or a flag must be one integer, but is ",
                            scalar.getType());
    std::optional<int64_t> known = splatIntegerOf(scalar);
    values.push_back(known.value_or(ShapedType::kDynamic));
    if (ShapedType::isDynamic(values.back()))
      dynamic.push_back(scalar.wide());
  }
}

Flows parametersFor(const Components &components, Block &holder) {
  Flows parameters;
  for (const Component &component : components)
    parameters.push_back(
        {.value = holder.addArgument(component.type, UnknownLoc::get(component.type.getContext())),
         .contents = component.contents});
  return parameters;
}

/// The nodes after `last` are those of a function, and run where its stage does.
static void tieNodesAfter(Operation *last, Block &function, StringAttr stage) {
  DenseSet<StringAttr> declarations;
  function.walk([&](ResourceOpInterface op) { declarations.insert(groupOf(op)); });
  for (Operation *op = last->getNextNode(); op; op = op->getNextNode())
    if (auto inner = cast<NodeOp>(op); !declarations.contains(inner.getNodeNameAttr()))
      inner.setFollowsAttr(stage);
}

Flows writeFunction(NodeContext &node, Region &region, ArrayRef<Flow> parameters,
                    FunctionWriter write) {
  GuardedBuilder &builder = node.builder;
  OpBuilder::InsertionGuard place(builder);
  llvm::SaveAndRestore assumed(builder.assumed);
  builder.assumed.append(builder.guard);
  llvm::SaveAndRestore guard(builder.guard, Guard());
  NodeOp record = node.importer.focusOn(node.node);
  Operation *lastNode = &record->getBlock()->back();

  Block &block = region.emplaceBlock();
  Flows arguments;
  for (const Flow &parameter : parameters) {
    arguments.push_back({.value = block.addArgument(parameter.value.getType(), builder.location),
                         .contents = parameter.contents});
    builder.forget(arguments.back().value);
  }
  builder.setInsertionPointToEnd(&block);
  Flows results = write(arguments);
  node.importer.focusOn(node.node);
  builder.guard.clear();
  SmallVector<Value> values;
  for (const Flow &result : results) {
    if (!result.value)
      builder.fail("result ", values.size(), " of its function has no value");
    values.push_back(result.value);
  }
  Operation *yield = YieldOp::create(builder, builder.location, values);
  holdPredicates(builder, block);
  structureBranches(builder, block);
  // The branches have replaced the values that merged them.
  for (auto [result, value] : llvm::zip(results, yield->getOperands()))
    result = {.value = value, .contents = result.contents};
  tieNodesAfter(lastNode, block, record.getNodeNameAttr());
  return results;
}

Flows callFunction(NodeContext &node, const std::string &attribute, Flows arguments,
                   ArrayRef<Flow> captured) {
  arguments.append(captured.begin(), captured.end());
  return node.importer
      .call(node.node, attribute, node.attribute(attribute).func().name(), arguments, {})
      .results;
}

Flows withDeclaredRanks(NodeContext &node, Flows results, size_t first, size_t batchRank) {
  for (size_t index = 0; index < lengthOf(node, "output_types") && first + index < results.size();
       ++index) {
    Value &value = results[first + index].value;
    tf::DataType type = node.attribute("output_types").list().type(static_cast<int>(index));
    std::optional<Shape> shape = declaredShapeOfComponent(node, index);
    if (!value || !isa<BoxType>(getElementTypeOrSelf(value)) || type == tf::DT_VARIANT || !shape ||
        shape->size() < batchRank)
      continue;
    shape->erase(shape->begin(), shape->begin() + batchRank);
    value =
        unboxAs(node.builder, value,
                fromTensorType(value.getContext(), {node.orFail(decodeElementType(type)), *shape}));
  }
  return results;
}

Flow finishStage(NodeContext &node, Operation *op, const Components &components) {
  MLIRContext *context = op->getContext();
  op->getResult(0).setType(isa<DataPipelineOp, DataIteratorOp, DataFindOp>(op)
                               ? Type(IteratorType::get(context, typesOf(components)))
                               : DatasetType::get(context, typesOf(components)));
  op->setDiscardableAttr(kGroupAttr, node.builder.group);
  if (failed(op->getName().verifyInvariants(op)))
    throw InvalidOp();
  return handleFlow(node, op->getResult(0), components, op->getName().getStringRef());
}

Flow onlyDataset(NodeContext &node, ArrayRef<Flow> results) {
  if (results.size() != 1 || !isa<DatasetType>(results.front().value.getType()))
    node.builder.fail("its function must give one dataset");
  return results.front();
}

Flows convertPart(NodeContext &node, tf::NodeDef part, Flows inputs, const Flow &control) {
  const Converter *convert = findConverter(part.op());
  if (!convert)
    node.builder.fail(unimplemented("it needs the op ", part.op(), ", which is not supported"));
  part.set_name(strCat(node.node.name(), "/", part.op(), part.name()));
  Node stand{.def = &part, .number = node.node.number};
  node.builder.guard = control.guard;
  NodeContext context(node.importer, stand, std::move(inputs), control);
  (*convert)(context);
  for (Flow &output : context.outputs) {
    output.absorb(context.control);
    output.token = context.control.token;
  }
  return context.outputs;
}

} // namespace dtf::import::tensorflow
