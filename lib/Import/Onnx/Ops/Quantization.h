#ifndef DTF_IMPORT_ONNX_OPS_QUANTIZATION_H
#define DTF_IMPORT_ONNX_OPS_QUANTIZATION_H

#include "../Converter.h"

namespace dtf::import::onnx {

/// Integers that stand for the floats `(data - zero) * scale`.
struct Quantized {
  /// From three inputs, of which the zero may be absent. A vector of scales runs along `axis`.
  static Quantized of(NodeContext &node, size_t data, size_t scale, size_t zero, int64_t axis = -1);

  /// Lays the scales or the zeros out against the data.
  Expr spread(Expr parameters) const;
  /// `data - zero`, as i32.
  Expr centered() const;
  Expr dequantize() const;
  /// Gives floats like `data` the form of this, whose `data` does not count.
  Expr quantize(Expr floats, mlir::Type element) const;
  /// Likewise for floats that have been divided by the scale.
  Expr round(Expr steps, mlir::Type element) const;
  /// As `quantize`, for the result of a quantized op. It may join the scales of both, which changes
  /// how a value that is nearly a tie is rounded.
  Expr requantize(Expr floats, mlir::Type element) const;

  // These read the integers in place of the floats. Each gives null if it cannot.
  /// `rows` times the matrix.
  Expr multiply(Expr rows, bool isTransposed) const;
  Expr gather(Expr indices, int64_t along) const;

  /// The zero may be null.
  Expr data, scale, zero;
  /// Unless the scale is a scalar, the axis along which it changes: in blocks, or with each index.
  int64_t axis = 0, blockSize = 0;
  /// As in `DataType`.
  int narrowBits = 0;
};

/// As unsigned bytes, whose range is just that of `x` and 0.
Quantized quantizeDynamically(Expr x);
/// The product of the floats that both stand for, in f32. The scales of `a` are for its rows.
Expr multiplyQuantized(const Quantized &a, const Quantized &b, bool transposesB = false);
/// Likewise for the node's convolution. Null if the CPU has no kernel that reads these integers.
Expr convolveQuantized(NodeContext &node, const Quantized &x, const Quantized &weights);

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_OPS_QUANTIZATION_H
