// The attention ops that ONNX Runtime's exporters and optimizers write.

#include "Attention.h"
#include "Formulas.h"
#include "Quantization.h"

using namespace mlir;

namespace dtf::import::onnx {

namespace {

/// The query, the key and the value, each [batch, positions, heads * depth].
using Projections = std::array<Expr, 3>;

Projections cutApart(Expr packed, ArrayRef<int64_t> sizes) {
  return {sliceOf(packed, 2, 0, sizes[0]), sliceOf(packed, 2, sizes[0], sizes[1]),
          sliceOf(packed, 2, sizes[0] + sizes[1], sizes[2])};
}

/// Either where each sequence's keys end, and perhaps also begin, or a 1 for each key that counts.
void addPaddingMask(NodeContext &node, Attention &attending, size_t index) {
  double filler = node.real("mask_filter_value", -10000);
  if (!node.has(index))
    return;
  Expr mask = node.input(index).wide(), batch = attending.query.dim(0),
       keys = upTo(attending.key.dim(2));
  if (mask.rank() == 2 || mask.rank() == 3) {
    attending.allowOnly(
        mask.compare(Comparison::Greater, 0).expandDims(axesFrom(1, 5 - mask.rank())), filler);
    return;
  }
  if (mask.rank() != 1)
    node.refuse("a mask of rank ", mask.rank());
  Expr hasStarts = mask.dim(0).compare(Comparison::Equal, batch * 2);
  node.check(apply<OrOp>(hasStarts, mask.dim(0).compare(Comparison::Equal, batch)),
             "a mask of lengths must have one or two for each sequence, but has", mask.dim(0));
  auto part = [&](Expr first) { return mask.sliceAlong(0, first, batch).expandDims({1, 2, 3}); };
  attending.allowOnly(both(keys.compare(Comparison::Less, part(batch.like(0))),
                           keys.compare(Comparison::GreaterEqual,
                                        zeroUnless(hasStarts, part(zeroUnless(hasStarts, batch))))),
                      filler);
}

/// What `Attention` and `QAttention` do once they have their packed projections.
void attendPacked(NodeContext &node, Expr packed, size_t mask, size_t past, Expr bias) {
  for (const char *name : {"do_rotary", "past_present_share_buffer"})
    if (node.flag(name))
      node.refuse("an ", node.node.op_type(), " with ", name);
  node.ignore("rotary_embedding_dim");
  Integers sizes = node.integers("qkv_hidden_sizes");
  if (sizes.size() != 3 ||
      llvm::any_of(sizes, [](int64_t size) { return size < 1 || size > INT32_MAX; }))
    sizes.assign(3, node.staticSize(packed, 2) / 3);
  Projections heads = cutApart(packed, sizes);
  for (auto [index, x] : llvm::enumerate(heads)) {
    x = splitHeads(node, x, node.count("num_heads"));
    if (index > 0 && node.has(past))
      x = concat(
          {sliceOf(node.input(past, 5), 0, static_cast<int64_t>(index) - 1, 1).squeeze(0), x}, 2);
  }
  Attention attending(node, heads[0], heads[1], heads[2]);
  attending.options.isCausal = node.flag("unidirectional");
  addPaddingMask(node, attending, mask);
  if (bias)
    attending.add(bias);
  node.output(joinHeads(attending.result()));
  if (node.wants(1))
    node.output(concat({heads[1].expandDims(0), heads[2].expandDims(0)}, 0));
}

void convertPackedAttention(NodeContext &node) {
  Expr packed = matmul(node.input(0, 3), node.input(1, 2));
  attendPacked(node, node.has(2) ? packed + node.input(2, 1) : packed, 3, 4, node.optional(5));
}

void convertQAttention(NodeContext &node) {
  node.input(0, 3);
  Expr bias = node.input(2, 1);
  Expr packed = multiplyQuantized(Quantized::of(node, 0, 3, 6), Quantized::of(node, 1, 4, 7));
  attendPacked(node, packed.to(bias.element()) + bias, 5, 8, {});
}

void convertMultiHeadAttention(NodeContext &node) {
  if (node.input(0).rank() != 3 || !node.has(2))
    node.refuse("a MultiHeadAttention with packed inputs");
  Projections heads{node.input(0), node.input(1), node.input(2)};
  int64_t start = 0;
  for (auto [index, x] : llvm::enumerate(heads)) {
    // Keys and values whose heads are apart already have their bias.
    if (x.rank() == 3 && node.has(3)) {
      int64_t size = node.staticSize(x, 2);
      x = x + sliceOf(node.input(3, 1), 0, std::exchange(start, start + size), size);
    }
    x = x.rank() == 3 ? splitHeads(node, x, node.count("num_heads")) : x;
    if (index > 0 && node.has(5 + index))
      x = concat({node.input(5 + index), x}, 2);
  }
  Attention attending(node, heads[0], heads[1], heads[2]);
  attending.options.isCausal = node.flag("unidirectional");
  addPaddingMask(node, attending, 4);
  if (node.has(5))
    attending.add(node.input(5));
  node.output(joinHeads(attending.result()));
  node.output(heads[1]);
  node.output(heads[2]);
}

/// Each sequence of the batch has its own length, and its new keys go right after its old ones.
class GroupQueryAttention {
public:
  explicit GroupQueryAttention(NodeContext &node) : node(node), builder(node.builder) {
    int64_t numHeads = node.count("num_heads"), numGroups = node.count("kv_num_heads");
    Expr first = node.input(0, 3);
    if (node.has(1)) {
      heads = {first, node.input(1), node.input(2)};
    } else {
      int64_t depth = node.staticSize(first, 2) / (numHeads + (2 * numGroups));
      heads = cutApart(first, {numHeads * depth, numGroups * depth, numGroups * depth});
    }
    for (auto [index, x] : llvm::enumerate(heads))
      x = splitHeads(node, x, index == 0 ? numHeads : numGroups);
    Expr queries = first.dim(1);
    total = node.scalar(6).wide();
    // A prompt begins at 0, however much of it is padding.
    starts = zeroUnless(total.compare(Comparison::NotEqual, queries),
                        node.input(5).wide().flatten() + 1 - queries)
                 .reshape(first.dim(0));
    positions = starts.expandDims(1) + upTo(queries);
  }

  void run() {
    bool isInterleaved = node.flag("rotary_interleaved");
    for (size_t unused : {7, 8, 9})
      node.flow(unused);
    if (node.flag("do_rotary")) {
      Expr places = node.has(9) ? node.input(9, 2) : positions;
      for (Expr &x : MutableArrayRef(heads).take_front(2))
        x = rotate(node, x, node.input(7, 2).gather(places), node.input(8, 2).gather(places),
                   isInterleaved);
    }
    Attention attending(node, heads[0], cached(heads[1], 3), cached(heads[2], 4));
    attending.cap = node.real("softcap", 0);
    Expr distances = attending.distancesFrom(positions.expandDims({1, 3}));
    Expr isSeen = distances.compare(Comparison::GreaterEqual, 0);
    if (int64_t window = node.integer("local_window_size", -1); window > 0)
      isSeen = both(isSeen, distances.compare(Comparison::Less, builder.integer(window)));
    attending.allowOnly(isSeen);
    if (node.has(10))
      attending.add(padAlong(node.input(10, 4), 3, total.like(0),
                             attending.key.dim(2) - node.input(10).dim(3), heads[0].like(0)));
    if (node.integer("smooth_softmax", 0) == 1 || node.has(11))
      attending.sinks = node.has(11) ? node.input(11, 1) : heads[0].like(0);
    node.output(joinHeads(attending.result()));
    node.output(attending.key);
    node.output(attending.value);
  }

private:
  /// It grows with the positions first, as carried state is stored.
  Expr cached(Expr fresh, size_t index) {
    Expr rows = fresh.moveAxes(2, 1, 0);
    Expr past = node.has(index) ? node.input(index, 4).moveAxes(2, 1, 0) : sliceOf(rows, 0, 0, 0);
    return builder.make<ExtendOp>(past, rows, starts, apply<MaximumOp>(total, past.dim(0)))
        .moveAxes(0, 1, 2);
  }

  NodeContext &node;
  ExprBuilder &builder;
  Projections heads;
  /// The longest sequence's length; where each one's new positions begin; and those positions.
  Expr total, starts, positions;
};

void convertRuntimeRotaryEmbedding(NodeContext &node) {
  if (node.flag("is_packed_batching") || node.real("scale", 1) != 1)
    node.refuse("a RotaryEmbedding with packed batches or a scale");
  Expr x = node.input(0), cosines = node.input(2, 2), sines = node.input(3, 2),
       places = node.input(1).wide();
  int64_t turned = node.integer("rotary_embedding_dim", 0), count = node.integer("num_heads", 0);
  int64_t pairs = turned > 0 ? turned / 2 : node.staticSize(cosines, 1);
  if (x.rank() != 4 && count <= 0)
    count = std::max<int64_t>(node.staticSize(x, -1) / 2 / std::max<int64_t>(pairs, 1), 1);
  Expr heads = x.rank() == 4 ? x : splitHeads(node, x, count);
  // A single position is that of the first.
  if (places.rank() < 2)
    places = (upTo(heads.dim(2)) + places).expandDims(0);
  Expr y = rotate(node, heads, sliceOf(cosines.gather(places), 2, 0, pairs),
                  sliceOf(sines.gather(places), 2, 0, pairs), node.flag("interleaved"));
  node.output(x.rank() == 4 ? y : joinHeads(y));
}

} // namespace

void addRuntimeAttentionOps(ConverterTable &table) {
  table.add("ms.Attention", convertPackedAttention);
  table.add("ms.QAttention", convertQAttention);
  table.add("ms.MultiHeadAttention", convertMultiHeadAttention);
  table.add("ms.GroupQueryAttention", [](NodeContext &node) { GroupQueryAttention(node).run(); });
  table.add("ms.RotaryEmbedding", convertRuntimeRotaryEmbedding);
}

} // namespace dtf::import::onnx
