// Builds the entry: cuts the graph at the feeds, and returns the fetches and targets.

#include "Entry.h"

#include "FeedTypes.h"
#include "Limits.h"
#include "Ops/Complex.h"
#include "Origin.h"
#include "Outputs.h"
#include "Resources.h"
#include "Structure.h"
#include "Unsupported.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

class EntryImporter {
public:
  EntryImporter(const Model &model, const Selection &request, func::FuncOp entry, int depth = 0)
      : model(model), graph(*model.graph), request(request), entry(entry), depth(depth),
        state(model, entry), builder(state.builder), importer(state, graph), feedTypes(graph) {
    state.rankPutInto = std::bind_front(&EntryImporter::rankPutInto, this);
    state.typeOfEdge = std::bind_front(&EntryImporter::typeOfEdge, this);
    state.importApart = std::bind_front(&EntryImporter::importApart, this);
    state.isSupervised = request.isSupervised;
  }

  void run(const SavedNames &savedNames) {
    std::vector<Edge> roots;
    for (const Selection::Port &port : request.fetches)
      roots.push_back(resolve(port.tensor, "fetch"));
    for (const std::string &name : request.targets)
      roots.push_back({resolve(name, "target").node, Edge::kControl});
    std::vector<const Node *> nodes = cutAtFeeds(roots);
    recordNodes(importer, model, savedNames, nodes, request.isSupervised);
    builder.location = entry.getLoc();
    importer.importNodes(nodes, {});

    SmallVector<Value> results;
    for (auto [index, root] : llvm::enumerate(roots))
      results.push_back(index < request.fetches.size() ? fetch(root) : target(*root.node));
    finish(results);
  }

private:
  Edge resolve(const std::string &name, StringRef role) {
    builder.location = entry.getLoc();
    Result<Edge> edge = graph.resolve(name, /*suggest=*/true);
    if (!edge.ok())
      builder.fail(role, " '", name, "': ", edge.status().message());
    return *edge;
  }

  /// Adds the entry's arguments, and returns the nodes that are left to import.
  std::vector<const Node *> cutAtFeeds(ArrayRef<Edge> roots) {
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
    return nodes;
  }

  /// Imports an edge that the run may not need into a function that is thrown away. The graph may
  /// lead back to the node that asks, as when a queue is filled from itself.
  void importOnTrial(const Edge &edge, int maxDepth,
                     function_ref<void(GraphImporter &, const Flow &)> show) const {
    if (depth >= maxDepth)
      return;
    ScopedDiagnosticHandler silence(entry->getContext(), [](Diagnostic &) {});
    OwningOpRef<func::FuncOp> scratch =
        func::FuncOp::create(entry->getLoc(), "scratch", builder.getFunctionType({}, {}));
    scratch->addEntryBlock();
    try {
      EntryImporter trial(model, request, *scratch, depth + 1);
      trial.importer.importNodes(trial.cutAtFeeds(edge), {});
      show(trial.importer, trial.importer.flowOf(edge));
    } catch (const InvalidOp &) {
      // The run that needs the edge reports its faults.
      return;
    }
  }

  RankedTensorType typeOfEdge(const Edge &edge) const {
    RankedTensorType type;
    importOnTrial(edge, 4, [&](GraphImporter &trial, const Flow &flow) {
      type = NodeContext(trial, *edge.node, {flow}, flow).input(0).type();
    });
    return type;
  }

  std::optional<int64_t> rankOf(const Edge &edge) const {
    RankedTensorType type = typeOfEdge(edge);
    return type ? std::optional(type.getRank()) : std::nullopt;
  }

  void importApart(const Edge &edge, function_ref<void(const Flow &)> show) const {
    importOnTrial(edge, 3, [&](GraphImporter &, const Flow &flow) {
      if (flow.value)
        show(flow);
    });
  }

  std::optional<int64_t> rankPutInto(StringRef key, size_t input) const {
    int trials = 2;
    for (const Node &node : graph.nodes()) {
      StringRef op = node.op();
      if (input >= node.inputs.size() ||
          (!op.starts_with("QueueEnqueue") && !op.ends_with("AccumulatorApplyGradient")))
        continue;
      const Node *resource = resourceBehind(node.inputs.front());
      if (!resource || sharedKeyOf(*resource) != key)
        continue;
      std::optional<Shape> shape = declaredShapeOf(node.inputs[input], state.producer);
      std::optional<int64_t> rank = shape          ? std::optional(std::ssize(*shape))
                                    : trials-- > 0 ? rankOf(node.inputs[input])
                                                   : std::nullopt;
      if (rank)
        return std::max<int64_t>(*rank - (op.contains("Many") ? 1 : 0), 0);
    }
    return std::nullopt;
  }

  void addFeed(const Edge &edge, const Selection::Port &feed) {
    importer.focusOn(*edge.node);
    if (edge.index == Edge::kControl || importer.isFed(edge))
      builder.fail("'", feed.name, "' is fed twice, or is not a tensor");
    std::optional<tf::DataType> type = feedTypes.elementOf(edge);
    Result<ElementType> element = decodeElementType(type.value_or(tf::DT_INVALID));
    if (!element.ok())
      builder.fail((type ? element.status() : invalidArgument("its type is not recorded"))
                       .within("it cannot be fed"));
    std::optional<Shape> shape = declaredShapeOf(edge, state.producer);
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
    if (isa<BoxType>(getElementTypeOrSelf(flow.value)) && outputTypeOf(edge) == tf::DT_VARIANT)
      builder.fail("it cannot be fetched, since it is a variant");
    if (isComplex(outputTypeOf(edge).value_or(tf::DT_INVALID)))
      builder.fail(unimplemented("complex numbers cannot be fetched; fetch their two parts"));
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

  void finish(ValueRange results) {
    builder.guard.clear();
    func::ReturnOp::create(builder, entry.getLoc(), results);
    auto names =
        llvm::map_to_vector(request.fetches, [](const Selection::Port &port) { return port.name; });
    llvm::append_range(names, request.targets);
    declareEntry(entry, feedNames, names);
    holdPredicates(builder, entry.front());
    structureBranches(builder, entry.front());
  }

  const Model &model;
  const Graph &graph;
  const Selection &request;
  func::FuncOp entry;
  /// How many trials this one is inside.
  int depth;
  ImportState state;
  GuardedBuilder &builder;
  GraphImporter importer;
  FeedTypes feedTypes;
  std::vector<std::string> feedNames;
};

} // namespace

void importEntry(const Model &model, const SavedNames &savedNames, const Selection &selection,
                 func::FuncOp entry) {
  EntryImporter(model, selection, entry).run(savedNames);
}

} // namespace dtf::import::tensorflow
