#include "dtf/Dialect/Expr.h"
#include "dtf/Support/TensorNames.h"
#include "dtf/Support/Training.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_CARRYSTATEPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

class StateCarrier {
public:
  explicit StateCarrier(func::FuncOp entry)
      : entry(entry), end(entry.front().getTerminator()), isCarriedInput(entry.getNumArguments()),
        isCarriedOutput(entry.getNumResults()) {
    for (unsigned index : llvm::seq(entry.getNumArguments()))
      inputs.push_back(feedName(entry, index));
  }

  /// Notes the pairs that a pattern makes, and returns how many.
  FailureOr<size_t> match(const CarryPattern &pattern) {
    size_t before = pairs.size();
    TensorNames positions(inputs);
    for (OpOperand &output : end->getOpOperands()) {
      std::string name = resultName(entry, output.getOperandNumber());
      std::optional<std::string> input = pattern.inputFor(name);
      if (!input)
        continue;
      std::optional<size_t> index = positions.find(*input);
      if (!index)
        return refuse(name) << "there is no input '" << *input << "'"
                            << suggestNames(*input, inputs);
      BlockArgument argument = entry.getArgument(*index);
      if (isCarriedInput[*index] || isCarriedOutput[output.getOperandNumber()])
        return refuse(name) << "it or '" << *input << "' is carried already";
      if (!mayBeEqual(argument.getType(), output.get().getType()) ||
          !isPlain(toTensorType(argument.getType()).element))
        return refuse(name) << "it is " << output.get().getType() << " and '" << *input << "' is "
                            << argument.getType() << ", where both must be one type of numbers";
      isCarriedInput.set(*index);
      isCarriedOutput.set(output.getOperandNumber());
      pairs.emplace_back(argument, &output);
    }
    return pairs.size() - before;
  }

  LogicalResult rewrite() {
    if (pairs.empty())
      return success();
    // Those that stay must not be known by their position.
    for (auto [index, name] : llvm::enumerate(inputs))
      entry.setArgAttr(index, kNameAttr, StringAttr::get(entry.getContext(), name));
    for (unsigned index : llvm::seq(entry.getNumResults()))
      entry.setResultAttr(index, kNameAttr,
                          StringAttr::get(entry.getContext(), resultName(entry, index)));
    for (auto [argument, output] : pairs)
      carry(argument, *output);
    end->eraseOperands(isCarriedOutput);
    return failure(failed(entry.eraseResults(isCarriedOutput)) ||
                   failed(entry.eraseArguments(isCarriedInput)));
  }

private:
  InFlightDiagnostic refuse(const std::string &output) {
    return emitError(entry.getLoc()) << "cannot carry '" << output << "': ";
  }

  /// Writes an append to the argument with its axis first, which is the form that grows in place.
  static void turnAppend(BlockArgument argument, ConcatOp concat) {
    if (!concat || concat.getInputs().size() != 2 || concat.getInputs().front() != argument ||
        !typeOf(argument).isDynamicDim(concat.getAxis()))
      return;
    ExprBuilder builder(concat);
    auto turned = [&](Value x) { return builder(x).moveAxes(concat.getAxisAttr().getInt(), 1, 0); };
    Expr whole =
        builder
            .make<ExtendOp>(turned(argument), turned(concat.getInputs().back()), Value(), Value())
            .moveAxes(0, 1, concat.getAxisAttr().getInt());
    concat.replaceAllUsesWith(
        Value(builder.typed<IdentityOp>(concat.getType(), whole, ValueRange())));
    concat.erase();
  }

  /// The tensor that this is a transposition of, and the order of its axes. That may be its own.
  static std::pair<Value, SmallVector<int64_t>> untransposed(Value x) {
    while (isa_and_present<IdentityOp>(x.getDefiningOp()) &&
           x.getDefiningOp()->getNumOperands() == 1)
      x = x.getDefiningOp()->getOperand(0);
    if (auto transpose = x.getDefiningOp<TransposeOp>())
      return {transpose.getInput(), llvm::to_vector(transpose.getAxes())};
    return {x, llvm::to_vector(llvm::seq(typeOf(x).getRank()))};
  }

  /// Another input's size of the same name; or null.
  Expr fedSize(ExprBuilder &builder, StringRef name) {
    for (BlockArgument other : entry.getArguments())
      if (auto type = dyn_cast<RankedTensorType>(other.getType());
          type && !isCarriedInput[other.getArgNumber()])
        for (int64_t axis : llvm::seq(name.empty() ? 0 : type.getRank()))
          if (sizeNameOf(other, axis) == name)
            return builder.typed<DimOp>(RankedTensorType::get({}, builder.getI64Type()), other,
                                        axis);
    return {};
  }

  void carry(BlockArgument argument, OpOperand &output) {
    bool grows = llvm::any_of(argument.getUsers(), llvm::IsaPred<ConcatOp>);
    turnAppend(argument, output.get().getDefiningOp<ConcatOp>());
    auto [stored, back] = untransposed(output.get());
    auto extend = stored.getDefiningOp<ExtendOp>();
    SmallVector<int64_t> order = inverseOf(back);
    if (!extend ||
        untransposed(extend.getBase()) != std::pair<Value, SmallVector<int64_t>>(argument, order)) {
      extend = {};
      stored = output.get();
      llvm::sort(order);
    }

    // It takes the name of what makes it, so that it counts as a part of that layer.
    ExprBuilder builder(entry.getContext(), stored.getLoc());
    builder.setInsertionPointToStart(&entry.front());
    SmallVector<int64_t> shape;
    SmallVector<Value> sizes;
    StringRef length;
    for (int64_t axis : order) {
      if (shape.emplace_back(typeOf(argument).getDimSize(axis)) != ShapedType::kDynamic)
        continue;
      Expr size =
          extend && shape.size() == 1 ? Expr() : fedSize(builder, sizeNameOf(argument, axis));
      if (!size && length.empty())
        length = sizeNameOf(argument, axis);
      sizes.push_back(size ? size : builder.integer(grows || extend ? 0 : 1));
    }
    const std::string &key = inputs[argument.getArgNumber()];
    Expr state =
        builder(builder.emit<CarriedOp>(typeOf(argument).clone(shape), key, sizes, length));
    if (extend)
      extend.getBaseMutable().assign(state);
    argument.replaceAllUsesWith(state.transpose(inverseOf(order)));
    builder.setInsertionPoint(end);
    builder.emit<CarryOp>(key, stored, ValueRange());
  }

  func::FuncOp entry;
  Operation *end;
  std::vector<std::string> inputs;
  BitVector isCarriedInput, isCarriedOutput;
  SmallVector<std::pair<BlockArgument, OpOperand *>> pairs;
};

struct CarryStatePass : impl::CarryStatePassBase<CarryStatePass> {
  using Base::Base;

  void runInOrder() override {
    std::vector<CarryPattern> all = parsed;
    for (const std::string &text : pairs) {
      Result<CarryPattern> pattern = CarryPattern::parse(text);
      if (!pattern.ok()) {
        emitError(UnknownLoc::get(&getContext())) << "carry: " << pattern.status().message();
        return signalPassFailure();
      }
      all.push_back(*pattern);
    }
    try {
      if (failed(carryAll(all)))
        signalPassFailure();
    } catch (const InvalidOp &) {
      signalPassFailure();
    }
  }

  LogicalResult carryAll(ArrayRef<CarryPattern> patterns) {
    std::vector<size_t> counts(patterns.size());
    std::vector<std::string> outputs;
    for (func::FuncOp entry : entriesOf(getOperation())) {
      if (isHelperEntry(entry.getName()) || entry->hasAttr(kCallerAttr))
        continue;
      for (unsigned index : llvm::seq(entry.getNumResults()))
        outputs.push_back(resultName(entry, index));
      StateCarrier carrier(entry);
      for (auto [pattern, count] : llvm::zip(patterns, counts)) {
        FailureOr<size_t> matched = carrier.match(pattern);
        if (failed(matched))
          return failure();
        count += *matched;
      }
      if (failed(carrier.rewrite()))
        return failure();
    }
    for (auto [pattern, count] : llvm::zip(patterns, counts))
      if (count == 0)
        return emitError(getOperation().getLoc())
               << "no output matches '" << pattern.output
               << "', so nothing is carried; the outputs are " << strJoin(outputs, ", ", 6);
    return success();
  }

  std::vector<CarryPattern> parsed;
};

} // namespace

std::unique_ptr<Pass> createCarryStatePass(std::vector<CarryPattern> patterns) {
  auto pass = std::make_unique<CarryStatePass>();
  pass->parsed = std::move(patterns);
  return pass;
}

} // namespace dtf
