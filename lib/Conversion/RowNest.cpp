// A fusion that uses its own reductions goes row by row. Each reduction is a pass over the row, and
// what a later pass needs waits on the stack, in the first cache.

#include "LoopNest.h"
#include "ScalarOps.h"

#include "dtf/Dialect/Fusion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace dtf {
namespace {

class RowNestEmitter {
public:
  RowNestEmitter(ImplicitLocOpBuilder &builder, FusionOp fusion, KernelFrame &frame,
                 const NestShapes &shapes)
      : builder(builder), fusion(fusion), body(*fusion.getBody()), frame(frame), shapes(shapes),
        space(typeOf(iterationSpaceOf(fusion))), results(body.back().getOperands()) {}

  void emit() {
    OpBuilder::InsertionGuard restore(builder);
    enterRow();
    auto reductions = llvm::to_vector(body.getOps<ReduceOp>());
    for (auto [index, reduce] : llvm::enumerate(reductions)) {
      SmallVector<Value> later = results;
      for (ReduceOp next : ArrayRef(reductions).drop_front(index + 1))
        later.push_back(next.getInput());
      SetVector<Value> outputs;
      outputs.insert(reduce);
      chooseStored(reduce.getInput(), later, outputs);
      emit(reduce, outputs.getArrayRef());
    }
    for (bool spansRow : {true, false})
      emit({}, llvm::filter_to_vector(results, [&](Value result) {
             return !row.stored.contains(result) && isWholeRow(result) == spansRow;
           }));
  }

private:
  bool isWholeRow(Value value) const {
    return typeOf(value).getRank() == space.getRank() &&
           typeOf(value).getShape().back() == space.getShape().back();
  }

  void enterRow() {
    auto sizes =
        llvm::map_to_vector(ArrayRef(shapes.of(iterationSpaceOf(fusion))).drop_back(),
                            [&](int64_t step) { return emitSize(builder, frame, shapes, step); });
    Value one = arith::ConstantIndexOp::create(builder, 1);
    Value rows = one;
    for (Value size : sizes)
      rows = builder.createOrFold<arith::MulIOp>(rows, size);
    auto startOf = [&](Value part) {
      return arith::DivUIOp::create(builder, arith::MulIOp::create(builder, rows, part),
                                    frame.parts());
    };
    auto loop = scf::ForOp::create(builder, startOf(frame.part()),
                                   startOf(arith::AddIOp::create(builder, frame.part(), one)), one);
    builder.setInsertionPointToStart(loop.getBody());
    row.indices.assign(sizes.size(), loop.getInductionVar());
    for (size_t axis = sizes.size() - 1; axis > 0; --axis) {
      row.indices[axis - 1] = arith::DivUIOp::create(builder, row.indices[axis], sizes[axis]);
      row.indices[axis] = arith::RemUIOp::create(builder, row.indices[axis], sizes[axis]);
    }
  }

  /// Adds the rows that computing `value` takes, itself included, and that are not stored.
  void collect(Value value, SetVector<Value> &computed,
               function_ref<bool(Value)> stopsAt = nullptr) const {
    if (value.getParentBlock() != &body || !isWholeRow(value) || row.stored.contains(value) ||
        !computed.insert(value) || (stopsAt && stopsAt(value)))
      return;
    for (Value operand : value.getDefiningOp()->getOperands())
      collect(operand, computed, stopsAt);
  }

  /// A store and a load cost about as much as two additions.
  bool isWorthStoring(Value value) const {
    SetVector<Value> computed;
    collect(value, computed);
    return llvm::sum_of(llvm::map_to_vector(
               computed, [](Value each) { return costPerElement(each.getDefiningOp()); })) > 2;
  }

  /// Of what a pass computes on its way to `root`: the results, and what the `later` values need.
  void chooseStored(Value root, ArrayRef<Value> later, SetVector<Value> &outputs) {
    constexpr int64_t maxStackBytes = 1 << 18;
    SetVector<Value> computed, needed;
    collect(root, computed);
    for (Value value : later)
      collect(value, needed, [&](Value each) { return computed.contains(each); });
    for (Value value : needed) {
      if (!computed.contains(value))
        continue;
      int64_t bytes = knownBytesOf(typeOf(value).clone(space.getShape().back()));
      bool isTemporary = !llvm::is_contained(results, value);
      if (isTemporary && (!isWorthStoring(value) || stackBytes + bytes > maxStackBytes))
        continue;
      stackBytes += isTemporary ? bytes : 0;
      outputs.insert(value);
    }
  }

  Place placeFor(Value value) {
    if (auto *result = llvm::find(results, value); result != results.end())
      return {frame.resultBuffer(result - results.begin())};
    OpBuilder atEntry = OpBuilder::atBlockBegin(&frame.function.front());
    auto type = MemRefType::get({isWholeRow(value) ? space.getShape().back() : 1},
                                storedType(getElementTypeOrSelf(value)));
    return {
        memref::AllocaOp::create(atEntry, builder.getLoc(), type, atEntry.getI64IntegerAttr(64)),
        /*holdsOneRow=*/true};
  }

  void emit(ReduceOp reduce, ArrayRef<Value> outputs) {
    if (outputs.empty())
      return;
    NestStage stage{reduce};
    for (Value value : outputs)
      stage.outputs.emplace_back(value, placeFor(value));
    emitStage(builder, fusion, frame, shapes, stage, &row);
    row.stored.insert_range(stage.outputs);
  }

  ImplicitLocOpBuilder &builder;
  FusionOp fusion;
  Block &body;
  KernelFrame &frame;
  const NestShapes &shapes;
  const RankedTensorType space;
  SmallVector<Value> results;
  Row row;
  int64_t stackBytes = 0;
};

} // namespace

void emitRowNest(ImplicitLocOpBuilder &builder, FusionOp fusion, KernelFrame &frame,
                 const NestShapes &shapes) {
  RowNestEmitter(builder, fusion, frame, shapes).emit();
}

} // namespace dtf
