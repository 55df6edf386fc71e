#include "Constant.h"

#include "dtf/Formats/TensorEncoding.h"

namespace dtf {

Result<std::shared_ptr<Constant>> loadConstant(const proto::Constant &encoded,
                                               const LoadTarget &target) {
  DTF_ASSIGN(Tensor value, decodeConstant(encoded));
  auto constant = std::make_shared<Constant>(value.tensorType(), Packing());
  constant->set(std::move(value));
  return constant;
}

Result<std::shared_ptr<Constant>> constantOf(const KernelSetup &setup) {
  auto index = static_cast<size_t>(setup.integer("index"));
  if (index >= setup.constants.size())
    return Status(StatusCode::DataLoss, "the program lacks constant ", index);
  return setup.constants[index];
}

} // namespace dtf
