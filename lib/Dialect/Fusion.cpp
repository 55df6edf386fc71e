#include "dtf/Dialect/Fusion.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf {

Value iterationSpaceOf(Operation *nest) {
  Block &body = nest->getRegion(0).front();
  if (isa<UpdateOp>(nest))
    return body.getArgument(0);
  if (auto reductions = body.getOps<ReduceOp>(); !reductions.empty())
    return (*reductions.begin()).getInput();
  return isa<YieldOp>(body.back()) ? body.back().getOperand(0) : body.back().getResult(0);
}

bool canShareAPass(ReduceOp first, ReduceOp second) {
  int64_t rank = first.getInput().getType().getRank();
  return first.getProperties() == second.getProperties() && first.getType() == second.getType() &&
         first.getType().getElementType().isF32() && !first.getAxes().equals(rank - 1) &&
         gpu::isForGpu(first);
}

bool goesByRows(Operation *nest) {
  Block &body = nest->getRegion(0).front();
  auto reductions = llvm::to_vector(body.getOps<ReduceOp>());
  return llvm::any_of(reductions, [&](ReduceOp op) {
    return !op->hasOneUse() || *op->user_begin() != &body.back() ||
           op->use_begin()->getOperandNumber() >= reductions.size() ||
           (op != reductions.front() && !canShareAPass(reductions.front(), op));
  });
}

bool keepsRowsApart(Block &body, ValueRange given, int64_t rank) {
  DenseSet<Value> local(given.begin(), given.end());
  for (Operation &op : body.without_terminator()) {
    auto used =
        llvm::filter_to_vector(op.getOperands(), [&](Value x) { return local.contains(x); });
    if (used.empty() && !isa<ReduceOp>(op))
      continue;
    int64_t own = typeOf(op.getResult(0)).getRank();
    bool isAligned = (op.hasTrait<Elementwise>() || isa<BroadcastOp>(op)) &&
                     llvm::all_of(used, [&](Value x) { return typeOf(x).getRank() == own; });
    if (isa<ReduceOp, SqueezeOp, ExpandDimsOp>(op))
      isAligned =
          op.getAttrOfType<DenseI64ArrayAttr>("axes").asArrayRef() == ArrayRef<int64_t>(rank - 1) &&
          own == (isa<ExpandDimsOp>(op) ? rank : rank - 1);
    if (!isAligned)
      return false;
    local.insert(op.getResult(0));
  }
  return true;
}

bool canFeedBlocks(Operation *op, UpdateOp update) {
  auto product = dyn_cast<MatmulOp>(op);
  RankedTensorType type = typeOf(update.getValues().front());
  if (!product || !product.getTransposeA() || product.getTransposeB() ||
      product.getType() != type || type.getRank() != 2 || !type.hasStaticShape() ||
      llvm::min_element(type.getShape())[0] < 2 || !type.getElementType().isF32() ||
      update.getRows() || gpu::isForGpu(update))
    return false;
  // A block of any other operand is at the same place as that of the variables.
  auto isAligned = [&](Value value) {
    return typeOf(value).getRank() == 0 || typeOf(value).getShape() == type.getShape();
  };
  auto fits = [&](Operation &inside) {
    return &inside == op || ((inside.hasTrait<Elementwise>() || isa<ConstantOp, YieldOp>(inside)) &&
                             llvm::all_of(inside.getOperands(), isAligned));
  };
  auto isFactor = [&](Value factor, int64_t columns) {
    return typeOf(factor).getDimSize(1) == columns && factor.getParentBlock() != update.getBody();
  };
  // A result has the layout of what it yields, which for a block is another.
  return !llvm::is_contained(update.getBody()->back().getOperands(), product.getResult()) &&
         isFactor(product->getOperand(0), type.getDimSize(0)) &&
         isFactor(product->getOperand(1), type.getDimSize(1)) &&
         llvm::all_of(*update.getBody(), fits);
}

bool fitsScalarLoop(Operation *op) {
  auto isScalar = [](Type type) {
    TensorType tensor = toTensorType(type);
    return isPlain(tensor.element) && tensor.dims.empty();
  };
  return (op->hasTrait<Elementwise>() ||
          isa<ConstantOp, UndefinedOp, IfOp, WhileOp, YieldOp, ConditionOp>(op)) &&
         llvm::all_of(op->getOperandTypes(), isScalar) &&
         llvm::all_of(op->getResultTypes(), isScalar);
}

int64_t costPerElement(Operation *op) {
  if (auto pointwise = dyn_cast<PointwiseOpInterface>(op))
    return pointwise.getCostPerElement();
  // What is left is a nest's reductions and its control flow.
  return isa<ConstantOp, YieldOp>(op) ? 0 : 1;
}

bool gpu::isForGpu(Operation *op) {
  DeviceAttr device = enclosingDeviceOf(op);
  return device && device.getName().type == "GPU";
}

bool gpu::rowsFitRegisters(RankedTensorType type) {
  constexpr int64_t maxLength = 8192;
  return type.getRank() > 1 && type.getShape().back() > 1 && type.getShape().back() <= maxLength;
}

bool gpu::attendsInTiles(RankedTensorType key, RankedTensorType value) {
  // A row is copied in vectors of 8, and a warp's own rows must fit its registers.
  auto fits = [](int64_t depth) { return depth > 0 && depth <= 128 && depth % 8 == 0; };
  return key.getElementTypeBitWidth() == 16 && fits(key.getShape().back()) &&
         fits(value.getShape().back());
}

bool gpu::attendsInTeams(RankedTensorType key, RankedTensorType value) {
  // Each member of a team holds at most 32 elements of a row, in vectors of 4.
  auto fitTeamOf = [&](int64_t members) {
    return llvm::all_of(std::array{key.getShape().back(), value.getShape().back()},
                        [&](int64_t depth) {
                          return depth > 0 && depth % (4 * members) == 0 &&
                                 depth <= std::min<int64_t>(32 * members, 256);
                        });
  };
  return key.getElementTypeBitWidth() <= 32 && (fitTeamOf(4) || fitTeamOf(16));
}

} // namespace dtf
