#include "dtf/Dialect/Parameters.h"

#include <filesystem>

using namespace mlir;

namespace dtf {

LogicalResult ParameterAttr::verify(function_ref<InFlightDiagnostic()> emitError, ShapedType type,
                                    StringAttr, uint64_t offset, uint64_t size, StringRef hash,
                                    uint64_t start, uint64_t runs, uint64_t stride) {
  ElementType element = toTensorType(type).element;
  if (!(isInteger(element) || isFloat(element)) || !type.hasStaticShape() || !knownBytesOf(type))
    return emitError() << "a parameter has one or more numbers in a static shape, unlike " << type;
  if (!ContentHash::isDigest(hash))
    return emitError() << "a parameter's hash has 32 hexadecimal digits, unlike '" << hash << "'";
  uint64_t bytes = knownBytesOf(type);
  if (runs == 0 || bytes % runs != 0 || (runs > 1 && stride < bytes / runs))
    return emitError() << "the " << bytes << " bytes of " << type << " are not " << runs
                       << " runs that are " << stride << " apart";
  uint64_t end =
      llvm::SaturatingMultiplyAdd(runs - 1, stride, llvm::SaturatingAdd(start, bytes / runs));
  if (end > size || llvm::SaturatingAdd(offset, size) > INT64_MAX)
    return emitError() << type << " does not fit in the " << size << " bytes at " << offset;
  return success();
}

Result<ParameterAttr> parameterIn(const InputFile &file, uint64_t offset, RankedTensorType type) {
  uint64_t size = knownBytesOf(type);
  DTF_ASSIGN(std::string hash, hashOfRange(file, offset, size));
  // Tasks have other working folders.
  auto path = StringAttr::get(type.getContext(), std::filesystem::absolute(file.path()).string());
  return ParameterAttr::get(type.getContext(), type, path, offset, size, hash, 0, 1, 0);
}

ParameterAttr parameterOf(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? dyn_cast<ParameterAttr>(constant.getValue()) : ParameterAttr();
}

static ParameterAttr viewOf(ParameterAttr whole, RankedTensorType type, uint64_t start,
                            uint64_t runs, uint64_t stride) {
  return ParameterAttr::get(whole.getContext(), type, whole.getFile(), whole.getOffset(),
                            whole.getSize(), whole.getHash(), start, runs, runs > 1 ? stride : 0);
}

ParameterAttr reshaped(ParameterAttr parameter, RankedTensorType type) {
  return viewOf(parameter, type, parameter.getStart(), parameter.getRuns(), parameter.getStride());
}

ParameterAttr sliced(ParameterAttr parameter, int64_t axis, int64_t start, RankedTensorType type) {
  if (type == parameter.getType())
    return parameter;
  uint64_t runs = llvm::product_of(type.getShape().take_front(axis));
  if ((parameter.getRuns() > 1 && parameter.getRuns() != runs) || type.getNumElements() == 0)
    return {};
  uint64_t length = knownBytesOf(parameter.getType()) / runs;
  uint64_t skipped = length / parameter.getType().getDimSize(axis) * start;
  return viewOf(parameter, type, parameter.getStart() + skipped, runs,
                parameter.getRuns() > 1 ? parameter.getStride() : length);
}

Result<StoredBytes> storedBytesOf(ParameterAttr parameter) {
  StoredBytes whole{parameter.getFile().str(), parameter.getOffset(), parameter.getSize(),
                    parameter.getHash().str()};
  StoredBytes own{whole.path,
                  whole.offset + parameter.getStart(),
                  static_cast<uint64_t>(knownBytesOf(parameter.getType())),
                  "",
                  parameter.getRuns(),
                  parameter.getStride()};
  if (own.size == whole.size)
    return whole;
  // The slice is hashed in the same reading that checks the whole.
  ContentHash hash;
  uint64_t length = own.size / own.runs, position = 0, run = 0;
  DTF_TRY(whole.read([&](std::string_view chunk) {
    uint64_t end = position + chunk.size();
    for (; run < own.runs; ++run) {
      uint64_t first = parameter.getStart() + (run * own.stride);
      if (first >= end)
        break;
      uint64_t from = std::max(first, position);
      hash.add(chunk.substr(from - position, first + length - from));
      if (first + length > end)
        break;
    }
    position = end;
    return Status();
  }));
  own.hash = hash.digest();
  return own;
}

Result<Tensor> readElements(ElementsAttr value) {
  auto parameter = dyn_cast<ParameterAttr>(value);
  if (!parameter)
    return toTensor(cast<DenseElementsAttr>(value));
  DTF_ASSIGN(StoredBytes stored, storedBytesOf(parameter));
  TensorType type = toTensorType(parameter.getType());
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(type.element, type.dims));
  DTF_TRY(stored.read(tensor.data()));
  return tensor;
}

} // namespace dtf
