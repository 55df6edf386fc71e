#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"

#include "dtf/Dialect/Gpu/Roles.h"
#include "dtf/Transforms/Gpu/Passes.h"

using namespace mlir;

namespace dtf::gpu {

#define GEN_PASS_DEF_OFFLOADPASS
#include "dtf/Transforms/Gpu/Passes.h.inc"

namespace {

/// Whether it could be a shape, an index or a predicate.
bool isSmall(Value value) {
  constexpr int64_t maxElements = 16;
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && isa<IntegerType>(type.getElementType()) && type.hasStaticShape() &&
         type.getNumElements() <= maxElements;
}

bool onlyIndexesLists(Value value) {
  return isa<IntegerType>(getElementTypeOrSelf(value)) && !value.use_empty() &&
         llvm::all_of(value.getUsers(), [](Operation *user) {
           return isa<GatherOp, ScatterOp, StoreOp>(user) && roleOf(user) == Role::Carrier;
         });
}

/// Starts from the hope that all small values are the host's, and withdraws it until nothing
/// changes. That is what keeps a loop's counter on the host.
class Offloader {
public:
  size_t run(Block &body) {
    while (std::exchange(hasChanged, false))
      forEachScheduledOp(body, [&](Operation *op) { visit(op); });
    return count;
  }

private:
  bool isOnHost(Value value) const {
    return isToken(value) || (isSmall(value) && !onGpu.contains(value));
  }

  /// `target` is wherever one of `sources` is.
  void flow(ValueRange sources, Value target) {
    if (!llvm::all_of(sources, [&](Value source) { return isOnHost(source); }))
      hasChanged |= onGpu.insert(target).second;
  }

  bool isShapeArithmetic(Operation *op) const {
    auto hasIt = [&](Value value) { return isOnHost(value); };
    if (auto assertion = dyn_cast<AssertOp>(op))
      return hasIt(assertion.getCondition());
    return !isa<SendOp>(op) && llvm::all_of(inputsOf(op), hasIt) &&
           llvm::all_of(op->getResults(), [](Value result) {
             return isToken(result) || isSmall(result) || onlyIndexesLists(result);
           });
  }

  void visit(Operation *op) {
    Role role = roleOf(op);
    if (isControlFlow(op)) {
      for (Region &region : op->getRegions())
        for (Value argument : region.getArguments())
          flow(incomingValuesOf(argument), argument);
      for (Value result : op->getResults())
        flow(incomingValuesOf(result), result);
    } else if (role == Role::View) {
      flow(op->getOperand(0), op->getResult(0));
    } else if (offloadOf(op)) {
      for (Value result : op->getResults())
        hasChanged |= onGpu.insert(result).second;
    } else if (role == Role::Kernel && !isShapeArithmetic(op)) {
      setOffload(op);

      hasChanged = true;
      ++count;
    }
  }

  DenseSet<Value> onGpu;
  bool hasChanged = true;
  size_t count = 0;
};

/// A large constant of one value, such as a slot's first zeros, is quicker to make than to copy.
void makeFill(ConstantOp constant) {
  constexpr int64_t bytesWorthAKernel = 1 << 20;
  if (!constant.getValue().isSplat() || !isPlain(toTensorType(constant.getType()).element) ||
      knownBytesOf(constant.getType()) < bytesWorthAKernel)
    return;
  OpBuilder builder(constant);
  auto fusion = FusionOp::create(builder, constant.getLoc(), constant.getType());
  constant.replaceAllUsesWith(fusion.getResult(0));
  Block *body = builder.createBlock(&fusion.getRegion());
  constant->moveBefore(body, body->end());
  YieldOp::create(builder, constant.getLoc(), constant.getResult());
}

struct OffloadPass : impl::OffloadPassBase<OffloadPass> {
  void runInOrder() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || !isForGpu(function))
      return markAllAnalysesPreserved();
    forEachScheduledOp(function.front(), [&](Operation *op) {
      if (auto constant = dyn_cast<ConstantOp>(op)) {
        makeFill(constant);
      } else if (roleOf(op) == Role::None) {
        emitError(op->getLoc()) << "'" << op->getName() << "' has no kernel for "
                                << deviceOf(function).getText() << "; place it on a CPU";
        signalPassFailure();
      }
    });
    numOffloaded += Offloader().run(function.front());
  }
};

} // namespace
} // namespace dtf::gpu
