// A server joins the requests of different clients only where this pass has shown that each gets
// the result that it would get alone. So whatever the pass does not know counts as mixing.

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Dims.h"
#include "dtf/Transforms/Parallel/Passes.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace dtf::parallel {

#define GEN_PASS_DEF_MARKROWSAPARTPASS
#include "dtf/Transforms/Parallel/Passes.h.inc"

namespace {

/// How a value depends on the batch.
struct Dependence {
  enum class Kind : uint8_t {
    /// On neither the rows nor their number.
    Shared,
    /// Its `axis` is one equal run for each row, which depends on no other row. Its other sizes are
    /// shared.
    Rows,
    /// A scalar that is the number of rows times something shared.
    Count,
    /// In some other way, since `cause`.
    Mixed,
  };

  static Dependence rowsAlong(int64_t axis) { return {Kind::Rows, axis}; }
  static Dependence mixedBy(Operation *op) { return {Kind::Mixed, 0, op}; }
  bool operator==(const Dependence &) const = default;

  Kind kind = Kind::Shared;
  int64_t axis = 0;
  Operation *cause = nullptr;
};

class RowAnalysis {
  using enum Dependence::Kind;

public:
  /// The first op that keeps the entry's rows from being joined, or null.
  Operation *findObstacle(func::FuncOp entry) {
    for (BlockArgument feed : entry.getArguments())
      if (auto type = dyn_cast<RankedTensorType>(feed.getType());
          type && type.getRank() > 0 && type.isDynamicDim(0))
        known[feed] = Dependence::rowsAlong(0);
    if (known.empty())
      return entry;
    for (Operation &op : entry.front().without_terminator())
      if (Operation *obstacle = isa<OriginOp>(op) ? nullptr : visit(&op))
        return obstacle;
    Operation *end = entry.front().getTerminator();
    for (Value fetch : end->getOperands())
      if (Dependence own = of(fetch); !isToken(fetch) && own != Dependence::rowsAlong(0))
        return own.cause ? own.cause : end;
    return nullptr;
  }

private:
  Dependence of(Value value) const { return known.lookup(value); }
  bool is(Dependence::Kind kind, Value value) const { return of(value).kind == kind; }

  /// A joined step would do it once for all callers.
  static bool hasLastingEffect(Operation *op) {
    auto effects = dyn_cast<MemoryEffectOpInterface>(op);
    bool onlyReads = effects ? !effects.hasEffect<MemoryEffects::Write>()
                             : op->hasTrait<OpTrait::HasRecursiveMemoryEffects>();
    return isa<RandomOpInterface, CarriedOp, CarryOp, CallbackOp>(op) ||
           !(onlyReads || isa<AssertOp, AwaitOp>(op));
  }

  Operation *visit(Operation *op) {
    Operation *obstacle = nullptr;
    op->walk([&](Operation *inner) { obstacle = hasLastingEffect(inner) ? inner : obstacle; });
    if (obstacle)
      return obstacle;
    SetVector<Value> inputs(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), inputs);
    if (llvm::all_of(inputs, [&](Value input) { return is(Shared, input); }))
      return nullptr;
    // A joined step that fails is run again for each caller, so it must only not pass by mistake.
    if (auto check = dyn_cast<AssertOp>(op))
      return holdsForEachRow(check.getCondition()) ? nullptr : op;
    if (op->getNumRegions() > 0 && !isPure(op))
      return op;

    const auto *mixed = llvm::find_if(inputs, [&](Value input) { return is(Mixed, input); });
    Dependence unknown = mixed == inputs.end() ? Dependence::mixedBy(op) : of(*mixed);
    for (OpResult result : op->getResults())
      if (!isToken(result))
        known[result] = result.getResultNumber() == 0 && op->getNumRegions() == 0
                            ? followFirstResult(op).value_or(unknown)
                            : unknown;
    return nullptr;
  }

  /// Whether a condition that is true for a batch would be true for any part of it.
  bool holdsForEachRow(Value condition) const {
    if (auto all = condition.getDefiningOp<ReduceOp>(); all && all.getReduction() == Reduction::Min)
      return holdsForEachRow(all.getInput());
    if (auto both = condition.getDefiningOp<AndOp>())
      return llvm::all_of(both->getOperands(), [&](Value each) { return holdsForEachRow(each); });
    return is(Shared, condition) || is(Rows, condition);
  }

  std::optional<Dependence> followFirstResult(Operation *op) {
    if (llvm::any_of(op->getOperands(), [&](Value operand) { return is(Mixed, operand); }))
      return std::nullopt;
    if (auto dim = dyn_cast<DimOp>(op))
      return of(dim.getInput()).axis == dim.getAxisAttr().getInt() ? Dependence{Count}
                                                                   : Dependence{Shared};
    if (auto lookup = dyn_cast<LookupOp>(op))
      return is(Shared, lookup.getFallback()) && typeOf(lookup.getFallback()).hasStaticShape() &&
                     is(Rows, lookup.getKeys())
                 ? std::optional(of(lookup.getKeys()))
                 : std::nullopt;
    if (auto sized = dyn_cast<SizedOpInterface>(op))
      return followSized(sized);
    if (llvm::any_of(op->getOperands(), [&](Value operand) { return is(Count, operand); }))
      return followCounts(op);
    return followFactor(op, op->getOperands());
  }

  /// Exporters' arithmetic on sizes. A joined request has at least one row.
  std::optional<Dependence> followCounts(Operation *op) const {
    auto result = dyn_cast<RankedTensorType>(op->getResult(0).getType());
    if (!result || result.getRank() != 0)
      return std::nullopt;
    auto count = [&](Dependence::Kind kind) {
      return llvm::count_if(op->getOperands(), [&](Value operand) { return is(kind, operand); });
    };
    // Two counts compare as the shared numbers that they are multiples of, and so does one with 0.
    if (isa<CompareOp>(op) && (count(Count) == 2 || llvm::any_of(op->getOperands(), [](Value side) {
                                 return splatIntegerOf(side) == 0;
                               })))
      return Dependence{Shared};
    Type element = result.getElementType();
    bool isWide = element.isSignlessInteger(32) || element.isSignlessInteger(64);
    if (isWide && (isa<CastOp, IdentityOp>(op) || (isa<MulOp>(op) && count(Shared) == 1) ||
                   (isa<AddOp, MaximumOp, MinimumOp, SelectOp>(op) && count(Count) == 2)))
      return Dependence{Count};
    return std::nullopt;
  }

  /// The axis of the result that the rows of `operands`, the op's first, run through to.
  std::optional<Dependence> followFactor(Operation *op, ValueRange operands,
                                         std::optional<int64_t> wanted = std::nullopt) {
    for (const Factor &factor : shardingRuleOf(op, dims).factors) {
      // A shared operand with that axis would give each position of the batch another value.
      bool fits = llvm::all_of(llvm::zip(operands, factor.operands), [&](auto pair) {
        auto [operand, axis] = pair;
        return of(operand) == (axis == Factor::kNone ? Dependence() : Dependence::rowsAlong(axis));
      });
      if (fits && !factor.reduces() && factor.result == wanted.value_or(factor.result))
        return Dependence::rowsAlong(factor.result);
    }
    return std::nullopt;
  }

  /// For an op whose result has the sizes that it is given, of which one must be a count.
  std::optional<Dependence> followSized(SizedOpInterface op) {
    RankedTensorType type = typeOf(op->getResult(0));
    std::optional<int64_t> axis;
    auto size = op.getSizes().begin();
    for (int64_t each : llvm::seq(type.getRank()))
      if (type.isDynamicDim(each) && is(Count, *size++) && std::exchange(axis, each))
        return std::nullopt;
    if (auto reshape = dyn_cast<ReshapeOp>(*op))
      return followReshape(reshape, axis);
    if (!axis || isa<IotaOp>(*op))
      return std::nullopt;
    if (isa<BroadcastOp>(*op) && is(Shared, op->getOperand(0)) && !spansAxis(op, *axis))
      return Dependence::rowsAlong(*axis);
    return followFactor(op, op->getOperands().take_front(op.getSizes().getBeginOperandIndex()),
                        axis);
  }

  static bool spansAxis(Operation *broadcast, int64_t axis) {
    RankedTensorType input = typeOf(broadcast->getOperand(0));
    int64_t own = axis - typeOf(broadcast->getResult(0)).getRank() + input.getRank();
    return own >= 0 && input.getDimSize(own) != 1;
  }

  /// Each row keeps its elements if what comes before the axis is as large on both sides.
  std::optional<Dependence> followReshape(ReshapeOp op, std::optional<int64_t> counted) {
    Dependence input = of(op.getInput());
    if (input.kind != Rows)
      return std::nullopt;
    if (!counted)
      return followLeftOver(op);
    auto isUnit = [](int64_t size) { return size == 1; };
    if (llvm::all_of(typeOf(op.getInput()).getShape().take_front(input.axis), isUnit) &&
        llvm::all_of(op.getType().getShape().take_front(*counted), isUnit))
      return Dependence::rowsAlong(*counted);
    return followFactor(op, op.getInput(), counted);
  }

  /// A first size of -1 holds the rows, if each of them fills a whole number of its positions.
  std::optional<Dependence> followLeftOver(ReshapeOp op) {
    RankedTensorType type = op.getType();
    if (of(op.getInput()).axis != 0 || type.getRank() == 0 || !type.isDynamicDim(0) ||
        splatIntegerOf(op.getSizes().front()) != -1)
      return std::nullopt;
    SmallVector<Dim> row = dims.shapeOf(op.getInput());
    int64_t elements = 1, taken = 1;
    for (const Dim &size : llvm::drop_begin(row))
      elements *= size.isKnown() ? size.size : 1;
    for (const Dim &size : llvm::drop_begin(dims.shapeOf(op.getResult()))) {
      auto *same = std::find(row.begin() + 1, row.end(), size);
      if (size.isKnown())
        taken *= size.size;
      else if (same != row.end())
        row.erase(same);
      else
        return std::nullopt;
    }
    return taken > 0 && elements % taken == 0 ? std::optional(Dependence::rowsAlong(0))
                                              : std::nullopt;
  }

  DenseMap<Value, Dependence> known;
  Dims dims;
};

struct MarkRowsApartPass : impl::MarkRowsApartPassBase<MarkRowsApartPass> {
  using Base::Base;

  void runInOrder() override {
    func::FuncOp entry = getOperation();
    entry->removeAttr(kRowsApartAttr);
    if (entry.isExternal() || entry.isPrivate())
      return;
    Operation *obstacle = RowAnalysis().findObstacle(entry);
    if (!obstacle)
      entry->setAttr(kRowsApartAttr, UnitAttr::get(&getContext()));
    else if (explains)
      emitRemark(obstacle->getLoc()) << "the rows of '" << entry.getName() << "' cannot be joined: "
                                     << (obstacle == entry ? "no feed has an open first size"
                                         : isa<func::ReturnOp>(obstacle)
                                             ? "a fetch does not have them on its first axis"
                                             : strCat("'", obstacle->getName().getStringRef().str(),
                                                      "' may not keep them apart"));
  }
};

} // namespace
} // namespace dtf::parallel
