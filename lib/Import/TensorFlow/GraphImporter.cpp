#include "GraphImporter.h"

#include "Limits.h"
#include "Ops/Complex.h"
#include "Structure.h"
#include "UnknownRanks.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::import::tensorflow {

ImportState::ImportState(const Model &model, func::FuncOp entry)
    : model(model), builder(entry.getContext(), entry.getLoc()), nodes(entry),
      producer(model.def().versions().producer()), library(libraryOf(model.def())) {
  builder.setInsertionPointToEnd(&entry.front());
}

const Graph &ImportState::function(const std::string &name) {
  if (!hasFunction(name))
    builder.fail("the graph's library has no function '", name, "'");
  std::unique_ptr<Graph> &graph = functions[name];
  if (!graph) {
    Result<std::unique_ptr<Graph>> built = Graph::of(*library[name], library);
    if (!built.ok())
      builder.fail("function '", name, "': ", built.status().message());
    graph = std::move(*built);
  }
  return *graph;
}

std::vector<std::string> ImportState::functionsCalledBy(const Node &node) const {
  if (hasFunction(node.op()))
    return {node.op()};
  std::vector<std::string> names;
  for (const auto &[key, value] : node.def->attr()) {
    if (StringRef(key).starts_with("_"))
      continue;
    if (value.has_func())
      names.push_back(value.func().name());
    for (const tf::NameAttrList &each : value.list().func())
      names.push_back(each.name());
  }
  std::erase_if(names, [&](const std::string &name) { return !hasFunction(name); });
  llvm::sort(names);
  return names;
}

DeviceName GraphImporter::deviceOf(const Node &node) {
  Result<DeviceName> own = DeviceName::parse(node.def->device());
  if (!own.ok())
    builder().fail(own.status().message());
  return own->inside(device);
}

NodeOp GraphImporter::focusOn(const Node &node) {
  focusOnNode(builder(), nameOf(node));
  std::vector<std::string> colocated = node.colocated();
  for (std::string &name : colocated)
    if (graph.find(name))
      name.insert(0, prefix);
  return state.nodes.record(builder().group, node.op(), deviceOf(node), colocated);
}

bool GraphImporter::isFed(const Edge &edge) const {
  return fed.contains(edge.index == Edge::kControl ? Edge{edge.node, 0} : edge);
}

Flow GraphImporter::flowOf(const Edge &edge) {
  if (insideLoops.contains(edge.node))
    builder().fail("'", nameOf(*edge.node),
                   "' cannot be fetched or run, since it is inside a loop");
  const std::optional<Imported> &source = imported[edge.node->number];
  if (edge.index == Edge::kControl) {
    if (source)
      return source->control;
    Flow given = isFed(edge) ? fed.at({edge.node, 0}) : Flow();
    return {.token = given.token, .guard = given.guard, .writes = given.writes};
  }
  if (auto found = fed.find(edge); found != fed.end())
    return found->second;
  if (source && source->control.isDead && source->outputs.empty())
    return source->control;
  if (!source || edge.index >= std::ssize(source->outputs))
    builder().fail("node '", nameOf(*edge.node), "' has no output ", edge.index);
  return source->outputs[edge.index];
}

void GraphImporter::importNodes(ArrayRef<const Node *> nodes, const Flow &start) {
  for (const Node *node : nodes) {
    if (!node->defect.ok()) {
      focusOn(*node);
      builder().fail(node->defect);
    }
  }

  Result<std::deque<Frame>> frames = findFrames(nodes);
  if (!frames.ok())
    builder().fail(frames.status().message());
  importUnits(frames->front(), start);

  for (const Frame &frame : llvm::drop_begin(*frames)) {
    for (const Unit &unit : frame.units)
      insideLoops.insert_range(unit.frame ? ArrayRef(unit.frame->exits) : ArrayRef(unit.node));
    insideLoops.insert_range(
        llvm::concat<const Node *const>(frame.enters, frame.merges, frame.nextIterations));
  }
}

void GraphImporter::importUnits(const Frame &frame, const Flow &start) {
  for (const Unit &unit : frame.units) {
    if (unit.frame)
      importLoop(*unit.frame, start);
    else if (isOp(*unit.node, "Merge"))
      importMerge(*unit.node);
    else
      importNode(*unit.node, start);
  }
}

/// For a node that runs whichever branches are taken. A loop's body is not one of those.
static void keepOnlyOrder(Flows &inputs) {
  llvm::erase_if(inputs, [](const Flow &flow) { return flow.isDead; });
  for (Flow &flow : inputs)
    llvm::erase_if(flow.guard, [](const Literal &literal) { return literal.predicate; });
}

void GraphImporter::importNode(const Node &node, const Flow &start) {
  NodeOp record = focusOn(node);
  Flows inputs;
  for (const Edge &edge : node.inputs)
    inputs.push_back(flowOf(edge));
  for (const Node *control : node.controls)
    inputs.push_back(flowOf({control, Edge::kControl}));
  if (node.op() == "ControlTrigger")
    keepOnlyOrder(inputs);
  // Others come after the start through their inputs, but a constant would escape its branch.
  if (inputs.empty())
    inputs.push_back(start);
  Flow control = builder().enter(inputs);
  inputs.truncate(node.op() == "ControlTrigger" ? 0 : node.inputs.size());

  NodeContext context(*this, node, std::move(inputs), control);
  if (control.guard.size() > kMaxBranchDepth)
    builder().fail("branches nest deeper than the limit of ", kMaxBranchDepth);
  if (control.isDead) {
    imported[node.number] = {{}, control};
    return;
  }
  if (isOp(node, "Switch"))
    convertAtAnyRank(context, [this](NodeContext &own) { importSwitch(own); });
  else if (const Converter *converter =
               findConverter(state.hasFunction(node.op()) ? "PartitionedCall" : node.op()))
    convertAtAnyRank(context, withComplexNumbers(node, *converter));
  else
    builder().fail(unimplemented("the op ", node.op(), " is not supported"));
  if (context.follows && context.follows != record.getNodeNameAttr())
    record.setFollowsAttr(context.follows);
  for (Flow &output : context.outputs) {
    output.absorb(context.control);
    output.token = context.control.token;
  }
  imported[node.number] = {std::move(context.outputs), context.control};
}

void GraphImporter::importSwitch(NodeContext &context) {
  Expr predicate = context.input(1);
  if (!predicate.element().isInteger(1) || predicate.rank() != 0)
    builder().fail("its predicate must be one bool, but is ", predicate.getType());
  for (bool holds : {false, true}) {
    Flow &side = context.forward(0);
    if (context.node.inputs[1].node->op() == "LoopCond")
      side.require(Literal::ofLoop(holds));
    else
      side = builder().when(side, predicate, holds);
  }
}

void GraphImporter::importMerge(const Node &node) {
  focusOn(node);
  // The second output says which input was live.
  SmallVector<std::pair<Flow, Flow>> sides;
  for (auto [index, edge] : llvm::enumerate(node.inputs)) {
    Flow value = flowOf(edge);
    if (value.isDead)
      continue;
    builder().guard = value.guard;
    if (value.isReference) {
      NodeContext reader(*this, node, {value}, value);
      value.value = reader.input(0);
      value.token = reader.control.token;
      value.isReference = false;
    }
    sides.emplace_back(value,
                       Flow{builder().integer(static_cast<int64_t>(index), builder().getI32Type()),
                            {},
                            value.guard});
  }
  if (sides.empty()) {
    imported[node.number] = {{}, {.isDead = true}};
    return;
  }
  // The innermost branches meet first.
  llvm::stable_sort(sides, [](const auto &a, const auto &b) {
    return a.first.guard.size() < b.first.guard.size();
  });
  auto [value, index] = sides.pop_back_val();
  for (const auto &[otherValue, otherIndex] : llvm::reverse(sides)) {
    value = builder().merge(value, otherValue);
    index = builder().merge(index, otherIndex);
  }
  // A dead control input does not make a merge dead.
  Flows all{value};
  for (const Node *control : node.controls)
    if (Flow flow = flowOf({control, Edge::kControl}); !flow.isDead)
      all.push_back({.token = flow.token, .writes = flow.writes});
  Flow control = builder().enter(all);
  value.token = index.token = control.token;
  imported[node.number] = {{value, index}, control};
}

Flow GraphImporter::passThrough(const Node &node) {
  NodeOp record = focusOn(node);
  Flows all{flowOf(node.inputs.front())};
  for (const Node *control : node.controls)
    all.push_back(flowOf({control, Edge::kControl}));
  Flow control = builder().enter(all);
  Flow flow = all.front();
  flow.absorb(control);
  flow.token = control.token;
  if (flow.isResource() && flow.value.getDefiningOp())
    record.setFollowsAttr(groupOf(flow.value.getDefiningOp()));
  return flow;
}

void GraphImporter::importLoop(const Frame &frame, const Flow &start) {
  auto settle = [&](const Node &node, const Flow &flow) {
    imported[node.number] = {
        {flow},
        {.token = flow.token, .guard = flow.guard, .isDead = flow.isDead, .writes = flow.writes}};
  };
  Flows entering;
  for (const Node *enter : frame.enters) {
    entering.push_back(passThrough(*enter));
    // Inside the loop, guards are relative to it.
    Flow inside = entering.back();
    inside.guard.clear();
    settle(*enter, inside);
  }
  Flow entry = builder().enter(entering);
  if (entry.isDead) {
    for (const Node *exit : frame.exits)
      settle(*exit, entry);
    return;
  }
  if (!frame.loopCond)
    builder().fail("its loop has no LoopCond, so the graph cannot be structured");

  auto sideOf = [](const Node &merge, bool isNext) {
    return merge.inputs[isOp(*merge.inputs[0].node, "NextIteration") == isNext ? 0 : 1];
  };
  Flows initial;
  for (const Node *merge : frame.merges)
    initial.push_back(flowOf(sideOf(*merge, false)));
  focusOn(*frame.loopCond);
  Flows exits = buildLoop(builder(), entry, initial, [&](ArrayRef<Flow> carried) {
    for (auto [merge, flow] : llvm::zip(frame.merges, carried)) {
      focusOn(*merge);
      settle(*merge, flow);
    }
    importUnits(frame, {});
    Flow test = flowOf({frame.loopCond, 0});
    if (test.isDead || !test.guard.empty())
      builder().fail("the loop's condition is not computed in every turn");
    LoopTurn turn{test.value};
    for (const Node *merge : frame.merges)
      turn.next.push_back(passThrough(*sideOf(*merge, true).node));
    for (const Node *exit : frame.exits)
      turn.exits.push_back(passThrough(*exit));
    return turn;
  });
  for (auto [exit, flow] : llvm::zip(frame.exits, exits))
    settle(*exit, flow);
}

CallResult GraphImporter::call(const Node &caller, StringRef role, const std::string &function,
                               ArrayRef<Flow> arguments, const Flow &start) {
  llvm::SaveAndRestore deeper(state.callDepth, state.callDepth + 1);
  if (state.callDepth > kMaxCallDepth)
    builder().fail("function '", function,
                   "' is recursive, or calls and branches nest deeper than the limit of ",
                   kMaxCallDepth);
  const Graph &body = state.function(function);
  if (arguments.size() != body.numArguments())
    builder().fail("function '", function, "' takes ", body.numArguments(), " arguments, but gets ",
                   arguments.size());

  GraphImporter callee(state, body,
                       strCat(nameOf(caller), "/", role.str(), role.empty() ? "" : "/"),
                       deviceOf(caller));
  callee.role = role;
  for (auto [node, argument] : llvm::zip(body.nodes(), arguments)) {
    Flow flow = argument;
    flow.guard = start.guard;
    flow.token = start.token;
    flow.writes |= start.writes;
    callee.feed({&node, 0}, flow);
  }
  std::vector<Edge> roots = body.results;
  llvm::append_range(roots, body.controlResults);
  callee.importNodes(body.nodesOfCall(), start);

  focusOn(caller);
  Flows all{start};
  for (const Edge &root : roots)
    all.push_back(callee.flowOf(root));
  CallResult result{Flows(ArrayRef(all).slice(1, body.results.size())), builder().enter(all)};
  if (result.done.isDead || result.done.guard != start.guard)
    builder().fail("function '", function, "' does not always compute its results");
  return result;
}

} // namespace dtf::import::tensorflow
