#include "AnyCaller.h"

#include "dtf/Dialect/Annotations.h"

using namespace mlir;

namespace dtf {

static bool namesTasks(ModuleOp source, const PlacementOptions &options) {
  WalkResult walk = source.walk([&](Operation *op) {
    DeviceName request = deviceOf(op) ? deviceOf(op).getName() : DeviceName();
    return request.job || request.task ? WalkResult::interrupt() : WalkResult::advance();
  });
  return (walk.wasInterrupted() && !options.clearDevices) || !options.remaps.empty() ||
         !options.rules.empty() || source->hasAttr(kRulesAttr) || options.deviceFunction;
}

void markEntriesForAnyCaller(ModuleOp source, const PlacementOptions &options,
                             proto::Bundle &bundle) {
  // The index has become a constant.
  if (source.walk([](TaskIndexOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return;
  bool isNamed = namesTasks(source, options);
  std::string alone = Cluster::local().defaultCaller().key();
  for (proto::Entry &entry : *bundle.mutable_entries()) {
    auto isBeside = [&](const auto &part) { return part.task() == entry.caller(); };
    // The planner gives state one home for all callers.
    bool isTied = isNamed || (options.objective != Objective::None && !entry.state().empty());
    entry.set_runs_anywhere((!isTied || entry.caller() == alone) && entry.quorum() == 0 &&
                            llvm::all_of(entry.tasks(), isBeside) &&
                            llvm::all_of(entry.state(), isBeside));
  }
}

} // namespace dtf
