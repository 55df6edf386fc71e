// Functions, functional control flow, and ops that only pass things on.

#include "../GraphImporter.h"
#include "../Protos.h"
#include "../Structure.h"

using namespace mlir;

namespace dtf::import::tensorflow {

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
    return x.count().compare(Comparison::NotEqual, 0);
  if (x.holdsStrings())
    return x.compare(Comparison::NotEqual, 0);
  return x.to(x.builder().getI1Type());
}

static void finishWith(NodeContext &node, const CallResult &called) {
  node.outputs = called.results;
  node.control = called.done;
}

static void convertCall(NodeContext &node) {
  Flows arguments = argumentsOf(node, 0);
  CallResult called =
      node.importer.state.hasFunction(node.node.op())
          ? node.importer.call(node.node, "", node.node.op(), arguments, node.control)
          : call(node, "f", "", arguments, node.control);
  finishWith(node, called);
}

/// Calls `side` for each value that the predicate may have, and merges what the calls give.
static CallResult branch(NodeContext &node, const Flow &start, Expr predicate,
                         function_ref<CallResult(bool holds, const Flow &start)> side) {
  SmallVector<CallResult> sides;
  for (bool holds : {true, false})
    if (Flow inside = node.builder.when(start, predicate, holds); !inside.isDead)
      sides.push_back(side(holds, inside));
  CallResult &first = sides.front();
  CallResult &second = sides.back();
  if (first.results.size() != second.results.size())
    node.builder.fail("its branches have ", first.results.size(), " and ", second.results.size(),
                      " results");
  if (sides.size() == 1)
    return first;
  CallResult merged;
  for (auto [left, right] : llvm::zip(first.results, second.results)) {
    left.token = right.token = {};
    left.guard = first.done.guard;
    right.guard = second.done.guard;
    merged.results.push_back(node.builder.merge(left, right));
  }
  merged.done = node.builder.merge(first.done, second.done);
  return merged;
}

static void convertIf(NodeContext &node) {
  Expr predicate = truthOf(node.input(0));
  Flows arguments = argumentsOf(node, 1);
  finishWith(node, branch(node, node.control, predicate, [&](bool holds, const Flow &start) {
               return call(node, holds ? "then_branch" : "else_branch", holds ? "then" : "else",
                           arguments, start);
             }));
}

/// Halves the range of branches until one is left. An index out of range takes the last.
static void convertCase(NodeContext &node) {
  const auto &functions = node.attribute("branches").list().func();
  Expr index = node.input(0).wide();
  if (functions.empty() || index.rank() != 0)
    node.builder.fail("it needs a scalar index, and at least one branch");
  index = index.compare(Comparison::Less, 0).select(index.like(functions.size()), index);
  Flows arguments = argumentsOf(node, 1);
  std::function<CallResult(int, int, const Flow &)> choose = [&](int begin, int end,
                                                                 const Flow &start) {
    if (end - begin == 1)
      return node.importer.call(node.node, strCat("branch", begin), functions[begin].name(),
                                arguments, start);
    int middle = (begin + end) / 2;
    node.builder.guard = start.guard;
    return branch(node, start, index.compare(Comparison::Less, middle),
                  [&](bool isLow, const Flow &inside) {
                    return isLow ? choose(begin, middle, inside) : choose(middle, end, inside);
                  });
  };
  finishWith(node, choose(0, functions.size(), node.control));
}

/// Without its history, which a functional loop carries apart.
static Flow valueOf(const Flow &flow) { return {.value = flow.value, .contents = flow.contents}; }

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
    initial.push_back(valueOf(argument));
  }
  // One more value carries the order of the loop's effects from turn to turn.
  initial.push_back({.value = node.builder.integer(0),
                     .token = node.control.token,
                     .writes = node.control.writes});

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
      turn.next.push_back(valueOf(step.results[index]));
      turn.exits.push_back(valueOf(current[index]));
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

static void convertPrint(NodeContext &node) {
  SmallVector<Value> values = node.inputRange(1, std::max<size_t>(node.numInputs(), 1) - 1);
  node.happened(node.builder.emit<PrintOp>(node.text("message"), values, node.after()));
  convertIdentity(node);
}

static void convertEnsureShape(NodeContext &node) {
  Expr x = node.input(0);
  Shape shape = decodeShape(node.attribute("shape").shape()).value_or(toTensorType(x.type()).dims);
  for (auto [size, own] : llvm::zip(shape, toTensorType(x.type()).dims))
    size = size == kOpenDim ? own : size;
  node.output(node.builder.typed<IdentityOp>(
      fromTensorType(x.getContext(), {toElementType(x.element()), shape}), x, ValueRange()));
}

void addControlOps(ConverterTable &table) {
  table.add("Case StatelessCase", convertCase);
  table.add("Print", convertPrint);
  table.add("EnsureShape", convertEnsureShape);
  table.add("PartitionedCall StatefulPartitionedCall", convertCall);
  table.add("If StatelessIf", convertIf);
  table.add("While StatelessWhile", convertWhile);
  table.add("NoOp ControlTrigger", [](NodeContext &) {});
  table.add("Identity", convertIdentity);
  table.add("RefIdentity", [](NodeContext &node) { node.forward(0); });
  table.add("IdentityN", [](NodeContext &node) { node.outputs = argumentsOf(node, 0); });
  table.add("LoopCond ToBool", truthOf);
  table.add("StopGradient PreventGradient Snapshot PlaceholderWithDefault DeepCopy GuaranteeConst",
            [](NodeContext &node) {
              if (node.flow(0).isReference || node.flow(0).aliasOf)
                node.output(node.input(0));
              else
                node.forward(0);
            });
  table.add("Assert", convertAssert);
  table.add("CheckNumerics CheckNumericsV2", [](NodeContext &node) {
    Expr x = node.input(0);
    node.check(apply<AbsOp>(x).compare(Comparison::Less, HUGE_VAL),
               node.text("message") + ": the tensor has NaN or Inf values");
    node.output(x);
  });
}

} // namespace dtf::import::tensorflow
