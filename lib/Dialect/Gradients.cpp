#include "dtf/Dialect/Gradients.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::gradients {

RankedTensorType gradientTypeOf(Value value) {
  auto variable = dyn_cast<VariableType>(value.getType());
  return variable ? variable.getHeld() : typeOf(value);
}

/// A gradient may be a forward value itself, and an op keeps up with that value's replacement.
Expr Backward::pin(Expr gradient, Type type) {
  auto op = builder.emit<IdentityOp>(type, gradient, ValueRange());
  return builder(op);
}

void Backward::add(Value value, Expr gradient) {
  if (!isActive(value))
    return;
  Expr &dense = adjoints[value].dense;
  dense = pin(dense ? dense + gradient : gradient, gradientTypeOf(value));
}

void Backward::add(Value value, const Adjoint &adjoint) {
  if (adjoint.dense)
    add(value, adjoint.dense);
  if (isActive(value))
    for (const Rows &rows : adjoint.sparse)
      adjoints[value].sparse.push_back(
          {pin(rows.indices, rows.indices.getType()), pin(rows.values, rows.values.getType())});
}

void Backward::propagate(Operation *op, Formula formula) {
  Expr dy = denseOf(op->getResult(0));
  for (auto [index, operand] : llvm::enumerate(op->getOperands()))
    if (isActive(operand))
      if (Expr gradient = formula(index, builder(operand), builder(op->getResult(0)), dy))
        add(operand, gradient);
}

void Backward::refuse(Operation *op) {
  builder.fail("'", op->getName(), "' has no gradient; put its result through dtf.stop_gradient");
}

void Backward::replace(Value from, Value to) {
  from.replaceAllUsesWith(to);
  if (active.erase(from))
    active.insert(to);
  if (Adjoint adjoint = adjointOf(from); adjoints.erase(from))
    adjoints[to] = adjoint;
}

Expr Backward::denseOf(Value value) {
  Adjoint adjoint = adjointOf(value);
  RankedTensorType type = gradientTypeOf(value);
  Expr sum = adjoint.dense;
  if (!sum) {
    if (isResource(value.getType()) && !type.hasStaticShape())
      builder.fail("the gradient of a variable needs a static shape here, but it holds ", type);
    Expr model = type.hasStaticShape() ? builder.typed<UndefinedOp>(type) : builder(value);
    sum = model.like(0).broadcast(model.shape());
  }
  for (const Rows &rows : adjoint.sparse)
    sum = builder.typed<ScatterOp>(sum.type(), Combining::Add, sum, rows.indices, rows.values);
  return builder.typed<IdentityOp>(type, sum, ValueRange());
}

void Backward::run(Block &block, Operation *end) {
  auto ops = llvm::to_vector(
      llvm::make_pointer_range(llvm::make_range(block.begin(), end->getIterator())));
  for (Operation *op : llvm::reverse(ops)) {
    auto hasAdjoint = [&](Value result) { return adjoints.contains(result); };
    if (llvm::none_of(op->getResults(), hasAdjoint) ||
        llvm::none_of(inputsOf(op), [&](Value input) { return isActive(input); }))
      continue;
    llvm::SaveAndRestore location(builder.location, op->getLoc());
    if (StringRef name = nameIn(op->getLoc()); !name.empty())
      builder.location = NameLoc::get(builder.getStringAttr("gradients/" + name), op->getLoc());
    // A read is wherever its variable is, whatever it asks for.
    bool follows = colocates && !isa<ReadOp>(op) && !isControlFlow(op);
    llvm::SaveAndRestore device(builder.device, follows ? deviceOf(op) : builder.device);
    llvm::SaveAndRestore group(builder.group, follows ? groupOf(op) : builder.group);
    auto rule = dyn_cast<GradientOpInterface>(op);
    if (!rule)
      refuse(op);
    rule.differentiate(*this);
  }
}

} // namespace dtf::gradients
