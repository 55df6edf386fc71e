// What ops answer when passes ask about them. Interfaces.td has the questions.

#ifndef DTF_DIALECT_OPRULES_H
#define DTF_DIALECT_OPRULES_H

#include "dtf/Support/Window.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpImplementation.h"

#include "dtf/Dialect/Enums.h.inc"

namespace dtf {

class Dims;
class ExprBuilder;

namespace gradients {
class Backward;
} // namespace gradients

/// How one size of a result follows from the op's operands. `Dims` takes from it which sizes are
/// equal, and the planner how large they are likely to be.
struct SizeRule {
  enum class Kind : uint8_t {
    Opaque,
    One,
    /// The size of the one source.
    Same,
    /// The size of those sources that are not 1.
    Broadcast,
    Sum,
    /// About the size of the one source, divided by `stride`.
    Strided,
    /// What the one source, a scalar, holds.
    Held,
    /// The same, but -1 stands for what the other sizes leave of the input's elements.
    HeldOrRest,
  };

  static SizeRule opaque() { return {Kind::Opaque}; }
  static SizeRule of(mlir::Value tensor, int64_t axis) { return {Kind::Same, {{tensor, axis}}}; }
  /// The tensors are aligned at their last axis, which is 1 from the end.
  static SizeRule broadcast(mlir::ValueRange tensors, int64_t fromEnd);
  /// For an op that `inputAxesOf` describes.
  static SizeRule ofMovedAxis(mlir::Operation *op, int64_t axis);
  /// For a `SizedOpInterface`.
  static SizeRule givenTo(mlir::Operation *op, int64_t axis);

  Kind kind;
  /// Each is a tensor and an axis, or a scalar and -1.
  llvm::SmallVector<std::pair<mlir::Value, int64_t>, 3> sources;
  int64_t stride = 1;
};

/// One axis as it runs through an op, as an index does through an einsum. The op on pieces of its
/// operands along the factor gives that piece of its first result, or else a term of a reduction.
struct Factor {
  static constexpr int64_t kNone = -1;

  /// The axis of each operand. One that has none is needed whole.
  llvm::SmallVector<int64_t, 3> operands;
  /// `kNone` if the op reduces along the factor.
  int64_t result = kNone;
  Reduction reduction = Reduction::Sum;
  /// An open size of an operand may turn out to be 1, and stand for all.
  bool broadcasts = false;

  bool reduces() const { return result == kNone; }
};

/// The factors of an op, and what it does along the axes that are in none. A matmul has the factors
/// i, j and k of "ik,kj->ij". A softmax has one for each axis but the last, which it mixes.
class ShardingRule {
public:
  /// Along the other axes, it computes each position from others. A batch cannot be divided there.
  static ShardingRule mixing(mlir::Operation *op) { return {op, true}; }
  /// Along the other axes, it gathers positions up, as a concatenation or a write to state does.
  /// It takes the joined pieces of a batch.
  static ShardingRule collecting(mlir::Operation *op) { return {op, false}; }

  /// Operands beyond those given are needed whole.
  ShardingRule &add(llvm::ArrayRef<int64_t> operandAxes, int64_t resultAxis);
  ShardingRule &addReduced(llvm::ArrayRef<int64_t> operandAxes,
                           Reduction reduction = Reduction::Sum);
  /// Each axis of the result, with the same one of the first `numOperands` operands.
  ShardingRule &addAllBut(int64_t excluded, unsigned numOperands = 1);
  /// Each axis of the result, which no operand has.
  ShardingRule &addResultAxes() { return addAllBut(Factor::kNone, 0); }
  /// For an op that `inputAxesOf` describes.
  ShardingRule &addMovedAxes();
  /// The axes along which `operands`, the op's first, broadcast to its result. The last axes of
  /// the operands and of the result that take no part are left out first.
  ShardingRule &addBroadcastAxes(mlir::ValueRange operands, int64_t ownOfOperands = 0,
                                 int64_t ownOfResult = 0);

  llvm::SmallVector<Factor> factors;
  bool mixesOtherAxes;

private:
  ShardingRule(mlir::Operation *op, bool mixes) : mixesOtherAxes(mixes), op(op) {}

  mlir::Operation *op;
};

/// An op describes its work in these terms, and the planner's cost model turns that into time.
class WorkEstimate {
public:
  virtual ~WorkEstimate() = default;

  /// It starts no kernel, and touches no elements.
  virtual void handOnReferences() = 0;
  /// So many additions for each element of its largest operand or result.
  virtual void computeEach(double additions) = 0;
  /// What its `getCostPerElement` says.
  virtual void computePointwise() = 0;
  /// What the ops of its loop nest do, or of the nest that it was made from.
  virtual void computeNest(bool usesVectors) = 0;
  /// Its result is a product of these matrices.
  virtual void multiply(mlir::Value a, mlir::Value b, bool transposesA) = 0;
  /// While its loop waits for memory, it multiplies `a`, transposed, by so many columns.
  virtual void multiplyBeside(mlir::Value a, double columns) = 0;
  /// It does `count` products of these sizes.
  virtual void multiplyEach(double count, double rows, double depth, double columns) = 0;
  virtual void convolve(mlir::Value output, mlir::Value filter, const Window &window) = 0;
  /// It draws its result, each number in that share of the time of a normal one.
  virtual void draw(double share) = 0;
  /// It copies a small part of something large.
  virtual void copyOnly(mlir::Value part) = 0;
  /// So many additions, beside its products.
  virtual void compute(double additions) = 0;

  /// With likely sizes where those are open.
  virtual llvm::SmallVector<double> dimsOf(mlir::Value tensor) const = 0;
  /// Of a tensor or a resource, with likely sizes where those are open.
  virtual double bytesOf(mlir::Value value) const = 0;

  /// What it reads and writes. At first, that is all its inputs and results that are not fused.
  double bytes = 0;
};

enum class Aliasing : uint8_t {
  /// It writes its results into new memory, and keeps no reference to its operands. Its kernel
  /// takes that memory from the runtime, which may place it in an arena.
  None,
  /// Its result is its first operand's memory.
  View,
  /// It may return or keep an operand, or return memory that something else holds.
  Possible,
};

/// Each element of an op's second operand must compare with 0 in this way.
struct OperandCheck {
  Comparison comparison;
  llvm::StringLiteral complaint;
  /// The complaint is followed by the operand.
  bool showsOperand = false;
};

namespace gpu {

enum class Role : uint8_t {
  /// The GPU has an instruction for it, or for what it is lowered to.
  Kernel,
  /// It looks at no elements, and its result is where its first operand is.
  View,
  /// It looks at no elements, and hands on tensors from wherever they are.
  Carrier,
  /// The host does it for the GPU: it handles lists, sizes or handles.
  Host,
  /// It needs a CPU's partition.
  None,
};

} // namespace gpu

// These ask an op of any dialect. One from outside dtf has opaque sizes, is undivided and may
// alias.
SizeRule sizeRuleOf(mlir::OpResult result, int64_t axis);
/// Only an op whose first result is a tensor, and no list, has factors.
ShardingRule shardingRuleOf(mlir::Operation *op, Dims &dims);
Aliasing aliasingOf(mlir::Operation *op);

} // namespace dtf

#endif // DTF_DIALECT_OPRULES_H
