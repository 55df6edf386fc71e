// Writing tensor ops as formulas. The importer and the decompositions are made of these.

#ifndef DTF_DIALECT_EXPR_H
#define DTF_DIALECT_EXPR_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Diagnostics.h"
#include "dtf/Dialect/Dims.h"

namespace dtf {

class Expr;
class ExprBuilder;
using Exprs = llvm::SmallVector<Expr, 3>;

/// Thrown when an op that was asked for is invalid, after the error has been emitted. It must be
/// caught before it reaches MLIR's own frames, which do not unwind.
struct InvalidOp : std::exception {};

/// A tensor, and the builder that ops on it go to.
class Expr : public mlir::Value {
public:
  Expr() = default;
  Expr(ExprBuilder &builder, mlir::Value value) : Value(value), owner(&builder) {}

  ExprBuilder &builder() const { return *owner; }
  mlir::RankedTensorType type() const { return typeOf(*this); }
  mlir::Type element() const { return type().getElementType(); }
  int64_t rank() const { return type().getRank(); }

  bool holdsStrings() const { return llvm::isa<StringType>(element()); }

  /// A scalar of this element type. For strings, 0 is the empty one.
  Expr like(double value) const;
  Expr to(mlir::Type element) const;
  /// As i64.
  Expr wide() const;
  /// An i64 scalar: a constant if the size is known.
  Expr dim(int64_t axis) const;
  Exprs shape() const;
  /// The product of the sizes along `axes`.
  Expr count(llvm::ArrayRef<int64_t> axes) const;
  Expr count() const;
  /// Each element's number in the flattened tensor, in its place.
  Expr positions() const;

  Expr reshape(llvm::ArrayRef<Expr> sizes) const;
  Expr flatten() const;
  Expr broadcast(llvm::ArrayRef<Expr> sizes) const;
  /// Undoes a broadcast from `sizes`, by adding.
  Expr sumTo(llvm::ArrayRef<Expr> sizes) const;
  Expr expandDims(llvm::ArrayRef<int64_t> axes) const;
  Expr squeeze(llvm::ArrayRef<int64_t> axes) const;
  Expr slice(llvm::ArrayRef<Expr> starts, llvm::ArrayRef<Expr> sizes,
             llvm::ArrayRef<int64_t> steps) const;
  Expr sliceAlong(int64_t axis, Expr start, Expr size, int64_t step = 1) const;
  Expr transpose(llvm::ArrayRef<int64_t> axes) const;
  /// Moves `number` axes from position `from` to position `to`.
  Expr moveAxes(int64_t from, int64_t number, int64_t to) const;
  Expr gather(Expr indices, int64_t axis = 0, int64_t batchDims = 0) const;
  /// Undoes a gather from a dimension of `size`, by adding.
  Expr ungather(Expr indices, int64_t axis, Expr size) const;
  Expr scatter(Combining combining, Expr indices, Expr rows) const;
  Expr reduce(Reduction reduction, llvm::ArrayRef<int64_t> axes, bool keepDims = false) const;
  Expr reduceAll(Reduction reduction) const;
  Expr scan(Reduction reduction, int64_t axis, bool isExclusive, bool isReversed) const;
  Expr compare(Comparison comparison, Expr other) const;
  Expr compare(Comparison comparison, double other) const {
    return compare(comparison, like(other));
  }
  /// Requires bools.
  Expr select(Expr ifTrue, Expr ifFalse) const;

private:
  ExprBuilder *owner = nullptr;
};

/// Creates ops with inferred types, folding them where it can.
class ExprBuilder : public mlir::OpBuilder {
public:
  ExprBuilder(mlir::MLIRContext *context, mlir::Location location)
      : OpBuilder(context), location(location) {}
  /// Builds in front of `op`, with its location, device and group.
  explicit ExprBuilder(mlir::Operation *op);

  Expr operator()(mlir::Value value) { return {*this, value}; }

  /// Builds any op from the arguments of one of its `build` methods, and checks it.
  template <typename Op, typename... Arguments>
  Op emit(Arguments &&...arguments) {
    auto op = Op::create(*this, location, std::forward<Arguments>(arguments)...);
    finish(op);
    return op;
  }

  /// Builds an op with one result of the given type.
  template <typename Op, typename... Arguments>
  Expr typed(mlir::Type type, Arguments &&...arguments) {
    return fold(Op::create(*this, location, type, std::forward<Arguments>(arguments)...));
  }

  /// Builds an op that infers its type.
  template <typename Op, typename... Arguments>
  Expr make(Arguments &&...arguments) {
    return infer(Op::create(*this, location, mlir::Type(getNoneType()),
                            std::forward<Arguments>(arguments)...));
  }

  /// Applies an elementwise op again, to scalars.
  Expr reapply(mlir::Operation *op, mlir::ValueRange scalars);

  Expr constant(mlir::ElementsAttr value);
  Expr scalar(mlir::Type element, double value);
  Expr integer(int64_t value, mlir::Type element = {});
  Expr iota(Expr size, mlir::Type element);
  /// A vector of scalars.
  Expr pack(llvm::ArrayRef<Expr> scalars, mlir::Type element);
  /// The type with the given sizes, and in `open` those that are not known.
  mlir::RankedTensorType typeWith(llvm::ArrayRef<Expr> sizes, mlir::Type element,
                                  llvm::SmallVectorImpl<mlir::Value> &open);
  /// One token for all that are not null; null if there are none.
  mlir::Value join(llvm::ArrayRef<mlir::Value> tokens);

  /// Emits an error at the current location, and throws `InvalidOp`.
  template <typename... Parts>
  [[noreturn]] void fail(const Parts &...parts) {
    (mlir::emitError(location) << ... << parts);
    throw InvalidOp();
  }
  /// Likewise, with the status's code.
  [[noreturn]] void fail(const Status &status) {
    emitStatus(location, status);
    throw InvalidOp();
  }

  /// What new ops get.
  mlir::Location location;
  DeviceAttr device;
  mlir::StringAttr group;

private:
  void finish(mlir::Operation *op);
  Expr infer(mlir::Operation *op);
  Expr fold(mlir::Operation *op);
};

llvm::SmallVector<int64_t> axesBut(int64_t axis, int64_t rank);
llvm::SmallVector<int64_t> inverseOf(llvm::ArrayRef<int64_t> permutation);

/// These build the ops of their names. A guide may be null, and `shape` is the result's.
Expr concat(llvm::ArrayRef<Expr> parts, int64_t axis);
std::pair<Expr, Expr> unique(Expr x);
/// `values` may be null.
Expr sparseMatmul(Expr rows, Expr columns, Expr values, Expr dense, Expr count);
Expr pool(Reduction reduction, Expr image, Expr guide, const Window &window);
Expr unpool(Reduction reduction, Expr output, Expr guide, llvm::ArrayRef<Expr> shape,
            const Window &window);
Expr convTranspose(Expr output, Expr filter, llvm::ArrayRef<Expr> shape, const Window &window);
Expr convFilter(Expr image, Expr output, llvm::ArrayRef<Expr> shape, const Window &window);

/// How `attention` makes its weights. `dtf.attention` describes the fields.
struct AttentionOptions {
  double scale = 1;
  bool isCausal = false, isQuiet = false;
};
/// All operands are in the usual order, and `bias` may be null.
Expr attention(Expr query, Expr key, Expr value, Expr bias, const AttentionOptions &options);
/// Each group of a key or a value, once for each of the `heads` that share it.
Expr repeatGroups(Expr groups, int64_t heads);
/// The numbers of `bits` bits that bytes hold along their last axis, lowest first, as bytes.
Expr unpackBits(Expr bytes, int64_t bits);

/// Unlike a product with the mask, it gives 0 for an infinity or a NaN too.
inline Expr zeroUnless(Expr mask, Expr value) { return mask.select(value, value.like(0)); }

template <typename Op>
Expr apply(Expr x) {
  return x.builder().make<Op>(x);
}

template <typename Op>
Expr apply(Expr x, Expr y) {
  return x.builder().make<Op>(x, y);
}

template <typename Op>
Expr apply(Expr x, double y) {
  return apply<Op>(x, x.like(y));
}

template <typename Op>
Expr apply(double x, Expr y) {
  return apply<Op>(y.like(x), y);
}

/// Two tensors, or a tensor and a number in either order.
template <typename X, typename Y>
concept ExprOperands =
    (std::same_as<X, Expr> && (std::same_as<Y, Expr> || std::is_arithmetic_v<Y>)) ||
    (std::is_arithmetic_v<X> && std::same_as<Y, Expr>);

// clang-format off
template <typename X, typename Y> requires ExprOperands<X, Y>
Expr operator+(X x, Y y) { return apply<AddOp>(x, y); }
template <typename X, typename Y> requires ExprOperands<X, Y>
Expr operator-(X x, Y y) { return apply<SubOp>(x, y); }
template <typename X, typename Y> requires ExprOperands<X, Y>
Expr operator*(X x, Y y) { return apply<MulOp>(x, y); }
template <typename X, typename Y> requires ExprOperands<X, Y>
Expr operator/(X x, Y y) { return apply<DivOp>(x, y); }
inline Expr operator-(Expr x) { return apply<NegOp>(x); }
// clang-format on

} // namespace dtf

#endif // DTF_DIALECT_EXPR_H
