#include "Graph.h"

#include "Outputs.h"

#include "dtf/Support/Text.h"

namespace dtf::import::tensorflow {

const tf::AttrValue *Node::attribute(const std::string &key) const {
  auto found = def->attr().find(key);
  return found == def->attr().end() ? nullptr : &found->second;
}

std::vector<std::string> Node::colocated() const {
  std::vector<std::string> names;
  if (const tf::AttrValue *classes = attribute("_class"))
    for (llvm::StringRef entry : classes->list().s())
      if (entry.consume_front("loc:@") && entry != name())
        names.push_back(entry.str());
  return names;
}

Library libraryOf(const tf::GraphDef &graph) {
  Library library;
  for (const tf::FunctionDef &function : graph.library().function())
    library[function.signature().name()] = &function;
  return library;
}

Status Graph::add(const tf::NodeDef &def, const Library &library) {
  nodeList.push_back({.def = &def, .number = nodeList.size(), .callee = library.lookup(def.op())});
  if (!byName.try_emplace(def.name(), &nodeList.back()).second)
    return invalidArgument("two nodes are called '", def.name(), "'");
  return {};
}

Result<Edge> Graph::resolve(llvm::StringRef name, bool suggest) const {
  bool isControl = name.consume_front("^");
  auto [nodeName, output] = name.split(':');
  const Node *node = find(nodeName);
  if (!node) {
    std::vector<std::string> candidates;
    if (suggest)
      for (const Node &each : nodeList)
        candidates.push_back(each.name());
    return Status(StatusCode::NotFound, "the graph has no node '", nodeName.str(), "'",
                  suggestNames(nodeName, candidates));
  }
  llvm::StringRef group;
  if (output.contains(':'))
    std::tie(group, output) = output.split(':');
  uint16_t index = 0;
  if (!output.empty() && output.getAsInteger(10, index))
    return invalidArgument("'", name.str(), "' is not a tensor's name, such as 'node' or 'node:1'");
  if (isControl || group.empty())
    return Edge{node, isControl ? Edge::kControl : index};
  DTF_ASSIGN(int position, findOutput(*node, group, index));
  return Edge{node, position};
}

void Graph::connect() {
  for (Node &node : nodeList) {
    for (const std::string &name : node.def->input()) {
      Result<Edge> edge = resolve(name);
      if (!edge.ok())
        node.defect = edge.status().within("input '", name, "'");
      else if (edge->index == Edge::kControl)
        node.controls.push_back(edge->node);
      else
        node.inputs.push_back(*edge);
    }
  }
}

Result<std::unique_ptr<Graph>> Graph::of(const tf::GraphDef &def) {
  auto graph = std::make_unique<Graph>();
  Library library = libraryOf(def);
  for (const tf::NodeDef &node : def.node())
    DTF_TRY(graph->add(node, library));
  graph->connect();
  return graph;
}

Result<std::unique_ptr<Graph>> Graph::of(const tf::FunctionDef &function, const Library &library) {
  auto graph = std::make_unique<Graph>();
  for (const tf::OpDef::ArgDef &argument : function.signature().input_arg()) {
    tf::NodeDef &def = graph->argumentDefs.emplace_back();
    def.set_name(argument.name());
    def.set_op("_Arg");
    (*def.mutable_attr())["T"].set_type(argument.type());
    DTF_TRY(graph->add(def, library));
  }
  for (const tf::NodeDef &node : function.node_def())
    DTF_TRY(graph->add(node, library));
  graph->connect();
  for (const tf::OpDef::ArgDef &result : function.signature().output_arg()) {
    auto source = function.ret().find(result.name());
    if (source == function.ret().end())
      return invalidArgument("nothing gives the result '", result.name(), "'");
    DTF_ASSIGN(graph->results.emplace_back(), graph->resolve(source->second));
  }
  for (const auto &[result, node] : function.control_ret()) {
    DTF_ASSIGN(graph->controlResults.emplace_back(), graph->resolve("^" + node));
  }
  llvm::sort(graph->controlResults,
             [](const Edge &a, const Edge &b) { return a.node->number < b.node->number; });
  return graph;
}

std::vector<const Node *> Graph::nodesOfCall() const {
  std::vector<Edge> roots = results;
  llvm::append_range(roots, controlResults);
  return nodesNeededBy(roots, [&](const Edge &edge) { return edge.node->number < numArguments(); });
}

std::vector<const Node *> nodesNeededBy(llvm::ArrayRef<Edge> roots,
                                        llvm::function_ref<bool(const Edge &)> isCut) {
  llvm::SetVector<const Node *, std::vector<const Node *>> needed;
  auto need = [&](const Edge &edge) {
    if (!isCut(edge))
      needed.insert(edge.node);
  };
  llvm::for_each(roots, need);
  for (size_t i = 0; i < needed.size(); ++i) {
    const Node *node = needed[i];
    llvm::for_each(node->inputs, need);
    for (const Node *control : node->controls)
      need({control, Edge::kControl});
  }
  std::vector<const Node *> nodes = needed.takeVector();
  llvm::sort(nodes, [](const Node *a, const Node *b) { return a->number < b->number; });
  return nodes;
}

} // namespace dtf::import::tensorflow
