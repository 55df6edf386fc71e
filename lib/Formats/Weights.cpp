#include "dtf/Formats/Weights.h"

#include "dtf/Formats/NumPy.h"
#include "dtf/Formats/TensorConversion.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/Hash.h"

namespace dtf {

static std::string digestOf(const Tensor &value) {
  constexpr size_t digits = 24;
  return toHex(sha256(value.tensorType().str() + sha256(value.bytes()))).substr(0, digits);
}

Result<WeightArchive> WeightArchive::read(const std::string &path) {
  DTF_ASSIGN(std::string bytes, readFile(path));
  DTF_ASSIGN(std::vector<NamedTensor> all, decodeNpz(bytes).within(path));
  WeightArchive archive;
  for (const auto &[name, value] : all)
    archive.arrays[name] = value;
  return archive;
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

Result<Tensor> WeightArchive::find(const std::string &name, const TensorType &type) const {
  auto found = arrays.find(name);
  if (found == arrays.end())
    return Status(StatusCode::NotFound, "there is no array '", name,
                  "'; it belongs to another program");
  // NumPy has no bf16, so those come as f32.
  Result<Tensor> value = convertElements(found->second, type.element);
  if (!value.ok() || value->shape() != type.dims || digestOf(*value) != name)
    return Status(StatusCode::DataLoss, "array '", name, "' is not the ", type.str(),
                  " that was stored");
  return value;
}

} // namespace dtf
