// RNN, GRU and LSTM. The products with all inputs come first, and the loop has only those with the
// state.

#include "../Regions.h"
#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

namespace {

class Recurrence {
public:
  explicit Recurrence(NodeContext &node)
      : node(node), kind(node.node.op_type()), gates(kind == "LSTM"  ? 4
                                                     : kind == "GRU" ? 3
                                                                     : 1),
        hasBatchFirst(node.flag("layout")), x(timeFirst(node.input(0, 3))),
        hidden(node.staticSize(node.input(2, 3), 2)) {
    node.ignore("hidden_size");
    if (const ox::Attribute *named = node.attribute("activations"))
      activations.assign(named->strings().begin(), named->strings().end());
    for (const char *name : {"activation_alpha", "activation_beta"})
      parameters.push_back(node.attribute(name));
  }

  void run() {
    StringRef direction = node.choice("direction", {"forward", "reverse", "bidirectional"});
    SmallVector<Exprs> sides{runOneWay(0, direction == "reverse")};
    if (direction == "bidirectional")
      sides.push_back(runOneWay(1, true));
    // The outputs of all turns come last from the loop, and first from the node.
    size_t count = sides.front().size();
    for (size_t output = 0; output < count; ++output) {
      int64_t axis = output == 0 ? 1 : 0;
      Expr all =
          concat(llvm::map_to_vector(sides,
                                     [&](const Exprs &side) {
                                       return side[(output + count - 1) % count].expandDims(axis);
                                     }),
                 axis);
      node.output((hasBatchFirst ? all.moveAxes(axis + 1, 1, 0) : all).to(node.input(0).element()));
    }
  }

private:
  Expr timeFirst(Expr y) const { return widen(hasBatchFirst ? y.transpose({1, 0, 2}) : y); }
  /// Null if the input is absent.
  Expr inputOfSide(size_t index, int64_t rank) const {
    if (!node.has(index))
      return {};
    Expr all = index == 5 || index == 6 ? timeFirst(node.input(index, rank))
                                        : widen(node.input(index, rank));
    return sliceOf(all, 0, side, 1).squeeze(0);
  }
  Expr gate(Expr all, int64_t first, int64_t count = 1) const {
    return sliceOf(all, all.rank() - 1, first * hidden, count * hidden);
  }

  /// Applies the side's activation number `which`. Each before it has taken its own parameters.
  Expr activation(int64_t which, Expr y, bool isClipped = true) const {
    if (isClipped && node.attribute("clip"))
      y = clamp(y, y.like(-node.real("clip", 0)), y.like(node.real("clip", 0)));
    int64_t own = (side * std::max<int64_t>(gates - 1, 1)) + which;
    if (own >= std::ssize(activations))
      return which == 0 && gates > 1 ? apply<SigmoidOp>(y) : apply<TanhOp>(y);
    std::array<int, 2> taken{};
    Expr result;
    for (const std::string &name : ArrayRef(activations).take_front(own + 1))
      result = activate(node, name, y, [&](int kind, double fallback) {
        int index = taken[kind]++;
        return parameters[kind] && index < parameters[kind]->floats_size()
                   ? parameters[kind]->floats(index)
                   : fallback;
      });
    return result;
  }

  /// The gates are in the order input, output, forget and cell.
  Exprs turnOfLstm(Expr sums, Expr cell) const {
    Expr peepholes = inputOfSide(7, 2);
    auto opened = [&](int64_t which, Expr seen) {
      return activation(0, peepholes ? gate(sums, which) + (gate(peepholes, which) * seen)
                                     : gate(sums, which));
    };
    Expr input = opened(0, cell);
    cell = ((node.flag("input_forget") ? 1 - input : opened(2, cell)) * cell) +
           (input * activation(1, gate(sums, 3)));
    return {opened(1, cell) * activation(2, cell, /*isClipped=*/false), cell};
  }

  /// The gates are in the order update, reset and hidden.
  Expr turnOfGru(Expr given, Expr state, Expr weights, Expr bias) const {
    bool resetsLast = node.flag("linear_before_reset");
    auto times = [&](Expr rows, int64_t first, int64_t count) {
      return matmul(rows, gate(weights, first, count)) + gate(bias, first, count);
    };
    Expr own = times(state, 0, resetsLast ? 3 : 2);
    Expr update = activation(0, gate(given, 0) + gate(own, 0)),
         reset = activation(0, gate(given, 1) + gate(own, 1));
    Expr fresh = activation(
        1, gate(given, 2) + (resetsLast ? reset * gate(own, 2) : times(reset * state, 2, 1)));
    return ((1 - update) * fresh) + (update * state);
  }

  /// The last states, and then the outputs of all turns.
  Exprs runOneWay(int64_t number, bool isReversed) {
    side = number;
    Expr zeros = x.like(0).broadcast({x.dim(1), node.builder.integer(hidden)}), count = x.dim(0);
    Expr biases = node.has(3) ? inputOfSide(3, 2)
                              : x.like(0).broadcast(node.builder.integer(2 * gates * hidden));
    Expr weights = inputOfSide(2, 3).transpose({1, 0}), ownBias = gate(biases, gates, gates);
    node.input(1, 3);
    Expr given = matmul(x, inputOfSide(1, 3), false, true) + gate(biases, 0, gates);
    Expr lengths = node.has(4) ? node.input(4, 1).wide().expandDims(1) : Expr();
    Exprs states;
    for (size_t index = 5; index < (kind == "LSTM" ? 7 : 6); ++index)
      states.push_back(node.has(index) ? inputOfSide(index, 3) : zeros);
    Exprs results = repeat(count, states, [&](Expr turn, const Exprs &now) {
      Expr time = isReversed ? count - 1 - turn : turn,
           row = given.sliceAlong(0, time, time.like(1)).squeeze(0);
      auto sums = [&] { return row + (matmul(now[0], weights) + ownBias); };
      Exprs next = kind == "LSTM"  ? turnOfLstm(sums(), now[1])
                   : kind == "GRU" ? Exprs{turnOfGru(row, now[0], weights, ownBias)}
                                   : Exprs{activation(0, sums())};
      next.push_back(Expr(next.front()));
      // Beyond its length, a sequence keeps its state and gives zeros.
      for (size_t index = 0; lengths && index < next.size(); ++index)
        next[index] = time.compare(Comparison::Less, lengths)
                          .select(next[index], index < now.size() ? now[index] : x.like(0));
      return next;
    });
    Expr &all = results.back() = results.back().reshape({count, zeros.dim(0), zeros.dim(1)});
    all = isReversed ? all.sliceAlong(0, count - 1, count, -1) : all;
    return results;
  }

  NodeContext &node;
  const StringRef kind;
  const int64_t gates;
  const bool hasBatchFirst;
  const Expr x;
  const int64_t hidden;
  std::vector<std::string> activations;
  /// The alphas and the betas, which may be null.
  SmallVector<const ox::Attribute *> parameters;
  /// The direction that is being built.
  int64_t side = 0;
};

} // namespace

void addRecurrentOps(ConverterTable &table) {
  table.add("RNN GRU LSTM", [](NodeContext &node) { Recurrence(node).run(); });
}

} // namespace dtf::import::onnx
