#include "Layers.h"

#include "dtf/Dialect/Expr.h"
#include "dtf/Dialect/Parameters.h"

#include <numeric>

using namespace mlir;

namespace dtf::parallel {
namespace {

/// Knows which values of a block constants alone decide.
class ConstantValues {
public:
  explicit ConstantValues(Block &block) {
    for (Operation &op : block)
      if (op.getNumRegions() == 0 && isPure(&op) &&
          llvm::all_of(op.getOperands(), [&](Value operand) { return has(operand); }))
        values.insert_range(op.getResults());
  }

  bool has(Value value) const { return values.contains(value); }

  bool isProductWithWeights(Operation *op) const {
    return (isa<QuantizedMatmulOp, WideningMatmulOp>(op) ||
            (isa<MatmulOp>(op) && typeOf(op->getOperand(1)).getRank() == 2)) &&
           typeOf(op->getOperand(1)).hasStaticShape() && !has(op->getOperand(0)) &&
           llvm::all_of(op->getOperands().drop_front(),
                        [&](Value operand) { return has(operand); });
  }

private:
  DenseSet<Value> values;
};

std::optional<Factor> findFactor(Operation *op, Dims &dims,
                                 function_ref<bool(const Factor &)> fits) {
  // A draw in pieces has streams of its own, and so other numbers.
  if (!isPure(op) || op->getNumRegions() > 0)
    return std::nullopt;
  SmallVector<Factor> factors = shardingRuleOf(op, dims).factors;
  auto *found = llvm::find_if(factors, fits);
  return found == factors.end() ? std::nullopt : std::optional(*found);
}

std::optional<Factor> factorOfResult(Operation *op, int64_t axis, Dims &dims) {
  return findFactor(op, dims, [&](const Factor &factor) { return factor.result == axis; });
}

int64_t lastAxisOf(Operation *op) { return typeOf(op->getResult(0)).getRank() - 1; }

/// Dynamic quantization takes a tensor's range, and the sums of its rows of integers. Those are
/// small to exchange, and come out the same from pieces.
bool isExactSummary(Operation *op, const Factor &factor) {
  return isa<ReduceOp>(op) &&
         (factor.reduction == Reduction::Max || factor.reduction == Reduction::Min ||
          (factor.reduction == Reduction::Sum &&
           typeOf(op->getResult(0)).getElementType().isInteger()));
}

class LayerFinder {
public:
  explicit LayerFinder(Block &block) : block(block), constants(block) {}

  std::vector<Layer> run() {
    std::vector<Layer> layers;
    for (Operation &op : block) {
      if (taken.contains(&op) || !constants.isProductWithWeights(&op))
        continue;
      // If its columns are needed together before any product has summed them, they are joined at
      // once.
      if (!grow(&op, /*followsUsers=*/true) && !grow(&op, /*followsUsers=*/false))
        continue;
      taken.insert_range(llvm::make_first_range(layer.ops));
      layers.push_back(std::move(layer));
    }
    return layers;
  }

private:
  bool grow(Operation *product, bool followsUsers) {
    layer = {};
    divided.clear();
    if (std::optional<Factor> columns = factorOfResult(product, lastAxisOf(product), dims);
        !columns || !add(product, *columns))
      return false;
    if (!followsUsers)
      layer.results.push_back(product->getResult(0));
    for (size_t next = 0; followsUsers && next < divided.size(); ++next)
      if (auto [value, axis] = divided[next]; !addUsers(value, axis))
        return false;
    return layer.units > 1;
  }

  bool addUsers(Value value, int64_t axis) {
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      if (isa<func::ReturnOp>(user))
        layer.results.push_back(value);
      if (isa<DimOp, CarryOp, func::ReturnOp>(user))
        continue;
      std::optional<Factor> factor = findFactor(user, dims, [&](const Factor &each) {
        return each.operands[use.getOperandNumber()] == axis;
      });
      if (!factor ||
          (factor->reduces() && !constants.isProductWithWeights(user) &&
           !isExactSummary(user, *factor)) ||
          !add(user, *factor))
        return false;
    }
    return true;
  }

  bool add(Operation *op, const Factor &factor) {
    if (op->getBlock() != &block || taken.contains(op))
      return false;
    if (auto [known, isNew] = layer.ops.try_emplace(op, factor); !isNew)
      return known->second.operands == factor.operands && known->second.result == factor.result;
    Value result = op->getResult(0);
    if (factor.reduces())
      layer.results.push_back(result);
    else if (!takeSize(result, factor.result))
      return false;
    else if (!constants.has(result))
      divided.emplace_back(result, factor.result);
    for (auto [operand, axis] : llvm::zip(op->getOperands(), factor.operands)) {
      if (axis != Factor::kNone && constants.isProductWithWeights(op) && constants.has(operand))
        layer.weightBytes += static_cast<double>(knownBytesOf(operand.getType()));
      if (axis != Factor::kNone && !addSource(operand, axis, factor.broadcasts))
        return false;
    }
    return true;
  }

  /// An operand that cannot be made in pieces is made whole, and cut.
  bool addSource(Value operand, int64_t axis, bool mayBeOpen) {
    if (!takeSize(operand, axis))
      return mayBeOpen;
    Operation *source = operand.getDefiningOp();
    if (auto carried = dyn_cast_if_present<CarriedOp>(source)) {
      if (!llvm::is_contained(layer.states, std::pair(carried, axis))) {
        layer.states.emplace_back(carried, axis);
        divided.emplace_back(operand, axis);
      }
      return true;
    }
    std::optional<Factor> factor = source ? factorOfResult(source, axis, dims) : std::nullopt;
    if (!factor || taken.contains(source) || (constants.has(operand) && !operand.hasOneUse()))
      return true;
    return add(source, *factor);
  }

  bool takeSize(Value tensor, int64_t axis) {
    if (typeOf(tensor).isDynamicDim(axis))
      return false;
    layer.units = std::gcd(layer.units, typeOf(tensor).getDimSize(axis));
    return true;
  }

  Block &block;
  const ConstantValues constants;
  Dims dims;
  DenseSet<Operation *> taken;
  /// The one that is growing, and its values whose users have to follow.
  Layer layer;
  SmallVector<std::pair<Value, int64_t>> divided;
};

/// The op again, for the columns that a slice takes. `first` stands for its first operand, if set.
Value forColumnsOf(SliceOp slice, Operation *op, Value first) {
  ExprBuilder builder(op);
  Dims dims;
  Factor factor = factorOfResult(op, lastAxisOf(op), dims).value_or(Factor());
  int64_t start = splatIntegerOf(slice.getStarts().back()).value_or(0),
          size = slice.getType().getShape().back();
  IRMapping parts;
  for (auto [operand, axis] : llvm::zip(op->getOperands(), factor.operands)) {
    if (axis == Factor::kNone)
      continue;
    if (first && operand.getType() == op->getResult(0).getType()) {
      parts.map(operand, first);
      continue;
    }
    Expr part = builder(operand).sliceAlong(axis, builder.integer(start), builder.integer(size));
    ParameterAttr whole = parameterOf(operand),
                  own = whole ? sliced(whole, axis, start, part.type()) : whole;
    parts.map(operand, own ? Value(ConstantOp::create(builder, operand.getLoc(), own)) : part);
  }
  Value result = builder.clone(*op, parts)->getResult(0);
  SmallVector<int64_t> shape(typeOf(result).getShape());
  shape.back() = size;
  result.setType(typeOf(result).clone(shape));
  return result;
}

bool takesOnlyColumns(Operation *user, Dims &dims) {
  auto slice = dyn_cast<SliceOp>(user);
  if (!slice || slice.getType().getShape().back() < 1 || slice.getSteps().back() != 1)
    return false;
  int64_t start = splatIntegerOf(slice.getStarts().back()).value_or(-1);
  return start >= 0 &&
         start <=
             slice.getInput().getType().getShape().back() - slice.getType().getShape().back() &&
         std::ssize(shardingRuleOf(slice, dims).factors) == lastAxisOf(slice);
}

} // namespace

void separatePackedProducts(Block &block) {
  ConstantValues constants(block);
  auto products = llvm::filter_to_vector(llvm::make_pointer_range(block), [&](Operation *op) {
    return constants.isProductWithWeights(op);
  });
  for (Operation *product : products) {
    auto bias = product->hasOneUse() ? dyn_cast<AddOp>(*product->user_begin()) : AddOp();
    bool hasBias = bias && bias.getType() == product->getResult(0).getType() &&
                   llvm::any_of(bias->getOperands(), [&](Value operand) {
                     return constants.has(operand) && typeOf(operand).getRank() == 1 &&
                            bias.getType().getRank() > 1;
                   });
    auto users = llvm::to_vector((hasBias ? bias : product)->getUsers());
    if (Dims dims;
        !llvm::all_of(users, [&](Operation *user) { return takesOnlyColumns(user, dims); }))
      continue;
    for (Operation *user : users) {
      auto slice = cast<SliceOp>(user);
      Value part = forColumnsOf(slice, product, {});
      part = hasBias ? forColumnsOf(slice, bias, part) : part;
      slice.replaceAllUsesWith(
          Value(ExprBuilder(slice).typed<IdentityOp>(slice.getType(), part, ValueRange())));
    }
  }
}

std::vector<Layer> findLayers(Block &block) { return LayerFinder(block).run(); }

} // namespace dtf::parallel
