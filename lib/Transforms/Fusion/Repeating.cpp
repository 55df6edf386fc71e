#include "Repeating.h"

#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf {

static bool isPlainTensor(Type type) { return isPlain(toTensorType(type).element); }

bool isPointwise(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return constant.getValue().isSplat() && isPlainTensor(constant.getType());
  return (op->hasTrait<Elementwise>() || isIndexing(op)) &&
         isPlainTensor(op->getResult(0).getType());
}

bool isWorthRepeating(Operation *op) {
  if (costPerElement(op) != 1 || !op->hasTrait<Elementwise>())
    return costPerElement(op) == 0;
  auto tensors = llvm::filter_to_vector(
      op->getOperands(), [](Value operand) { return !operand.getDefiningOp<ConstantOp>(); });
  if (tensors.size() != 1 || tensors[0].getType() != op->getResult(0).getType())
    return false;
  // To hold a variable's value for longer could make its update copy it.
  Operation *source = tensors[0].getDefiningOp();
  return source &&
         (isPointwise(source) ? costPerElement(source) > 1
                              : isa<MatmulOp, FusedMatmulOp, ConvOp, FusedConvOp>(source));
}

/// Whether `operand` is so much smaller than `result` that reading it costs nothing.
static bool isBroadcastTo(Value operand, Value result) {
  ArrayRef<int64_t> own = typeOf(operand).getShape(), whole = typeOf(result).getShape();
  auto countOf = [](ArrayRef<int64_t> shape) {
    return llvm::count_if(shape, [](int64_t size) { return size != 1; });
  };
  return countOf(own) < countOf(whole);
}

DenseSet<Operation *> findWorthRepeatingOnGpu(Block &block) {
  // An H100 does about this much for an element while it writes and reads one of f32.
  constexpr int64_t maxCost = 24;
  /// The stored tensors of its size that a value comes from, and the work since.
  struct Recipe {
    SetVector<Value> sources;
    int64_t cost = 0;
  };
  auto bitsOf = [](Value tensor) { return std::max(typeOf(tensor).getElementTypeBitWidth(), 8U); };
  auto readsInLoop = [](Operation *user) { return isPointwise(user) || isa<ReduceOp>(user); };

  DenseMap<Operation *, Recipe> recipes;
  DenseSet<Operation *> repeated;
  for (Operation &op : block) {
    if (!isPointwise(&op) || !(op.hasTrait<Elementwise>() || isa<BroadcastOp>(op)) ||
        !llvm::all_of(op.getUsers(), readsInLoop))
      continue;
    Value result = op.getResult(0);
    Recipe recipe{.cost = costPerElement(&op)};
    for (Value operand : op.getOperands()) {
      if (isBroadcastTo(operand, result) || operand.getDefiningOp<ConstantOp>())
        continue;
      Recipe before = recipes.lookup(operand.getDefiningOp());
      recipe.sources.insert_range(before.sources);
      recipe.cost += before.cost;
      if (!recipes.contains(operand.getDefiningOp()))
        recipe.sources.insert(operand);
    }
    // To hold a variable's value for longer could make its update copy it.
    if (typeOf(result).getRank() == 0 || recipe.cost > maxCost ||
        llvm::sum_of(llvm::map_to_vector(recipe.sources, bitsOf)) > bitsOf(result) ||
        llvm::any_of(recipe.sources, [](Value source) { return source.getDefiningOp<ReadOp>(); }))
      continue;
    recipes[&op] = std::move(recipe);
    repeated.insert(&op);
  }
  return repeated;
}

} // namespace dtf
