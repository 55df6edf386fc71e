#include "Homes.h"

#include "dtf/Transforms/StepGraph.h"

using namespace mlir;

namespace dtf {

std::optional<PrunePassOptions> planToPrecede(ModuleOp module, const PrunePassOptions &first,
                                              const std::optional<TaskId> &caller,
                                              const PlacementOptions &options) {
  if (options.objective == Objective::None ||
      !module.walk([](VariableOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return std::nullopt;
  std::string leading = leadingEntryOf(entriesOf(module)).getName().str();
  bool isUsualCaller = !caller || !options.cluster || caller == options.cluster->defaultCaller();
  if (isUsualCaller && first.entry == leading && first.fetches.empty() && first.targets.empty())
    return std::nullopt;
  return PrunePassOptions{leading};
}

void noteHomes(ModuleOp module, PlacementOptions &options) {
  if (options.objective != Objective::None)
    module.walk([&](NodeOp node) {
      if (isSavedState(node))
        options.homes.try_emplace(node.getSharedAs()->str(), deviceOf(node).getName().taskId());
    });
}

} // namespace dtf
