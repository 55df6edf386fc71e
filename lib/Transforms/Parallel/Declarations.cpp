#include "Declarations.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"
#include "dtf/Support/StoredBytes.h"
#include "dtf/Support/Training.h"
#include "dtf/Transforms/Parallel/Options.h"

using namespace mlir;

namespace dtf::parallel {

Declarations findDeclarations(ModuleOp module, bool hasServers) {
  Declarations all;
  auto note = [&](StringRef key, Type type, Operation *op) -> Declaration & {
    Declaration &declaration = all[key.str()];
    declaration.type = cast<VariableType>(type).getHeld();
    DeviceName request = deviceOf(op) ? deviceOf(op).getName() : DeviceName();
    declaration.isLocal |= hasServers && request.job.value_or("ps") != "ps";
    declaration.isPinned |= request.task.has_value();
    return declaration;
  };
  module.walk([&](Operation *op) {
    if (auto variable = dyn_cast<VariableOp>(op))
      note(resourceKey(variable), variable.getType(), op);
    auto node = dyn_cast<NodeOp>(op);
    // One without bytes is never given a value.
    if (node && node.getSharedAs() && node.getResource() != 0 &&
        isa_and_present<VariableType>(node.getDeclares().value_or(Type()))) {
      Declaration &declaration = note(*node.getSharedAs(), *node.getDeclares(), op);
      declaration.savedAs = node.getSavedAsAttr();
      declaration.isPart |= node.getSavedPart().has_value();
    }
  });
  for (auto &[key, each] : all) {
    for (const std::string &scope : scopesOf(key)) {
      if (auto owner = all.find(scope); owner != all.end()) {
        each.isLocal |= owner->second.isLocal;
        each.isPinned |= owner->second.isPinned;
      }
    }
  }
  return all;
}

SmallVector<ConstantOp> findConstantWeights(func::FuncOp entry) {
  SmallVector<ConstantOp> all;
  forEachScheduledOp(entry.front(), [&](Operation *op) {
    auto constant = dyn_cast<ConstantOp>(op);
    if (!constant || constant.getValue().isSplat() || constant.getValue().empty())
      return;
    ElementType element = toTensorType(constant.getType()).element;
    if (isFloat(element) ||
        (isInteger(element) &&
         std::cmp_greater_equal(knownBytesOf(constant.getType()), kMinParameterBytes)))
      all.push_back(constant);
  });
  return all;
}

std::vector<DeviceName> workersDevices(const Cluster &cluster, int assumedGpus) {
  std::vector<TaskSpec> workers = cluster.tasks();
  std::erase_if(workers, [](const TaskSpec &task) { return task.id.job == "ps"; });
  auto gpusOf = [&](const TaskSpec &task) { return task.gpus > 0 ? task.gpus : assumedGpus; };
  bool usesGpus = llvm::all_of(workers, [&](const TaskSpec &task) { return gpusOf(task) > 0; });
  std::vector<DeviceName> devices;
  for (const TaskSpec &task : workers)
    for (int index = 0; index < (usesGpus ? gpusOf(task) : task.cpus); ++index)
      devices.push_back(DeviceName::of(task.id, usesGpus ? "GPU" : "CPU", index));
  return devices;
}

static double capOf(const TaskSpec &task) {
  return task.memory > 0 ? static_cast<double>(task.memory) : HUGE_VAL;
}

Room::Room(const Cluster &cluster, const Declarations &declarations, ModuleOp module)
    : largestCap(capOf(std::ranges::max(cluster.tasks(), {}, capOf))) {
  for (const TaskSpec &task : cluster.tasks())
    if (capOf(task) >= largestCap / 2)
      devices.push_back(DeviceName::of(task.id, "CPU", 0));
  for (const Declaration &each : llvm::make_second_range(declarations))
    variableBytes += static_cast<double>(knownBytesOf(each.type));
  // Those of an initializer become variables, or go.
  DenseSet<Attribute> counted;
  for (func::FuncOp entry : entriesOf(module))
    for (ConstantOp constant : findConstantWeights(entry))
      if (!isHelperEntry(entry.getName()) && counted.insert(constant.getValue()).second)
        constantBytes += static_cast<double>(knownBytesOf(constant.getType()));
}

bool Room::isCrowded(RankedTensorType weights, double allBytes) const {
  // A variable in training has its gradient and two slots beside it.
  constexpr double copies = 4, usableShare = 0.9;
  auto bytes = static_cast<double>(knownBytesOf(weights));
  return copies * bytes > usableShare * largestCap && allBytes > usableShare * largestCap;
}

bool Room::isCrowdedBy(const Declaration &variable) const {
  return isCrowded(variable.type, variableBytes + static_cast<double>(knownBytesOf(variable.type)));
}

bool Room::isCrowdedBy(ConstantOp constant) const {
  return isCrowded(constant.getType(), variableBytes + constantBytes);
}

} // namespace dtf::parallel
