// The standard's attention ops.

#include "Attention.h"
#include "../Regions.h"
#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

Expr splitHeads(NodeContext &node, Expr x, int64_t heads) {
  if (x.rank() != 3)
    node.builder.fail("expected [batch, positions, heads * depth], but got ", x.getType());
  return regroup(x, 2, 1, {node.builder.integer(heads), x.dim(2) / heads}).transpose({0, 2, 1, 3});
}

Expr joinHeads(Expr x) { return regroup(x.transpose({0, 2, 1, 3}), 2, 2, x.count({1, 3})); }

Expr rotate(NodeContext &node, Expr x, Expr cosines, Expr sines, bool isInterleaved) {
  int64_t pairs = node.staticSize(cosines, -1), depth = node.staticSize(x, 3);
  if (2 * pairs > depth || cosines.rank() != 3)
    node.builder.fail("the angles ", cosines.getType(), " do not fit the heads ", x.getType());
  // Each element is itself times the cosine, plus its partner times the sine with a sign. The
  // tables are widened to say so, which all layers then share.
  Expr places = upTo(node.builder.integer(2 * pairs));
  Expr partners = isInterleaved ? apply<XorOp>(places, 1) : apply<RemOp>(places + pairs, 2 * pairs);
  Expr angles = isInterleaved ? places / 2 : apply<RemOp>(places, std::max<int64_t>(pairs, 1));
  Expr signs = places.compare(Comparison::Less, partners).select(x.like(-1), x.like(1));
  Expr own = sliceOf(x, 3, 0, 2 * pairs);
  Expr swapped = isInterleaved ? own.gather(partners, 3)
                               : concat({sliceOf(x, 3, pairs, pairs), sliceOf(x, 3, 0, pairs)}, 3);
  Expr turned = (own * cosines.gather(angles, 2).expandDims(1)) +
                (swapped * (sines.gather(angles, 2) * signs).expandDims(1));
  return 2 * pairs == depth ? turned
                            : concat({turned, sliceOf(x, 3, 2 * pairs, depth - (2 * pairs))}, 3);
}

Attention::Attention(NodeContext &node, Expr query, Expr key, Expr value)
    : query(query), key(key), value(value) {
  for (Expr x : {query, key, value})
    if (x.rank() != 4 || !isa<FloatType>(x.element()) || node.staticSize(x, 1) == 0)
      node.builder.fail("expected floats in [batch, heads, positions, depth], but got ",
                        x.getType());
  options.scale = node.real("scale", 0);
  if (options.scale == 0)
    options.scale = 1 / std::sqrt(static_cast<double>(node.staticSize(query, 3)));
}

void Attention::add(Expr more) {
  more = more.to(query.element()).expandDims(axesFrom(0, std::max<int64_t>(4 - more.rank(), 0)));
  bias = bias ? bias + more : more;
}

void Attention::allowOnly(Expr isAllowed, double filler) {
  add(isAllowed.select(query.like(0), query.like(filler)));
}

Expr Attention::distancesFrom(Expr positions) const { return positions - upTo(key.dim(2)); }

Expr Attention::scoresAfter(int64_t stages) const {
  Expr heads = repeatGroups(widen(key), query.type().getDimSize(1));
  Expr scores = matmul(widen(query), heads, false, true) * options.scale;
  if (stages >= 1 && cap > 0)
    scores = apply<TanhOp>(scores / cap) * cap;
  if (stages >= 2 && bias)
    scores = scores + widen(bias);
  if (stages >= 2 && options.isCausal) {
    Expr positions = upTo(query.dim(2)).expandDims(1) + (key.dim(2) - query.dim(2));
    scores = distancesFrom(positions)
                 .compare(Comparison::GreaterEqual, 0)
                 .select(scores, scores.like(-HUGE_VAL));
  }
  if (stages < 3)
    return scores;
  Expr keys = scores.dim(3);
  if (sinks)
    scores = concat(
        {scores, along(widen(sinks), 1, 4).broadcast(shapeWith(scores, 3, keys.like(1)))}, 3);
  Expr weights = apply<SoftmaxOp>(scores).sliceAlong(3, keys.like(0), keys);
  return options.isQuiet ? zeroUnless(weights.compare(Comparison::Equal, weights), weights)
                         : weights;
}

Expr Attention::result() const {
  if (cap <= 0 && !sinks)
    return attention(query, key, value.to(query.element()), bias, options);
  return matmul(scoresAfter(3),
                repeatGroups(value.to(widen(query).element()), query.type().getDimSize(1)))
      .to(query.element());
}

/// A mask that is too short hides the keys beyond it.
static void addMask(Attention &attending, Expr mask) {
  if (mask.element().isInteger(1))
    mask = mask.select(attending.query.like(0), attending.query.like(-HUGE_VAL));
  if (int64_t last = mask.rank() - 1; last >= 0) {
    Expr zero = mask.builder().integer(0);
    mask = padAlong(mask, last, zero,
                    greaterOf(simplifySize(attending.key.dim(2) - mask.dim(last)), zero),
                    mask.like(-HUGE_VAL));
  }
  attending.add(mask);
}

static void convertAttention(NodeContext &node) {
  node.ignore("softmax_precision q_num_heads kv_num_heads");
  bool isPacked = node.input(0).rank() == 3;
  auto operand = [&](size_t index, StringRef heads, size_t past) {
    Expr x =
        isPacked ? splitHeads(node, node.input(index), node.count(heads)) : node.input(index, 4);
    return node.has(past) ? concat({node.input(past), x}, 2) : x;
  };
  Attention attending(node, operand(0, "q_num_heads", SIZE_MAX), operand(1, "kv_num_heads", 4),
                      operand(2, "kv_num_heads", 5));
  attending.options.isQuiet = true;
  attending.cap = node.real("softcap", 0);
  if (node.has(3))
    addMask(attending, node.input(3));
  Expr queries = attending.query.dim(2), keys = attending.key.dim(2);
  Expr first = node.has(4) ? node.input(4, 4).dim(2) : queries.like(0);
  if (node.has(6)) {
    Expr lengths = node.input(6, 1).wide().expandDims({1, 2, 3});
    attending.allowOnly(upTo(keys).compare(Comparison::Less, lengths));
    first = lengths - queries;
  }
  Expr distances = attending.distancesFrom(upTo(queries).expandDims(1) + first);
  if (node.flag("is_causal")) {
    attending.options.isCausal = splatIntegerOf(simplifySize(keys - queries - first)) == 0;
    if (!attending.options.isCausal)
      attending.allowOnly(distances.compare(Comparison::GreaterEqual, 0));
  }
  for (auto [name, apart] :
       {std::pair("left_window_size", distances), {"right_window_size", -distances}})
    if (int64_t most = node.integer(name, -1); most >= 0)
      attending.allowOnly(apart.compare(Comparison::LessEqual, node.builder.integer(most)));
  Expr y = attending.result();
  node.output(isPacked ? joinHeads(y) : y);
  node.output(attending.key);
  node.output(attending.value);
  int64_t stages = node.integer("qk_matmul_output_mode", 0);
  // The reference caps even the scores that it calls raw.
  if (node.wants(3))
    node.output(attending.scoresAfter(std::max<int64_t>(stages, 1)).to(y.element()));
}

static void convertRotaryEmbedding(NodeContext &node) {
  node.ignore("num_heads");
  Expr x = node.input(0);
  Expr heads = x.rank() == 4 ? x : splitHeads(node, x, node.count("num_heads"));
  int64_t turned = node.integer("rotary_embedding_dim", 0);
  auto table = [&](size_t index) {
    Expr all = node.has(3) ? node.input(index, 2).gather(node.input(3, 2)) : node.input(index, 3);
    return sliceOf(all, 2, 0, (turned > 0 ? turned : node.staticSize(heads, 3)) / 2);
  };
  Expr y = rotate(node, heads, table(1), table(2), node.flag("interleaved"));
  node.output(x.rank() == 4 ? y : joinHeads(y));
}

/// One turn for each position, on a state of [batch, heads, key depth, value depth].
static void convertLinearAttention(NodeContext &node) {
  node.ignore("chunk_size");
  StringRef rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  int64_t numQueries = node.count("q_num_heads"), numKeys = node.count("kv_num_heads");
  int64_t numStates = node.integer("v_num_heads", 0) == 0 ? numKeys : node.count("v_num_heads");
  int64_t numOutputs = std::max(numQueries, numStates);
  if (numStates % numKeys != 0 || numOutputs % numQueries != 0 || numOutputs % numStates != 0)
    node.builder.fail("its numbers of heads do not divide each other");
  Type real = node.builder.getF32Type();
  auto operand = [&](size_t index, int64_t heads, int64_t wanted) {
    return repeatGroups(splitHeads(node, node.input(index).to(real), heads), wanted);
  };
  Expr query = operand(0, numQueries, numOutputs), key = operand(1, numKeys, numStates);
  Expr value = operand(2, numStates, numStates);
  Expr decay = rule.starts_with("gated") ? apply<ExpOp>(operand(4, numStates, numStates)) : Expr();
  Expr rate = rule.ends_with("delta") ? node.input(5, 3).to(real).transpose({0, 2, 1}).expandDims(3)
                                      : Expr();
  Expr first = node.has(3)
                   ? node.input(3, 4).to(real)
                   : query.like(0).broadcast({key.dim(0), key.dim(1), key.dim(3), value.dim(3)});
  double scale = node.real("scale", 0);
  query =
      query * (scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(node.staticSize(query, 3))));
  Exprs results = repeat(query.dim(2), {first}, [&](Expr turn, const Exprs &now) {
    auto row = [&](Expr x) { return x.sliceAlong(2, turn, turn.like(1)); };
    auto column = [&](Expr x) { return row(x).transpose({0, 1, 3, 2}); };
    Expr state = decay ? now[0] * column(decay) : now[0];
    state = state + (column(key) *
                     (rate ? row(rate) * (row(value) - matmul(row(key), state)) : row(value)));
    Exprs next{state, matmul(row(query), repeatGroups(state, numOutputs)).squeeze(2)};
    if (node.wants(2))
      next.push_back(state);
    return next;
  });
  Type stored = node.input(node.has(3) ? 3 : 0).element();
  node.output(joinHeads(results[1].moveAxes(0, 1, 2)).to(node.input(0).element()));
  node.output(results[0].to(stored));
  if (node.wants(2))
    node.output(results[2].moveAxes(0, 1, 1).to(stored));
}

void addAttentionOps(ConverterTable &table) {
  table.add("Attention", convertAttention);
  table.add("RotaryEmbedding", convertRotaryEmbedding);
  table.add("LinearAttention", convertLinearAttention);
}

} // namespace dtf::import::onnx
