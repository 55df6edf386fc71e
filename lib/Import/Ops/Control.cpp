// Functions, functional control flow, and ops that only pass things on.

#include "../GraphImporter.h"
#include "../Structure.h"

using namespace mlir;

namespace dtf::import {

/// The inputs from `first` on, with references read.
static Flows argumentsOf(NodeContext &node, size_t first) {
  Flows arguments;
  for (size_t i = first; i < node.numInputs(); ++i)
    arguments.push_back(node.flow(i).isReference ? Flow{node.input(i)} : node.flow(i));
  return arguments;
}

static CallResult call(NodeContext &node, const std::string &attribute, StringRef role,
                       ArrayRef<Flow> arguments, const Flow &start) {
  return node.importer.call(node.node, role, node.attribute(attribute).func().name(), arguments,
                            start);
}

/// A scalar is true unless it is zero, and any other tensor unless it is empty.
static Expr truthOf(Expr x) {
  if (x.rank() > 0)
    return x.count(llvm::to_vector(llvm::seq(x.rank()))).compare(Comparison::NotEqual, 0);
  return x.to(x.builder().getI1Type());
}

static void convertCall(NodeContext &node) {
  Flows arguments = argumentsOf(node, 0);
  CallResult called =
      node.importer.state.hasFunction(node.node.op())
          ? node.importer.call(node.node, "", node.node.op(), arguments, node.control)
          : call(node, "f", "", arguments, node.control);
  node.outputs = called.results;
  node.control = called.done;
}

static void convertIf(NodeContext &node) {
  Expr predicate = truthOf(node.input(0));
  Flows arguments = argumentsOf(node, 1);
  SmallVector<CallResult> sides;
  for (bool holds : {true, false})
    if (Flow start = node.builder.when(node.control, predicate, holds); !start.isDead)
      sides.push_back(call(node, holds ? "then_branch" : "else_branch", holds ? "then" : "else",
                           arguments, start));
  CallResult &first = sides.front();
  CallResult &second = sides.back();
  if (first.results.size() != second.results.size())
    node.builder.fail("its branches have ", first.results.size(), " and ", second.results.size(),
                      " results");
  if (sides.size() == 1) {
    node.outputs = first.results;
    node.control = first.done;
    return;
  }
  for (auto [left, right] : llvm::zip(first.results, second.results)) {
    left.token = right.token = {};
    node.outputs.push_back(node.builder.merge(left, right));
  }
  node.control = node.builder.merge(first.done, second.done);
}

/// Whether the loop's body hands back argument `index` untouched.
static bool isInvariant(const Graph &body, size_t index) {
  const Node *source = body.results[index].node;
  for (size_t hops = 0;
       source->op() == "Identity" && !source->inputs.empty() && hops < body.nodes().size(); ++hops)
    source = source->inputs.front().node;
  return source->number == index;
}

static void convertWhile(NodeContext &node) {
  Flows arguments = argumentsOf(node, 0);
  const Graph &body = node.importer.state.function(node.attribute("body").func().name());
  if (body.results.size() != arguments.size())
    node.builder.fail("its body has ", body.results.size(), " results for ", arguments.size(),
                      " loop values");
  SmallVector<size_t> varying;
  Flows initial;
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    if (argument.isResource() || isInvariant(body, index))
      continue;
    varying.push_back(index);
    initial.push_back({argument.value});
  }
  // One more value carries the order of the loop's effects from turn to turn.
  initial.push_back(
      {node.builder.integer(0), node.control.token, {}, false, false, {}, node.control.writes});

  Flows exits = buildLoop(node.builder, node.control, initial, [&](ArrayRef<Flow> carried) {
    Flows current = arguments;
    for (auto [index, flow] : llvm::zip(varying, carried))
      current[index] = flow;
    CallResult test = call(node, "cond", "cond", current,
                           {.token = carried.back().token, .writes = carried.back().writes});
    if (test.results.size() != 1 || !test.results[0].value || test.results[0].isResource())
      node.builder.fail("its condition must give one tensor");
    LoopTurn turn{truthOf(node.builder(test.results[0].value))};
    Flow start = test.done;
    start.require(Literal::ofLoop(true));
    CallResult step = call(node, "body", "body", current, start);
    for (size_t index : varying) {
      turn.next.push_back({step.results[index].value});
      turn.exits.push_back({current[index].value});
    }
    turn.next.push_back(step.done);
    turn.next.back().value = carried.back().value;
    turn.exits.push_back(test.done);
    return turn;
  });
  for (auto [index, exit] : llvm::zip(varying, exits))
    arguments[index] = exit;
  node.outputs = arguments;
  node.control = exits.back();
}

static void convertIdentity(NodeContext &node) {
  const Flow &given = node.flow(0);
  if (!given.isReference) {
    node.forward(0);
    return;
  }
  Value variable = given.value;
  node.output(node.input(0)).aliasOf = variable;
}

static void convertAssert(NodeContext &node) {
  Expr condition = node.input(0);
  node.check(condition, "assertion failed:", node.inputRange(1, node.numInputs() - 1));
}

void addControlOps(ConverterTable &table) {
  table.add("PartitionedCall StatefulPartitionedCall", convertCall);
  table.add("If StatelessIf", convertIf);
  table.add("While StatelessWhile", convertWhile);
  table.add("NoOp", [](NodeContext &) {});
  table.add("Identity", convertIdentity);
  table.add("RefIdentity", [](NodeContext &node) { node.forward(0); });
  table.add("IdentityN", [](NodeContext &node) { node.outputs = argumentsOf(node, 0); });
  table.add("LoopCond", truthOf);
  table.add("StopGradient PreventGradient Snapshot PlaceholderWithDefault",
            [](Expr x) { return x; });
  table.add("Assert", convertAssert);
  table.add("CheckNumerics", [](NodeContext &node) {
    Expr x = node.input(0);
    node.check(apply<AbsOp>(x).compare(Comparison::Less, HUGE_VAL),
               node.text("message") + ": the tensor has NaN or Inf values");
    node.output(x);
  });

  // `cond` wraps what its gradient needs in optionals, and reads each only where it was filled. So
  // an optional is its tensor, which is undefined on the other branch.
  table.add("OptionalNone", [](NodeContext &node) { node.output({}); });
  table.add("OptionalFromValue OptionalGetValue", [](NodeContext &node) {
    if (node.numInputs() != 1)
      node.builder.fail("only optionals of one tensor are supported");
    node.forward(0);
  });
}

} // namespace dtf::import
