#include "dtf/Dialect/Tensors.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace dtf {

Type fromElementType(MLIRContext *context, ElementType element) {
  Builder builder(context);
  if (isInteger(element))
    return IntegerType::get(context, sizeOf(element) * 8,
                            isSigned(element) ? IntegerType::Signless : IntegerType::Unsigned);
  switch (element) {
  case ElementType::F16:
    return builder.getF16Type();
  case ElementType::BF16:
    return builder.getBF16Type();
  case ElementType::F32:
    return builder.getF32Type();
  case ElementType::F64:
    return builder.getF64Type();
  case ElementType::Bool:
    return builder.getI1Type();
  case ElementType::String:
    return StringType::get(context);
  default:
    return {};
  }
}

ElementType toElementType(Type element) {
  for (auto each = ElementType::F16; each <= ElementType::String;
       each = static_cast<ElementType>(static_cast<int>(each) + 1))
    if (fromElementType(element.getContext(), each) == element)
      return each;
  return isa<BoxType>(element) ? ElementType::Nested : ElementType::None;
}

Type computedType(Type element) {
  return element.isUnsignedInteger()
             ? IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth())
             : element;
}

Type storedType(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8) : computedType(element);
}

TensorType toTensorType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return {isResource(type) ? ElementType::Resource : ElementType::None, {}};
  TensorType converted{toElementType(tensor.getElementType()), {}};
  for (int64_t dim : tensor.getShape())
    converted.dims.push_back(ShapedType::isDynamic(dim) ? kOpenDim : dim);
  return converted;
}

RankedTensorType fromTensorType(MLIRContext *context, const TensorType &type) {
  auto shape = llvm::map_to_vector(
      type.dims, [](int64_t dim) { return dim == kOpenDim ? ShapedType::kDynamic : dim; });
  return RankedTensorType::get(shape, fromElementType(context, type.element));
}

Result<Tensor> toTensor(DenseElementsAttr value, bool firstOnly) {
  TensorType type = toTensorType(value.getType());
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(type.element, firstOnly ? Shape() : type.dims));
  if (type.element == ElementType::String) {
    auto from = value.value_begin<StringRef>();
    for (TensorString &text : tensor.values<TensorString>())
      text = std::string_view(*from++);
  } else if (type.element == ElementType::Bool) {
    std::copy_n(value.value_begin<bool>(), tensor.size(), tensor.values<bool>().begin());
  } else {
    ArrayRef<char> raw = value.getRawData().take_front(tensor.byteSize());
    for (size_t done = 0; done < tensor.byteSize(); done += raw.size())
      llvm::copy(raw, reinterpret_cast<char *>(tensor.data()) + done);
  }
  return tensor;
}

DenseElementsAttr fromTensor(MLIRContext *context, const Tensor &tensor) {
  RankedTensorType type = fromTensorType(context, tensor.tensorType());
  if (tensor.type() == ElementType::String)
    return DenseElementsAttr::get(
        type, llvm::map_to_vector(tensor.values<TensorString>(),
                                  [](std::string_view text) { return StringRef(text); }));
  if (tensor.type() == ElementType::Bool)
    return DenseElementsAttr::get(type, ArrayRef(tensor.values<bool>().data(), tensor.size()));
  return DenseElementsAttr::getFromRawBuffer(
      type, {reinterpret_cast<const char *>(tensor.data()), tensor.byteSize()});
}

SmallVector<RankedTensorType> heldBy(Type resource) {
  using Types = SmallVector<RankedTensorType>;
  return llvm::TypeSwitch<Type, Types>(resource)
      .Case<VariableType, AccumulatorType>([](auto type) { return Types{type.getHeld()}; })
      .Case([](TableType table) { return Types{table.getValue()}; })
      .Case([](QueueType queue) { return Types(queue.getComponents()); })
      .Default([](Type) { return Types(); });
}

int64_t knownBytesOf(Type type) {
  if (isResource(type))
    return llvm::sum_of(llvm::map_to_vector(heldBy(type), knownBytesOf));
  TensorType tensor = toTensorType(type);
  std::ranges::replace(tensor.dims, kOpenDim, 1);
  return checkedProduct(tensor.dims).value_or(0) * static_cast<int64_t>(sizeOf(tensor.element));
}

std::optional<int64_t> splatIntegerOf(Attribute value) {
  auto integers = dyn_cast_if_present<DenseIntElementsAttr>(value);
  if (!integers || !integers.isSplat() || integers.empty())
    return std::nullopt;
  auto bits = integers.getSplatValue<APInt>();
  bool isSigned = integers.getElementType().isSignlessInteger() && bits.getBitWidth() > 1;
  return isSigned ? bits.getSExtValue() : static_cast<int64_t>(bits.getZExtValue());
}

std::optional<int64_t> splatIntegerOf(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? splatIntegerOf(constant.getValue()) : std::nullopt;
}

} // namespace dtf
