// The tensors that `dtf.parse_example` can make of a feature.

#ifndef DTF_SUPPORT_FEATUREFORM_H
#define DTF_SUPPORT_FEATUREFORM_H

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace dtf {

struct FeatureForm {
  enum class Layout : uint8_t { Dense, Padded, Sparse, Ragged };

  /// Null if there is none.
  static constexpr const FeatureForm *named(std::string_view name);

  bool takesDefault() const { return !isList && layout <= Layout::Padded; }
  /// Which of its results holds the values.
  unsigned valuesIndex() const { return layout == Layout::Sparse ? 1 : 0; }

  /// Bundles store it.
  std::string_view name;
  Layout layout;
  /// It is one of a `SequenceExample`'s feature lists.
  bool isList;
  unsigned numResults;
};

inline constexpr auto kFeatureForms = std::to_array<FeatureForm>({
    {"dense", FeatureForm::Layout::Dense, false, 1},
    {"padded", FeatureForm::Layout::Padded, false, 1},
    {"sparse", FeatureForm::Layout::Sparse, false, 3},
    {"ragged", FeatureForm::Layout::Ragged, false, 2},
    {"dense_list", FeatureForm::Layout::Dense, true, 2},
    {"padded_list", FeatureForm::Layout::Padded, true, 2},
    {"sparse_list", FeatureForm::Layout::Sparse, true, 3},
    {"ragged_list", FeatureForm::Layout::Ragged, true, 3},
});

constexpr const FeatureForm *FeatureForm::named(std::string_view name) {
  const auto *found = std::ranges::find(kFeatureForms, name, &FeatureForm::name);
  return found == kFeatureForms.end() ? nullptr : found;
}

} // namespace dtf

#endif // DTF_SUPPORT_FEATUREFORM_H
