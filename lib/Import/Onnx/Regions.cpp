#include "Regions.h"

using namespace mlir;

namespace dtf::import::onnx {

RankedTensorType commonTypeOf(RankedTensorType first, RankedTensorType second) {
  if (first.getRank() != second.getRank() || first.getElementType() != second.getElementType())
    return {};
  Integers shape(first.getShape());
  for (auto [size, other] : llvm::zip(shape, second.getShape()))
    size = size == other ? size : ShapedType::kDynamic;
  return first.clone(shape);
}

namespace {

/// What is known of a flow wherever it comes from.
struct Form {
  static Form of(ExprBuilder &builder, const Flow &flow) {
    if (!flow.value)
      builder.fail(
          unimplemented("an optional that has nothing cannot pass through a branch or a loop"));
    return {typeOf(flow.value), flow.item};
  }

  /// Nothing if no form admits both.
  std::optional<Form> joinedWith(const Form &other) const {
    Form common{commonTypeOf(type, other.type), item && other.item ? commonTypeOf(item, other.item)
                                                : item             ? item
                                                                   : other.item};
    return common.type && (common.item || !item) ? std::optional(common) : std::nullopt;
  }

  bool operator==(const Form &) const = default;

  RankedTensorType type, item;
};
using Forms = SmallVector<Form>;

SmallVector<Value> valuesOf(const Flows &flows) {
  return llvm::map_to_vector(flows, [](const Flow &flow) { return flow.value; });
}

SmallVector<Type> typesOf(const Forms &forms) {
  return llvm::map_to_vector(forms, [](const Form &form) -> Type { return form.type; });
}

Flows flowsOf(ValueRange values, const Forms &forms) {
  Flows flows;
  for (auto [value, form] : llvm::zip(values, forms))
    flows.push_back({value, form.item});
  return flows;
}

} // namespace

std::optional<Flows> buildBranch(Expr predicate, function_ref<Flows(bool)> side) {
  ExprBuilder &builder = predicate.builder();
  auto branch = IfOp::create(builder, builder.location, TypeRange(), predicate);
  std::array<Flows, 2> results;
  for (auto [region, own] : llvm::zip(branch->getRegions(), results)) {
    OpBuilder::InsertionGuard restore(builder);
    builder.createBlock(&region);
    own = side(region.getRegionNumber() == 0);
    for (const Flow &flow : own)
      Form::of(builder, flow);
    YieldOp::create(builder, builder.location, valuesOf(own));
  }
  if (results[0].size() != results[1].size())
    builder.fail("its branches have ", results[0].size(), " and ", results[1].size(), " outputs");
  Forms forms;
  for (auto [first, second] : llvm::zip(results[0], results[1])) {
    std::optional<Form> common = Form::of(builder, first).joinedWith(Form::of(builder, second));
    if (!common) {
      branch.erase();
      return std::nullopt;
    }
    forms.push_back(*common);
  }
  Operation *typed = rebuild(branch, predicate, typesOf(forms));
  branch.erase();
  return flowsOf(typed->getResults(), forms);
}

Flows buildLoop(ExprBuilder &builder, const Flows &initial,
                function_ref<Expr(const Flows &)> goesOn, function_ref<Flows(const Flows &)> body) {
  Forms forms =
      llvm::map_to_vector(initial, [&](const Flow &flow) { return Form::of(builder, flow); });
  while (true) {
    auto loop = WhileOp::create(builder, builder.location, typesOf(forms), valuesOf(initial));
    OpBuilder::InsertionGuard restore(builder);
    auto enter = [&](Region &region) {
      SmallVector<Location> locations(forms.size(), builder.location);
      return flowsOf(builder.createBlock(&region, {}, typesOf(forms), locations)->getArguments(),
                     forms);
    };
    Flows tested = enter(loop.getConditionRegion());
    ConditionOp::create(builder, builder.location, goesOn(tested), valuesOf(tested));
    Flows next = body(enter(loop.getBodyRegion()));
    Forms wider;
    for (auto [form, flow] : llvm::zip_equal(forms, next)) {
      Form given = Form::of(builder, flow);
      std::optional<Form> common = form.joinedWith(given);
      if (!common)
        builder.fail(unimplemented(
            "a value that changes its rank or type from turn to turn is not supported: ",
            toTensorType(form.item ? form.item : form.type).str(), " becomes ",
            toTensorType(given.item ? given.item : given.type).str()));
      wider.push_back(*common);
    }
    YieldOp::create(builder, builder.location, valuesOf(next));
    // A sequence that has had no item was not read, so the body is right as it is.
    auto isSettled = [](const Form &before, const Form &after) {
      return before.type == after.type && (!before.item || before.item == after.item);
    };
    if (llvm::equal(std::exchange(forms, wider), wider, isSettled))
      return flowsOf(loop.getResults(), forms);
    loop.erase();
  }
}

Exprs repeat(Expr count, const Exprs &values, Turn turn) {
  ExprBuilder &builder = count.builder();
  // Only the body can tell how much it collects, so it is built once on trial.
  auto trial =
      IfOp::create(builder, builder.location, TypeRange(), builder.integer(1, builder.getI1Type()));
  builder.createBlock(&trial.getThenRegion());
  size_t numResults = turn(count, values).size();
  builder.setInsertionPointAfter(trial);
  trial.erase();

  Flows initial{{builder.integer(0)}};
  for (size_t index = 0; index < numResults; ++index)
    initial.push_back(index < values.size() ? Flow{values[index]} : emptySequence(builder));
  Flows last = buildLoop(
      builder, initial,
      [&](const Flows &now) { return builder(now[0].value).compare(Comparison::Less, count); },
      [&](const Flows &now) {
        Exprs own;
        for (const Flow &flow : ArrayRef(now).slice(1, values.size()))
          own.push_back(builder(flow.value));
        Flows next{{builder(now[0].value) + 1}};
        for (Expr result : turn(builder(now[0].value), own))
          next.push_back(next.size() <= values.size() ? Flow{result}
                                                      : appended(now[next.size()], result));
        return next;
      });
  Exprs results;
  for (const Flow &flow : llvm::drop_begin(last)) {
    if (results.size() < values.size()) {
      results.push_back(builder(flow.value));
      continue;
    }
    Expr stack = stacked(builder, flow);
    Exprs shape = stack.shape();
    shape.front() = count;
    results.push_back(stack.reshape(shape));
  }
  return results;
}

Flow emptySequence(ExprBuilder &builder) {
  Type type = RankedTensorType::get({ShapedType::kDynamic}, BoxType::get(builder.getContext(), {}));
  return {builder.typed<ListOp>(type, Value())};
}

Flow appended(const Flow &sequence, Expr item) {
  ExprBuilder &builder = item.builder();
  RankedTensorType common = sequence.item ? commonTypeOf(sequence.item, item.type()) : item.type();
  if (!common)
    builder.fail(unimplemented("a sequence with both ", toTensorType(sequence.item).str(), " and ",
                               toTensorType(item.type()).str(), " is not supported"));
  return {builder.typed<AppendOp>(sequence.value.getType(), sequence.value, item), common};
}

static RankedTensorType itemTypeOf(ExprBuilder &builder, const Flow &sequence) {
  if (!sequence.item)
    builder.fail("it reads a sequence into which nothing has been put");
  return sequence.item;
}

Expr itemOf(ExprBuilder &builder, const Flow &sequence, Expr index) {
  return builder.typed<ItemOp>(itemTypeOf(builder, sequence), sequence.value, index, Value());
}

Expr stacked(ExprBuilder &builder, const Flow &sequence) {
  RankedTensorType item = itemTypeOf(builder, sequence);
  Integers shape{ShapedType::kDynamic};
  llvm::append_range(shape, item.getShape());
  return builder.typed<StackOp>(item.clone(shape), sequence.value, Value());
}

} // namespace dtf::import::onnx
