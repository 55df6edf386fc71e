#include "Protos.h"

#include "dtf/Formats/DataTypes.h"
#include "dtf/Formats/TensorProto.h"

namespace dtf::import {

Result<ElementType> decodeElementType(tf::DataType type) {
  // A reference to a variable has its own number for each type.
  constexpr int referenceOffset = tf::DT_FLOAT_REF - tf::DT_FLOAT;
  if (std::optional<ElementType> element =
          fromDataType(type > referenceOffset ? type - referenceOffset : type))
    return *element;
  return Status(StatusCode::Unimplemented, "the element type ",
                tf::DataType_IsValid(type) ? tf::DataType_Name(type) : std::to_string(type),
                " is not supported");
}

std::optional<Shape> decodeShape(const tf::TensorShapeProto &shape) {
  if (shape.unknown_rank())
    return std::nullopt;
  Shape dims;
  for (const tf::TensorShapeProto::Dim &dim : shape.dim())
    dims.push_back(std::max(dim.size(), kOpenDim));
  return dims;
}

Result<DecodedTensor> decodeTensor(const tf::TensorProto &tensor) {
  DTF_ASSIGN(ElementType element, decodeElementType(tensor.dtype()));
  Shape shape = decodeShape(tensor.tensor_shape()).value_or(Shape{kOpenDim});
  if (!checkedProduct(shape))
    return invalidArgument("a constant cannot have the shape ", formatShape(shape));
  DTF_ASSIGN(Tensor value, decodeElements(element, shape, tensor, /*keepsSplats=*/true));
  return DecodedTensor{value, shape};
}

} // namespace dtf::import
