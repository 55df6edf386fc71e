#include "../Waits.h"

#include "dtf/Dialect/Dims.h"
#include "dtf/Dialect/Expr.h"
#include "dtf/Dialect/Fusion.h"
#include "dtf/Dialect/PackedWeights.h"
#include "dtf/Transforms/Passes.h"

#include <cmath>

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_FUSEEPILOGUESPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

using Waits = DenseMap<Operation *, BitVector>;

/// Whether it adds a bias to a product, which will then do that itself.
bool endsEpilogue(Operation *op) {
  return isa<AddOp>(op) && isa_and_present<MatmulOp, ConvOp>(op->getOperand(0).getDefiningOp());
}

/// The ops that follow a product, as far as they fit an epilogue.
class Chain {
public:
  Chain(Operation *product, Waits &waits)
      : waits(waits), ops{product}, type(typeOf(product->getResult(0))) {
    auto isRow = [&](Value other) {
      RankedTensorType row = typeOf(other);
      return row.hasStaticShape() && row.getRank() > 0 &&
             row.getShape().back() == type.getShape().back() &&
             row.getNumElements() == type.getShape().back();
    };
    scale = take<MulOp>(isRow);
    bias = take<AddOp>(isRow);
    residual = take<AddOp>([&](Value other) { return paysAsResidual(other); });
    // The bounds are applied in this order, which is also Relu6's.
    low = takeBound<MaximumOp>(-HUGE_VAL);
    high = takeBound<MinimumOp>(HUGE_VAL);
    auto isElementwise = [](Operation *user) { return user->hasTrait<Elementwise>(); };
    if (gpu::isForGpu(product) && llvm::all_of(ops.back()->getUsers(), isElementwise))
      keepWhatBlasDoes();
  }

  bool fuse() {
    if (ops.size() == 1)
      return false;
    Operation *product = ops.front();
    ExprBuilder builder(product);
    builder.setInsertionPoint(ops.back());
    Expr columns = builder.integer(type.getShape().back());
    Expr shift = bias ? builder(bias).reshape(columns)
                      : builder.scalar(type.getElementType(), -0.0).broadcast(columns);
    SmallVector<Value> terms;
    if (scale)
      terms.push_back(builder(scale).reshape(columns));
    if (residual)
      terms.push_back(residual);
    auto build = [&]<typename Op>(Op, auto... attributes) -> Value {
      return builder.typed<Op>(type, product->getOperand(0), product->getOperand(1), shift, terms,
                               APFloat(low), APFloat(high), static_cast<bool>(residual),
                               attributes...);
    };
    auto matmul = dyn_cast<MatmulOp>(product);
    Value fused = matmul ? build(FusedMatmulOp(), matmul.getTransposeA(), matmul.getTransposeB())
                         : build(FusedConvOp(), cast<ConvOp>(product).getWindow());
    ops.back()->getResult(0).replaceAllUsesWith(fused);
    waits[fused.getDefiningOp()] = waits.lookup(ops.back());
    for (Operation *op : llvm::reverse(ops))
      op->erase();
    return true;
  }

private:
  /// Whether the product may add `other` to its result, and saves a pass over memory by that.
  bool paysAsResidual(Value other) const {
    // A smaller result stays in the cache, and its threads may rather share the depth.
    constexpr int64_t leastElements = 1 << 16;
    Operation *product = ops.front(), *source = other.getDefiningOp();
    auto conv = dyn_cast<ConvOp>(product);
    if (gpu::isForGpu(product) || (conv && !isOneProduct(conv)) ||
        (type.hasStaticShape() && type.getNumElements() < leastElements) ||
        !Dims().haveSameShape(other, product->getResult(0)))
      return false;
    // Pointwise work would join the sum's loop, and work on constants is done only once.
    if (isa_and_present<PointwiseOpInterface>(source) && other.hasOneUse() && !endsEpilogue(source))
      return false;
    if (isa_and_present<ConstantOp, WeightsOp>(product->getOperand(0).getDefiningOp()) ||
        matchPattern(other, m_Constant()))
      return false;
    return !source || source->getBlock() != product->getBlock() ||
           waits.lookup(source).subsetOf(waits.lookup(product));
  }

  void keepWhatBlasDoes() {
    auto conv = dyn_cast<ConvOp>(ops.front());
    bool isProduct = !conv || typeOf(conv.getFilter()).getShape().take_front(2).equals({1, 1});
    ops.truncate(isProduct && bias && !scale ? 2 : 1);
    low = -HUGE_VAL;
    high = HUGE_VAL;
  }

  /// Takes in the only user of the last op if it is an `Op` whose other operand fits, and returns
  /// that.
  template <typename Op>
  Value take(function_ref<bool(Value)> fits) {
    Value last = ops.back()->getResult(0);
    auto user = last.hasOneUse() ? dyn_cast<Op>(*last.user_begin()) : Op();
    if (!user || user.getType() != type || user->getBlock() != ops.back()->getBlock())
      return {};
    Value other = user->getOperand(1 - last.use_begin()->getOperandNumber());
    if (!fits(other))
      return {};
    ops.push_back(user);
    return other;
  }

  template <typename Op>
  double takeBound(double none) {
    APFloat bound(0.0);
    auto isBound = [&](Value other) {
      return typeOf(other).getRank() == 0 && matchPattern(other, m_ConstantFloat(&bound)) &&
             !bound.isNaN();
    };
    return take<Op>(isBound) ? bound.convertToDouble() : none;
  }

  Waits &waits;
  SmallVector<Operation *> ops;
  RankedTensorType type;
  Value scale, bias, residual;
  double low, high;
};

bool mayHaveEpilogue(Operation *op) {
  if (!isa<MatmulOp, ConvOp>(op))
    return false;
  RankedTensorType type = typeOf(op->getResult(0));
  bool hasKernel = gpu::isForGpu(op) ? isa<FloatType>(type.getElementType())
                                     : isa<Float32Type, Float64Type>(type.getElementType());
  // The runtime computes a single column as a row, to which an epilogue does not fit.
  return hasKernel && type.getShape().back() > 1;
}

struct FuseEpiloguesPass : impl::FuseEpiloguesPassBase<FuseEpiloguesPass> {
  void runInOrder() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return markAllAnalysesPreserved();
    forEachScheduledBlock(function.front(), [&](Block &block) {
      Waits waits = findWaits(block);
      // The last goes first, so that of two products in a sum, the earlier is the residual.
      for (Operation *product :
           llvm::filter_to_vector(llvm::make_pointer_range(llvm::reverse(block)), mayHaveEpilogue))
        numFused += Chain(product, waits).fuse();
    });
  }
};

} // namespace
} // namespace dtf
