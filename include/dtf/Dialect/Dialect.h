#ifndef DTF_DIALECT_DIALECT_H
#define DTF_DIALECT_DIALECT_H

#include "dtf/Dialect/OpRules.h"
#include "dtf/Support/Cluster.h"
#include "dtf/Support/ElementType.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace dtf {

/// Each result element depends on the operands' elements at that position, after broadcasting.
template <typename Op>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): mlir::Op constructs its traits.
class Elementwise : public mlir::OpTrait::TraitBase<Op, Elementwise> {};

/// It may wait for another op, of this step or of any other.
template <typename Op>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): as above.
class Waiting : public mlir::OpTrait::TraitBase<Op, Waiting> {};

/// It makes, reads or changes an array.
template <typename Op>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): as above.
class ArrayAccess : public mlir::OpTrait::TraitBase<Op, ArrayAccess> {};

/// It only says which element of its input, or which index, each result element is.
template <typename Op>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): as above.
class MapsIndices : public mlir::OpTrait::TraitBase<Op, MapsIndices> {};

/// It becomes a loop that takes in the pointwise ops before it.
template <typename Op>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): as above.
class FusesProducers : public mlir::OpTrait::TraitBase<Op, FusesProducers> {};

inline llvm::hash_code hash_value(const Window &window) {
  return llvm::hash_combine_range(window.encode());
}

/// Whether it is the type of a handle, such as a variable's, a queue's or a dataset's.
bool isResource(mlir::Type type);
bool isStepVariable(mlir::Type type);
bool isDatasetOfScalars(mlir::Type type, ElementType element);
/// Whether one value could have both types.
bool mayBeEqual(mlir::Type left, mlir::Type right);
/// Whether every value of type `exact` has type `general` too.
bool refines(mlir::Type exact, mlir::Type general);

/// What flows into a result or an argument of a branch or a loop: the op's operand first, and then
/// what its regions hand on. Any other value has none.
llvm::SmallVector<mlir::Value> incomingValuesOf(mlir::Value value);

// The verifiers of `SizedOpInterface` and `RandomOpInterface`.
mlir::LogicalResult verifySizes(mlir::Operation *op, mlir::Value result, mlir::ValueRange sizes);
mlir::LogicalResult verifyDraw(mlir::Operation *op);

} // namespace dtf

#include "dtf/Dialect/Dialect.h.inc"
#include "dtf/Dialect/Interfaces.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dtf/Dialect/Types.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dtf/Dialect/Attributes.h.inc"

#define GET_OP_CLASSES
#include "dtf/Dialect/Ops.h.inc"

#endif // DTF_DIALECT_DIALECT_H
