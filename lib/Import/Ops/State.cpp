// Variables, optimizers and random numbers. Most take TensorFlow 1's references and TensorFlow 2's
// handles alike.

#include "../Converter.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::import {

static std::string textOf(const Node &node, const std::string &key) {
  const tf::AttrValue *value = node.attribute(key);
  return value ? value->s() : "";
}

static std::string sharedNameOf(const Node &node) {
  // TensorFlow 2 gives this name to every variable that is not meant to be shared.
  constexpr StringLiteral anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  std::string name = textOf(node, "shared_name");
  return name.empty() || name == anonymous ? node.name() : name;
}

std::optional<std::string> sharedKeyOf(const Node &node) {
  if (!llvm::is_contained({"Variable", "VariableV2", "VarHandleOp"}, node.op()))
    return std::nullopt;
  return variableKey(textOf(node, "container"), sharedNameOf(node));
}

static void convertVariable(NodeContext &node) {
  std::optional<Shape> shape = decodeShape(node.attribute("shape").shape());
  if (!shape)
    node.builder.fail("a variable's rank must be known before the run");
  MLIRContext *context = node.builder.getContext();
  RankedTensorType held = fromTensorType(context, {toElementType(node.element("dtype")), *shape});
  auto variable = node.builder.emit<VariableOp>(VariableType::get(context, held),
                                                sharedNameOf(node.node), node.text("container"));
  node.output(variable).isReference = node.node.op() != "VarHandleOp";
}

/// Replaces the variables among the first `count` inputs by `formula` of their values.
static void update(NodeContext &node, size_t count, function_ref<Exprs(const Exprs &)> formula) {
  GuardedBuilder &builder = node.builder;
  SmallVector<Value> variables;
  SmallVector<Type> types;
  for (size_t i = 0; i < count; ++i) {
    variables.push_back(node.variable(i));
    types.push_back(cast<VariableType>(variables.back().getType()).getHeld());
  }
  auto op = UpdateOp::create(builder, builder.location, types, TokenType::get(builder.getContext()),
                             variables, node.after());
  op->setDiscardableAttr(kGroupAttr, builder.group);
  {
    OpBuilder::InsertionGuard restore(builder);
    llvm::SaveAndRestore group(builder.group, StringAttr());
    Block *body = builder.createBlock(&op.getRegion(), {}, types,
                                      SmallVector<Location>(count, builder.location));
    Exprs values =
        formula(llvm::map_to_vector(body->getArguments(), [&](Value x) { return builder(x); }));
    YieldOp::create(builder, builder.location, llvm::to_vector_of<Value>(values));
  }
  node.happened(op.getDone(), variables);
  if (node.flow(0).isReference)
    node.forward(0);
}

template <typename Op>
static void convertWrite(NodeContext &node) {
  Value variable = node.variable(0);
  Expr value = node.input(1);
  node.happened(node.builder.emit<Op>(variable, value, node.after()), variable);
  if (node.flow(0).isReference)
    node.forward(0);
}

static void convertGradientDescent(NodeContext &node) {
  Expr rate = node.input(1);
  Expr gradient = node.input(2);
  update(node, 1, [&](const Exprs &state) { return Exprs{state[0] - (gradient * rate)}; });
}

static void convertMomentum(NodeContext &node) {
  Expr rate = node.input(2);
  Expr gradient = node.input(3);
  Expr momentum = node.input(4);
  update(node, 2, [&](const Exprs &state) {
    Expr velocity = (state[1] * momentum) + gradient;
    Expr step = node.flag("use_nesterov") ? (gradient * rate) + (velocity * momentum * rate)
                                          : velocity * rate;
    return Exprs{state[0] - step, velocity};
  });
}

static void convertIsInitialized(NodeContext &node) {
  auto op = node.builder.emit<IsInitializedOp>(node.variable(0), node.after());
  node.happened(op.getDone());
  node.output(op.getResult());
}

template <typename Op>
static void convertRandom(NodeContext &node) {
  constexpr bool isInteger = std::is_same_v<Op, RandomIntOp>;
  SmallVector<Value> open;
  Type type =
      node.builder.typeWith(node.scalars(0), node.element(isInteger ? "Tout" : "dtype"), open);
  auto draw = [&](auto... bounds) {
    return node.builder.emit<Op>(type, TokenType::get(type.getContext()), bounds..., open,
                                 node.after(), node.integer("seed"), node.integer("seed2"));
  };
  Op op;
  if constexpr (isInteger)
    op = draw(node.input(1).to(node.builder.getI64Type()),
              node.input(2).to(node.builder.getI64Type()));
  else
    op = draw();
  node.happened(op.getDone());
  node.output(op.getResult());
}

void addStateOps(ConverterTable &table) {
  table.add("Variable VariableV2 VarHandleOp", convertVariable);
  table.add("ReadVariableOp", [](NodeContext &node) { node.output(node.read(node.variable(0))); });
  table.add("IsVariableInitialized VarIsInitializedOp", convertIsInitialized);
  table.add("Assign AssignVariableOp", convertWrite<AssignOp>);
  table.add("AssignAdd AssignAddVariableOp", convertWrite<AssignAddOp>);
  table.add("AssignSub AssignSubVariableOp", convertWrite<AssignSubOp>);
  table.add("ApplyGradientDescent ResourceApplyGradientDescent", convertGradientDescent);
  table.add("ApplyMomentum ResourceApplyMomentum", convertMomentum);
  table.add("RandomUniform", convertRandom<RandomUniformOp>);
  table.add("RandomStandardNormal", convertRandom<RandomNormalOp>);
  table.add("TruncatedNormal", convertRandom<RandomTruncatedNormalOp>);
  table.add("RandomUniformInt", convertRandom<RandomIntOp>);
}

} // namespace dtf::import
