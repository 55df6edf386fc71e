#include "Syntax.h"

#include "llvm/Support/GlobPattern.h"

using namespace mlir;

namespace dtf {

DeviceName DeviceAttr::getName() const { return *DeviceName::parse(getText()); }

Attribute DeviceAttr::parse(AsmParser &parser, Type) {
  DeviceAttr device;
  if (parser.parseLess() || parseDevice(parser, device) || parser.parseGreater())
    return {};
  return device;
}

void DeviceAttr::print(AsmPrinter &printer) const { printer << "<\"" << getText() << "\">"; }

LogicalResult TaskAttr::verify(function_ref<InFlightDiagnostic()> emitError, StringRef id, int cpus,
                               int gpus, int) {
  if (Result<TaskId> parsed = TaskId::parse(id); !parsed.ok())
    return emitError() << parsed.status().message();
  if (cpus < 1 || gpus < 0)
    return emitError() << "task " << id << " cannot have " << cpus << " CPUs and " << gpus
                       << " GPUs";
  return success();
}

static Result<Cluster> toCluster(ArrayRef<TaskAttr> tasks) {
  Cluster cluster;
  for (TaskAttr task : tasks)
    DTF_TRY(cluster.addTask(
        {*TaskId::parse(task.getId()), "", task.getCpus(), task.getGpus(), task.getDefaultGpu()}));
  return cluster;
}

LogicalResult ClusterAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                  ArrayRef<TaskAttr> tasks) {
  if (Result<Cluster> cluster = toCluster(tasks); !cluster.ok())
    return emitError() << cluster.status().message();
  return success();
}

ClusterAttr ClusterAttr::of(MLIRContext *context, const Cluster &cluster) {
  return get(context, llvm::map_to_vector(cluster.tasks(), [&](const TaskSpec &task) {
               return TaskAttr::get(context, task.id.key(), task.cpus, task.gpus, task.defaultGpu);
             }));
}

Cluster ClusterAttr::getCluster() const { return *toCluster(getTasks()); }

LogicalResult RuleAttr::verify(function_ref<InFlightDiagnostic()> emitError, DeviceAttr,
                               StringAttr kind, StringAttr name) {
  for (StringAttr glob : {kind, name})
    if (glob && errorToBool(llvm::GlobPattern::create(glob, /*MaxSubPatterns=*/64).takeError()))
      return emitError() << glob << " is not a valid glob";
  return success();
}

Attribute WindowAttr::parse(AsmParser &parser, Type) {
  WindowAttr window;
  if (parser.parseLess() || parseWindow(parser, window) || parser.parseGreater())
    return {};
  return window;
}

void WindowAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printWindow(printer, nullptr, *this);
  printer << '>';
}

LogicalResult WindowAttr::verify(function_ref<InFlightDiagnostic()> emitError, Window window) {
  if (Status status = window.check(); !status.ok())
    return emitError() << status.message();
  return success();
}

} // namespace dtf
