#include "Protos.h"

#include "dtf/Formats/DataTypes.h"
#include "dtf/Formats/TensorProto.h"

namespace dtf::import::tensorflow {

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

WireReader::Fields bulkFields() {
  const google::protobuf::Descriptor &type = *tf::TensorProto::descriptor();
  return {type.FindFieldByName("tensor_content"), type.FindFieldByName("float_val"),
          type.FindFieldByName("double_val")};
}

/// Empty if the elements are in none of the bulk fields.
static std::string_view bulkOf(const tf::TensorProto &tensor, ElementType element) {
  if (!tensor.tensor_content().empty())
    return tensor.tensor_content();
  if (element == ElementType::F32)
    return bytesOf(tensor.float_val());
  return element == ElementType::F64 ? bytesOf(tensor.double_val()) : "";
}

static Result<TensorType> decodeTypeOf(const tf::TensorProto &tensor) {
  DTF_ASSIGN(ElementType element, decodeElementType(tensor.dtype()));
  Shape shape = decodeShape(tensor.tensor_shape()).value_or(Shape{kOpenDim});
  if (!checkedProduct(shape))
    return invalidArgument("a constant cannot have the shape ", formatShape(shape));
  return TensorType{element, shape};
}

template <typename T>
static void assignBytes(google::protobuf::RepeatedField<T> &list, std::string_view bytes) {
  list.Resize(static_cast<int>(bytes.size() / sizeof(T)), 0);
  bytes.copy(reinterpret_cast<char *>(list.mutable_data()), bytes.size());
}

Result<DecodedTensor> decodeTensor(const tf::TensorProto &tensor, const WireReader &wire) {
  DTF_ASSIGN(TensorType type, decodeTypeOf(tensor));
  std::optional<tf::TensorProto> restored;
  if (std::string_view bulk = bulkOf(tensor, type.element); wire.hasStandIns(bulk)) {
    DTF_ASSIGN(std::string bytes, wire.restore(bulk));
    restored.emplace();
    if (!tensor.tensor_content().empty())
      restored->set_tensor_content(std::move(bytes));
    else if (type.element == ElementType::F32)
      assignBytes(*restored->mutable_float_val(), bytes);
    else
      assignBytes(*restored->mutable_double_val(), bytes);
  }
  DTF_ASSIGN(Tensor value, decodeElements(type.element, type.dims, restored ? *restored : tensor,
                                          /*keepsSplats=*/true));
  return DecodedTensor{value, type.dims};
}

std::optional<StoredTensor> findStored(const tf::TensorProto &tensor, const WireReader &wire) {
  Result<TensorType> type = decodeTypeOf(tensor);
  // Any byte but 0 is a true, so bools have to be decoded.
  if (!type.ok() || !(isFloat(type->element) || isInteger(type->element)))
    return std::nullopt;
  std::optional<ByteRange> range = wire.rangeOf(bulkOf(tensor, type->element));
  if (!range || range->size != product(type->dims) * sizeOf(type->element))
    return std::nullopt;
  return StoredTensor{*type, *range};
}

} // namespace dtf::import::tensorflow
