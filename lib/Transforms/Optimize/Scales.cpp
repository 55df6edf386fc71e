// At inference, a batch norm scales and shifts the channels of a product. Any such steps by known
// vectors are one scale and one shift, and the scale can multiply constant weights instead.

#include "Patterns.h"

#include <cmath>

using namespace mlir;

namespace dtf::optimize {
namespace {

/// One number for all channels, or one for each.
using Numbers = SmallVector<double>;

/// Scales and shifts are merged only up to this size. With larger ones the order of the steps
/// decides what overflows, and a program may add and subtract a large number in order to round.
constexpr double kLargest = 0x1p16;
/// A norm takes about ten ops to work out its vectors.
constexpr int kMaxEvaluatedOps = 32;

bool hasWideFloats(Value tensor) {
  return isa<Float32Type, Float64Type>(typeOf(tensor).getElementType());
}

double smallestNormalOf(Type element) {
  return APFloat::getSmallestNormalized(cast<FloatType>(element).getFloatSemantics())
      .convertToDouble();
}

/// What the runtime makes of a number: it is rounded to its type, and a subnormal is 0.
double rounded(double number, Type element) {
  number = element.isF32() ? static_cast<float>(number) : number;
  return std::abs(number) < (element.isF32() ? 0x1p-126 : 0x1p-1022) ? std::copysign(0., number)
                                                                     : number;
}

Numbers combine(const Numbers &left, const Numbers &right,
                function_ref<double(double, double)> operation) {
  return llvm::map_to_vector(llvm::seq(std::max(left.size(), right.size())), [&](size_t i) {
    return operation(left[i % left.size()], right[i % right.size()]);
  });
}

void forEachNumber(DenseElementsAttr value, function_ref<void(double)> visit) {
  int64_t count = value.isSplat() ? 1 : value.size();
  if (value.getElementType().isF32())
    std::for_each_n(value.value_begin<float>(), count, visit);
  else
    std::for_each_n(value.value_begin<double>(), count, visit);
}

/// Works out the vectors that follow from dense constants, as the runtime would.
class Evaluator {
public:
  Evaluator(const NodeLog &log, Operation *user) : log(log), user(user) {}

  std::optional<Numbers> evaluate(Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || --opsLeft < 0 || !hasWideFloats(value) || !typeOf(value).hasStaticShape() ||
        typeOf(value).getNumElements() == 0)
      return std::nullopt;
    std::optional<Numbers> numbers = isa<ConstantOp>(op) ? read(cast<ConstantOp>(op)) : compute(op);
    if (numbers)
      for (double &number : *numbers)
        number = rounded(number, typeOf(value).getElementType());
    return numbers;
  }

private:
  static std::optional<Numbers> read(ConstantOp constant) {
    auto dense = dyn_cast<DenseElementsAttr>(constant.getValue());
    if (!dense)
      return std::nullopt;
    Numbers numbers;
    forEachNumber(dense, [&](double number) { numbers.push_back(number); });
    return numbers;
  }

  static double (*arithmeticOf(Operation *op))(double, double) {
    return llvm::TypeSwitch<Operation *, double (*)(double, double)>(op)
        .Case([](AddOp) { return [](double x, double y) { return x + y; }; })
        .Case([](SubOp) { return [](double x, double y) { return x - y; }; })
        .Case([](MulOp) { return [](double x, double y) { return x * y; }; })
        .Case([](DivOp) { return [](double x, double y) { return x / y; }; })
        .Case([](NegOp) { return [](double x, double) { return -x; }; })
        .Case([](SqrtOp) { return [](double x, double) { return std::sqrt(x); }; })
        .Case<CastOp, IdentityOp, BroadcastOp, ReshapeOp, ExpandDimsOp, SqueezeOp>(
            [](auto) { return [](double x, double) { return x; }; })
        .Default([](Operation *) { return nullptr; });
  }

  std::optional<Numbers> compute(Operation *op) {
    auto *arithmetic = arithmeticOf(op);
    if (!arithmetic || !log.haveSameRequest(op, user))
      return std::nullopt;
    SmallVector<Numbers, 2> operands;
    for (Value operand : op->getOperands()) {
      std::optional<Numbers> numbers = isToken(operand) ? std::nullopt : evaluate(operand);
      if (!numbers || (numbers->size() > 1 &&
                       std::ssize(*numbers) != typeOf(op->getResult(0)).getNumElements()))
        return std::nullopt;
      operands.push_back(std::move(*numbers));
    }
    return combine(operands.front(), operands.back(), arithmetic);
  }

  const NodeLog &log;
  Operation *user;
  int opsLeft = kMaxEvaluatedOps;
};

/// The ops after a product that scale and shift its channels, and what they come to.
struct Chain {
  Chain(const NodeLog &log, Operation *product) : log(log), product(product) {
    while (extend())
      ;
  }

  /// Whether it is one op with a scalar, or at most a multiplication and then an addition.
  bool isMerged() const {
    if (ops.size() == 1 && scale.size() == 1 && shift.size() == 1)
      return true;
    ArrayRef<Operation *> rest = ops;
    rest = rest.drop_front(!rest.empty() && isa<MulOp>(rest.front()) ? 1 : 0);
    return rest.empty() || (rest.size() == 1 && isa<AddOp>(rest.front()));
  }

  const NodeLog &log;
  Operation *product;
  SmallVector<Operation *> ops;
  Numbers scale{1}, shift{0};
  /// The last op of each kind; null if there is none.
  Operation *scaler = nullptr, *shifter = nullptr;

private:
  bool extend() {
    Value last = (ops.empty() ? product : ops.back())->getResult(0);
    if (!last.hasOneUse())
      return false;
    Operation *op = *last.user_begin();
    unsigned position = last.use_begin()->getOperandNumber();
    bool isScaleOrShift = isa<MulOp, AddOp>(op) || (isa<DivOp, SubOp>(op) && position == 0);
    if (!isScaleOrShift || op->getResult(0).getType() != last.getType() ||
        !log.mayCombine(op, product))
      return false;
    std::optional<Numbers> numbers = rowOf(op->getOperand(1 - position));
    if (!numbers)
      return false;
    for (double &number : *numbers)
      number = isa<DivOp>(op) ? 1 / number : isa<SubOp>(op) ? -number : number;
    bool scales = isa<MulOp, DivOp>(op);
    Numbers nextScale = scales ? combine(scale, *numbers, std::multiplies()) : scale;
    Numbers nextShift = scales ? combine(shift, *numbers, std::multiplies())
                               : combine(shift, *numbers, std::plus());
    auto isModerate = [](double number) { return std::abs(number) <= kLargest; };
    auto vanishes = [](double number) { return number != 0 && std::abs(number) < 0x1p-100; };
    if (!llvm::all_of(llvm::concat<double>(*numbers, nextScale, nextShift), isModerate) ||
        llvm::any_of(nextScale, vanishes) || (scales && llvm::any_of(*numbers, vanishes)))
      return false;
    scale = std::move(nextScale);
    shift = std::move(nextShift);
    (scales ? scaler : shifter) = op;
    ops.push_back(op);
    return true;
  }

  std::optional<Numbers> rowOf(Value value) const {
    RankedTensorType type = typeOf(value);
    int64_t channels = typeOf(product->getResult(0)).getShape().back();
    if (!type.hasStaticShape() ||
        (type.getNumElements() != 1 &&
         (type.getNumElements() != channels || type.getShape().back() != channels)))
      return std::nullopt;
    std::optional<Numbers> numbers = Evaluator(log, product).evaluate(value);
    // An epilogue takes only vectors, so one of equal numbers stays a vector.
    if (numbers)
      numbers->resize(type.getNumElements(), numbers->front());
    return numbers;
  }
};

/// A scalar, or a constant whose numbers run along the axis that has `trailing` more after it.
ConstantOp createRow(PatternRewriter &rewriter, Operation *model, ArrayRef<double> numbers,
                     unsigned trailing = 0) {
  SmallVector<int64_t> shape;
  if (numbers.size() > 1) {
    shape.push_back(std::ssize(numbers));
    shape.append(trailing, 1);
  }
  RankedTensorType type = typeOf(model->getResult(0)).clone(shape);
  DenseElementsAttr value =
      type.getElementType().isF32()
          ? DenseElementsAttr::get(type, ArrayRef(llvm::to_vector_of<float>(numbers)))
          : DenseElementsAttr::get(type, numbers);
  return createLike<ConstantOp>(rewriter, model, value);
}

template <typename Op>
class FoldScales : public Pattern<Op> {
public:
  FoldScales(MLIRContext *context, NodeLog &log, const DenseSet<Attribute> &repeated)
      : Pattern<Op>(context, log), repeated(repeated) {}

  LogicalResult matchAndRewrite(Op product, PatternRewriter &rewriter) const override {
    // In 16 bits, scaled weights would be rounded far more coarsely than the sums are.
    if (!hasWideFloats(product) || product.getType().getShape().back() < 1)
      return failure();
    Chain chain(this->log, product);
    SmallVector<Operation *> path;
    bool scalesWeights = chain.scaler && canScaleWeights(product, chain.scale, path);
    if (!scalesWeights && chain.isMerged())
      return failure();
    if (scalesWeights)
      scaleWeights(rewriter, product, chain.scale, path);

    rewriter.setInsertionPoint(chain.ops.back());
    chain.scale.resize(std::max(chain.scale.size(), chain.shift.size()), chain.scale.front());
    Value result = product;
    if (chain.scaler && !scalesWeights)
      result = createLike<MulOp>(rewriter, chain.scaler, result.getType(), result,
                                 createRow(rewriter, chain.scaler, chain.scale));
    if (chain.shifter)
      result = createLike<AddOp>(rewriter, chain.shifter, result.getType(), result,
                                 createRow(rewriter, chain.shifter, chain.shift));
    rewriter.replaceOp(chain.ops.back(), result);
    for (Operation *op : llvm::reverse(ArrayRef(chain.ops).drop_back()))
      rewriter.eraseOp(op);
    return success();
  }

private:
  /// The weights must be the product's alone, or a task would hold them twice. `path` gets the ops
  /// that rearrange them on their way, from the last to the first.
  bool canScaleWeights(Operation *product, const Numbers &scale,
                       SmallVector<Operation *> &path) const {
    Value weights = product->getOperand(1);
    for (Operation *op = weights.getDefiningOp(); op && !isa<ConstantOp>(op);
         op = weights.getDefiningOp()) {
      if (!(isView(op) || isa<TransposeOp, IdentityOp>(op)) || op->getNumOperands() > 1 ||
          !weights.hasOneUse() || !typeOf(weights).hasStaticShape() ||
          !this->log.mayCombine(op, product))
        return false;
      path.push_back(op);
      weights = op->getOperand(0);
    }
    auto constant = weights.getDefiningOp<ConstantOp>();
    if (!constant || !weights.hasOneUse() || isa<SplatElementsAttr>(constant.getValue()) ||
        repeated.contains(constant.getValue()) || !this->log.mayChange(constant) ||
        (this->log.hasRequest(constant) && !this->log.haveSameRequest(constant, product)))
      return false;
    auto [least, most] = std::ranges::minmax(
        llvm::map_to_vector(scale, [](double number) { return std::abs(number); }));
    return least >= 1 / kLargest && staysInRange(constant.getValue(), least, most);
  }

  /// Whether no weight overflows or vanishes when it is scaled. A parameter is not read: in f32, it
  /// would need a weight beyond 2^112 or below 2^-110.
  static bool staysInRange(ElementsAttr weights, double least, double most) {
    auto dense = dyn_cast<DenseElementsAttr>(weights);
    if (!dense)
      return true;
    Type element = dense.getElementType();
    double smallest = smallestNormalOf(element);
    double largest =
        APFloat::getLargest(cast<FloatType>(element).getFloatSemantics()).convertToDouble();
    bool fits = true;
    forEachNumber(dense, [&](double weight) {
      weight = std::abs(weight);
      fits &= weight < smallest || (weight * least >= smallest && weight * most <= largest);
    });
    return fits;
  }

  /// The new ops join the product's node. On another device they would be a transfer in each step.
  void scaleWeights(PatternRewriter &rewriter, Operation *product, const Numbers &scale,
                    ArrayRef<Operation *> path) const {
    rewriter.modifyOpInPlace(product, [&] { this->log.giveNode(product); });
    rewriter.setInsertionPoint(product);
    Value weights = path.empty() ? product->getOperand(1) : path.back()->getOperand(0);
    for (Operation *op : llvm::reverse(path)) {
      Operation *copy = rewriter.clone(*op);
      copy->setOperand(0, weights);
      copy->setDiscardableAttrs(product->getDiscardableAttrDictionary());
      weights = copy->getResult(0);
    }
    auto matmul = dyn_cast<MatmulOp>(product);
    Value factor = createRow(rewriter, product, scale, matmul && matmul.getTransposeB() ? 1 : 0);
    Value scaled = createLike<MulOp>(rewriter, product, weights.getType(), weights, factor);
    rewriter.modifyOpInPlace(product, [&] { product->setOperand(1, scaled); });
    for (Operation *op : path)
      rewriter.eraseOp(op);
  }

  /// The values that several constants have. Those become one constant once they are placed.
  const DenseSet<Attribute> repeated;
};

} // namespace

void addScalePatterns(RewritePatternSet &patterns, NodeLog &log, func::FuncOp function) {
  DenseSet<Attribute> seen, repeated;
  function.walk([&](ConstantOp constant) {
    if (!seen.insert(constant.getValue()).second)
      repeated.insert(constant.getValue());
  });
  patterns.add<FoldScales<MatmulOp>, FoldScales<ConvOp>>(patterns.getContext(), log, repeated);
}

} // namespace dtf::optimize
