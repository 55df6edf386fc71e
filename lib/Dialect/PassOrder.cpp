// Each stage has a search for an op which shows that the stage is missing. A search may overlook
// one, but must never find one in what the stage's pass, or a later one, has made.

#include "dtf/Dialect/PassOrder.h"
#include "dtf/Dialect/Datasets.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Fusion.h"
#include "dtf/Dialect/Gpu/Roles.h"
#include "dtf/Dialect/Tensors.h"

#include <set>

using namespace mlir;

namespace dtf {

using Test = function_ref<bool(Operation *)>;

static Operation *findScheduled(func::FuncOp function, Test test) {
  Operation *found = nullptr;
  forEachExecutedOp(function.front(), [&](Operation *op) {
    if (!found && test(op))
      found = op;
  });
  return found;
}

template <typename... Ops>
static Operation *findAny(func::FuncOp function) {
  return findScheduled(function, llvm::IsaPred<Ops...>);
}

/// By name, since the dialects of kernels are not this library's to know.
static Operation *findInKernel(func::FuncOp kernel, StringRef name, Test test = nullptr) {
  Operation *found = nullptr;
  kernel.walk([&](Operation *op) {
    if (!found && op->getName().getStringRef() == name && (!test || test(op)))
      found = op;
  });
  return found;
}

static bool isOfDialect(Operation *op) { return isa_and_present<DtfDialect>(op->getDialect()); }

static bool isUnpartitionedEntry(func::FuncOp function) {
  return function.isPublic() && !deviceOf(function);
}

/// The inliner leaves recursive calls, but none to a function that holds only the dialect's ops.
static Operation *findCall(func::FuncOp function) {
  return findScheduled(function, [](Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    if (!call || call.getNoInline())
      return false;
    auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(op, call.getCalleeAttr());
    return callee && callee.getBody().hasOneBlock() && !callee.getNoInline() &&
           !findScheduled(callee, std::not_fn(isOfDialect));
  });
}

static Operation *findScope(func::FuncOp function) {
  return function->hasAttr(kCallerAttr) ? nullptr : findAny<ScopeOp>(function);
}

/// An op on a resource that an earlier op of its block writes, and that waits for nothing.
static Operation *findUnordered(func::FuncOp function) {
  if (deviceOf(function) || !function.getOps<OriginOp>().empty())
    return nullptr;
  std::set<std::pair<Block *, std::string>> written;
  return findScheduled(function, [&](Operation *op) {
    auto ordered = dyn_cast<OrderedOpInterface>(op);
    if (!ordered)
      return false;
    for (Value operand : op->getOperands()) {
      auto resource = operand.getDefiningOp<ResourceOpInterface>();
      if (!resource)
        continue;
      std::pair key(op->getBlock(), resourceKey(resource));
      if (ordered.getAfterMutable().empty() && written.contains(key))
        return true;
      if (hasEffect<MemoryEffects::Write>(op))
        written.insert(key);
    }
    return false;
  });
}

static Operation *findUnplaced(func::FuncOp function) {
  return isUnpartitionedEntry(function) && !function->hasAttr(kCallerAttr) ? function : nullptr;
}

static Operation *findCrossing(func::FuncOp function) {
  if (!isUnpartitionedEntry(function))
    return nullptr;
  auto caller = function->getAttrOfType<DeviceAttr>(kCallerAttr);
  for (Operation &op : function.front()) {
    DeviceAttr device = isa<func::ReturnOp>(op) ? caller : deviceOf(&op);
    auto isForeign = [&](Value input) {
      return (input.getDefiningOp() ? deviceOf(input.getDefiningOp()) : caller) != device;
    };
    if (!isa<OriginOp>(op) && (!device || llvm::any_of(inputsOf(&op), isForeign)))
      return &op;
  }
  return nullptr;
}

static Operation *findUnpartitioned(func::FuncOp function) {
  return isUnpartitionedEntry(function) ? function : nullptr;
}

static Operation *findOwnDevice(func::FuncOp function) {
  if (!isUnpartitionedEntry(function))
    return nullptr;
  return findScheduled(function, [](Operation *op) { return static_cast<bool>(deviceOf(op)); });
}

static Operation *findCompound(func::FuncOp function) {
  return findScheduled(function, [](Operation *op) {
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return reduce.getReduction() == Reduction::Mean;
    // A GPU has kernels for these two.
    if (isa<SoftmaxOp, LogSoftmaxOp>(op))
      return !gpu::isForGpu(op);
    return isa<CrossEntropyOp, ArgMaxOp, ArgMinOp, AssignAddOp, AssignSubOp>(op);
  });
}

static Operation *findUnfused(func::FuncOp function) {
  return findScheduled(function, [](Operation *op) {
    return isa<ReduceOp>(op) || (op->hasTrait<Elementwise>() &&
                                 isPlain(toTensorType(op->getResult(0).getType()).element));
  });
}

/// Floats are never shape arithmetic, which stays on the host.
static Operation *findKernelOnHost(func::FuncOp function) {
  if (!gpu::isForGpu(function))
    return nullptr;
  return findScheduled(function, [](Operation *op) {
    return !gpu::offloadOf(op) && gpu::roleOf(op) == gpu::Role::Kernel && op->getNumResults() > 0 &&
           isa<FloatType>(getElementTypeOrSelf(op->getResult(0)));
  });
}

static Operation *findLaunchWithoutSettings(func::FuncOp function) {
  if (!gpu::isForGpu(function))
    return nullptr;
  return findScheduled(function, [](Operation *op) {
    return isa<LaunchOp>(op) && gpu::offloadOf(op) && gpu::offloadOf(op).empty();
  });
}

static Operation *findOfDialect(func::FuncOp function) {
  return findScheduled(function, isOfDialect);
}

static Operation *findLoopNest(func::FuncOp kernel) {
  return findInKernel(kernel, "linalg.generic");
}

static Operation *findExponential(func::FuncOp kernel) {
  return findInKernel(kernel, "math.exp",
                      [](Operation *op) { return getElementTypeOrSelf(op->getResult(0)).isF32(); });
}

static Operation *findFunction(func::FuncOp kernel) { return kernel; }

namespace {

struct Search {
  Operation *(*find)(func::FuncOp);
  /// What is wrong with the op that it finds, and the pass that mends that.
  const char *fault, *pass;
};

} // namespace

static Search searchFor(Stage stage) {
  switch (stage) {
  case Stage::Inlined:
    return {findCall, "is not inlined", "inline"};
  case Stage::Flattened:
    return {findScope, "is not flattened", "dtf-flatten-scopes"};
  case Stage::Differentiated:
    return {findAny<GradientsOp, MinimizeOp>, "is not expanded", "dtf-differentiate"};
  case Stage::Ordered:
    return {findUnordered, "does not wait for the write before it", "dtf-order-effects"};
  case Stage::Placed:
    return {findUnplaced, "is not placed", "dtf-place"};
  case Stage::Transferred:
    return {findCrossing, "does not keep to one device", "dtf-insert-send-recv"};
  case Stage::Partitioned:
    return {findUnpartitioned, "is not partitioned", "dtf-partition"};
  case Stage::OnOneDevice:
    return {findOwnDevice, "has a device of its own", "dtf-partition"};
  case Stage::Decomposed:
    return {findCompound, "is not decomposed", "dtf-decompose"};
  case Stage::Fused:
    return {findUnfused, "is not fused", "dtf-fuse"};
  case Stage::Offloaded:
    return {findKernelOnHost, "is not offloaded", "dtf-offload"};
  case Stage::Launched:
    return {findAny<FusionOp, UpdateOp>, "has no kernel", "dtf-convert-to-linalg"};
  case Stage::GpuLaunched:
    return {findLaunchWithoutSettings, "has no kernel for the GPU", "dtf-convert-to-gpu"};
  case Stage::InKernels:
    return {findOfDialect, "is outside the nested module of kernels", "dtf-convert-to-linalg"};
  case Stage::Vectorized:
    return {findLoopNest, "is not vectorised", "dtf-tile-and-vectorize"};
  case Stage::MathExpanded:
    return {findExponential, "is not expanded", "dtf-expand-math"};
  case Stage::InLlvm:
    return {findFunction, "is not in the LLVM dialect", "convert-func-to-llvm"};
  }
  llvm_unreachable("every stage has a search");
}

static StringRef pipelineOf(Stage stage) {
  return stage <= Stage::OnOneDevice   ? "dtf-partition-pipeline"
         : stage <= Stage::GpuLaunched ? "dtf-lowering-pipeline"
                                       : "dtf-kernel-pipeline";
}

LogicalResult checkOrder(StringRef pass, Operation *root, std::initializer_list<Stage> needs) {
  SmallVector<func::FuncOp> functions;
  if (auto function = dyn_cast<func::FuncOp>(root))
    functions.push_back(function);
  else
    llvm::append_range(functions, cast<ModuleOp>(root).getOps<func::FuncOp>());
  for (Stage stage : needs) {
    Search search = searchFor(stage);
    for (func::FuncOp function : functions) {
      Operation *op = function.isExternal() ? nullptr : search.find(function);
      if (!op)
        continue;
      InFlightDiagnostic error = emitError(op->getLoc());
      error << pass << " needs " << search.pass << " first: '"
            << (op == function ? function.getName() : op->getName().getStringRef()) << "' "
            << search.fault;
      error.attachNote() << pipelineOf(stage) << " runs the passes in order";
      return error;
    }
  }
  return success();
}

} // namespace dtf
