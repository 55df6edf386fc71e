#include "Scopes.h"

#include "../Resources.h"

#include "llvm/ADT/DenseMap.h"

#include <xxhash.h>

namespace dtf::import::tensorflow {

static std::string formatDigest(uint64_t digest) {
  return llvm::utohexstr(digest, /*LowerCase=*/true, /*Width=*/16);
}

static std::string digestOf(llvm::StringRef bytes) {
  return formatDigest(XXH3_64bits(bytes.data(), bytes.size()));
}

/// The same as that of the range's bytes.
static Result<std::string> digestOf(const SourceFile &source, ByteRange range) {
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                 XXH3_freeState);
  if (!state)
    throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  DTF_TRY(source.read(range, [&](std::string_view chunk) {
    XXH3_64bits_update(state.get(), chunk.data(), chunk.size());
    return Status();
  }));
  return formatDigest(XXH3_64bits_digest(state.get()));
}

/// The same for equal tensors, however they are encoded. Empty for one that cannot be imported.
static std::string describeConstant(const Model &model, const tf::TensorProto &proto) {
  if (std::optional<StoredTensor> stored = findStored(proto, model.wire)) {
    Result<std::string> digest = digestOf(model.source, stored->range);
    return digest.ok() ? strCat(stored->type.element, formatShape(stored->type.dims), *digest) : "";
  }
  Result<DecodedTensor> decoded = decodeTensor(proto, model.wire);
  if (!decoded.ok())
    return "";
  const Tensor &value = decoded->value;
  std::string bytes;
  if (isPlain(value.type()))
    bytes = value.bytes();
  else
    for (std::string_view text : value.values<TensorString>())
      bytes.append(std::to_string(text.size())).append(":").append(text);
  return strCat(value.type(), formatShape(decoded->shape), digestOf(bytes));
}

/// Tells initializers apart by what they put into their table, whatever their nodes are called.
/// Nothing if that depends on feeds or on state.
static std::optional<std::string> digestOfInitializer(const Model &model, const Node &initializer) {
  std::vector<const Node *> nodes =
      nodesNeededBy(llvm::ArrayRef(initializer.inputs).drop_front(),
                    [](const Edge &edge) { return edge.index == Edge::kControl; });
  nodes.push_back(&initializer);
  llvm::DenseMap<const Node *, size_t> positions;
  for (auto [position, node] : llvm::enumerate(nodes))
    positions[node] = position;
  std::string text;
  for (const Node *node : nodes) {
    if (llvm::StringRef(node->op()).starts_with("Placeholder") || sharedKeyOf(*node) ||
        node->callee || node->attribute("f"))
      return std::nullopt;
    text += node->op();
    for (const Edge &edge : node->inputs)
      text += strCat(" ", positions.lookup(edge.node), ":", edge.index);
    std::map<std::string, std::string> attributes;
    for (const auto &[key, value] : node->def->attr())
      if (!key.starts_with("_"))
        attributes[key] = value.has_tensor() ? describeConstant(model, value.tensor())
                                             : value.SerializeAsString();
    for (const auto &[key, value] : attributes)
      text.append(" ").append(key).append("=").append(value);
  }
  return digestOf(text);
}

/// The first node that fills each of the graph's constant tables, by the table's key.
static llvm::StringMap<const Node *> initializersOf(const Graph &graph) {
  llvm::StringMap<const Node *> initializers;
  for (const Node &node : graph.nodes()) {
    llvm::StringRef op = node.op();
    if (node.inputs.size() < 2 ||
        (!op.starts_with("InitializeTable") && !op.starts_with("LookupTableImport")))
      continue;
    if (const Node *table = resourceBehind(node.inputs.front()); table && isConstantTable(*table))
      initializers.try_emplace(*sharedKeyOf(*table), &node);
  }
  return initializers;
}

static bool givesKeys(const Node &initializer) {
  const tf::AttrValue *keys = initializer.inputs[1].node->attribute("value");
  return llvm::StringRef(initializer.op()).contains("TextFile") ||
         (keys && checkedProduct(decodeShape(keys->tensor().tensor_shape()).value_or(Shape())) > 0);
}

namespace {

class Scoper {
public:
  Scoper(Model &model, bool isExtensible)
      : model(model), isExtensible(isExtensible), initializers(initializersOf(*model.graph)) {}

  Status run() {
    // All is worked out first, since the keys change with the attributes.
    tf::GraphDef &graph = *model.meta.mutable_graph_def();
    for (tf::NodeDef &node : *graph.mutable_node())
      scope(node, "");
    for (tf::FunctionDef &function : *graph.mutable_library()->mutable_function())
      for (tf::NodeDef &node : *function.mutable_node_def())
        scope(node, function.signature().name());
    for (auto &[def, key, value] : notes)
      (*def->mutable_attr())[key].set_s(value);
    return modelDigest ? modelDigest->status() : Status();
  }

private:
  void scope(tf::NodeDef &def, const std::string &function) {
    Node node{&def};
    std::optional<std::string> key = sharedKeyOf(node);
    if (!key)
      return;
    std::string name = sharedNameOf(node);
    bool isVariable = def.op().starts_with("Var");
    bool isSaved = model.container == Model::Container::SavedModel;
    // The nodes of different functions may have one name.
    if (!function.empty() && (isVariable ? isAnonymous(node) : isPrivate(node)))
      name = strCat(function, "/", name);
    else if (const Node *initializer = initializers.lookup(*key))
      name = scopeByInitializer(def, name, *initializer, !isSaved && !isPrivate(node));
    if (!isVariable &&
        (isPrivate(node) || (isSaved && def.op().find("Table") != std::string::npos)))
      name += suffixOfModel(isSaved && isConstantTable(node));
    if (isConstantTable(node) && !isPrivate(node) && name == sharedNameOf(node))
      notes.emplace_back(&def, kMayClashAttr, "");
    notes.emplace_back(&def, kScopedNameAttr, name);
  }

  /// Graphs that fill a table alike share it, and those that do not have one each.
  std::string scopeByInitializer(tf::NodeDef &def, const std::string &name, const Node &initializer,
                                 bool isShared) {
    if (givesKeys(initializer))
      notes.emplace_back(&def, kHasKeysAttr, "");
    std::optional<std::string> digest =
        isShared ? digestOfInitializer(model, initializer) : std::nullopt;
    if (!digest)
      return name;
    // TensorFlow's Python makes up such names, so no graph without the initializer can mean them.
    if (!name.starts_with("hash_table_"))
      notes.emplace_back(&def, kPublicNameAttr, name);
    return strCat(name, "#", *digest);
  }

  /// The folder decides what a SavedModel's assets hold.
  std::string suffixOfModel(bool withFolder) {
    if (isExtensible)
      return "";
    if (!modelDigest)
      modelDigest = digestOf(model.source, {0, model.source.size()});
    std::string digest = modelDigest->ok() ? **modelDigest : "";
    return "#" + (withFolder ? digestOf(digest + model.checkpoint) : digest);
  }

  Model &model;
  bool isExtensible;
  llvm::StringMap<const Node *> initializers;
  /// It takes a pass over the whole file, which few models need.
  std::optional<Result<std::string>> modelDigest;
  std::vector<std::tuple<tf::NodeDef *, const char *, std::string>> notes;
};

} // namespace

Status scopeResources(Model &model, bool isExtensible) { return Scoper(model, isExtensible).run(); }

} // namespace dtf::import::tensorflow
