#include "KernelSource.h"

#include "../Approximations.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace dtf::gpu {

/// A kernel's last arguments: its sizes, the failure flag, its part and the number of parts.
static constexpr unsigned kTrailingArguments = 4;

bool KernelSource::fits(func::FuncOp function, size_t numResults) {
  size_t numGenerics = 0;
  bool hasViews = true;
  function.walk([&](linalg::GenericOp op) {
    ++numGenerics;
    for (Value operand : op->getOperands())
      hasViews &= operand.getDefiningOp<memref::ReinterpretCastOp>() != nullptr;
  });
  return numGenerics > 0 && hasViews &&
         function.getNumArguments() >= kTrailingArguments + numResults;
}

void KernelSource::takeParameters(size_t numResults, size_t numVariables, Settings &settings) {
  ValueRange buffers = function.getArguments().drop_back(kTrailingArguments);
  SmallVector<int64_t> reads;
  for (auto [number, buffer] : llvm::enumerate(buffers)) {
    bool isInput = number < buffers.size() - numResults;
    if (isInput && number >= numVariables && buffer.use_empty())
      continue;
    // Only a variable is ever written in place.
    Type element = getElementTypeOrSelf(buffer);
    arrays[buffer] =
        isInput && number >= numVariables ? builder.takeInput(element) : builder.takeArray(element);
    if (isInput)
      reads.push_back(static_cast<int64_t>(number));
  }
  llvm::MapVector<int64_t, Value> sizes;
  function.walk([&](memref::LoadOp load) {
    Value &size = sizes[getConstantIntValue(load.getIndices().front()).value_or(0)];
    size = size ? size : builder.takeWord();
    outside.map(load.getResult(), size);
  });
  settings.set("reads", builder.getDenseI64ArrayAttr(reads));
  settings.set("size_steps",
               builder.getDenseI64ArrayAttr(llvm::to_vector(llvm::make_first_range(sizes))));

  // The whole grid is the one part.
  substitute(function.getArguments().take_back(2)[0], builder.index(0));
  substitute(function.getArguments().back(), builder.index(1));
  for (Operation &op : function.front())
    repeat(op);
}

void KernelSource::repeat(Operation &op) {
  if (isa<arith::ArithDialect>(op.getDialect()))
    builder.clone(op, outside);
}

void KernelSource::substitute(Value original, Scalar index) {
  outside.map(original, Value(builder.make<arith::IndexCastOp>(builder.getIndexType(), index)));
}

Scalar KernelSource::indexOf(OpFoldResult given) {
  if (std::optional<int64_t> constant = getConstantIntValue(given))
    return builder.index(*constant);
  return builder.make<arith::IndexCastOp>(builder.indexType(), outside.lookup(cast<Value>(given)));
}

Access KernelSource::accessOf(OpOperand &operand, Scalars &sizes) {
  auto view = operand.get().getDefiningOp<memref::ReinterpretCastOp>();
  AffineMap map = cast<linalg::GenericOp>(operand.getOwner()).getMatchingIndexingMap(&operand);
  Access access{view.getSource(), arrayOf(view.getSource()),
                indexOf(view.getMixedOffsets().front()), Scalars(sizes.size())};
  for (auto [result, size, stride] :
       llvm::zip(map.getResults(), view.getMixedSizes(), view.getMixedStrides())) {
    unsigned loop = cast<AffineDimExpr>(result).getPosition();
    sizes[loop] = indexOf(size);
    access.strides[loop] = indexOf(stride);
  }
  return access;
}

/// For an op that has no lowering to NVVM.
static Value expand(Operation *op) {
  ImplicitLocOpBuilder before(op->getLoc(), op);
  Value value = approximate(before, op).value;
  op->erase();
  return value;
}

Scalars KernelSource::compute(linalg::GenericOp op, ArrayRef<Scalar> operands,
                              ArrayRef<Scalar> position) {
  Block &body = *op.getBody();
  for (auto [argument, value] : llvm::zip(body.getArguments(), operands))
    if (value)
      outside.map(argument, Value(value));
  for (Operation &scalar : body.without_terminator()) {
    if (auto counter = dyn_cast<linalg::IndexOp>(scalar))
      substitute(counter, position[counter.getDim()]);
    else if (isa<math::IPowIOp>(scalar))
      outside.map(scalar.getResult(0), expand(builder.clone(scalar, outside)));
    else
      builder.clone(scalar, outside);
  }
  return llvm::map_to_vector<4>(body.back().getOperands(),
                                [&](Value result) { return builder(outside.lookup(result)); });
}

linalg::FillOp KernelSource::fillOf(linalg::GenericOp op, int64_t result) {
  for (Operation *user : op.getDpsInits()[result].getUsers())
    if (auto fill = dyn_cast<linalg::FillOp>(user))
      return fill;
  return {};
}

Scalar KernelSource::neutralOf(linalg::GenericOp op, KernelBuilder &inside) {
  return inside(inside.clone(*fillOf(op).value().getDefiningOp())->getResult(0));
}

Scalar KernelSource::combine(linalg::GenericOp op, Scalar left, Scalar right) {
  Operation *copy = left.builder().clone(*op.getBody()->back().getOperand(0).getDefiningOp());
  copy->setOperands({left, right});
  return left.builder()(copy->getResult(0));
}

} // namespace dtf::gpu
