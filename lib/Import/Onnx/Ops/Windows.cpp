#include "Windows.h"

using namespace mlir;

namespace dtf::import::onnx {

Integers windowAttribute(NodeContext &node, StringRef name, size_t count, int64_t least) {
  Integers given = node.integers(name);
  if (given.empty())
    given.assign(count, least);
  if (given.size() != count || llvm::any_of(given, [&](int64_t each) {
        return each < least || each > NodeContext::kLargestCount;
      }))
    node.builder.fail("its '", name, "' must be ", count, " numbers from ", least, " to ",
                      NodeContext::kLargestCount, ", not [", strJoin(given, ", ", 8), "]");
  return given;
}

WindowAxes explicitWindowOf(NodeContext &node, ArrayRef<int64_t> taps) {
  size_t count = taps.size();
  if (count == 0 || llvm::any_of(taps, [](int64_t each) {
        return each < 1 || each > NodeContext::kLargestCount;
      }))
    node.builder.fail("a window cannot have the sizes [", strJoin(taps, ", ", 8), "]");
  Integers strides = windowAttribute(node, "strides", count, 1);
  Integers dilations = windowAttribute(node, "dilations", count, 1);
  Integers pads = windowAttribute(node, "pads", 2 * count, 0);
  WindowAxes axes;
  for (size_t i = 0; i < count; ++i)
    axes.push_back({taps[i], strides[i], dilations[i], pads[i], pads[i + count]});
  return axes;
}

WindowAxes windowOver(NodeContext &node, Expr input, ArrayRef<int64_t> taps) {
  if (input.rank() != std::ssize(taps) + 2)
    node.builder.fail("a window with ", taps.size(), " axes does not fit ", input.getType());
  WindowAxes axes = explicitWindowOf(node, taps);
  StringRef mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode == "NOTSET")
    return axes;
  bool isOpen = false;
  for (auto [axis, size] : llvm::zip(axes, input.type().getShape().drop_front(2))) {
    isOpen |= mode != "VALID" && axis.stride > 1 && ShapedType::isDynamic(size);
    int64_t lastStep = size > 0 ? ((size - 1) % axis.stride) + 1 : 1;
    int64_t total = mode == "VALID" ? 0 : std::max<int64_t>(axis.span() - lastStep, 0);
    axis.before = (total + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
    axis.after = total - axis.before;
  }
  if (isOpen && (mode == "SAME_LOWER" || axes.size() > 2))
    node.refuse("the padding ", mode.str(), " with strides over these open sizes");
  for (WindowAxis &axis : isOpen ? MutableArrayRef(axes) : MutableArrayRef<WindowAxis>())
    axis = {axis.taps, axis.stride, axis.dilation, 0, 0, /*isSame=*/true};
  return axes;
}

Window windowOf(ArrayRef<WindowAxis> axes) {
  WindowAxis height = axes.size() == 2 ? axes.front() : WindowAxis{1, 1, 1}, width = axes.back();
  return {{height.taps, width.taps},
          {height.stride, width.stride},
          {height.dilation, width.dilation},
          {height.before, height.after, width.before, width.after},
          width.isSame};
}

Expr toImages(Expr x) {
  Expr turned = x.moveAxes(1, 1, x.rank() - 1);
  return x.rank() == 3 ? turned.expandDims(1) : turned;
}

Expr fromImages(Expr images, int64_t rank) {
  return (rank == 3 ? images.squeeze(1) : images).moveAxes(rank - 1, 1, 1);
}

} // namespace dtf::import::onnx
