// The kernels of the instructions that are not loop nests. A program gets those that it uses, for
// its types and ranks. Each comment lists the parameters.

#ifndef DTF_TARGET_GPU_BUILTINS_H
#define DTF_TARGET_GPU_BUILTINS_H

#include "KernelBuilder.h"

#include "dtf/Dialect/Tensors.h"

#include "llvm/ADT/StringSet.h"

namespace dtf::gpu {

/// The contents of `dtfgpu.offload`.
using Settings = mlir::NamedAttrList;

mlir::SymbolRefAttr referenceTo(mlir::gpu::GPUModuleOp module, llvm::StringRef kernel);

/// How many elements a thread takes at once along an axis of this size, which may be open.
inline int64_t lanesFor(mlir::Type element, int64_t size) {
  int64_t widest = kVectorBytes * 8 / element.getIntOrFloatBitWidth();
  return size > 0 && size % widest == 0 ? widest : 1;
}

/// `x * factor + shift`, within bounds that keep a NaN.
Scalar applyEpilogue(Scalar x, Scalar factor, Scalar shift, double low, double high);

class Builtins {
public:
  using Kernel = mlir::SymbolRefAttr;

  explicit Builtins(mlir::gpu::GPUModuleOp module);

  /// What moves an element, or a whole vector, without looking into it.
  mlir::Type unitOf(mlir::Type element) const;
  mlir::Type vectorUnit() const;

  /// (to, from, sizes[rank], toStrides[rank], fromStrides[rank]), all in units.
  Kernel copy(mlir::Type unit, int64_t rank);
  /// Takes the parameters of `copy` for two axes, whose `to` is dense and whose `from` is dense the
  /// other way round.
  Kernel transpose(mlir::Type unit);
  /// (result, input, kept[rank], summed[rank], strides[rank]): an axis has its size in one of the
  /// two shapes, and 1 in the other.
  Kernel sumTo(mlir::Type element, int64_t rank);
  /// (rows, table, indices, count, rowUnits, indicesPerBatch, outerPerBatch, limit, check)
  Kernel gather(mlir::Type unit, mlir::Type index);
  /// (indices, count, limit, owners or null, check): some position that names a row becomes its
  /// owner.
  Kernel checkIndices(mlir::Type index);
  /// (indices, count, limit, owners): then the last one does.
  Kernel settleOwners(mlir::Type index);
  /// (target, rows, indices, owners or null, count, rowSize, flag): skips negative indices.
  Kernel scatter(Combining how, mlir::Type element, mlir::Type index);
  /// (condition, count, check)
  Kernel checkAll();
  /// (to, from, old, count, flag): copies `from`, or `old` if the run has failed.
  Kernel replace(mlir::Type unit);

  /// (result, bias, scale or null, count, columns): `lanes` must divide the columns.
  Kernel finish(mlir::Type element, int64_t lanes, double low, double high);
  /// (result, a, b, bias or null, scale or null, rows, columns, depth, strideA, strideB), for a
  /// matmul that may turn out to be small. Its grid has a block for each tile of each
  /// matrix.
  void addSmallProduct(mlir::Operation *op, bool transposesA, bool transposesB, double low,
                       double high, Settings &settings);
  /// For attention or its gradient; GpuAbi.h has the parameters.
  void addAttentionKernels(mlir::Operation *op, Settings &settings);
  /// QuantizedKernels.cpp has the parameters.
  void addQuantizedKernels(QuantizedMatmulOp op, Settings &settings);
  /// (result, input, cosines, sines, sizes[3], and strides[3] for each of the three inputs)
  void addRotaryKernel(RotaryOp op, Settings &settings);
  /// (result, input, rows, length): `team` threads take each row.
  Kernel softmax(mlir::Type element, bool isLogarithmic, int64_t team);
  /// (result, input, lines, length, inner)
  Kernel scan(ScanOp op);
  /// (result, input, rows, length, count)
  Kernel topK(mlir::Type element);

  /// (result, state, count, low, high): the state is the key, the stream and the first block.
  Kernel random(mlir::Operation *op);

  /// For a convolution, a pool or one of their gradients; WindowKernels.cpp has the parameters.
  void addWindowKernels(mlir::Operation *op, Settings &settings);
  /// Returns false, and adds nothing, unless it is a depthwise convolution with a narrow window.
  /// DepthwiseKernels.cpp has the parameters.
  bool addDepthwiseKernel(mlir::Operation *op, const Sweep &sweep, Settings &settings);
  /// (result, partials, count, shares): adds up and rounds several filters.
  Kernel combineSums(mlir::Type element);

  /// Writes the kernel unless the module has one of that name, which is made of `parts`.
  template <typename... Parts>
  Kernel define(llvm::function_ref<void(KernelBuilder &)> emit, const Parts &...parts) {
    std::string name;
    llvm::raw_string_ostream stream(name);
    ((stream << parts << "_"), ...);
    return defineNamed(emit, name);
  }

private:
  Kernel defineNamed(llvm::function_ref<void(KernelBuilder &)> emit, llvm::StringRef text);

  mlir::gpu::GPUModuleOp module;
  llvm::StringSet<> defined;
};

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_BUILTINS_H
