#ifndef DTF_TARGET_GPU_KERNELSOURCE_H
#define DTF_TARGET_GPU_KERNELSOURCE_H

#include "Builtins.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace dtf::gpu {

/// An operand of a generic op: where it starts, and its stride along each loop, or null.
struct Access {
  /// The source's flat buffer, and the parameter that stands for it, if there is one.
  mlir::Value buffer;
  Array array;
  Scalar offset;
  Scalars strides;
};

inline std::optional<int64_t> known(Scalar value) {
  return mlir::getConstantIntValue(mlir::Value(value));
}

/// A kernel of `dtf-convert-to-linalg`, as the GPU's kernel that is being written sees it.
///
/// That one's parameters are the inputs that the setting `reads` lists, the results, the sizes that
/// `size_steps` lists, and for an update the failure flag.
class KernelSource {
public:
  KernelSource(KernelBuilder &builder, mlir::func::FuncOp function)
      : builder(builder), function(function) {}

  /// Whether the function has the form that this class knows.
  static bool fits(mlir::func::FuncOp function, size_t numResults);

  /// Declares all but the flag, and computes the sizes that the function's first block does.
  void takeParameters(size_t numResults, size_t numVariables, Settings &settings);
  /// Does nothing unless `op` computes a size, an offset or a constant.
  void repeat(mlir::Operation &op);
  void substitute(mlir::Value original, Scalar index);

  Scalar indexOf(mlir::OpFoldResult given);
  Array arrayOf(mlir::Value buffer) const { return arrays.lookup(buffer); }
  /// Also notes the sizes of the loops that the operand spans.
  Access accessOf(mlir::OpOperand &operand, Scalars &sizes);

  /// What `op` yields at one position, given a value or null for each of its operands.
  Scalars compute(mlir::linalg::GenericOp op, llvm::ArrayRef<Scalar> operands,
                  llvm::ArrayRef<Scalar> position);

  /// Null unless that result is reduced. Those that are come first, and are all of one kind.
  static mlir::linalg::FillOp fillOf(mlir::linalg::GenericOp op, int64_t result = 0);
  // These two write into any kernel.
  static Scalar neutralOf(mlir::linalg::GenericOp op, KernelBuilder &inside);
  static Scalar combine(mlir::linalg::GenericOp op, Scalar left, Scalar right);

private:
  KernelBuilder &builder;
  mlir::func::FuncOp function;
  llvm::DenseMap<mlir::Value, Array> arrays;
  /// The function's values from outside its generic ops.
  mlir::IRMapping outside;
};

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_KERNELSOURCE_H
