// The fused LSTM and GRU cells of TensorFlow 1, and their gradients.

#include "Operands.h"
#include "Repeat.h"
#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static Expr times(Expr a, Expr b, bool transposesA = false, bool transposesB = false) {
  return a.builder().make<MatmulOp>(a, b, transposesA, transposesB);
}

static Expr columnsOf(Expr x, Expr start, Expr count) { return x.sliceAlong(1, start, count); }
static Expr sigmoidSlope(Expr y) { return y * (1 - y); }
static Expr tanhSlope(Expr y) { return 1 - (y * y); }

namespace {

/// The ops' names for a turn's values: the input, forget and output gates, the cell's input, its
/// state, the tanh of that, and the output.
enum LstmValue : uint8_t { I, Cs, F, O, Ci, Co, H, NumLstmValues };

struct Lstm {
  /// The weights are the inputs from `first` on.
  Lstm(NodeContext &node, size_t first)
      : weights(operands::ofRank(node, first, 2)),
        peepholes{node.input(first + 1), node.input(first + 2), node.input(first + 3)},
        bias(node.input(first + 4)), width(weights.dim(1) / 4),
        isSecond(StringRef(node.node.op()).ends_with("V2")), peeps(node.flag("use_peephole")),
        forgetBias(isSecond ? 0 : node.real("forget_bias", 1)),
        clip(node.real("cell_clip", isSecond ? 0 : 3)) {}

  Exprs forward(Expr x, Expr state, Expr output) const {
    Expr gates = times(concat({x, output}, 1), weights) + bias;
    auto gate = [&](int number) { return columnsOf(gates, width * number, width); };
    Exprs v(NumLstmValues);
    v[I] = apply<SigmoidOp>(peeking(gate(0), state, 0));
    v[Ci] = apply<TanhOp>(gate(isSecond ? 2 : 1));
    v[F] = apply<SigmoidOp>(peeking(gate(isSecond ? 1 : 2) + forgetBias, state, 1));
    v[Cs] = (v[I] * v[Ci]) + (v[F] * state);
    if (clip > 0)
      v[Cs] = apply<MaximumOp>(apply<MinimumOp>(v[Cs], clip), -clip);
    v[Co] = apply<TanhOp>(v[Cs]);
    v[O] = apply<SigmoidOp>(peeking(gate(3), v[Cs], 2));
    v[H] = v[O] * v[Co];
    return v;
  }

  /// The gradients of the earlier state, of the gates, and of the three peepholes.
  Exprs backward(const Exprs &v, Expr state, Expr ofState, Expr ofOutput) const {
    Expr ofO = sigmoidSlope(v[O]) * ofOutput * v[Co];
    Expr ofCs = peeking((tanhSlope(v[Co]) * ofOutput * v[O]) + ofState, ofO, 2);
    Expr ofCi = tanhSlope(v[Ci]) * ofCs * v[I];
    Expr ofF = sigmoidSlope(v[F]) * ofCs * state;
    Expr ofI = sigmoidSlope(v[I]) * ofCs * v[Ci];
    Exprs all{peeking(peeking(ofCs * v[F], ofI, 0), ofF, 1),
              concat({ofI, isSecond ? ofF : ofCi, isSecond ? ofCi : ofF, ofO}, 1)};
    for (Expr terms : {ofI * state, ofF * state, ofO * v[Cs]})
      all.push_back(peeps ? terms.reduce(Reduction::Sum, 0) : terms.like(0).broadcast(width));
    return all;
  }

  Expr peeking(Expr sum, Expr x, int which) const {
    return peeps ? sum + (x * peepholes[which]) : sum;
  }

  Expr weights;
  Exprs peepholes;
  Expr bias, width;
  /// Its gates are in the order i, f, c, o instead of i, c, f, o.
  bool isSecond;
  bool peeps;
  double forgetBias, clip;
};

} // namespace

static Exprs inputsFrom(NodeContext &node, size_t first, size_t count, int64_t rank) {
  return llvm::map_to_vector(llvm::seq(first, first + count),
                             [&](size_t index) { return operands::ofRank(node, index, rank); });
}

static void outputAll(NodeContext &node, ArrayRef<Expr> values) {
  for (Expr value : values)
    node.output(value);
}

static Expr lengthInput(NodeContext &node, Expr x) {
  Expr length = operands::ofRank(node, 0, 0).wide();
  node.checkIndices(length, x.dim(0) + 1, "the sequence's length");
  return afterChecks(node, length);
}

/// Beyond the length, all values are 0.
static void convertBlockLstm(NodeContext &node) {
  Expr x = operands::ofRank(node, 1, 3);
  Lstm lstm(node, 4);
  Exprs carried = inputsFrom(node, 2, 2, 2);
  carried.append(NumLstmValues, x.like(0).broadcast({x.dim(0), x.dim(1), lstm.width}));
  carried = repeat(node, lengthInput(node, x), carried, [&](Expr time, const Exprs &before) {
    Exprs values = lstm.forward(x.gather(time), before[0], before[1]);
    Exprs after{values[Cs], values[H]};
    for (auto [all, value] : llvm::zip(llvm::drop_begin(before, 2), values))
      after.push_back(all.scatter(Combining::Replace, time, value));
    return after;
  });
  outputAll(node, ArrayRef(carried).drop_front(2));
}

static void convertBlockLstmGradient(NodeContext &node) {
  Expr x = operands::ofRank(node, 1, 3);
  Lstm lstm(node, 4);
  Exprs start = inputsFrom(node, 2, 2, 2);
  Exprs saved = inputsFrom(node, 9, NumLstmValues, 3), given = inputsFrom(node, 16, 2, 3);
  Expr length = lengthInput(node, x);
  Exprs sums;
  for (Expr like : {x, start[0], start[1], lstm.weights, lstm.peepholes[0], lstm.peepholes[1],
                    lstm.peepholes[2], lstm.bias})
    sums.push_back(like.like(0).broadcast(like.shape()));
  outputAll(node, repeat(node, length, sums, [&](Expr turn, const Exprs &before) {
              Expr time = length - 1 - turn;
              auto earlier = [&](Expr all, Expr first) {
                return time.compare(Comparison::Equal, 0)
                    .select(first, all.gather(apply<MaximumOp>(time - 1, 0)));
              };
              Exprs values = llvm::map_to_vector(saved, [&](Expr all) { return all.gather(time); });
              Exprs own = lstm.backward(values, earlier(saved[Cs], start[0]),
                                        before[1] + given[0].gather(time),
                                        before[2] + given[1].gather(time));
              Expr ofInputs = times(own[1], lstm.weights, false, true);
              Expr inputs = concat({x.gather(time), earlier(saved[H], start[1])}, 1);
              return Exprs{before[0].scatter(Combining::Replace, time,
                                             columnsOf(ofInputs, time.like(0), x.dim(2))),
                           own[0],
                           columnsOf(ofInputs, x.dim(2), lstm.width),
                           before[3] + times(inputs, own[1], true),
                           before[4] + own[2],
                           before[5] + own[3],
                           before[6] + own[4],
                           before[7] + own[1].reduce(Reduction::Sum, 0)};
            }));
}

static void convertGru(NodeContext &node) {
  Expr x = operands::ofRank(node, 0, 2), state = operands::ofRank(node, 1, 2);
  Expr width = state.dim(1);
  Expr gates = times(concat({x, state}, 1), node.input(2));
  gates = apply<SigmoidOp>(gates + node.input(4));
  Expr reset = columnsOf(gates, width.like(0), width), update = columnsOf(gates, width, width);
  Expr candidate = times(concat({x, state * reset}, 1), node.input(3));
  candidate = apply<TanhOp>(candidate + node.input(5));
  outputAll(node, {reset, update, candidate, (update * (state - candidate)) + candidate});
}

static void convertGruGradient(NodeContext &node) {
  Exprs in = inputsFrom(node, 0, 4, 2), saved = inputsFrom(node, 6, 4, 2);
  Expr state = in[1], reset = saved[0], update = saved[1], candidate = saved[2], given = saved[3];
  Expr numInputs = in[0].dim(1), width = state.dim(1), zero = width.like(0);
  Expr ofCandidate = given * (1 - update) * tanhSlope(candidate);
  Expr viaCandidate = times(ofCandidate, in[3], false, true);
  Expr ofKept = columnsOf(viaCandidate, numInputs, width);
  Expr ofGates = concat(
      {ofKept * state * sigmoidSlope(reset), given * (state - candidate) * sigmoidSlope(update)},
      1);
  Expr viaGates = times(ofGates, in[2], false, true);
  outputAll(node, {columnsOf(viaGates + viaCandidate, zero, numInputs),
                   columnsOf(viaGates, numInputs, width) + (ofKept * reset) + (given * update),
                   ofCandidate, ofGates});
}

void addCellOps(ConverterTable &table) {
  table.add("LSTMBlockCell", [](NodeContext &node) {
    Exprs in = inputsFrom(node, 0, 3, 2);
    outputAll(node, Lstm(node, 3).forward(in[0], in[1], in[2]));
  });
  table.add("LSTMBlockCellGrad", [](NodeContext &node) {
    Exprs saved = inputsFrom(node, 8, H, 2), given = inputsFrom(node, 14, 2, 2);
    Expr state = node.input(1);
    outputAll(node, Lstm(node, 3).backward(saved, state, given[0], given[1]));
  });
  table.add("BlockLSTM BlockLSTMV2", convertBlockLstm);
  table.add("BlockLSTMGrad BlockLSTMGradV2", convertBlockLstmGradient);
  table.add("GRUBlockCell", convertGru);
  table.add("GRUBlockCellGrad", convertGruGradient);
}

} // namespace dtf::import::tensorflow
