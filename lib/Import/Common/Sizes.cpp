#include "Sizes.h"

using namespace mlir;

namespace dtf::import {
namespace {

/// Larger numbers stand for "no bound", and stay out of the sums, which then cannot overflow.
constexpr int64_t kLargestTerm = int64_t{1} << 40;

/// Takes sizes apart, within a bound on its own work.
class SizeAlgebra {
public:
  struct Sum {
    int64_t constant = 0;
    SmallVector<std::pair<Dim, int64_t>> terms;
  };

  /// `first - second`, where `second` may be null.
  Sum differenceOf(Value first, Value second = {}) {
    Sum sum;
    add(sum, first, 1);
    if (second)
      add(sum, second, -1);
    llvm::erase_if(sum.terms, [](const auto &term) { return term.second == 0; });
    return sum;
  }

  /// Whether `first - second` is sure to be at least `least`.
  bool isAtLeast(Value first, Value second, int64_t least) {
    Sum sum = differenceOf(first, second);
    return sum.constant >= least && llvm::all_of(sum.terms, [&](const auto &term) {
             return term.second > 0 && isSize(term.first);
           });
  }

private:
  bool isSize(const Dim &dim) {
    if (dim.axis >= 0 || splatIntegerOf(dim.source) >= 0)
      return true;
    Operation *op = dim.source.getDefiningOp();
    if (!isa_and_present<MulOp, DivOp, FloorDivOp, MinimumOp, MaximumOp, SelectOp>(op) ||
        --stepsLeft < 0)
      return false;
    auto holds = [&](Value operand) { return isAtLeast(operand, {}, 0); };
    return isa<MaximumOp>(op) ? llvm::any_of(op->getOperands(), holds)
                              : llvm::all_of(op->getOperands().take_back(2), holds);
  }

  void add(Sum &sum, const Dim &dim, int64_t factor) {
    if (dim.isKnown()) {
      sum.constant += factor * dim.size;
      return;
    }
    if (dim.axis < 0)
      return addParts(sum, dim.source, factor);
    auto result = dyn_cast<OpResult>(dim.source);
    SizeRule rule = result ? sizeRuleOf(result, dim.axis) : SizeRule::opaque();
    if (rule.kind != SizeRule::Kind::Sum || --stepsLeft < 0 ||
        !llvm::all_of(
            rule.sources,
            [&](auto source) { return dims.of(source.first, source.second).size <= kLargestTerm; }))
      return addTerm(sum, dim, factor);
    for (auto [tensor, axis] : rule.sources)
      add(sum, dims.of(tensor, axis), factor);
  }

  void add(Sum &sum, Value scalar, int64_t factor) {
    Dim dim = dims.heldBy(scalar);
    if (dim.isKnown() && (dim.size > kLargestTerm || dim.size < -kLargestTerm))
      return addTerm(sum, {.source = scalar}, factor);
    add(sum, dim, factor);
  }

  void addParts(Sum &sum, Value scalar, int64_t factor) {
    constexpr int64_t largestFactor = 1 << 14;
    Operation *op = scalar.getDefiningOp();
    if (!op || !getElementTypeOrSelf(scalar).isSignlessInteger(64) || --stepsLeft < 0)
      return addTerm(sum, {.source = scalar}, factor);
    if (isa<AddOp, SubOp>(op)) {
      add(sum, op->getOperand(0), factor);
      return add(sum, op->getOperand(1), isa<AddOp>(op) ? factor : -factor);
    }
    if (isa<NegOp>(op))
      return add(sum, op->getOperand(0), -factor);
    for (unsigned side : llvm::seq(isa<MulOp>(op) ? 2U : 0U))
      if (std::optional<int64_t> times = splatIntegerOf(op->getOperand(side));
          times && *times >= -largestFactor && *times <= largestFactor &&
          std::abs(*times * factor) <= largestFactor)
        return add(sum, op->getOperand(1 - side), *times * factor);
    addTerm(sum, {.source = scalar}, factor);
  }

  static void addTerm(Sum &sum, const Dim &dim, int64_t factor) {
    auto *found = llvm::find_if(sum.terms, [&](const auto &term) { return term.first == dim; });
    (found == sum.terms.end() ? sum.terms.emplace_back(dim, 0) : *found).second += factor;
  }

  Dims dims;
  int stepsLeft = 100;
};

std::optional<bool> outcomeOf(CompareOp op) {
  auto exceeds = [](Value first, Value second, int64_t least) {
    return SizeAlgebra().isAtLeast(first, second, least);
  };
  Value left = op.getLhs(), right = op.getRhs();
  Comparison comparison = op.getComparison();
  if (comparison == Comparison::Equal || comparison == Comparison::NotEqual) {
    bool isEqual = exceeds(left, right, 0) && exceeds(right, left, 0);
    if (isEqual || exceeds(left, right, 1) || exceeds(right, left, 1))
      return isEqual == (comparison == Comparison::Equal);
    return std::nullopt;
  }
  if (comparison == Comparison::Less || comparison == Comparison::LessEqual)
    std::swap(left, right);
  int64_t least = comparison == Comparison::Less || comparison == Comparison::Greater ? 1 : 0;
  if (exceeds(left, right, least))
    return true;
  return exceeds(right, left, 1 - least) ? std::optional(false) : std::nullopt;
}

} // namespace

bool isNonNegative(Expr scalar) { return SizeAlgebra().isAtLeast(scalar, {}, 0); }

Expr simplifySize(Expr scalar) {
  ExprBuilder &builder = scalar.builder();
  Operation *op = scalar.getDefiningOp();
  if (!isa_and_present<AddOp, SubOp, MulOp, CompareOp, MinimumOp, MaximumOp>(op) ||
      scalar.rank() > 0 || !getElementTypeOrSelf(op->getOperand(0)).isSignlessInteger(64))
    return scalar;
  if (auto compare = dyn_cast<CompareOp>(op)) {
    std::optional<bool> outcome = outcomeOf(compare);
    return outcome ? builder.integer(*outcome ? 1 : 0, builder.getI1Type()) : scalar;
  }
  if (isa<MinimumOp, MaximumOp>(op)) {
    for (unsigned larger : {0, 1})
      if (SizeAlgebra().isAtLeast(op->getOperand(larger), op->getOperand(1 - larger), 0))
        return builder(op->getOperand(isa<MaximumOp>(op) ? larger : 1 - larger));
    return scalar;
  }
  auto [constant, terms] = SizeAlgebra().differenceOf(scalar);
  if (terms.empty())
    return builder.integer(constant);
  if (constant != 0 || terms.size() > 1 || terms.front().second != 1)
    return scalar;
  const Dim &dim = terms.front().first;
  return dim.axis < 0 ? builder(dim.source) : builder(dim.source).dim(dim.axis);
}

} // namespace dtf::import
