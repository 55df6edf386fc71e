#include "GraphImporter.h"

#include "NodeOrder.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::import::onnx {

/// Of graphs and calls within each other.
static constexpr int kMaxScopeDepth = 64;
/// With calls inlined. A few lines of a file could otherwise take for ever.
static constexpr int64_t kMaxNodes = 1'000'000;
static constexpr int64_t kMaxRank = 32;

GraphImporter::GraphImporter(const Model &model, func::FuncOp entry)
    : model(model), builder(entry.getContext(), entry.getLoc()), tensors(model), entry(entry),
      nodeTable(entry) {
  builder.setInsertionPointToEnd(&entry.front());
}

GraphImporter::Scope::Scope(GraphImporter &importer)
    : importer(importer), before(importer.scope), depth(before ? before->depth + 1 : 0) {
  if (depth > kMaxScopeDepth)
    importer.builder.fail("graphs and calls nest deeper than the limit of ", kMaxScopeDepth,
                          ", as they do if a function calls itself");
  importer.scope = this;
}

GraphImporter::Scope::Scope(GraphImporter &importer, const ox::Graph &graph) : Scope(importer) {
  this->graph = &graph;
  outer = before;
  opset = outer ? outer->opset : standardVersionIn(importer.model.proto.opset_import());
  if (outer) {
    attributes = outer->attributes;
    prefix = outer->prefix;
  }
  for (const ox::Tensor &tensor : graph.initializer())
    initializers[tensor.name()] = &tensor;
  for (const ox::SparseTensor &tensor : graph.sparse_initializer())
    sparseInitializers[tensor.values().name()] = &tensor;
}

GraphImporter::Scope::Scope(GraphImporter &importer, const ox::Function &function,
                            NodeContext &call)
    : Scope(importer) {
  opset = standardVersionIn(function.opset_import());
  prefix = importer.builder.group.str() + "/";
  for (const ox::Attribute &fallback : function.attribute_proto())
    attributes[fallback.name()] = &fallback;
  // The call's own references are to the function that it stands in.
  llvm::SaveAndRestore outside(importer.scope, before);
  for (const ox::Attribute &given : call.node.attribute())
    if (const ox::Attribute *value = call.attribute(given.name()))
      attributes[given.name()] = value;
  for (auto [index, name] : llvm::enumerate(function.input()))
    flows[name] = call.flow(index);
}

const ox::Attribute *GraphImporter::resolve(const ox::Attribute &attribute) const {
  return attribute.ref_attr_name().empty() ? &attribute
                                           : scope->attributes.lookup(attribute.ref_attr_name());
}

std::optional<int64_t> GraphImporter::declaredRankOf(StringRef name) const {
  if (!scope->graph)
    return std::nullopt;
  for (const auto *infos : {&scope->graph->value_info(), &scope->graph->output()})
    for (const ox::ValueInfo &info : *infos)
      if (info.name() == name && info.type().tensor_type().has_shape())
        return info.type().tensor_type().shape().dim_size();
  return std::nullopt;
}

Flow GraphImporter::lookUp(StringRef name) {
  for (Scope *own = scope; own; own = own->outer) {
    if (auto found = own->flows.find(name); found != own->flows.end())
      return found->second;
    const ox::Tensor *dense = own->initializers.lookup(name);
    const ox::SparseTensor *sparse = own->sparseInitializers.lookup(name);
    if (!dense && !sparse)
      continue;
    // Whichever branch needs it first, all that come later must see it.
    OpBuilder::InsertionGuard restore(builder);
    while (builder.getBlock() != &entry.front())
      builder.setInsertionPoint(builder.getBlock()->getParentOp());
    llvm::SaveAndRestore location(builder.location,
                                  Location(NameLoc::get(builder.getStringAttr(name))));
    Flow flow{dense ? tensors.read(builder, *dense) : tensors.read(builder, *sparse)};
    flow.narrowBits = dense ? DataType::decode(dense->data_type())->narrowBits : 0;
    return own->flows[name] = flow;
  }
  builder.fail("it needs '", name,
               "', which is no input or initializer, and no output that dtf gives");
}

Flows GraphImporter::importBody(const Nodes &nodes, ArrayRef<StringRef> outputs) {
  Result<std::vector<const ox::Node *>> needed = nodesNeededFor(nodes, outputs);
  if (!needed.ok())
    builder.fail(needed.status());
  importNodes(*needed);
  return llvm::map_to_vector<2>(outputs, [&](StringRef name) { return lookUp(name); });
}

Flows GraphImporter::call(const ox::Graph &graph, ArrayRef<Flow> arguments) {
  if (graph.input_size() != std::ssize(arguments))
    builder.fail("its graph takes ", graph.input_size(), " inputs, but gets ", arguments.size());
  Scope own(*this, graph);
  for (auto [input, argument] : llvm::zip(graph.input(), arguments))
    own.flows[input.name()] = argument;
  return importBody(graph.node(),
                    llvm::map_to_vector(graph.output(), [](const ox::ValueInfo &output) {
                      return StringRef(output.name());
                    }));
}

Exprs GraphImporter::callForTensors(const ox::Graph &graph, ArrayRef<Flow> arguments) {
  return llvm::map_to_vector<3>(call(graph, arguments), [&](const Flow &flow) {
    if (!flow.value || flow.isSequence())
      builder.fail("the outputs of its body must be tensors");
    return builder(flow.value);
  });
}

Flows GraphImporter::callFunction(const ox::Function &function, NodeContext &call) {
  Scope own(*this, function, call);
  return importBody(function.node(), llvm::to_vector_of<StringRef>(function.output()));
}

void GraphImporter::importNode(const ox::Node &node) {
  if (++numImported > kMaxNodes)
    builder.fail("with its calls inlined, the model has more than ", kMaxNodes, " nodes");
  std::string name = scope->prefix + nameOf(node);
  focusOnNode(builder, name);
  nodeTable.record(name, qualifiedOpOf(node));
  NodeContext context(*this, node,
                      llvm::map_to_vector<2>(node.input(), [&](const std::string &input) {
                        return input.empty() ? Flow() : lookUp(input);
                      }));
  if (const ox::Function *function = model.functionFor(node))
    context.outputs = callFunction(*function, context);
  else if (const Converter *convert = findConverter(node))
    (*convert)(context);
  else
    context.refuse("the op ", qualifiedOpOf(node));
  context.checkAllUsed();
  for (auto [output, flow] : llvm::zip(node.output(), context.outputs)) {
    if (flow.value && typeOf(flow.value).getRank() > kMaxRank)
      builder.fail("its output has a rank above the limit of ", kMaxRank);
    // One that is fed stays so.
    if (!output.empty())
      scope->flows.try_emplace(output, flow);
  }
}

void GraphImporter::importNodes(ArrayRef<const ox::Node *> nodes) {
  llvm::SaveAndRestore location(builder.location);
  llvm::SaveAndRestore group(builder.group);
  for (const ox::Node *node : nodes)
    importNode(*node);
}

void SupportSurvey::visit(const ox::Node &node, StringRef function) {
  if (const ox::Function *called = model.functionFor(node))
    functions.insert(called);
  else if (!findConverter(node))
    unsupported.add(texts.save(qualifiedOpOf(node)), texts.save(nameOf(node)), function);
  for (const ox::Attribute &attribute : node.attribute())
    for (const ox::Node &inner : attribute.g().node())
      visit(inner, function);
}

void SupportSurvey::add(const ox::Node &node) {
  size_t next = functions.size();
  for (visit(node, ""); next < functions.size(); ++next)
    for (const ox::Node &inner : functions[next]->node())
      visit(inner, functions[next]->name());
}

} // namespace dtf::import::onnx
