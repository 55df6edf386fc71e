// Builds the entry: cuts the graph at the feeds, and returns the fetches and targets.

#include "Entry.h"

#include "FeedTypes.h"
#include "Limits.h"
#include "Origin.h"
#include "Structure.h"
#include "Unsupported.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace dtf::import {
namespace {

class EntryImporter {
public:
  EntryImporter(const Model &model, func::FuncOp entry)
      : graph(*model.graph), entry(entry), state(model.def(), entry), builder(state.builder),
        importer(state, graph) {}

  void run(const Selection &request, const SavedNames &savedNames) {
    std::vector<Edge> roots;
    for (const Selection::Port &port : request.fetches)
      roots.push_back(resolve(port.tensor, "fetch"));
    for (const std::string &name : request.targets)
      roots.push_back({resolve(name, "target").node, Edge::kControl});
    for (const Selection::Port &feed : request.feeds)
      addFeed(resolve(feed.tensor, "feed"), feed);

    auto isCut = [&](const Edge &edge) { return importer.isFed(edge); };
    std::vector<const Node *> nodes = nodesNeededBy(roots, isCut);
    checkSupported(state, nodes);
    builder.location = entry.getLoc();
    checkSize(state, nodes);
    for (const Node *node : nodes)
      if (isPlaceholder(*node))
        addFeed({node, 0}, {node->name()});
    std::erase_if(nodes, [](const Node *node) { return isPlaceholder(*node); });
    recordNodes(importer, graph, savedNames, nodes);
    builder.location = entry.getLoc();
    importer.importNodes(nodes, {});

    SmallVector<Value> results;
    for (auto [index, root] : llvm::enumerate(roots))
      results.push_back(index < request.fetches.size() ? fetch(root) : target(*root.node));
    finish(results, request);
  }

private:
  Edge resolve(const std::string &name, StringRef role) {
    builder.location = entry.getLoc();
    Result<Edge> edge = graph.resolve(name, /*suggest=*/true);
    if (!edge.ok())
      builder.fail(role, " '", name, "': ", edge.status().message());
    return *edge;
  }

  std::optional<Shape> declaredShapeOf(const Edge &edge) const {
    const Node &node = *edge.node;
    if (const tf::AttrValue *shape = node.attribute("shape"); shape && shape->has_shape()) {
      // Before this version, no dimensions meant any shape.
      constexpr int firstWithScalars = 22;
      bool isAmbiguous =
          isPlaceholder(node) && state.producer < firstWithScalars && shape->shape().dim().empty();
      return isAmbiguous ? std::nullopt : decodeShape(shape->shape());
    }
    if (const tf::AttrValue *value = node.attribute("value"); value && value->has_tensor())
      return decodeShape(value->tensor().tensor_shape());
    if (const tf::TensorShapeProto *listed = listedShapeOf(edge))
      return decodeShape(*listed);
    if (const tf::AttrValue *shapes = node.attribute("_output_shapes");
        shapes && edge.index < shapes->list().shape_size())
      return decodeShape(shapes->list().shape(edge.index));
    return std::nullopt;
  }

  void addFeed(const Edge &edge, const Selection::Port &feed) {
    importer.focusOn(*edge.node);
    if (edge.index == Edge::kControl || importer.isFed(edge))
      builder.fail("'", feed.name, "' is fed twice, or is not a tensor");
    std::optional<tf::DataType> type = elementOf(graph, edge);
    Result<ElementType> element = decodeElementType(type.value_or(tf::DT_INVALID));
    if (!element.ok())
      builder.fail("it cannot be fed: ",
                   type ? element.status().message() : "its type is not recorded");
    std::optional<Shape> shape = declaredShapeOf(edge);
    if (!shape && !feed.shape)
      builder.fail("it must be fed, and only a value can tell its rank: pass --feed=", feed.name,
                   "=FILE.npy");
    Type tensor = fromTensorType(builder.getContext(), {*element, shape ? *shape : *feed.shape});
    importer.feed(edge, {entry.front().addArgument(tensor, builder.location)});
    feedNames.push_back(feed.name);
  }

  Value fetch(const Edge &edge) {
    importer.focusOn(*edge.node);
    Flow flow = importer.flowOf(edge);
    if (flow.isDead)
      builder.fail("it cannot be fetched, since it is on a branch that is never taken");
    if (!flow.value || (flow.isResource() && !flow.isReference))
      builder.fail("it gives no tensor to fetch; to run it, pass it to --target");
    NodeContext context(importer, *edge.node, {flow}, builder.enter(flow));
    Expr value = context.input(0);
    // Outside its branch the value is undefined. Each test is under the ones before it.
    builder.guard.clear();
    for (const Literal &literal : flow.guard) {
      if (!literal.predicate)
        builder.fail("it cannot be fetched, since it follows the test of a loop that it is not in");
      Expr predicate = builder(literal.predicate);
      context.check(literal.holds ? predicate : apply<NotOp>(predicate),
                    "it cannot be fetched, since its branch was not taken");
      builder.guard.push_back(literal);
    }
    builder.guard.clear();
    return builder.typed<IdentityOp>(value.getType(), value, context.after());
  }

  Value target(const Node &node) {
    importer.focusOn(node);
    Value done = importer.flowOf({&node, Edge::kControl}).token;
    SmallVector<Value> tokens;
    addWork(node, tokens);
    importer.focusOn(node);
    tokens.push_back(done);
    builder.guard.clear();
    return builder.materialize(builder.join(tokens));
  }

  /// A target's tensors are computed although nothing uses them, and so are those of a group's.
  void addWork(const Node &target, SmallVectorImpl<Value> &tokens) {
    SetVector<const Node *> nodes;
    nodes.insert(&target);
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (nodes[i]->op() == "NoOp")
        nodes.insert_range(nodes[i]->controls);
      for (const Flow &output : importer.outputsOf(*nodes[i])) {
        if (output.isDead || !output.value || output.isResource() ||
            output.value.getDefiningOp<ConstantOp>())
          continue;
        importer.focusOn(*nodes[i]);
        builder.guard = output.guard;
        tokens.push_back(builder.emit<AwaitOp>(output.value));
      }
    }
  }

  void finish(ValueRange results, const Selection &request) {
    builder.guard.clear();
    func::ReturnOp::create(builder, entry.getLoc(), results);
    entry.setType(builder.getFunctionType(entry.front().getArgumentTypes(), results.getTypes()));
    for (auto [index, name] : llvm::enumerate(feedNames))
      entry.setArgAttr(index, kNameAttr, builder.getStringAttr(name));
    auto names =
        llvm::map_to_vector(request.fetches, [](const Selection::Port &port) { return port.name; });
    llvm::append_range(names, request.targets);
    for (auto [index, name] : llvm::enumerate(names))
      entry.setResultAttr(index, kNameAttr, builder.getStringAttr(name));
    holdPredicates(builder, entry.front());
    structureBranches(builder, entry.front());
    // Taking shapes apart leaves ops that nothing uses.
    entry.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (isOpTriviallyDead(op))
        op->erase();
    });
  }

  const Graph &graph;
  func::FuncOp entry;
  ImportState state;
  GuardedBuilder &builder;
  GraphImporter importer;
  std::vector<std::string> feedNames;
};

} // namespace
void importEntry(const Model &model, const SavedNames &savedNames, const Selection &selection,
                 func::FuncOp entry) {
  EntryImporter(model, entry).run(selection, savedNames);
}

} // namespace dtf::import
