#include "Constant.h"

#include "Panels.h"
#include "ParameterStore.h"

#include "dtf/Formats/TensorEncoding.h"

namespace dtf {

static Status checkSize(const TensorType &type, uint64_t bytes) {
  int64_t count = checkedProduct(type.dims).value_or(0);
  if (count == 0 || !isPlain(type.element) || count * sizeOf(type.element) != bytes)
    return Status(StatusCode::DataLoss, "the program is damaged: ", bytes,
                  " bytes of weights are no ", type.str());
  return {};
}

Result<std::shared_ptr<Constant>> loadConstant(const proto::Constant &encoded,
                                               const LoadTarget &target) {
  DTF_ASSIGN(TensorType type, decodeType(encoded.type()));
  DTF_ASSIGN(Packing packing, packingFor(encoded.packed_for(), type, target.instructionSet));
  if (encoded.has_parameter()) {
    DTF_TRY(checkSize(type, encoded.parameter().size()));
    if (!target.parameters)
      return Status(StatusCode::FailedPrecondition, "only a task can load parameters");
    return target.parameters->find(encoded.parameter().hash(), type, packing);
  }
  const std::string &data = encoded.data();
  if (!target.parameters || !isPlain(type.element) || data.size() < kMinParameterBytes) {
    DTF_ASSIGN(Tensor value, decodeConstant(encoded));
    auto constant = std::make_shared<Constant>(type, Packing());
    constant->set(std::move(value));
    return constant;
  }
  DTF_TRY(checkSize(type, data.size()));
  std::shared_ptr<Constant> shared = target.parameters->find(ContentHash::of(data), type, packing);
  if (!shared->hasValue()) {
    DTF_ASSIGN(Tensor value, Tensor::allocateLasting(type.element, type.dims, packing));
    storeElements(value, 0, data);
    shared->set(std::move(value));
  }
  return shared;
}

Result<std::shared_ptr<Constant>> constantOf(const KernelSetup &setup, size_t index) {
  if (index >= setup.constants.size())
    return Status(StatusCode::DataLoss, "the program lacks constant ", index);
  return setup.constants[index];
}

} // namespace dtf
