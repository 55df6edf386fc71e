#include "Stage.h"

namespace dtf::data {

/// Stands for a setting that is one of the instruction's first inputs.
static constexpr int64_t kGivenAsInput = INT64_MIN;

Result<DatasetPointer> StageMaker::make(const Call &call) const {
  StageInputs inputs{settings, {}, code};
  size_t next = 0;
  for (int64_t &setting : inputs.settings)
    if (setting == kGivenAsInput)
      setting = call.input(next++).integerAt(0);
  for (; next < call.numInputs(); ++next) {
    DTF_ASSIGN(inputs.operands.emplace_back(), retain(call.input(next)));
  }
  DTF_ASSIGN(Opener open, describe(inputs));
  return std::make_shared<const Dataset>(Dataset{info, std::move(open)});
}

Result<KernelPointer> StageMaker::intoKernel(const KernelSetup &setup, size_t numOperands,
                                             size_t numSettings) && {
  if (settings.size() != numSettings || setup.instruction.outputs.size() != 1 ||
      setup.instruction.inputs.size() < numOperands + std::ranges::count(settings, kGivenAsInput))
    return Status(StatusCode::DataLoss, "the program is damaged");
  return makeKernel(Effort::Constant, [maker = std::move(*this)](const Call &call) -> Status {
    DTF_ASSIGN(DatasetPointer dataset, maker.make(call));
    DTF_ASSIGN(call.output(0), handleTo(dataset));
    return {};
  });
}

Status checkSetting(std::string_view name, int64_t value, int64_t least) {
  return value >= least ? Status()
                        : invalidArgument(name, " must be at least ", least, ", but is ", value);
}

} // namespace dtf::data
