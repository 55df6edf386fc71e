#include "dtf/Dialect/Fusion.h"
#include "dtf/Dialect/Tensors.h"
#include "dtf/Support/Shortcuts.h"
#include "dtf/Support/StoredBytes.h"
#include "dtf/Transforms/StepGraph.h"

#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;

namespace dtf {

static bool isPointwise(Operation *op) { return isa<PointwiseOpInterface>(op); }

static constexpr StringLiteral kAdditionsAttr = "additions";

/// What an op takes for each element. The runtime's costs count a simple op with its share of the
/// memory traffic, which the model has apart.
static double additionsPerElement(Operation *op) {
  int64_t cost = costPerElement(op);
  return static_cast<double>(cost * (cost <= 1 ? 1 : cost <= 4 ? 2 : 3));
}

/// A reduction along rows ends each by combining the lanes of its vectors, one step after another.
static double additionsToEndRows(Operation *op, const LikelyShapes &shapes) {
  constexpr double additionsPerRow = 2000, leastLength = 32;
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce)
    return 0;
  SmallVector<double> dims = shapes.dimsOf(reduce.getInput());
  if (!llvm::is_contained(reduce.getAxes(), std::ssize(dims) - 1) || dims.back() < leastLength)
    return 0;
  return additionsPerRow * std::reduce(dims.begin(), dims.end() - 1, 1.0, std::multiplies());
}

/// Each op counts at its own size, since work for a row or a scalar is done outside the inner loop.
static double additionsIn(Operation *nest, const LikelyShapes &shapes) {
  double additions = 0;
  nest->getRegion(0).walk([&](Operation *op) {
    if (op->getNumResults() == 0 || isa<MatmulOp>(op))
      return;
    Value space = isa<ReduceOp>(op) ? op->getOperand(0) : op->getResult(0);
    additions += additionsPerElement(op) * shapes.bytesOf(space) / sizeof(float);
    additions += additionsToEndRows(op, shapes);
  });
  return additions;
}

void noteWorkOfNests(ModuleOp module, const CostOptions &options) {
  LikelyShapes shapes(llvm::to_vector(module.getOps<func::FuncOp>()), options);
  module.walk([&](Operation *op) {
    if (isa<FusionOp, UpdateOp>(op))
      op->setDiscardableAttr(kAdditionsAttr, Builder(op).getF64FloatAttr(additionsIn(op, shapes)));
  });
}

bool willBeFused(Value value) {
  Operation *producer = value.getDefiningOp();
  if (!producer || !isPointwise(producer) || value.use_empty())
    return false;
  Operation *first = *value.user_begin();
  return llvm::all_of(value.getUsers(), [&](Operation *user) {
    return (user == first || costPerElement(producer) == 0) &&
           (isPointwise(user) || user->hasTrait<FusesProducers>() ||
            isa<UpdateOp>(user->getParentOp()));
  });
}

namespace {

/// A constant of one value is a register of its kernel.
bool isSplat(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant && constant.getValue().isSplat();
}

/// Whether it is a large constant or a sequence's state, which a step only reads through.
bool isSteady(Value value) {
  while (isa_and_present<TransposeOp, ReshapeOp, IdentityOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  Operation *source = value.getDefiningOp();
  return isa_and_present<ExtendOp>(source) ||
         (isa_and_present<ConstantOp, OnceOp>(source) && !isSplat(value) &&
          std::cmp_greater_equal(knownBytesOf(value.getType()), kMinParameterBytes));
}

class Estimator final : public WorkEstimate {
public:
  Estimator(Operation *op, const LikelyShapes &shapes) : op(op), shapes(shapes) {}

  planner::Work run() {
    work.launches = op->getNumResults() > 0 && willBeFused(op->getResult(0)) ? 0 : 1;
    for (Value value :
         llvm::concat<Value>(SetVector<Value>(llvm::from_range, inputsOf(op)).takeVector(),
                             ValueRange(op->getResults()))) {
      largest = std::max(largest, bytesOf(value) / sizeof(float));
      bytes += willBeFused(value) || isSplat(value) ? 0 : bytesOf(value);
    }
    if (auto described = dyn_cast<WorkOpInterface>(op))
      described.estimateWork(*this);
    else
      computeEach(1);
    work.elementOps += additionsToEndRows(op, shapes);
    if (work.flops + work.convolutionFlops + work.byteFlops + work.bfloatFlops > 0)
      for (Value operand : llvm::make_filter_range(op->getOperands().drop_front(), isSteady))
        work.weightBytes += bytesOf(operand);
    work.bytes = std::max(bytes - work.weightBytes, 0.0);
    work.allWeightBytes = shapes.weightBytes;
    return work;
  }

private:
  static constexpr double kLanes = 8;
  /// A large product skips the zeros that a ReLU has left in its first operand.
  static constexpr double kSparseGain = 1.25;
  /// An update's variables are fetched during the product that gives their gradient.
  static constexpr double kHiddenTraffic = 0.5;
  /// Any convolution but Winograd's is a product that finds its rows through tables.
  static constexpr double kDirectConvolution = 1.1;

  double bytesOf(Value value) const override { return shapes.bytesOf(value); }

  SmallVector<double> dimsOf(Value tensor) const override { return shapes.dimsOf(tensor); }

  double elementsOf(Value tensor) const {
    SmallVector<double> dims = dimsOf(tensor);
    return std::reduce(dims.begin(), dims.end(), 1.0, std::multiplies());
  }

  static double widthOf(Value tensor) {
    return typeOf(tensor).getElementTypeBitWidth() > 32 ? 2 : 1;
  }

  /// The count to which the op's product adds.
  double &flopsOfKind() {
    bool isBFloat = typeOf(op->getOperand(0)).getElementType().isBF16();
    if (isBFloat && isa<MatmulOp, WideningMatmulOp>(op) && typeOf(op->getOperand(1)).getRank() == 2)
      return work.bfloatFlops;
    return isa<WideningMatmulOp, WideningConvOp>(op) &&
                   typeOf(op->getResult(0)).getElementType().isInteger()
               ? work.byteFlops
               : work.flops;
  }

  static bool followsRectifier(Value value) {
    if (auto fused = value.getDefiningOp<FusedMatmulOp>())
      return fused.getLow().isZero();
    auto maximum = value.getDefiningOp<MaximumOp>();
    return maximum && matchPattern(maximum.getRhs(), m_AnyZeroFloat());
  }

  void handOnReferences() override {
    work.launches = planner::kLaunchesOfReference;
    bytes = 0;
  }

  void computeEach(double additions) override { work.elementOps = additions * largest; }

  void computePointwise() override { computeEach(additionsPerElement(op)); }

  void computeNest(bool usesVectors) override {
    if (op->getNumRegions() > 0)
      work.elementOps = additionsIn(op, shapes);
    else if (auto additions = op->getAttrOfType<FloatAttr>(kAdditionsAttr))
      work.elementOps = additions.getValueAsDouble();
    work.elementOps *= usesVectors ? 1 : kLanes;
  }

  void multiply(Value a, Value b, bool transposesA) override {
    Value result = op->getResult(0);
    double columns = std::max(dimsOf(result).back(), 1.0);
    double depth = dimsOf(a).end()[transposesA ? -2 : -1];
    flopsOfKind() =
        widthOf(result) * planner::flopsOfProduct(elementsOf(result) / columns, depth, columns);
    if (followsRectifier(a) && typeOf(result).getRank() == 2 &&
        shortcuts::maySkipZeros(elementsOf(result) / columns, depth, columns))
      work.flops /= kSparseGain;
    // Unless it is packed once, the second operand is read, and then written and read again.
    bytes = bytesOf(a) + ((isSteady(b) ? 1 : 3) * bytesOf(b)) + bytesOf(result);
  }

  void multiplyBeside(Value a, double columns) override {
    SmallVector<double> dims = dimsOf(a);
    bool skipsZeros = followsRectifier(a) && shortcuts::maySkipZeros(dims[1], dims[0], columns);
    work.flops =
        planner::flopsOfProduct(dims[1], dims[0], columns) / (skipsZeros ? kSparseGain : 1);
    bytes *= 1 - kHiddenTraffic;
  }

  void multiplyEach(double count, double rows, double depth, double columns) override {
    work.flops += count * planner::flopsOfProduct(rows, depth, columns);
  }

  void compute(double additions) override { work.elementOps += additions; }

  void convolve(Value output, Value filter, const Window &window) override {
    SmallVector<double> dims = dimsOf(filter);
    double depth = dims[0] * dims[1] * dims[2];
    if (dims[2] == 1) {
      work.elementOps = 2 * widthOf(output) * elementsOf(output) * depth;
      return;
    }
    bool isWinograd = !isa<WideningConvOp>(op) && dims[0] == 3 && dims[1] == 3 &&
                      std::min(dims[2], dims[3]) >= shortcuts::kLeastWinogradChannels &&
                      window.strides == Window().strides && window.dilations == Window().dilations;
    (isWinograd ? work.convolutionFlops : flopsOfKind()) =
        widthOf(output) * (isWinograd ? 1 : kDirectConvolution) *
        planner::flopsOfProduct(elementsOf(output) / std::max(dims[3], 1.0), depth, dims[3]);
  }

  void draw(double share) override { work.draws = share * elementsOf(op->getResult(0)); }

  void copyOnly(Value part) override {
    bytes = 2 * bytesOf(part);
    work.elementOps = elementsOf(part);
  }

  Operation *op;
  const LikelyShapes &shapes;
  planner::Work work;
  /// A size in f32 elements, since wider ones fill the vectors sooner.
  double largest = 0;
};

/// A value in a loop's condition, as the start and the step of a counter.
std::optional<std::pair<int64_t, int64_t>> counterOf(Value value, WhileOp loop) {
  auto pastCopies = [](Value x) {
    while (auto identity = x.getDefiningOp<IdentityOp>())
      x = identity.getInput();
    return x;
  };
  auto argument = dyn_cast<BlockArgument>(pastCopies(value));
  if (!argument || argument.getParentRegion() != &loop.getConditionRegion())
    return std::nullopt;
  auto next =
      pastCopies(loop.getYield().getOperand(argument.getArgNumber())).getDefiningOp<AddOp>();
  auto handed = next ? dyn_cast<BlockArgument>(pastCopies(next.getLhs())) : BlockArgument();
  if (!handed || handed.getParentRegion() != &loop.getBodyRegion() ||
      pastCopies(loop.getCondition().getValues()[handed.getArgNumber()]) != argument)
    return std::nullopt;
  std::optional<int64_t> start =
      splatIntegerOf(pastCopies(loop.getInitial()[argument.getArgNumber()]));
  std::optional<int64_t> step = splatIntegerOf(pastCopies(next.getRhs()));
  return start && step > 0 ? std::optional(std::pair(*start, *step)) : std::nullopt;
}

/// Infinite if the predicate sets no known bound.
double turnsUnder(Value predicate, WhileOp loop, int depthLeft = 8) {
  Operation *test = predicate.getDefiningOp();
  if (isa_and_present<AndOp, IdentityOp>(test) && depthLeft > 0)
    return std::min(turnsUnder(test->getOperand(0), loop, depthLeft - 1),
                    isa<AndOp>(test) ? turnsUnder(test->getOperand(1), loop, depthLeft - 1)
                                     : HUGE_VAL);
  auto compare = dyn_cast_if_present<CompareOp>(test);
  if (!compare || compare.getComparison() != Comparison::Less)
    return HUGE_VAL;
  auto counter = counterOf(compare.getLhs(), loop);
  std::optional<int64_t> end = splatIntegerOf(compare.getRhs());
  // TensorFlow writes the largest integer for no bound.
  if (!counter || !end || *end == INT32_MAX || *end == INT64_MAX)
    return HUGE_VAL;
  double distance = static_cast<double>(*end) - static_cast<double>(counter->first);
  return std::max(std::ceil(distance / static_cast<double>(counter->second)), 0.0);
}

} // namespace

planner::Work workOf(Operation *op, const LikelyShapes &shapes) {
  return Estimator(op, shapes).run();
}

LoopTurns countTurns(ArrayRef<func::FuncOp> functions) {
  LoopTurns turns;
  for (func::FuncOp function : functions)
    function.walk([&](WhileOp loop) {
      if (double count = turnsUnder(loop.getCondition().getPredicate(), loop); count < HUGE_VAL)
        turns[loop.getLoc()] = count;
    });
  return turns;
}

} // namespace dtf
