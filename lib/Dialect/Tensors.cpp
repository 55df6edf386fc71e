#include "dtf/Dialect/Tensors.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace dtf {

static unsigned widthOf(ElementType integer) {
  return integer == ElementType::Bool ? 1 : infoOf(integer).blockBytes * 8;
}

static IntegerType::SignednessSemantics signednessOf(ElementType integer) {
  return isUnsigned(integer) ? IntegerType::Unsigned : IntegerType::Signless;
}

template <typename Class>
static Type typeFor(MLIRContext *context, ElementType element) {
  if constexpr (std::is_same_v<Class, IntegerType>)
    return IntegerType::get(context, widthOf(element), signednessOf(element));
  else
    return Class::get(context);
}

/// Verifiers ask this of every operand, so it makes no types.
template <typename Class>
static bool standsFor(Type type, ElementType element) {
  auto found = dyn_cast<Class>(type);
  if constexpr (std::is_same_v<Class, IntegerType>)
    return found && found.getWidth() == widthOf(element) &&
           found.getSignedness() == signednessOf(element);
  else
    return found != nullptr;
}

Type fromElementType(MLIRContext *context, ElementType element) {
#define DTF_PLAIN_TYPE(Name, number, name, Kind, tensorFlow, Cpp, Mlir, ...)                       \
  if (element == ElementType::Name)                                                                \
    return typeFor<Mlir>(context, element);
#define DTF_OTHER_TYPE(...)
#include "dtf/Support/ElementTypes.def"
  return element == ElementType::String ? StringType::get(context) : Type();
}

ElementType toElementType(Type element) {
#define DTF_PLAIN_TYPE(Name, number, name, Kind, tensorFlow, Cpp, Mlir, ...)                       \
  if (standsFor<Mlir>(element, ElementType::Name))                                                 \
    return ElementType::Name;
#define DTF_OTHER_TYPE(...)
#include "dtf/Support/ElementTypes.def"
  if (isa<StringType>(element))
    return ElementType::String;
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
  return static_cast<int64_t>(byteSizeOf(tensor.element, checkedProduct(tensor.dims).value_or(0)));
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
