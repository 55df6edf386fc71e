#include "SavedNames.h"

#include "../Protos.h"

namespace dtf::import::tensorflow {

/// Bounds the walks through a graph that may have cycles, and through functions that may recurse.
static constexpr int kMaxHops = 16;

static Edge pastCopies(Edge edge) {
  for (int hop = 0; hop < kMaxHops && !edge.node->inputs.empty(); ++hop) {
    if (!llvm::is_contained({"Identity", "Reshape", "Cast"}, edge.node->op()))
      break;
    edge = edge.node->inputs.front();
  }
  return edge;
}

/// The strings of the constant behind `edge`; none if it is something else.
static std::vector<std::string> constantStringsAt(const Model &model, const Edge &edge) {
  constexpr int64_t maxRepeats = 1 << 20;
  const tf::AttrValue *value = pastCopies(edge).node->attribute("value");
  if (!value || value->tensor().dtype() != tf::DT_STRING)
    return {};
  Result<DecodedTensor> decoded = decodeTensor(value->tensor(), model.wire);
  if (!decoded.ok())
    return {};
  std::span<TensorString> listed = decoded->value.values<TensorString>();
  std::vector<std::string> strings(listed.begin(), listed.end());
  int64_t count = product(decoded->shape);
  strings.resize(std::min(count, std::ssize(strings) + maxRepeats),
                 strings.empty() ? "" : strings.back());
  return strings;
}

namespace {

class Search {
public:
  explicit Search(const Model &model) : model(model) {}

  /// In a function, `arguments` are the top graph's nodes behind its own.
  void scan(llvm::ArrayRef<const Node *> nodes,
            std::optional<llvm::ArrayRef<const Node *>> arguments, int depth) {
    auto resourceAt = [&](const Edge &edge) -> const Node * {
      const Node *node = pastCopies(edge).node;
      if (!arguments)
        return node;
      return node->number < arguments->size() ? (*arguments)[node->number] : nullptr;
    };
    for (const Node *node : nodes) {
      bool isTable = llvm::StringRef(node->op()).starts_with("LookupTableImport");
      if ((isTable || node->op() == "Assign" || node->op() == "AssignVariableOp") &&
          node->inputs.size() > 1)
        note(resourceAt(node->inputs[0]), pastCopies(node->inputs[1]), isTable);
      else if (const tf::AttrValue *callee = node->attribute("f"); callee && depth > 0)
        scanCall(callee->func().name(), llvm::map_to_vector(node->inputs, resourceAt), depth - 1);
    }
  }

  SavedNames found;

private:
  void scanCall(const std::string &name, llvm::ArrayRef<const Node *> arguments, int depth) {
    for (const tf::FunctionDef &function : model.def().library().function()) {
      if (function.signature().name() != name || !visited.insert(name).second)
        continue;
      if (Result<std::unique_ptr<Graph>> body = Graph::of(function); body.ok()) {
        scan(llvm::to_vector(llvm::make_pointer_range((*body)->nodes())), arguments, depth);
        lists.clear();
      }
    }
  }

  void note(const Node *resource, const Edge &source, bool isTable) {
    const Node &reader = *source.node;
    if (!resource || !llvm::is_contained({"RestoreV2", "RestoreSlice", "Restore"}, reader.op()) ||
        reader.inputs.size() < 2)
      return;
    auto [entry, isNew] = lists.try_emplace(&reader);
    auto &[names, parts] = entry->second;
    if (isNew) {
      names = constantStringsAt(model, reader.inputs[1]);
      parts = reader.inputs.size() > 2 ? constantStringsAt(model, reader.inputs[2]) : parts;
      parts.resize(names.size());
    }
    if (source.index >= std::ssize(names))
      return;
    llvm::StringRef name = names[source.index];
    if (!isTable || name.consume_back("-keys"))
      found.try_emplace(resource, SavedName{name.str(), parts[source.index]});
  }

  const Model &model;
  std::set<std::string> visited;
  /// The names and the parts that each reader is given.
  std::map<const Node *, std::pair<std::vector<std::string>, std::vector<std::string>>> lists;
};

} // namespace

static void noteShape(Model &model, const Edge &restored, const Shape &shape) {
  const tf::AttrValue *types = restored.node->attribute("dtypes");
  if (restored.node->op() != "RestoreV2" || !types || restored.index >= types->list().type_size())
    return;
  tf::NodeDef &reader =
      *model.meta.mutable_graph_def()->mutable_node(static_cast<int>(restored.node->number));
  tf::AttrValue::ListValue &shapes = *(*reader.mutable_attr())[kRestoredShapesAttr].mutable_list();
  while (shapes.shape_size() <= restored.index)
    shapes.add_shape()->set_unknown_rank(true);
  tf::TensorShapeProto &own = *shapes.mutable_shape(restored.index) = {};
  for (int64_t size : shape)
    own.add_dim()->set_size(size);
}

static void noteRestoredShapes(Model &model) {
  for (const Node &node : model.graph->nodes()) {
    bool isTable =
        llvm::StringRef(node.op()).starts_with("LookupTableImport") && node.inputs.size() > 2;
    if (!isTable && (!llvm::StringRef(node.op()).starts_with("Assign") || node.inputs.size() < 2))
      continue;
    const tf::AttrValue *declared =
        pastCopies(node.inputs[0]).node->attribute(isTable ? "value_shape" : "shape");
    Shape shape = declared ? decodeShape(declared->shape()).value_or(Shape()) : Shape();
    if (isTable) {
      noteShape(model, pastCopies(node.inputs[1]), {kOpenDim});
      shape.insert(shape.begin(), kOpenDim);
    }
    noteShape(model, pastCopies(node.inputs[isTable ? 2 : 1]), shape);
  }
}

/// Where a Keras 3 variable is saved as itself, its saver gets a copy, and its functions the
/// original.
static void nameOriginals(const Model &model, SavedNames &names) {
  for (const Node &node : model.graph->nodes()) {
    if (node.op() != "AssignVariableOp" || node.inputs.size() < 2)
      continue;
    const Node &read = *node.inputs[1].node;
    if (auto copy = names.find(node.inputs[0].node);
        copy != names.end() && read.op() == "ReadVariableOp" && !read.inputs.empty())
      names.try_emplace(read.inputs[0].node, SavedName(copy->second));
  }
}

SavedNames findSavedNames(Model &model) {
  noteRestoredShapes(model);
  Search search(model);
  if (Result<Edge> restore = model.graph->resolve(model.meta.saver_def().restore_op_name());
      restore.ok()) {
    search.scan(nodesNeededBy(*restore, [](const Edge &) { return false; }), std::nullopt,
                kMaxHops);
    if (restore->node->attribute("f"))
      nameOriginals(model, search.found);
  }
  // A plain graph does not say which nodes are its saver.
  search.scan(llvm::to_vector(llvm::make_pointer_range(model.graph->nodes())), std::nullopt, 0);
  return std::move(search.found);
}

} // namespace dtf::import::tensorflow
