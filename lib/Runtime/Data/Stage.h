// What the kernels of stages share. Such a kernel only describes a dataset.

#ifndef DTF_RUNTIME_DATA_STAGE_H
#define DTF_RUNTIME_DATA_STAGE_H

#include "../Kernels/Kernels.h"
#include "Function.h"

namespace dtf::data {

/// The inputs of one call of a stage's instruction.
struct StageInputs {
  DatasetPointer dataset(size_t index = 0) const { return datasetBehind(operands[index]); }
  Element operandsFrom(size_t first) const { return {operands.begin() + first, operands.end()}; }
  /// Block `index` of an op that has `numOperands` of its own, beside its settings.
  Function function(size_t index, size_t numOperands) const {
    return {code[index], operandsFrom(numOperands)};
  }

  Shape settings;
  /// The other operands, and then what the functions capture.
  Element operands;
  std::span<const std::shared_ptr<FunctionCode>> code;
};

/// What an instruction knows of its stage when it is loaded.
class StageMaker {
public:
  using Describe = std::function<Result<Opener>(const StageInputs &)>;

  template <typename Attributes>
  StageMaker(const KernelSetup &setup, const Attributes &attributes, Describe describe)
      : info(std::make_shared<StageInfo>(StageInfo{
            setup.node, strCat(Attributes::kName, " of ", attributes.type), attributes.shape})),
        code(FunctionCode::takeFrom(setup)), describe(std::move(describe)) {
    if constexpr (requires { attributes.settings; })
      settings = attributes.settings;
  }

  Result<DatasetPointer> make(const Call &call) const;
  /// Fails unless the instruction has at least so many operands, and exactly so many settings.
  Result<KernelPointer> intoKernel(const KernelSetup &setup, size_t numOperands,
                                   size_t numSettings = 0) &&;

private:
  std::shared_ptr<const StageInfo> info;
  std::vector<std::shared_ptr<FunctionCode>> code;
  Describe describe;
  Shape settings;
};

/// A setting of -1 leaves the choice to the runtime.
constexpr int64_t kAutomatic = -1;

/// Fails unless the setting is at least `least`.
Status checkSetting(std::string_view name, int64_t value, int64_t least);

// Datasets that other stages are built from.

Opener openerOfElements(std::shared_ptr<const Buffered<Element>> elements);
Opener openerOfPrefetch(const DatasetPointer &input, int64_t count);
/// The elements of the dataset that a function without arguments gives.
Opener openerOfDeferred(Function function);

} // namespace dtf::data

#endif // DTF_RUNTIME_DATA_STAGE_H
