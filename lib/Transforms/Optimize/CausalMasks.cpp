// Programs build a causal mask from the positions of queries and keys, each in its own way. This
// follows such ops as linear functions of the two positions. Attention that knows it is causal
// reads no mask, and skips half of its work.

#include "Scores.h"

#include "dtf/Dialect/Dims.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace dtf::optimize {
namespace {

/// constant + perQuery * query + perKey * key. As a condition, it holds where that is not negative.
struct Linear {
  bool operator==(const Linear &) const = default;
  Linear operator-() const { return {-constant, -perQuery, -perKey}; }
  Linear operator+(const Linear &other) const {
    return {constant + other.constant, perQuery + other.perQuery, perKey + other.perKey};
  }
  Linear negation() const { return -*this + Linear{-1}; }
  bool isAlways(bool truth) const { return !perQuery && !perKey && (constant >= 0) == truth; }

  int64_t constant = 0, perQuery = 0, perKey = 0;
};

/// The axes of a tensor that run along the queries and the keys. They count from its last axis, as
/// broadcasts do, and are negative where it has none.
struct Place {
  int64_t query, key;
  int depth = 0;
};

class Positions {
public:
  Positions(Dim queries, Dim keys) : queries(queries), keys(keys) {}

  /// Where a bias is 0, if it hides all other keys.
  std::optional<Linear> visibleUnder(Value bias, Place place) {
    if (!skipViews(bias, place))
      return std::nullopt;
    if (auto cast = bias.getDefiningOp<CastOp>(); cast && cast.getType().getElementType().isF32())
      return visibleUnder(cast.getInput(), place);
    auto select = bias.getDefiningOp<SelectOp>();
    for (unsigned shown : llvm::seq(1U, select ? 3U : 1U))
      if (scalarIn(select->getOperand(shown)) == 0 &&
          scalarIn(select->getOperand(3 - shown)).value_or(0) <= kHiding)
        return conditionOf(select.getCondition(), place, shown == 2);
    return std::nullopt;
  }

private:
  /// Where `x` is not 0, or else where it is.
  std::optional<Linear> conditionOf(Value x, Place place, bool negates = false) {
    std::optional<Linear> condition = skipViews(x, place) ? traceCondition(x, place) : std::nullopt;
    return condition && negates ? condition->negation() : condition;
  }

  std::optional<Linear> traceCondition(Value x, Place place) {
    Operation *op = x.getDefiningOp();
    if (matchPattern(x, m_One()) || matchPattern(x, m_OneFloat()))
      return Linear{};
    if (matchPattern(x, m_Zero()) || matchPattern(x, m_AnyZeroFloat()))
      return Linear{-1};
    // All that is traced here is 0 or 1, in any type.
    if (isa_and_present<CastOp>(op))
      return conditionOf(op->getOperand(0), place);
    if (auto select = dyn_cast_if_present<SelectOp>(op))
      return conditionOf(select.getIfFalse(), place) == Linear{-1}
                 ? both(select.getCondition(), select.getIfTrue(), place, false)
                 : std::nullopt;
    if (!op || !typeOf(x).getElementType().isInteger(1))
      return std::nullopt;
    if (isa<NotOp>(op))
      return conditionOf(op->getOperand(0), place, true);
    if (isa<AndOp, OrOp>(op))
      return both(op->getOperand(0), op->getOperand(1), place, isa<OrOp>(op));
    if (auto compare = dyn_cast<CompareOp>(op))
      return comparisonOf(compare, place);
    return storedTriangle(x, place);
  }

  /// An `or` is the `and` of the negations, negated.
  std::optional<Linear> both(Value left, Value right, Place place, bool negates) {
    std::optional<Linear> first = conditionOf(left, place, negates),
                          second = conditionOf(right, place, negates);
    if (second && (second->isAlways(true) || second->isAlways(false)))
      std::swap(first, second);
    std::optional<Linear> result = !first                   ? std::nullopt
                                   : first->isAlways(true)  ? second
                                   : first->isAlways(false) ? first
                                                            : std::nullopt;
    return result && negates ? result->negation() : result;
  }

  std::optional<Linear> comparisonOf(CompareOp op, Place place) {
    std::optional<Linear> left = numberOf(op.getLhs(), place), right = numberOf(op.getRhs(), place);
    if (!left || !right)
      return std::nullopt;
    Linear atLeast = *left + -*right;
    switch (op.getComparison()) {
    case Comparison::GreaterEqual:
      return atLeast;
    case Comparison::Less:
      return atLeast.negation();
    case Comparison::LessEqual:
      return -atLeast;
    case Comparison::Greater:
      return (-atLeast).negation();
    default:
      return std::nullopt;
    }
  }

  /// A constant that shows the first query some keys, and each later one a key more.
  std::optional<Linear> storedTriangle(Value x, Place place) const {
    DenseIntElementsAttr mask;
    if (!matchPattern(x, m_Constant(&mask)) || place.query != 1 || place.key != 0 ||
        mask.getType().getRank() < 2 || mask.empty() ||
        !mask.getType().getShape().take_back(2).equals({queries.size, keys.size}))
      return std::nullopt;
    int64_t ahead = keys.size - queries.size, index = 0;
    for (bool isShown : mask.getValues<bool>()) {
      if (isShown != (index % keys.size <= (index / keys.size % queries.size) + ahead))
        return std::nullopt;
      ++index;
    }
    return Linear{ahead, 1, -1};
  }

  /// Only of signed integers, and of terms so small that no step wraps around.
  std::optional<Linear> numberOf(Value x, Place place) {
    constexpr int64_t largest = 1 << 24;
    Type element = typeOf(x).getElementType();
    if (!(element.isSignlessInteger(32) || element.isSignlessInteger(64)) || !skipViews(x, place))
      return std::nullopt;
    std::optional<Linear> number = traceNumber(x, place);
    if (!number || number->constant < -largest || number->constant > largest ||
        std::abs(number->perQuery) > 1 || std::abs(number->perKey) > 1)
      return std::nullopt;
    return number;
  }

  std::optional<Linear> traceNumber(Value x, Place place) {
    Operation *op = x.getDefiningOp();
    if (APInt number; matchPattern(x, m_ConstantInt(&number)))
      return Linear{number.getSExtValue()};
    if (isa_and_present<IotaOp>(op))
      return positionAlong(x, 0, place);
    if (auto scan = dyn_cast_if_present<ScanOp>(op)) {
      std::optional<Linear> position = positionAlong(x, scan.getAxis(), place);
      if (!position || scan.getReduction() != Reduction::Sum || scan.getReverse() ||
          numberOf(scan.getInput(), place) != Linear{1})
        return std::nullopt;
      return *position + Linear{scan.getExclusive() ? 0 : 1};
    }
    if (!isa_and_present<CastOp, NegOp, AddOp, SubOp>(op))
      return storedPositions(x, place);
    std::optional<Linear> first = numberOf(op->getOperand(0), place);
    if (!first || op->getNumOperands() == 1)
      return first && isa<NegOp>(op) ? -*first : first;
    std::optional<Linear> second = numberOf(op->getOperand(1), place);
    if (!second)
      return std::nullopt;
    return *first + (isa<SubOp>(op) ? -*second : *second);
  }

  /// A constant that counts up along one axis, and has no other.
  std::optional<Linear> storedPositions(Value x, Place place) {
    DenseIntElementsAttr numbers;
    if (!matchPattern(x, m_Constant(&numbers)) || numbers.empty())
      return std::nullopt;
    ArrayRef<int64_t> shape = numbers.getType().getShape();
    const int64_t *size = llvm::find(shape, numbers.size());
    std::optional<Linear> position =
        size == shape.end() ? std::nullopt : positionAlong(x, size - shape.begin(), place);
    APInt first = *numbers.begin(), next = first;
    if (!position || !llvm::all_of(numbers, [&](const APInt &each) { return each == next++; }))
      return std::nullopt;
    return *position + Linear{first.getSExtValue()};
  }

  std::optional<Linear> positionAlong(Value x, int64_t axis, Place place) {
    int64_t fromLast = typeOf(x).getRank() - 1 - axis;
    if (fromLast == place.query && dims.of(x, axis) == queries)
      return Linear{0, 1, 0};
    if (fromLast == place.key && dims.of(x, axis) == keys)
      return Linear{0, 0, 1};
    return std::nullopt;
  }

  /// Steps back over ops that only broadcast, or add and drop axes of size 1. False if the search
  /// has gone too far.
  bool skipViews(Value &x, Place &place) {
    constexpr int maxDepth = 10;
    for (Operation *op = x.getDefiningOp();
         isa_and_present<BroadcastOp, ReshapeOp, ExpandDimsOp, SqueezeOp, IdentityOp>(op);
         op = x.getDefiningOp()) {
      Value input = op->getOperand(0);
      if (!isa<BroadcastOp, IdentityOp>(op)) {
        auto [from, fromSizes] = longAxesOf(input);
        auto [to, toSizes] = longAxesOf(x);
        if (fromSizes != toSizes)
          break;
        for (int64_t *axis : {&place.query, &place.key}) {
          const int64_t *found = llvm::find(to, *axis);
          *axis = found == to.end() ? -1 : from[found - to.begin()];
        }
      }
      x = input;
    }
    return ++place.depth <= maxDepth;
  }

  std::pair<SmallVector<int64_t>, SmallVector<Dim>> longAxesOf(Value x) {
    std::pair<SmallVector<int64_t>, SmallVector<Dim>> axes;
    for (auto [axis, dim] : llvm::enumerate(dims.shapeOf(x))) {
      if (dim.size == 1)
        continue;
      axes.first.push_back(typeOf(x).getRank() - 1 - static_cast<int64_t>(axis));
      axes.second.push_back(dim);
    }
    return axes;
  }

  Dims dims;
  Dim queries, keys;
};

} // namespace

bool isCausalMask(Value bias, Value product) {
  if (!bias)
    return false;
  Dims dims;
  SmallVector<Dim> scores = dims.shapeOf(product);
  for (auto [own, wanted] : llvm::zip_equal(dims.shapeOf(bias), scores))
    if (own.size != 1 && own != wanted)
      return false;
  // With more queries than keys, some would see none, for which `causal` has another result.
  Dim queries = scores[2], keys = scores[3];
  if (queries != keys && (!queries.isKnown() || !keys.isKnown() || queries.size > keys.size))
    return false;
  Linear causal{queries == keys ? 0 : keys.size - queries.size, 1, -1};
  return Positions(queries, keys).visibleUnder(bias, {1, 0}) == causal;
}

} // namespace dtf::optimize
