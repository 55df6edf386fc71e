// TensorFlow's images have their channels last or first; dtf's always have them last.

#ifndef DTF_IMPORT_TENSORFLOW_OPS_LAYOUT_H
#define DTF_IMPORT_TENSORFLOW_OPS_LAYOUT_H

#include "../Converter.h"

namespace dtf::import::tensorflow {

inline bool hasChannelsFirst(const NodeContext &node) {
  return llvm::StringRef(node.text("data_format")).starts_with("NC");
}

/// Four sizes, or strides, with those of the channels last.
template <typename Numbers>
Numbers channelsLast(NodeContext &node, Numbers numbers, llvm::StringRef what) {
  if (numbers.size() != 4)
    node.builder.fail("its ", what, " must have 4 elements, not ", numbers.size());
  if (hasChannelsFirst(node))
    std::rotate(numbers.begin() + 1, numbers.begin() + 2, numbers.end());
  return numbers;
}

inline Expr imageInput(NodeContext &node, size_t index) {
  Expr image = node.input(index);
  if (std::string format = node.text("data_format");
      !format.empty() && format != "NHWC" && format != "NCHW")
    node.builder.fail(
        unimplemented("the data format '", std::string(format), "' is not supported"));
  if (image.rank() != 4)
    node.builder.fail("input ", index, " must have rank 4, but is ", image.getType());
  return hasChannelsFirst(node) ? image.transpose({0, 2, 3, 1}) : image;
}

inline void outputImage(NodeContext &node, Expr image) {
  node.output(hasChannelsFirst(node) ? image.transpose({0, 3, 1, 2}) : image);
}

/// The axes of a tensor of any rank but its channels.
inline llvm::SmallVector<int64_t> axesBesideChannels(NodeContext &node, Expr image) {
  return axesBut(node.axis(hasChannelsFirst(node) ? 1 : -1, image.rank()), image.rank());
}

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_OPS_LAYOUT_H
