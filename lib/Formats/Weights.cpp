#include "dtf/Formats/Weights.h"

#include "dtf/Formats/TensorConversion.h"
#include "dtf/Support/Hash.h"

namespace dtf {

static std::string digestOf(const Tensor &value) {
  constexpr size_t digits = 24;
  return toHex(sha256(value.tensorType().str() + sha256(value.bytes()))).substr(0, digits);
}

Result<std::string> WeightArchive::encode() const {
  std::vector<NamedTensor> all;
  all.reserve(arrays.size());
  for (const auto &[name, value] : arrays)
    all.push_back({name, value});
  return encodeNpz(all);
}

std::string WeightArchive::add(const Tensor &value) {
  return arrays.try_emplace(digestOf(value), value).first->first;
}

Result<NpzFile::Array> readWeights(const NpzFile &archive, const std::string &name,
                                   const TensorType &type) {
  Result<NpzFile::Array> found = archive.read(name);
  if (found.status().code() == StatusCode::NotFound)
    return Status(StatusCode::NotFound, found.status().message(),
                  "; it belongs to another program");
  DTF_TRY(found.status());
  // NumPy has no bf16, so those come as f32.
  Result<Tensor> value = convertElements(found->value, type.element);
  if (!value.ok() || value->shape() != type.dims || digestOf(*value) != name)
    return Status(StatusCode::DataLoss, "array '", name, "' is not the ", type.str(),
                  " that was stored");
  return NpzFile::Array{std::move(*value), found->end};
}

} // namespace dtf
