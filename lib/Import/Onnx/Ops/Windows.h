// What convolutions and pools have in common. Their tensors are [batch, channels, positions...].

#ifndef DTF_IMPORT_ONNX_OPS_WINDOWS_H
#define DTF_IMPORT_ONNX_OPS_WINDOWS_H

#include "../Converter.h"

namespace dtf::import::onnx {

/// How a window moves along one axis.
struct WindowAxis {
  int64_t span() const { return ((taps - 1) * dilation) + 1; }

  int64_t taps, stride, dilation;
  int64_t before = 0, after = 0;
  /// The run pads as `Window::isSame` says.
  bool isSame = false;
};
using WindowAxes = llvm::SmallVector<WindowAxis, 3>;

/// An attribute with `count` numbers, each from `least` on, which is also their default.
Integers windowAttribute(NodeContext &node, llvm::StringRef name, size_t count, int64_t least);
/// From the attributes `strides`, `dilations` and `pads`.
WindowAxes explicitWindowOf(NodeContext &node, llvm::ArrayRef<int64_t> taps);
/// Also from `auto_pad`, for this input.
WindowAxes windowOver(NodeContext &node, Expr input, llvm::ArrayRef<int64_t> taps);
/// For one axis or two. A single one is the width.
Window windowOf(llvm::ArrayRef<WindowAxis> axes);

/// Between a tensor with one or two axes of positions and the dialect's images.
Expr toImages(Expr x);
Expr fromImages(Expr images, int64_t rank);

/// The convolution that the node's attributes describe, without a bias.
Expr convolve(NodeContext &node, Expr x, Expr weights);
/// As `dtf.widening_conv`, along one or two axes.
Expr convolveBytes(NodeContext &node, Expr x, Expr weights, Expr fill);
/// The average pool that they describe.
Expr averagePool(NodeContext &node, Expr x);

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_OPS_WINDOWS_H
