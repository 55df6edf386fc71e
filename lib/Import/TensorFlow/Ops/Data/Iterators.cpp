// Iterators, and the ops that take elements from them.

#include "Stages.h"

#include "../../Resources.h"
#include "../../Structure.h"
#include "../Items.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// An iterator belongs to its session, unless it has a shared name or a job is to save it.
template <typename Op>
static Op declareIterator(NodeContext &node) {
  if (!isIterator(node.node)) {
    // Each run of the node makes a new one, so it stays in the node's branch or loop.
    auto op = beginStage<Op>(node, "", node.importer.nameOf(node.node), /*is_private=*/true);
    if (!node.builder.guard.empty())
      node.builder.guards[op] = node.builder.guard;
    return op;
  }
  bool isOwn = isPrivate(node.node), isSaved = node.importer.state.isSupervised;
  // The scoped name has the hash of the graph's file, which a checkpoint has to outlast.
  return beginStage<Op>(
      node, isOwn && isSaved ? node.importer.nameOf(node.node) : sharedNameOf(node.node),
      node.text("container"), isOwn && !isSaved);
}

static bool haveSameElements(const Node &one, const Node &other) {
  return llvm::all_of(std::array{"output_types", "output_shapes"}, [&](const char *name) {
    return one.attribute(name) && other.attribute(name) &&
           one.attribute(name)->SerializeAsString() == other.attribute(name)->SerializeAsString();
  });
}

/// A dataset that the iterator is started on, or else any pipeline that declares the same elements.
static std::optional<Edge> findPipelineLike(const Graph &graph, const Node &iterator) {
  std::optional<Edge> alike;
  for (const Node &node : graph.nodes()) {
    const Node *started = node.op() == "MakeIterator" && node.inputs.size() == 2
                              ? resourceBehind(node.inputs[1])
                              : nullptr;
    if (started == &iterator)
      return node.inputs[0];
    if ((StringRef(node.op()).contains("Dataset") || node.op() == "OneShotIterator") &&
        haveSameElements(node, iterator))
      alike = Edge{&node, 0};
  }
  return alike;
}

/// Takes contents out of another import.
static Contents *copyContents(NodeContext &node, Contents *original, const std::string &part) {
  constexpr size_t maxNameLength = 64;
  if (!original || part.size() > maxNameLength)
    return nullptr;
  Contents &copy = newContents(node, part) = ContentsTable::current(*original);
  copy.shape = {};
  copy.inner = copyContents(node, copy.inner, part + "i");
  for (auto [index, form] : llvm::enumerate(copy.forms))
    form = copyContents(node, form, strCat(part, "o", index));
  for (auto [index, field] : llvm::enumerate(copy.fields))
    field = copyContents(node, field, strCat(part, "f", index));
  return &copy;
}

/// The graph does not say what a variant holds, and may leave ranks open. A dataset tells both.
static Components componentsDeclaredBy(NodeContext &node) {
  ImportState &state = node.importer.state;
  MLIRContext *context = node.builder.getContext();
  std::optional<Components> found;
  auto foundAt = [&](size_t index) {
    if (!found) {
      found.emplace();
      if (std::optional<Edge> edge = findPipelineLike(*state.model.graph, node.node))
        state.importApart(*edge, [&](const Flow &flow) {
          found = componentsIn(flow);
          for (auto [each, component] : llvm::enumerate(*found))
            component.contents = copyContents(node, component.contents, strCat("c", each));
        });
    }
    if (index >= found->size())
      node.builder.fail("the rank of component ", index, " must be known before the run; give the ",
                        "iterator its output_shapes");
    return (*found)[index];
  };
  Components components;
  for (int type : node.attribute("output_types").list().type()) {
    std::optional<Shape> shape = declaredShapeOfComponent(node, components.size());
    if (type == tf::DT_VARIANT || !shape) {
      components.push_back(foundAt(components.size()));
      continue;
    }
    ElementType element = node.orFail(decodeElementType(static_cast<tf::DataType>(type)));
    components.push_back({fromTensorType(context, {element, *shape})});
  }
  if (components.empty())
    node.builder.fail("an iterator's elements need at least one tensor");
  return components;
}

static Flow emitIterator(NodeContext &node, const Components &components) {
  return finishStage(node, declareIterator<DataIteratorOp>(node), components);
}

static void convertIterator(NodeContext &node) {
  node.outputs = {emitIterator(node, componentsDeclaredBy(node))};
  // What would delete it.
  if (node.node.op() == "AnonymousIteratorV2")
    node.output({});
}

static void convertOneShot(NodeContext &node) {
  auto op = declareIterator<DataPipelineOp>(node);
  Flow dataset = onlyDataset(node, writeFunction(node, op.getRegion(), {}, [&](Flows none) {
                               return callFunction(node, "dataset_factory", none, {});
                             }));
  node.outputs = {finishStage(node, op, refinedByNode(node, componentsIn(dataset)))};
}

static void convertMakeIterator(NodeContext &node) {
  Value iterator = node.resource<IteratorType>(1);
  Value dataset = datasetInput(node).value;
  node.happened(node.builder.emit<DataStartOp>(iterator, dataset, node.after()));
}

/// With `orNone`, the first says whether there was an element.
static Flows takeNext(NodeContext &node, const Flow &iterator, bool orNone) {
  Components components = refinedByNode(node, componentsIn(iterator));
  if (orNone)
    components.insert(components.begin(), {RankedTensorType::get({}, node.builder.getI1Type())});
  auto op = node.builder.emit<DataNextOp>(llvm::to_vector_of<Type>(typesOf(components)),
                                          TokenType::get(node.builder.getContext()), iterator.value,
                                          node.after(), orNone);
  node.happened(op.getDone());
  Flows values;
  for (auto [value, component] : llvm::zip(op.getValues(), components))
    values.push_back({.value = value, .contents = component.contents});
  return values;
}

static void convertGetNext(NodeContext &node) {
  node.resource<IteratorType>(0);
  node.outputs = takeNext(node, node.flow(0), /*orNone=*/false);
}

static void convertGetNextAsOptional(NodeContext &node) {
  node.resource<IteratorType>(0);
  Flows values = takeNext(node, node.flow(0), /*orNone=*/true);
  auto side = [&](bool hasElement) {
    tf::NodeDef part;
    part.set_op(hasElement ? "OptionalFromValue" : "OptionalNone");
    return convertPart(node, part, hasElement ? Flows(ArrayRef(values).drop_front()) : Flows(),
                       node.builder.when(node.control, values.front().value, hasElement))
        .front();
  };
  Flow some = side(true);
  node.outputs = {node.builder.merge(some, side(false))};
}

/// An iterator of the node's own, at the start of its first input.
static Flow startOwnIterator(NodeContext &node) {
  Flow dataset = datasetInput(node);
  Flow iterator = emitIterator(node, componentsIn(dataset));
  node.happened(node.builder.emit<DataStartOp>(iterator.value, dataset.value, node.after()));
  return iterator;
}

/// It is a loop of the step, so its function may use resources on any devices.
static void convertReduceDataset(NodeContext &node) {
  Flows initial = flowsOfInputs(node, 1, lengthOf(node, "Tstate"));
  Flows captured = flowsOfInputs(node, 1 + initial.size(), lengthOf(node, "Targuments"));
  Flow iterator = startOwnIterator(node);
  Flow entry = node.control;
  // One more value carries the order of the loop's effects from turn to turn.
  initial.push_back(
      {.value = node.builder.integer(0), .token = entry.token, .writes = entry.writes});
  auto valueOf = [](const Flow &flow) {
    return Flow{.value = flow.value, .contents = flow.contents};
  };
  Flows exits = buildLoop(node.builder, entry, initial, [&](ArrayRef<Flow> carried) {
    node.control =
        node.builder.enter(Flow{.token = carried.back().token, .writes = carried.back().writes});
    Flows element = takeNext(node, iterator, /*orNone=*/true);
    LoopTurn turn{element.front().value};
    turn.exits = Flows(llvm::map_range(carried.drop_back(), valueOf));
    Flows arguments = turn.exits;
    arguments.append(element.begin() + 1, element.end());
    arguments.append(captured);
    Flow start = turn.exits.emplace_back(node.control);
    start.require(Literal::ofLoop(true));
    CallResult step =
        node.importer.call(node.node, "f", node.attribute("f").func().name(), arguments, start);
    if (step.results.size() != carried.size() - 1)
      node.builder.fail("its function has ", step.results.size(), " results for a state of ",
                        carried.size() - 1);
    turn.next = Flows(llvm::map_range(step.results, valueOf));
    turn.next.emplace_back(step.done).value = carried.back().value;
    return turn;
  });
  node.control = exits.pop_back_val();
  node.outputs = exits;
}

static void convertToSingleElement(NodeContext &node) {
  Flow iterator = startOwnIterator(node);
  Flows values = takeNext(node, iterator, /*orNone=*/true);
  node.check(node.builder(values.front().value), "the dataset was empty");
  node.check(apply<NotOp>(node.builder(takeNext(node, iterator, /*orNone=*/true).front().value)),
             "the dataset had more than one element");
  for (const Flow &flow : llvm::drop_begin(values))
    node.output(node.builder.typed<IdentityOp>(flow.value.getType(), flow.value, node.after()))
        .contents = flow.contents;
}

static void convertToStringHandle(NodeContext &node) {
  Value iterator = node.resource<IteratorType>(0);
  Type text = RankedTensorType::get({}, StringType::get(node.builder.getContext()));
  node.output(node.builder.emit<DataHandleOp>(text, iterator));
}

static void convertFromStringHandle(NodeContext &node) {
  Components components = componentsDeclaredBy(node);
  Expr text = node.input(0);
  node.outputs = {finishStage(node, beginStage<DataFindOp>(node, text), components)};
}

/// The resources that the stages before `dataset` capture.
static SmallVector<const Node *> resourcesCapturedBy(const Edge &dataset) {
  auto isStage = [](const Node &node) {
    return StringRef(node.op()).contains("Dataset") || node.op() == "Identity" ||
           isOp(node, "Switch") || isOp(node, "Enter");
  };
  SetVector<const Node *, SmallVector<const Node *>> resources;
  for (const Node *stage :
       nodesNeededBy(dataset, [&](const Edge &edge) { return !isStage(*edge.node); }))
    for (const Edge &edge :
         StringRef(stage->op()).contains("Dataset") ? ArrayRef(stage->inputs) : ArrayRef<Edge>())
      // A variable of TensorFlow 1 is captured by its value.
      if (const Node *resource = resourceBehind(edge);
          resource && !StringRef(resource->op()).starts_with("Variable"))
        resources.insert(resource);
  return resources.takeVector();
}

void recordHomesOfIterators(GraphImporter &importer, const Graph &graph) {
  auto isListed = [](const Node *node) { return DeviceName::parse(node->def->device()).ok(); };
  for (const Node &node : graph.nodes()) {
    const Node *iterator = node.op() == "MakeIterator" && node.inputs.size() == 2
                               ? resourceBehind(node.inputs[1])
                               : nullptr;
    if (!iterator || !isListed(iterator))
      continue;
    NodeOp record = importer.focusOn(*iterator);
    // TensorFlow colocates these with it. Their requests must count alike, needed or not.
    if (!node.colocated().empty() && isListed(&node))
      importer.focusOn(node).setFollows(iterator->name());
    if (const Node *stage = node.inputs[0].node;
        llvm::is_contained(iterator->colocated(), stage->name()) && isListed(stage)) {
      NodeOp last = importer.focusOn(*stage);
      last.setFollows(iterator->name());
      if (!deviceOf(record))
        setDevice(record, deviceOf(last));
    }
    SmallVector<Attribute> names;
    if (ArrayAttr before = record.getColocatedAttr())
      llvm::append_range(names, before);
    for (const Node *resource : resourcesCapturedBy(node.inputs[0])) {
      names.push_back(importer.builder().getStringAttr(resource->name()));
      if (!resource->def->device().empty())
        record.setFollows(resource->name());
    }
    if (!names.empty())
      record.setColocatedAttr(importer.builder().getArrayAttr(names));
  }
}

void addDataOps(ConverterTable &table) {
  addDatasetSources(table);
  addDatasetStages(table);
  addDatasetFunctions(table);
  table.add("Iterator IteratorV2 AnonymousIterator AnonymousIteratorV2 AnonymousIteratorV3",
            convertIterator);
  table.add("OneShotIterator", convertOneShot);
  table.add("MakeIterator", convertMakeIterator);
  table.add("IteratorGetNext IteratorGetNextSync", convertGetNext);
  table.add("IteratorGetNextAsOptional", convertGetNextAsOptional);
  table.add("ReduceDataset", convertReduceDataset);
  table.add("DatasetToSingleElement", convertToSingleElement);
  table.add("IteratorToStringHandle", convertToStringHandle);
  table.add("IteratorFromStringHandle IteratorFromStringHandleV2", convertFromStringHandle);
}

} // namespace dtf::import::tensorflow
