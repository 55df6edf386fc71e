#include "NestShapes.h"

#include "dtf/Dialect/Fusion.h"

using namespace mlir;

namespace dtf {

NestShapes::NestShapes(Operation *nest, ArrayRef<Value> inputs, Dims &dims)
    : inputs(inputs), dims(dims), loopSpace(iterationSpaceOf(nest)) {
  for (auto [index, input] : llvm::enumerate(inputs)) {
    Steps &steps = shapes[input];
    for (auto [axis, dim] : llvm::enumerate(dims.shapeOf(input)))
      steps.push_back(
          stepFor(dim, DimStep::InputDim, static_cast<int64_t>(index), static_cast<int64_t>(axis)));
  }
  Block &body = nest->getRegion(0).front();
  for (Operation &op : body.without_terminator()) {
    Steps steps = infer(&op);
    for (auto [step, declared] : llvm::zip(steps, typeOf(op.getResult(0)).getShape()))
      if (ShapedType::isStatic(declared))
        step = require(DimStep::Equal, step, add(DimStep::Constant, declared));
    shapes[op.getResult(0)] = steps;
  }
  Steps space = of(iterationSpaceOf(nest));
  if (goesByRows(nest)) {
    // The rows' length is static, so only their number is left to check.
    space.pop_back();
    for (ReduceOp reduce : body.getOps<ReduceOp>())
      for (auto [step, loop] : llvm::zip(of(reduce), space))
        require(DimStep::Equal, step, loop);
  }
  for (ReduceOp reduce : body.getOps<ReduceOp>())
    for (auto [step, loop] : llvm::zip(of(reduce.getInput()), goesByRows(nest) ? Steps() : space))
      require(DimStep::Equal, step, loop);
  for (Value value :
       llvm::concat<Value>(ValueRange(body.getArguments()), ValueRange(body.back().getOperands())))
    if (!value.getDefiningOp<ReduceOp>() || value.getParentBlock() != &body)
      for (auto [step, loop] : llvm::zip(of(value), space))
        require(DimStep::Equal, step, loop);
}

int64_t NestShapes::add(DimStep kind, int64_t a, int64_t b) {
  auto [entry, isNew] = numbers.try_emplace({kind, a, b}, numbers.size());
  if (isNew)
    triples.append({static_cast<int64_t>(kind), a, b});
  return entry->second;
}

std::optional<int64_t> NestShapes::constantOf(int64_t step) const {
  if (static_cast<DimStep>(triples[step * 3]) != DimStep::Constant)
    return std::nullopt;
  return triples[(step * 3) + 1];
}

void NestShapes::openFirstAxis(Value space) {
  int64_t &step = shapes[space].front();
  // No check compares a step with itself, so this one is new.
  step = add(DimStep::Equal, step, step);
}

void NestShapes::openBlocks(Value product) {
  int64_t rows = of(loopSpace).front(), columns = of(loopSpace).back();
  blockSteps = {add(DimStep::Equal, rows, rows), add(DimStep::Broadcast, columns, columns)};
  shapes[product].back() = add(DimStep::Constant, kBlockPitch);
}

int64_t NestShapes::stepFor(const Dim &dim, DimStep kind, int64_t input, int64_t axis) {
  if (dim.isKnown())
    return dim.size >= 0 ? add(DimStep::Constant, dim.size) : add(kind, input, axis);
  auto [entry, isNew] = bySource.try_emplace({dim.source, dim.axis});
  if (isNew)
    entry->second = add(kind, input, axis);
  return entry->second;
}

int64_t NestShapes::require(DimStep kind, int64_t size, int64_t wanted) {
  if (size != wanted && (kind == DimStep::Equal || constantOf(size) != 1))
    add(kind, size, wanted);
  return wanted;
}

int64_t NestShapes::broadcast(int64_t first, int64_t second) {
  if (first == second || constantOf(first) == 1 || constantOf(second) == 1)
    return constantOf(first) == 1 ? second : first;
  if (constantOf(first))
    std::swap(first, second);
  if (constantOf(second))
    return require(DimStep::Expand, first, second);
  // Broadcasting against what went into a size changes nothing.
  auto [early, late] = std::minmax(first, second);
  ArrayRef<int64_t> triple = ArrayRef(triples).slice(late * 3, 3);
  if (static_cast<DimStep>(triple[0]) == DimStep::Broadcast &&
      llvm::is_contained(triple.drop_front(), early))
    return late;
  return add(DimStep::Broadcast, early, late);
}

NestShapes::Steps NestShapes::infer(Operation *op) {
  RankedTensorType type = typeOf(op->getResult(0));
  Steps steps(type.getRank(), add(DimStep::Constant, 1));
  if (op->hasTrait<Elementwise>()) {
    for (Value operand : op->getOperands())
      for (auto [step, other] : llvm::zip(llvm::reverse(steps), llvm::reverse(of(operand))))
        step = broadcast(step, other);
    return steps;
  }
  if (isa<ConstantOp, IotaOp, BroadcastOp>(op)) {
    for (auto [axis, step] : llvm::enumerate(steps)) {
      if (!type.isDynamicDim(axis)) {
        step = add(DimStep::Constant, type.getDimSize(axis));
        continue;
      }
      Value size = cast<SizedOpInterface>(op).getSizes()[type.getDynamicDimIndex(axis)];
      step = stepFor(dims.heldBy(size), DimStep::InputValue,
                     llvm::find(inputs, size) - inputs.begin(), 0);
    }
    if (isa<BroadcastOp>(op))
      for (auto [step, from] :
           llvm::zip(llvm::reverse(steps), llvm::reverse(of(op->getOperand(0)))))
        require(DimStep::Expand, from, step);
    return steps;
  }
  const Steps &input = of(op->getOperand(0));
  if (auto squeeze = dyn_cast<SqueezeOp>(op))
    for (int64_t axis : squeeze.getAxes())
      require(DimStep::Equal, input[axis], add(DimStep::Constant, 1));
  for (auto [step, axis] : llvm::zip(steps, inputAxesOf(op)))
    if (axis >= 0)
      step = input[axis];
  return steps;
}

} // namespace dtf
