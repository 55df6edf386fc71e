// From ONNX's types and stored tensors to the dialect's.

#ifndef DTF_IMPORT_ONNX_TENSORS_H
#define DTF_IMPORT_ONNX_TENSORS_H

#include "../Common/LargeConstants.h"
#include "Model.h"

#include "dtf/Dialect/Expr.h"

namespace dtf::import::onnx {

/// An element type. Integers of 2 or 4 bits are computed with as bytes.
struct DataType {
  static Result<DataType> decode(int64_t number);
  /// As in `f32` or `INT4`, for any number.
  static std::string nameOf(int64_t number);

  ElementType element;
  /// Zero, unless it is such an integer.
  int narrowBits = 0;
};

/// The type of a declared tensor, or of an optional one; null for any other.
const ox::Type::OfTensor *tensorTypeIn(const ox::ValueInfo &info);
/// What the model calls an open size; empty if that is no name.
std::string sizeNameIn(const ox::Type::Dimension &dimension);

/// Makes constants of a model's tensors. The large ones stay in its file, or in their own.
class TensorReader {
public:
  explicit TensorReader(const Model &model) : model(model), ownFile(model.source) {}

  /// They throw `InvalidOp` after an error.
  Expr read(ExprBuilder &builder, const ox::Tensor &tensor);
  Expr read(ExprBuilder &builder, const ox::SparseTensor &tensor);

private:
  struct DataFile {
    explicit DataFile(SourceFile opened) : source(std::move(opened)), constants(source) {}

    SourceFile source;
    LargeConstants constants;
  };

  Result<mlir::ElementsAttr> readStored(const ox::Tensor &tensor, mlir::RankedTensorType type);
  Result<mlir::ElementsAttr> readExternal(const ox::Tensor &tensor, mlir::RankedTensorType type);
  Result<DataFile *> open(const std::string &location);

  const Model &model;
  LargeConstants ownFile;
  std::map<std::string, DataFile> dataFiles;
};

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_TENSORS_H
