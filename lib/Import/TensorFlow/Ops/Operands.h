// Inputs that must have a rank or be known, and the types of results whose sizes the data decide.

#ifndef DTF_IMPORT_TENSORFLOW_OPS_OPERANDS_H
#define DTF_IMPORT_TENSORFLOW_OPS_OPERANDS_H

#include "../Converter.h"

namespace dtf::import::tensorflow::operands {

constexpr int64_t kOpen = mlir::ShapedType::kDynamic;

inline Expr ofRank(NodeContext &node, size_t index, int64_t rank) {
  Expr x = node.input(index);
  if (x.rank() != rank)
    node.builder.fail("input ", index, " must have rank ", rank, ", but is ", x.getType());
  return x;
}

inline Expr ofLeastRank(NodeContext &node, size_t index, int64_t rank) {
  Expr x = node.input(index);
  if (x.rank() < rank)
    node.builder.fail("input ", index, " must have at least rank ", rank, ", but is ", x.getType());
  return x;
}

inline llvm::StringRef knownText(NodeContext &node, size_t index) {
  auto constant = ofRank(node, index, 0).getDefiningOp<ConstantOp>();
  auto text =
      constant ? llvm::dyn_cast<mlir::DenseStringElementsAttr>(constant.getValue()) : nullptr;
  if (!text)
    node.builder.fail("input ", index, " must be a string that is known before the run");
  return text.getSplatValue<llvm::StringRef>();
}

inline mlir::RankedTensorType stringsOf(NodeContext &node, llvm::ArrayRef<int64_t> shape) {
  return mlir::RankedTensorType::get(shape, node.builder.getType<StringType>());
}

inline mlir::RankedTensorType integersOf(NodeContext &node, llvm::ArrayRef<int64_t> shape) {
  return mlir::RankedTensorType::get(shape, node.builder.getI64Type());
}

} // namespace dtf::import::tensorflow::operands

#endif // DTF_IMPORT_TENSORFLOW_OPS_OPERANDS_H
