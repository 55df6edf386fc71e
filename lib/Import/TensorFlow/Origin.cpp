#include "Origin.h"

#include "Ops/Data/Stages.h"
#include "Protos.h"
#include "Resources.h"

#include "dtf/Dialect/Tensors.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// An optimizer binds its slots to its variable, even in the run that only initializes them.
static void recordVariablesOf(const Node &node, NodeOp record, bool isOptimizer) {
  const Node *variable = node.inputs.empty() ? nullptr : resourceBehind(node.inputs.front());
  if (!variable)
    return;
  record.setFollows(variable->name());
  std::vector<std::string> names = node.colocated();
  for (const Edge &edge : llvm::drop_begin(node.inputs))
    if (const Node *slot = isOptimizer ? resourceBehind(edge) : nullptr)
      names.push_back(slot->name());
  if (!names.empty())
    record.setColocatedAttr(Builder(record).getStrArrayAttr(llvm::to_vector_of<StringRef>(names)));
}

/// Null if the attributes give no type that dtf has. An absent shape is a scalar's.
static RankedTensorType typeFrom(MLIRContext *context, const Node &node, const std::string &element,
                                 const std::string &shape) {
  Result<ElementType> known =
      decodeElementType(node.attribute(element) ? node.attribute(element)->type() : tf::DT_INVALID);
  std::optional<Shape> dims =
      node.attribute(shape) ? decodeShape(node.attribute(shape)->shape()) : Shape();
  return known.ok() && dims ? fromTensorType(context, {*known, *dims}) : RankedTensorType();
}

/// The type of a variable, or of a table that clients share and change; null for anything else.
static Type savedTypeOf(MLIRContext *context, const Node &node) {
  if (StringRef(node.op()).starts_with("Var")) {
    RankedTensorType held = typeFrom(context, node, "dtype", "shape");
    return held ? VariableType::get(context, held) : Type();
  }
  RankedTensorType key = typeFrom(context, node, "key_dtype", "");
  RankedTensorType value = typeFrom(context, node, "value_dtype", "value_shape");
  bool isSaved =
      StringRef(node.op()).starts_with("MutableHashTable") && !isPrivate(node) && key && value &&
      value.hasStaticShape() &&
      (isa<StringType>(key.getElementType()) || isInteger(toElementType(key.getElementType())));
  return isSaved ? TableType::get(context, key.getElementType(), value) : Type();
}

static void recordState(const Node &node, const std::string &key, const SavedNames &savedNames,
                        NodeOp record) {
  Type type = savedTypeOf(record.getContext(), node);
  record.setSharedAs(key);
  // An iterator belongs with its worker, so rules for resources pass it by.
  if (isIterator(node))
    return;
  record.setResource(type ? knownBytesOf(type) : 1);
  if (!type)
    return;
  record.setDeclaresAttr(TypeAttr::get(type));
  auto saved = savedNames.find(&node);
  const std::string &name = saved == savedNames.end() ? node.name() : saved->second.name;
  if (name != key)
    record.setSavedAs(name);
  if (saved != savedNames.end() && !saved->second.part.empty())
    record.setSavedPart(saved->second.part);
}

/// The nodes that any of the model's signatures needs.
static DenseSet<const Node *> nodesOfSignatures(const Model &model) {
  std::vector<Edge> roots;
  for (const auto &[name, signature] : model.meta.signature_def())
    for (const auto &[key, info] : signature.outputs())
      if (Result<Edge> edge = model.graph->resolve(info.name()); edge.ok())
        roots.push_back(*edge);
  return {llvm::from_range, nodesNeededBy(roots, [](const Edge &) { return false; })};
}

void recordNodes(GraphImporter &importer, const Model &model, const SavedNames &savedNames,
                 ArrayRef<const Node *> needed, bool isSupervised) {
  const Graph &graph = *model.graph;
  // A SavedModel's variables are loaded as runs need them, and Keras exports copies that none does.
  std::optional<DenseSet<const Node *>> loaded;
  if (model.container == Model::Container::SavedModel && !isSupervised)
    loaded = nodesOfSignatures(model);
  DenseSet<const Node *> isNeeded(needed.begin(), needed.end());
  llvm::StringSet<> isNamed;
  for (const Node &node : graph.nodes())
    for (const std::string &name : node.colocated())
      isNamed.insert(name);
  for (const Node &node : graph.nodes()) {
    std::optional<std::string> key = sharedKeyOf(node);
    bool isFed = importer.isFed({&node, 0});
    bool isUsed = isNeeded.contains(&node) || isFed;
    bool isOptimizer = StringRef(node.op()).contains("Apply");
    bool constrains =
        key || isOptimizer || isNamed.contains(node.name()) || !node.colocated().empty();
    if (!isUsed && (!constrains || !DeviceName::parse(node.def->device()).ok()))
      continue;
    NodeOp record = importer.focusOn(node);
    record.setUnused(!isUsed);
    if (key && !isFed)
      recordState(node, *key, savedNames, record);
    else if (!isUsed)
      recordVariablesOf(node, record, isOptimizer);
    if (key && !isUsed && loaded && !loaded->contains(&node) && !isIterator(node))
      record.setResource(0);
  }
  recordHomesOfIterators(importer, graph);
}

} // namespace dtf::import::tensorflow
