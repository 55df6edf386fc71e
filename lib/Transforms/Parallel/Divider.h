// Replaces divided ops by one op for each piece.

#ifndef DTF_TRANSFORMS_PARALLEL_DIVIDER_H
#define DTF_TRANSFORMS_PARALLEL_DIVIDER_H

#include "../Liveness.h"
#include "Layouts.h"

#include "dtf/Dialect/Expr.h"

namespace dtf::parallel {

/// Where an op goes: a device once it is placed, and before that a request or a group.
struct Site {
  static Site of(mlir::Operation *op) { return {deviceOf(op), groupOf(op)}; }

  DeviceAttr device;
  mlir::StringAttr group;
};

using Pieces = llvm::SmallVector<mlir::Value, 4>;

/// Goes through a function once. Pieces are cut, joined and added up wherever an op needs a tensor
/// in another form than it has, so the results are the same whatever the layouts are.
class Divider : private mlir::OpBuilder::Listener {
public:
  /// In place of a piece's number, for an op that serves them all.
  static constexpr unsigned kWhole = UINT_MAX;

  Divider(mlir::func::FuncOp function, Layouts &layouts, unsigned count);
  Divider(const Divider &) = delete;

  /// Throws `InvalidOp` after an error.
  void run();
  /// The piece that a new op was made for.
  unsigned numberOf(mlir::Operation *op) const { return tags.lookup_or(op, kWhole); }

  /// Builds in front of `op` from here on.
  void enter(mlir::Operation *op, Site site, unsigned piece);
  /// Clones an op to the builder's site.
  mlir::Operation *clone(mlir::Operation *op);

  ExprBuilder builder;
  const unsigned count;

protected:
  virtual Site siteOf(mlir::Operation *op, unsigned piece) = 0;
  /// The run that a piece begins with, of a known number. Piece `count` begins at the end.
  virtual int64_t firstUnitOf(int64_t units, unsigned piece) const { return units * piece / count; }
  /// What stands, in the work on one piece, for an input that is not divided.
  virtual mlir::Value inputFor(mlir::Value value, unsigned piece) { return wholeOf(value); }
  /// Deals with an op that is not divided.
  virtual void visitWhole(mlir::Operation *op);
  /// Replaces an op that reduces along its factor, given what each piece comes to.
  virtual void reduce(mlir::Operation *op, const Division &division, const Pieces &terms);
  /// Tells of a value that stands for a divided op's token or size, and of each piece's own.
  virtual void noteVersions(mlir::Value whole, const Pieces &versions) {}

  // These build what they need at the builder's site, or where the value is.
  mlir::Value wholeOf(mlir::Value value);
  mlir::Value pieceOf(mlir::Value value, Layout layout, unsigned piece, bool mayBeUnit = false);
  /// Where a piece begins along an axis of `size`. Piece `count` begins at the end.
  Expr cutOf(Expr size, int64_t units, unsigned piece);
  /// The fraction of the whole that a piece is, as a scalar of the type that `like` holds.
  Expr shareOf(Expr like, int64_t units, unsigned piece);
  static Expr combine(Reduction reduction, Expr left, Expr right);
  mlir::RankedTensorType typeOfPiece(mlir::RankedTensorType whole, Layout layout,
                                     unsigned piece) const;

  /// The op goes at the end. Its token is replaced now, by one for all of `tokens`.
  void retire(mlir::Operation *op, const Pieces &tokens = {});

  mlir::func::FuncOp function;
  Layouts &layouts;
  /// Of the values that no longer exist whole, and of split constants, which still do.
  llvm::DenseMap<mlir::Value, std::pair<Layout, Pieces>> pieces;
  /// The rows of the batch, where they are open.
  mlir::Value openUnits;

private:
  void notifyOperationInserted(mlir::Operation *op, mlir::OpBuilder::InsertPoint) override;

  void visit(mlir::Block &block);
  void visitBranch(IfOp branch);
  void visitDim(DimOp op);
  void divide(mlir::Operation *op, const Division &division);
  mlir::Operation *buildPiece(mlir::Operation *op, const Division &division, unsigned piece);
  mlir::Operation *buildSized(mlir::Operation *op, mlir::ValueRange operands, Layout layout,
                              unsigned piece);
  Expr cut(mlir::Value value, Layout layout, unsigned piece, bool mayBeUnit);
  Expr unitsBefore(int64_t units, unsigned piece);
  /// Moves the builder out of the loops that `value` comes from outside of, and returns its block.
  /// It stays in a branch, outside which the value may be undefined.
  mlir::Block *leaveLoopsFor(mlir::Value value);

  unsigned currentPiece = kWhole;
  llvm::DenseMap<mlir::Operation *, unsigned> tags;
  llvm::DenseMap<std::tuple<mlir::Value, mlir::Block *, DeviceAttr, mlir::StringAttr>, mlir::Value>
      joined;
  llvm::DenseMap<std::tuple<mlir::Value, mlir::Block *, int64_t, int64_t, unsigned>, mlir::Value>
      cuts;
  llvm::SmallVector<mlir::Operation *> retired;
};

/// What a result or an effect needs.
Liveness findNeeded(mlir::func::FuncOp function);
/// Erases the ops that neither a result nor an effect needs.
void eraseUnneeded(mlir::func::FuncOp function);

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_DIVIDER_H
