// Broadcasts and transposes vanish here: they become the strides with which each input is viewed.

#include "LoopNest.h"
#include "ScalarOps.h"

#include "dtf/Dialect/Fusion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace dtf {
namespace {

/// For each axis of a tensor, the axis of the iteration space that indexes it, or -1 for index 0.
using Indexing = SmallVector<int64_t, 4>;

/// A tensor, under one indexing.
using Use = std::pair<Value, Indexing>;

class LoopNestEmitter {
public:
  LoopNestEmitter(ImplicitLocOpBuilder &builder, Operation *nest, KernelFrame &frame,
                  const NestShapes &shapes, const NestStage &stage, const Row *row)
      : builder(builder), body(nest->getRegion(0).front()), frame(frame), shapes(shapes),
        stage(stage), row(row), space(shapes.ofLoops()),
        identity(llvm::to_vector<4>(llvm::seq<int64_t>(std::ssize(space)))), reduce(stage.reduce) {}

  bool emit() {
    for (Value result : llvm::make_first_range(stage.outputs)) {
      ReduceOp own = reductionOf(result);
      outputs.push_back(own ? Use(result, inputAxesOf(own)) : inPlace(result));
      collect(inPlace(own ? own.getInput() : result));
    }
    formLoops();
    for (const Use &counter : counters)
      if (counter.second[0] >= 0)
        counterStrides[counter] = strideOf(counter, 0);

    SmallVector<Value> inputViews, outputViews;
    SmallVector<AffineMap> maps;
    for (const Use &leaf : leaves)
      inputViews.push_back(
          view(isStored(leaf) ? row->stored.at(leaf.first) : Place{frame.bufferOf(leaf.first)},
               leaf, maps));
    for (auto [index, output] : llvm::enumerate(outputs))
      outputViews.push_back(view(stage.outputs[index].second, output, maps));
    for (auto [output, target] : llvm::zip(outputs, outputViews))
      if (ReduceOp own = reductionOf(output.first))
        linalg::FillOp::create(builder, emitNeutral(builder, own), target);
    if (reduce)
      inputViews.push_back(boundsOfLoops(maps));
    auto iterators = llvm::map_to_vector(loops, [&](const Indexing &axes) {
      return isReduced(axes.front()) ? utils::IteratorType::reduction
                                     : utils::IteratorType::parallel;
    });
    linalg::GenericOp::create(builder, inputViews, outputViews, maps, iterators,
                              [&](OpBuilder &inside, Location location, ValueRange arguments) {
                                ImplicitLocOpBuilder nested(location, inside);
                                emitBody(nested, arguments);
                              });
    return llvm::is_contained(iterators, utils::IteratorType::parallel);
  }

private:
  /// Null unless this stage reduces to that output.
  ReduceOp reductionOf(Value output) {
    bool isOwn = reduce && (row ? output == reduce : output.getParentBlock() == &body);
    return isOwn ? output.getDefiningOp<ReduceOp>() : nullptr;
  }

  bool isReduced(int64_t axis) { return reduce && llvm::is_contained(reduce.getAxes(), axis); }

  /// An axis that surely has size 1 is indexed by nothing.
  Use normalized(Use use) const {
    for (auto [loop, step] : llvm::zip(use.second, shapes.of(use.first)))
      if (shapes.constantOf(step) == 1)
        loop = -1;
    return use;
  }

  /// The tensor with its axes along the first ones of the space.
  Use inPlace(Value value) const {
    return normalized({value, Indexing(ArrayRef(identity).take_front(typeOf(value).getRank()))});
  }

  bool isStored(const Use &use) const {
    return row && row->stored.contains(use.first) && use == inPlace(use.first);
  }

  /// Null for what is read from memory.
  Operation *sourceOf(Use use) const {
    return use.first.getParentBlock() == &body && !isStored(use) ? use.first.getDefiningOp()
                                                                 : nullptr;
  }

  SmallVector<Use> operandsOf(Operation *op, ArrayRef<int64_t> indexing) const {
    SmallVector<Use> uses;
    if (isa<ConstantOp, IotaOp>(op))
      return uses;
    if (op->hasTrait<Elementwise>() || isa<BroadcastOp>(op)) {
      for (Value operand :
           op->getOperands().take_front(isa<BroadcastOp>(op) ? 1 : op->getNumOperands()))
        uses.emplace_back(operand, Indexing(indexing.take_back(typeOf(operand).getRank())));
      return uses;
    }
    Indexing moved(typeOf(op->getOperand(0)).getRank(), -1);
    for (auto [loop, axis] : llvm::zip(indexing, inputAxesOf(op)))
      if (axis >= 0)
        moved[axis] = loop;
    return {{op->getOperand(0), moved}};
  }

  /// Lists, operands first, all that `given` is computed from.
  void collect(const Use &given) {
    Use use = normalized(given);
    if (scalars.contains(use))
      return;
    Operation *op = sourceOf(use);
    if (!op)
      leaves.push_back(use);
    else if (isa<IotaOp>(op))
      counters.push_back(use);
    else
      for (const Use &operand : operandsOf(op, use.second))
        collect(operand);
    scalars[use] = {};
  }

  /// The tensor's axis that runs along `axis` of the space, if any.
  static std::optional<size_t> axisAlong(const Use &use, int64_t axis) {
    const int64_t *found = llvm::find(use.second, axis);
    return found == use.second.end() ? std::nullopt : std::optional(found - use.second.begin());
  }

  /// Whether one loop can walk through the tensor as the two do.
  bool isDenseAcross(const Use &use, int64_t outer, int64_t inner) const {
    std::optional<size_t> first = axisAlong(use, outer);
    std::optional<size_t> second = axisAlong(use, inner);
    if (!first || !second)
      return !first && !second;
    ArrayRef<int64_t> steps = shapes.of(use.first);
    return *first < *second && steps[*first] == space[outer] && steps[*second] == space[inner] &&
           llvm::all_of(
               steps.slice(*first + 1, *second - *first - 1),
               [&](int64_t step) { return shapes.constantOf(step) == 1; });
  }

  /// Merges neighbouring axes wherever every tensor allows it, so that vectors run long.
  void formLoops() {
    if (row) {
      if (reduce || axisAlong(outputs.front(), identity.back()))
        loops.push_back({identity.back()});
      return;
    }
    for (int64_t axis : identity) {
      if (shapes.constantOf(space[axis]) == 1)
        continue;
      auto allows = [&](const Use &use) { return isDenseAcross(use, loops.back().back(), axis); };
      if (loops.empty() || isReduced(axis) != isReduced(loops.back().back()) ||
          !llvm::all_of(llvm::concat<Use>(leaves, counters, outputs), allows))
        loops.emplace_back();
      loops.back().push_back(axis);
    }
  }

  Value index(int64_t value) { return arith::ConstantIndexOp::create(builder, value); }

  Value sizeOf(int64_t step) { return emitSize(builder, frame, shapes, step); }

  Value productOf(ArrayRef<int64_t> steps) {
    Value product = index(1);
    for (int64_t step : steps)
      product = builder.createOrFold<arith::MulIOp>(product, sizeOf(step));
    return product;
  }

  Value sizeOfLoop(ArrayRef<int64_t> axes) {
    return productOf(llvm::map_to_vector(axes, [&](int64_t axis) { return space[axis]; }));
  }

  /// A size that may turn out to be 1 broadcasts then, with a stride of 0.
  Value strideOf(const Use &use, size_t axis) {
    ArrayRef<int64_t> steps = shapes.of(use.first);
    Value stride = productOf(steps.drop_front(axis + 1));
    if (steps[axis] == space[use.second[axis]] || shapes.constantOf(steps[axis]))
      return stride;
    Value isOne =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, sizeOf(steps[axis]), index(1));
    return arith::SelectOp::create(builder, isOne, index(0), stride);
  }

  Value rowOffsetOf(const Use &use) {
    Value offset = index(0);
    for (auto [axis, position] : llvm::enumerate(row ? ArrayRef(row->indices) : ArrayRef<Value>()))
      if (std::optional<size_t> own = axisAlong(use, static_cast<int64_t>(axis)))
        offset = builder.createOrFold<arith::AddIOp>(
            offset, builder.createOrFold<arith::MulIOp>(position, strideOf(use, *own)));
    return offset;
  }

  Value reinterpret(Value buffer, Value offset, ArrayRef<Value> sizes, ArrayRef<Value> strides) {
    return memref::ReinterpretCastOp::create(builder, buffer, getAsOpFoldResult(offset),
                                             getAsOpFoldResult(sizes), getAsOpFoldResult(strides));
  }

  /// Views a flat buffer along the loops that index it.
  Value view(Place place, const Use &use, SmallVectorImpl<AffineMap> &maps) {
    SmallVector<Value> sizes, strides;
    SmallVector<AffineExpr> indices;
    for (auto [loop, axes] : llvm::enumerate(loops)) {
      if (std::optional<size_t> axis = axisAlong(use, axes.back())) {
        sizes.push_back(sizeOfLoop(axes));
        strides.push_back(strideOf(use, *axis));
        indices.push_back(builder.getAffineDimExpr(loop));
      }
    }
    maps.push_back(AffineMap::get(loops.size(), 0, indices, builder.getContext()));
    return reinterpret(place.buffer, place.holdsOneRow ? index(0) : rowOffsetOf(use), sizes,
                       strides);
  }

  /// Linalg takes a loop's bounds from the operands, and none may span a reduced loop. This view
  /// spans them all, and is never read.
  Value boundsOfLoops(SmallVectorImpl<AffineMap> &maps) {
    auto sizes = llvm::map_to_vector(loops, [&](const Indexing &axes) { return sizeOfLoop(axes); });
    maps.insert(maps.begin() + std::ssize(leaves), builder.getMultiDimIdentityMap(loops.size()));
    return reinterpret(frame.sizes(), index(0), sizes, SmallVector<Value>(sizes.size(), index(0)));
  }

  Value emitCounter(ImplicitLocOpBuilder &inside, const Use &use) {
    auto *loop =
        llvm::find_if(loops, [&](const Indexing &axes) { return axes.back() == use.second[0]; });
    Value position;
    if (loop != loops.end())
      position = linalg::IndexOp::create(inside, loop - loops.begin());
    else if (row && use.second[0] >= 0)
      position = row->indices[use.second[0]];
    position = position ? inside.createOrFold<arith::MulIOp>(position, counterStrides[use])
                        : arith::ConstantIndexOp::create(inside, 0);
    Type word = inside.getI64Type();
    return emitCast(inside, arith::IndexCastOp::create(inside, word, position), word,
                    typeOf(use.first).getElementType());
  }

  void emitBody(ImplicitLocOpBuilder &inside, ValueRange arguments) {
    auto valueOf = [&](const Use &use) { return scalars.lookup(normalized(use)); };
    for (auto &[use, scalar] : scalars) {
      Operation *op = sourceOf(use);
      if (!op) {
        scalar = fromStored(inside, arguments[llvm::find(leaves, use) - leaves.begin()],
                            typeOf(use.first).getElementType());
      } else if (isa<IotaOp>(op)) {
        scalar = emitCounter(inside, use);
      } else {
        auto operands = llvm::map_to_vector(operandsOf(op, use.second), valueOf);
        scalar = isIndexing(op) ? operands.front() : emitScalarOp(inside, op, operands);
      }
    }
    SmallVector<Value> results;
    for (auto [output, argument] : llvm::zip(outputs, arguments.take_back(outputs.size()))) {
      if (ReduceOp own = reductionOf(output.first))
        results.push_back(emitCombiner(inside, own, argument,
                                       toStored(inside, valueOf({own.getInput(), identity}))));
      else
        results.push_back(toStored(inside, valueOf(output)));
    }
    linalg::YieldOp::create(inside, results);
  }

  ImplicitLocOpBuilder &builder;
  Block &body;
  KernelFrame &frame;
  const NestShapes &shapes;
  const NestStage &stage;
  const Row *row;
  const NestShapes::Steps space;
  const Indexing identity;
  ReduceOp reduce;
  SmallVector<Use> leaves, counters, outputs;
  llvm::MapVector<Use, Value> scalars;
  DenseMap<Use, Value> counterStrides;
  /// The axes of the space that each loop runs over.
  SmallVector<Indexing> loops;
};

} // namespace

bool emitLoopNest(ImplicitLocOpBuilder &builder, Operation *nest, KernelFrame &frame,
                  const NestShapes &shapes) {
  Operation *yield = &nest->getRegion(0).front().back();
  NestStage stage{isa<FusionOp>(nest) ? yield->getOperand(0).getDefiningOp<ReduceOp>() : nullptr};
  for (auto [index, result] : llvm::enumerate(yield->getOperands()))
    stage.outputs.emplace_back(result, Place{frame.resultBuffer(index)});
  return emitStage(builder, nest, frame, shapes, stage, nullptr);
}

bool emitStage(ImplicitLocOpBuilder &builder, Operation *nest, KernelFrame &frame,
               const NestShapes &shapes, const NestStage &stage, const Row *row) {
  return LoopNestEmitter(builder, nest, frame, shapes, stage, row).emit();
}

Value emitSize(ImplicitLocOpBuilder &builder, KernelFrame &frame, const NestShapes &shapes,
               int64_t step) {
  if (std::optional<int64_t> size = shapes.constantOf(step))
    return arith::ConstantIndexOp::create(builder, *size);
  Value size = memref::LoadOp::create(builder, frame.sizes(),
                                      Value(arith::ConstantIndexOp::create(builder, step)));
  return arith::IndexCastOp::create(builder, builder.getIndexType(), size);
}

} // namespace dtf
