#ifndef DTF_SUPPORT_TENSORNAMES_H
#define DTF_SUPPORT_TENSORNAMES_H

#include <optional>
#include <string>
#include <unordered_map>

namespace dtf {

/// `x` for both `x` and `x:0`.
inline std::string canonicalTensorName(std::string_view name) {
  return std::string(name.substr(0, name.size() - (name.ends_with(":0") ? 2 : 0)));
}

/// Finds names of tensors in constant time.
class TensorNames {
public:
  TensorNames() = default;
  explicit TensorNames(const auto &names) {
    for (const std::string &name : names)
      add(name);
  }

  void add(std::string_view name) { positions.try_emplace(canonicalTensorName(name), count++); }

  /// The position of the first that means the same tensor.
  std::optional<size_t> find(std::string_view name) const {
    auto found = positions.find(canonicalTensorName(name));
    return found == positions.end() ? std::nullopt : std::optional(found->second);
  }

private:
  std::unordered_map<std::string, size_t> positions;
  size_t count = 0;
};

} // namespace dtf

#endif // DTF_SUPPORT_TENSORNAMES_H
