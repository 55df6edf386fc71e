// Ops that run graphs of their own, and optionals.

#include "../GraphImporter.h"
#include "../Regions.h"
#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

static void convertIf(NodeContext &node) {
  Expr predicate = node.scalar(0);
  std::array graphs{&node.required("else_branch").g(), &node.required("then_branch").g()};
  auto side = [&](bool holds) { return node.importer.call(*graphs[holds ? 1 : 0], {}); };
  if (std::optional<int64_t> known = splatIntegerOf(predicate)) {
    node.outputs = side(*known != 0);
    return;
  }
  if (std::optional<Flows> results = buildBranch(predicate, side)) {
    node.outputs = *results;
    return;
  }
  // PyTorch exports a squeeze of an open dimension so. The side that has the declared rank is
  // meant, or else the first.
  std::optional<int64_t> declared =
      node.wants(0) ? node.importer.declaredRankOf(node.node.output(0)) : std::nullopt;
  node.outputs = side(true);
  bool holds = !declared || typeOf(node.outputs.front().value).getRank() == *declared;
  if (!holds)
    node.outputs = side(false);
  node.check(holds ? predicate : apply<NotOp>(predicate),
             "its branches differ in rank or type, so only one could be compiled, and this step "
             "takes the other");
}

/// The loop's values are the turn's number, the condition, the node's own, and what it collects.
static void convertLoop(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  const ox::Graph &body = node.required("body").g();
  size_t numOwn = std::max<size_t>(node.numInputs(), 2) - 2;
  if (std::cmp_less(body.output_size(), numOwn + 1))
    builder.fail("its body has ", body.output_size(), " outputs for a condition and ", numOwn,
                 " values");
  Expr limit = node.has(0) ? node.scalar(0).wide() : builder.integer(INT64_MAX);
  Flows initial{{builder.integer(0)},
                {node.has(1) ? node.scalar(1) : builder.integer(1, builder.getI1Type())}};
  for (size_t index = 0; std::cmp_less(index + 1, body.output_size()); ++index)
    initial.push_back(index < numOwn ? node.flow(index + 2) : emptySequence(builder));
  auto goesOn = [&](const Flows &now) {
    Expr isEarly = builder(now[0].value).compare(Comparison::Less, limit);
    return node.has(1) || !node.has(0) ? both(isEarly, builder(now[1].value)) : isEarly;
  };
  Flows last = buildLoop(builder, initial, goesOn, [&](const Flows &now) {
    Flows next = node.importer.call(body, ArrayRef(now).take_front(numOwn + 2));
    next.insert(next.begin(), {builder(now[0].value) + 1});
    for (size_t index = 1; index < next.size(); ++index) {
      if (index > 1 && index < numOwn + 2)
        continue;
      if (!next[index].value || next[index].isSequence())
        builder.fail("output ", index - 1, " of its body must be a tensor");
      Expr value = builder(next[index].value);
      next[index] = index == 1 ? Flow{value.reshape({})} : appended(now[index], value);
    }
    return next;
  });
  for (const Flow &flow : llvm::drop_begin(last, 2))
    node.outputs.push_back(node.outputs.size() < numOwn ? flow : Flow{stacked(builder, flow)});
}

static void convertScan(NodeContext &node) {
  if (node.opset < 9)
    node.refuse("the Scan of opset 8");
  const ox::Graph &body = node.required("body").g();
  Exprs states = node.inputsFrom(0);
  size_t numScanned = node.count("num_scan_inputs");
  if (numScanned > states.size() || std::cmp_less(body.output_size(), states.size() - numScanned))
    node.builder.fail("it cannot scan ", numScanned, " of its ", states.size(),
                      " inputs with this body");
  Exprs scanned(ArrayRef(states).take_back(numScanned));
  states.pop_back_n(numScanned);
  // Brings a tensor into the order of the turns, or back.
  auto arrange = [&](Expr x, StringRef side, size_t index) {
    auto setting = [&](StringRef what) {
      Integers all = node.integers(("scan_" + side + "_" + what).str());
      return index < all.size() ? all[index] : 0;
    };
    int64_t axis = node.axis(setting("axes"), x.rank());
    x = side == "input" ? x.moveAxes(axis, 1, 0) : x.moveAxes(0, 1, axis);
    axis = side == "input" ? 0 : axis;
    return setting("directions") == 0 ? x : x.sliceAlong(axis, x.dim(axis) - 1, x.dim(axis), -1);
  };
  for (auto [index, input] : llvm::enumerate(scanned)) {
    input = arrange(input, "input", index);
    node.check(input.dim(0).compare(Comparison::Equal, scanned.front().dim(0)),
               "its inputs differ in length:", {scanned.front().dim(0), input.dim(0)});
  }
  Exprs results = repeat(scanned.front().dim(0), states, [&](Expr turn, const Exprs &now) {
    Flows arguments = llvm::map_to_vector<2>(now, [](Expr state) { return Flow{state}; });
    for (Expr input : scanned)
      arguments.push_back({input.sliceAlong(0, turn, turn.like(1)).squeeze(0)});
    return node.importer.callForTensors(body, arguments);
  });
  node.ignore("scan_output_axes scan_output_directions");
  for (auto [index, result] : llvm::enumerate(results))
    node.output(index < states.size() ? result : arrange(result, "output", index - states.size()));
}

void addControlOps(ConverterTable &table) {
  table.add("If", convertIf);
  table.add("Loop", convertLoop);
  table.add("Scan", convertScan);
  table.add("Optional", [](NodeContext &node) {
    node.ignore("type");
    node.outputs.push_back(node.flow(0));
  });
  table.add("OptionalHasElement", [](NodeContext &node) {
    node.output(node.builder.integer(node.flow(0).value ? 1 : 0, node.builder.getI1Type()));
  });
  table.add("OptionalGetElement", [](NodeContext &node) {
    if (!node.has(0))
      node.builder.fail("its optional has nothing");
    node.outputs.push_back(node.flow(0));
  });
}

} // namespace dtf::import::onnx
