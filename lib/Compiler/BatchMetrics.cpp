#include "BatchMetrics.h"

#include "dtf/Dialect/Tensors.h"
#include "dtf/Support/TensorNames.h"
#include "dtf/Transforms/Passes.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace dtf {
namespace {

/// How a value depends on the batch.
enum class Dependence : uint8_t { None, Rows, Count, Sum, Mean, Max, Min, Other };

class BatchMetrics {
public:
  explicit BatchMetrics(func::FuncOp entry) {
    for (BlockArgument feed : entry.getArguments()) {
      auto type = dyn_cast<RankedTensorType>(feed.getType());
      if (type && type.getRank() > 0 && !ShapedType::isDynamic(batchSize.value_or(0)))
        batchSize = type.isDynamicDim(0) || !batchSize ? type.getDimSize(0) : batchSize;
    }
    for (BlockArgument feed : entry.getArguments())
      known[feed] = hasRows(feed) ? Dependence::Rows : Dependence::None;
    for (Operation &op : entry.front())
      for (Value result : op.getResults())
        if (isa<RankedTensorType>(result.getType()))
          known[result] = infer(&op, result);
  }

  Dependence of(Value value) const { return known.lookup(value); }

private:
  using enum Dependence;

  bool isOpen() const { return batchSize && ShapedType::isDynamic(*batchSize); }

  bool hasRows(Value value) const {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    return type && type.getRank() > 0 &&
           (isOpen() ? !type.hasStaticShape() : type.getDimSize(0) == batchSize);
  }

  Dependence infer(Operation *op, Value result) const {
    SmallVector<Dependence> inputs =
        llvm::map_to_vector(inputsOf(op), [&](Value x) { return of(x); });
    bool draws = isa<OrderedOpInterface>(op) && !isa<ReadOp, LookupOp>(op);
    if (llvm::count(inputs, None) == std::ssize(inputs))
      return draws ? Other : None;
    if (hasRows(result))
      return llvm::is_contained(inputs, Rows) && !isa<NonzeroOp, UniqueOp>(op) &&
                     !llvm::is_contained(inputs, Other)
                 ? Rows
             : isa<BroadcastOp>(op) && llvm::is_contained(inputs, Count) ? Rows
                                                                         : Other;
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return ofReduction(reduce, inputs.front());
    if (auto dim = dyn_cast<DimOp>(op))
      return inputs.front() == Rows && dim.getAxis() == 0 ? Count : Other;
    if (inputs.front() == Rows)
      return Other;
    if (isa<IdentityOp, ReshapeOp, SqueezeOp, ExpandDimsOp, TransposeOp, StopGradientOp>(op) ||
        (isa<CastOp>(op) &&
         (isa<FloatType>(typeOf(result).getElementType()) || inputs.front() == Count)))
      return inputs.front();
    return op->hasTrait<Elementwise>() ? ofArithmetic(op, inputs) : Other;
  }

  static Dependence ofReduction(ReduceOp op, Dependence input) {
    constexpr std::array byReduction{Sum, Other, Max, Min, Mean};
    Dependence own = byReduction[static_cast<size_t>(op.getReduction())];
    bool isReal = isa<FloatType>(op.getType().getElementType());
    if (own == Mean && !isReal)
      return Other;
    if (input == Rows || input == own)
      return own;
    return (input == Sum || input == Mean) && (own == Sum || own == Mean) ? input : Other;
  }

  Dependence ofArithmetic(Operation *op, ArrayRef<Dependence> inputs) const {
    // A division may be guarded against a batch without rows.
    if (auto guard = dyn_cast<SelectOp>(op)) {
      auto test = guard.getCondition().getDefiningOp<CompareOp>();
      return test && test.getComparison() == Comparison::Equal && of(test.getLhs()) == Count &&
                     matchPattern(test.getRhs(), m_AnyZeroFloat())
                 ? inputs.back()
                 : Other;
    }
    auto isLinear = [](Dependence each) { return each == Count || each == Sum || each == Mean; };
    if (isa<NegOp>(op))
      return inputs[0] == Sum || inputs[0] == Mean ? inputs[0] : Other;
    if (inputs.size() != 2)
      return Other;
    Dependence first = inputs[0], second = inputs[1];
    Dependence varying = first == None ? second : first;
    bool hasConstant = first == None || second == None;
    if (isa<AddOp, SubOp>(op))
      return isLinear(varying) && (first == second || (hasConstant && varying == Mean)) ? varying
                                                                                        : Other;
    bool divides = isa<DivOp>(op) && isa<FloatType>(typeOf(op->getResult(0)).getElementType());
    if (divides && first == Sum && second == Count)
      return Mean;
    // With a batch of a fixed size, the constant may stand for its rows.
    bool scales = (isa<MulOp>(op) && hasConstant) || (divides && second == None);
    return scales && isLinear(varying) && (isOpen() || varying == Mean) ? varying : Other;
  }

  std::optional<int64_t> batchSize;
  DenseMap<Value, Dependence> known;
};

} // namespace

void markBatchMetrics(ModuleOp source, proto::Entry &compiled) {
  if (compiled.fetches().empty() || compiled.feeds().empty())
    return;
  OwningOpRef<ModuleOp> flat;
  auto isNested = [](Operation *op) {
    return isa<func::CallOp, ScopeOp>(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (source.walk(isNested).wasInterrupted()) {
    PassManager passes(source.getContext());
    passes.addPass(createInlinerPass({}, [](OpPassManager &) {}));
    passes.addPass(createSymbolDCEPass());
    passes.addPass(createFlattenScopesPass());
    if (flat = source.clone(); failed(passes.run(*flat)))
      return;
  }
  auto entry = (flat ? *flat : source).lookupSymbol<func::FuncOp>(compiled.name());
  BatchMetrics metrics(entry);
  llvm::StringMap<Dependence> byName;
  for (auto [index, result] : llvm::enumerate(entry.front().getTerminator()->getOperands()))
    byName.try_emplace(canonicalTensorName(resultName(entry, index)), metrics.of(result));
  using proto::Port;
  constexpr std::array ways{Port::UNKNOWN, Port::UNKNOWN, Port::SUM, Port::SUM,
                            Port::MEAN,    Port::MAX,     Port::MIN, Port::UNKNOWN};
  for (Port &fetch : *compiled.mutable_fetches())
    fetch.set_across_batches(
        ways[static_cast<size_t>(byName.lookup(canonicalTensorName(fetch.name())))]);
}

} // namespace dtf
