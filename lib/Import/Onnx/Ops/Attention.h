// What the standard's attention ops and ONNX Runtime's have in common.

#ifndef DTF_IMPORT_ONNX_OPS_ATTENTION_H
#define DTF_IMPORT_ONNX_OPS_ATTENTION_H

#include "../Converter.h"

namespace dtf::import::onnx {

/// From [batch, positions, heads * depth] to [batch, heads, positions, depth], and back.
Expr splitHeads(NodeContext &node, Expr x, int64_t heads);
Expr joinHeads(Expr x);

/// Turns pairs of the first elements of each head of `x`, by the angles whose cosines and sines are
/// [batch, positions, pairs]. A pair is adjacent, or has one element in each half.
Expr rotate(NodeContext &node, Expr x, Expr cosines, Expr sines, bool isInterleaved);

/// One attention, which a converter fills in. All tensors have their heads apart.
struct Attention {
  /// It takes the scale from the attribute of that name, unless that is 0.
  Attention(NodeContext &node, Expr query, Expr key, Expr value);

  /// Adds to the bias.
  void add(Expr more);
  /// Adds `filler` for the keys that are not allowed.
  void allowOnly(Expr isAllowed, double filler = -HUGE_VAL);
  /// For [batch, 1, queries, 1] or less: how far each key is before the query with that position.
  Expr distancesFrom(Expr positions) const;

  /// A `dtf.attention`, unless it has a cap or sinks.
  Expr result() const;
  /// The scores after 0 to 3 of these: the cap, the bias and the softmax.
  Expr scoresAfter(int64_t stages) const;

  Expr query, key, value, bias;
  /// For each head, the score of one more key, whose value is zeros.
  Expr sinks;
  AttentionOptions options;
  double cap = 0;
};

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_OPS_ATTENTION_H
