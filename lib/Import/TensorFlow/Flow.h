// What the importer knows of each edge.
//
// Control flow is imported in two steps. Ops are first written in one flat block, each with a
// guard: the predicates under which it runs. `structureBranches` then gathers them into `dtf.if`s.

#ifndef DTF_IMPORT_TENSORFLOW_FLOW_H
#define DTF_IMPORT_TENSORFLOW_FLOW_H

#include "Contents.h"

namespace dtf::import::tensorflow {

/// A predicate, and the value that it must have.
struct Literal {
  /// The order in which predicates were met, so that an outer one comes before an inner one.
  int order;
  /// Null for the test of the loop that is being imported.
  mlir::Value predicate;
  bool holds;

  static Literal ofLoop(bool goesOn) { return {-1, {}, goesOn}; }
  bool operator==(const Literal &) const = default;
};

/// Literals in order. All must hold.
using Guard = llvm::SmallVector<Literal, 0>;

struct Filling;
struct Node;

struct Flow {
  /// Takes on the history and the guard of `other`, but for its token, which needs an op.
  void absorb(const Flow &other);
  void require(const Literal &literal);
  bool isResource() const { return value && dtf::isResource(value.getType()); }

  /// A tensor or a resource. Null on a control edge.
  mlir::Value value;
  /// Stands for every effect upstream; null if there are none.
  mlir::Value token;
  Guard guard;
  /// It is on a path that is never taken.
  bool isDead = false;
  /// The variable is one of TensorFlow 1's, which can be used as a tensor.
  bool isReference = false;
  /// The variable whose buffer the tensor would share in TensorFlow 1.
  mlir::Value aliasOf;
  /// A bit for each variable written upstream. Variables may share a bit.
  uint64_t writes = 0;
  /// For the axes that `BroadcastGradientArgs` gives: the shape that summing over them leads to.
  std::optional<llvm::SmallVector<Expr, 0>> sumsTo;
  /// For a list or an optional; for the handle of a tensor array, a stack or a queue without
  /// shapes.
  Contents *contents = nullptr;
  /// For a table, the node that declares it.
  const Node *table = nullptr;
  /// For an optional, what it is known to hold. Their guards exclude each other.
  std::vector<Filling> fillings;
};

/// The tensors that an optional holds wherever `guard` holds.
struct Filling {
  Guard guard;
  std::vector<Flow> tensors;
};

using Flows = llvm::SmallVector<Flow, 1>;

/// Writes ops for the importer, and notes the guard of each.
class GuardedBuilder : public ExprBuilder, private mlir::OpBuilder::Listener {
public:
  GuardedBuilder(mlir::MLIRContext *context, mlir::Location location)
      : ExprBuilder(context, location) {
    setListener(this);
  }

  /// One control flow for all of `flows`. It becomes the guard of new ops.
  Flow enter(llvm::ArrayRef<Flow> flows);
  /// `flow`, on the side of `predicate` where it is `holds`.
  Flow when(Flow flow, mlir::Value predicate, bool holds);
  /// Whichever of two flows is live. Their guards must differ in one literal.
  Flow merge(const Flow &first, const Flow &second);
  /// Whether new ops run only where all of `literals` hold.
  bool implies(const Guard &literals) const;
  /// A token for `token`, even if that is null.
  mlir::Value materialize(mlir::Value token);
  uint64_t bitOf(mlir::Value variable);
  /// Drops what was noted under the address of something new, which an erased thing may have had.
  void forget(mlir::Operation *op);
  void forget(mlir::Value value) { predicateOrder.erase(value); }

  Guard guard;
  /// What holds throughout the loops that are being written. Guards in there leave it out.
  Guard assumed;
  /// How many loops are being written.
  int loopDepth = 0;
  /// Absent for an op that always runs.
  llvm::DenseMap<mlir::Operation *, Guard> guards;
  /// The `dtf.if`s that only choose between values, and the order of each one's predicate.
  llvm::DenseMap<mlir::Operation *, int> merges;
  ContentsTable contents;

private:
  void notifyOperationInserted(mlir::Operation *op, InsertPoint previous) override;

  llvm::DenseMap<mlir::Value, int> predicateOrder;
  int nextOrder = 0;
  llvm::DenseMap<mlir::Value, unsigned> variableNumbers;
};

/// The most exact type that both have; null if there is none.
mlir::Type commonType(mlir::Type first, mlir::Type second);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_FLOW_H
