// A stage may declare more exact sizes than its inputs imply. Each element is checked as it passes.

#include "DatasetSyntax.h"
#include "OpHelpers.h"

#include "dtf/Dialect/Datasets.h"

using namespace mlir;

namespace dtf {

static SmallVector<Type> elementTypesOf(Value handle) {
  return llvm::to_vector_of<Type>(componentsOf(handle.getType()));
}

/// Checks that the elements of `handle` may have the types `implied`.
static LogicalResult verifyElements(Operation *op, Value handle, TypeRange implied) {
  if (llvm::equal(elementTypesOf(handle), implied, mayBeEqual))
    return success();
  return op->emitOpError() << "has elements of (" << implied << ") for " << handle.getType();
}

template <typename Op>
static LogicalResult verifySettings(Op op) {
  size_t count = Op::kSettings.count(' ') + 1;
  if (op.getSettings().size() == count &&
      llvm::count_if(op.getSettings(), ShapedType::isDynamic) == std::ssize(op.getDynamic()))
    return success();
  return op.emitOpError() << "needs " << count
                          << " settings, and an operand for each that is not a number";
}

/// For a stage that passes elements on as they are.
template <typename Op>
static LogicalResult verifyPassing(Op op) {
  if constexpr (!Op::kSettings.empty())
    if (failed(verifySettings(op)))
      return failure();
  return verifyElements(op, op.getResult(), elementTypesOf(op.getInput()));
}

/// Checks that `region` takes `arguments`, and returns the types that it yields.
static FailureOr<SmallVector<Type>> verifyFunction(Region &region, TypeRange arguments) {
  Operation *op = region.getParentOp();
  auto yield = region.front().empty() ? nullptr : dyn_cast<YieldOp>(region.front().back());
  if (!yield)
    return op->emitOpError() << "region " << region.getRegionNumber() << " must end in 'dtf.yield'";
  if (!llvm::equal(arguments, region.getArgumentTypes(), refines))
    return op->emitOpError() << "passes (" << arguments << ") to region "
                             << region.getRegionNumber() << ", which takes ("
                             << region.getArgumentTypes() << ")";
  return SmallVector<Type>(yield.getValues().getTypes());
}

static LogicalResult verifyScalarFunction(Region &region, TypeRange arguments, unsigned bits) {
  Type scalar = RankedTensorType::get({}, IntegerType::get(region.getContext(), bits));
  return success(succeeded(verifyFunction(region, arguments)) &&
                 succeeded(verifyYield(region, scalar, "result")));
}

/// For a function that yields a dataset, whose elements become those of the op's result.
static LogicalResult verifyDatasetFunction(Region &region, TypeRange arguments) {
  Operation *op = region.getParentOp();
  FailureOr<SmallVector<Type>> yielded = verifyFunction(region, arguments);
  if (failed(yielded))
    return failure();
  if (yielded->size() != 1 || !isa<DatasetType>(yielded->front()))
    return op->emitOpError() << "region " << region.getRegionNumber()
                             << " must yield one dataset, but yields (" << *yielded << ")";
  return verifyElements(op, op->getResult(0), elementTypesOf(region.front().back().getOperand(0)));
}

static LogicalResult verifyRowElements(Operation *op, TypeRange batches) {
  SmallVector<Type> rows;
  for (Type type : batches) {
    auto batch = cast<RankedTensorType>(type);
    if (batch.getRank() == 0)
      return op->emitOpError() << "cannot take the rows of " << batch;
    rows.push_back(batch.clone(batch.getShape().drop_front()));
  }
  return verifyElements(op, op->getResult(0), rows);
}

static LogicalResult verifyCompression(Operation *op, StringRef name) {
  if (name.empty() || name == "GZIP" || name == "ZLIB")
    return success();
  return op->emitOpError() << "has the compression '" << name << "', which is not GZIP or ZLIB";
}

LogicalResult DataSlicesOp::verify() {
  return getWhole() ? verifyElements(*this, getResult(), getInputs().getTypes())
                    : verifyRowElements(*this, getInputs().getTypes());
}

LogicalResult DataRangeOp::verify() { return verifySettings(*this); }
LogicalResult DataLinesOp::verify() { return verifyCompression(*this, getCompression()); }
LogicalResult DataTfRecordsOp::verify() { return verifyCompression(*this, getCompression()); }

LogicalResult DataFixedRecordsOp::verify() {
  return failed(verifySettings(*this)) ? failure() : verifyCompression(*this, getCompression());
}

LogicalResult DataCsvOp::verify() {
  if (failed(verifySettings(*this)) || failed(verifyCompression(*this, getCompression())))
    return failure();
  if (getDelimiter().size() != 1)
    return emitOpError() << "needs a delimiter of one byte, but has '" << getDelimiter() << "'";
  ArrayRef<int64_t> columns = getColumns();
  if (!columns.empty() &&
      (columns.size() != getDefaults().size() || columns.front() < 0 ||
       std::ranges::adjacent_find(columns, std::greater_equal()) != columns.end()))
    return emitOpError() << "needs a column for each of its " << getDefaults().size()
                         << " defaults, in rising order, but has " << columns;
  SmallVector<Type> fields;
  for (Value fallback : getDefaults()) {
    Type element = typeOf(fallback).getElementType();
    if (!isa<StringType, Float32Type, Float64Type>(element) && !element.isSignlessInteger(32) &&
        !element.isSignlessInteger(64))
      return emitOpError() << "reads f32, f64, i32, i64 and strings, but not " << element;
    fields.push_back(RankedTensorType::get({}, element));
  }
  return verifyElements(*this, getResult(), fields);
}

LogicalResult DataGenerateOp::verify() {
  FailureOr<SmallVector<Type>> state = verifyFunction(getInitRegion(), {});
  if (failed(state))
    return failure();
  if (!llvm::all_of(*state, llvm::IsaPred<RankedTensorType>))
    return emitOpError() << "needs a state of tensors, but has (" << *state << ")";
  FailureOr<SmallVector<Type>> element = verifyFunction(getNextRegion(), *state);
  return success(succeeded(element) && succeeded(verifyElements(*this, getResult(), *element)) &&
                 succeeded(verifyFunction(getFinalRegion(), *state)) &&
                 succeeded(verifyYield(getFinalRegion(), {}, "result")));
}

LogicalResult DataTakeOp::verify() { return verifyPassing(*this); }
LogicalResult DataSkipOp::verify() { return verifyPassing(*this); }
LogicalResult DataShardOp::verify() { return verifyPassing(*this); }
LogicalResult DataRepeatOp::verify() { return verifyPassing(*this); }
LogicalResult DataCacheOp::verify() { return verifyPassing(*this); }
LogicalResult DataIgnoreErrorsOp::verify() { return verifyPassing(*this); }
LogicalResult DataPrefetchOp::verify() { return verifyPassing(*this); }
LogicalResult DataShuffleOp::verify() { return verifyPassing(*this); }

LogicalResult DataZipOp::verify() {
  SmallVector<Type> joined;
  for (Value input : getInputs())
    joined.append(elementTypesOf(input));
  return verifyElements(*this, getResult(), joined);
}

LogicalResult DataConcatOp::verify() {
  return success(llvm::all_of(getInputs(), [&](Value input) {
    return succeeded(verifyElements(*this, getResult(), elementTypesOf(input)));
  }));
}

LogicalResult DataBatchOp::verify() {
  bool pads = !getPadding().empty();
  SmallVector<Type> batches, scalars, shapes;
  for (RankedTensorType row : componentsOf(getInput().getType())) {
    SmallVector<int64_t> shape(row.getRank() + 1, ShapedType::kDynamic);
    if (!pads)
      llvm::copy(row.getShape(), shape.begin() + 1);
    batches.push_back(row.clone(shape));
    scalars.push_back(row.clone(ArrayRef<int64_t>()));
    shapes.push_back(RankedTensorType::get({row.getRank()}, IntegerType::get(getContext(), 64)));
  }
  if ((pads || !getShapes().empty()) && !llvm::equal(getPadding().getTypes(), scalars))
    return emitOpError() << "needs the padding (" << scalars << "), but has ("
                         << getPadding().getTypes() << ")";
  if (!getShapes().empty() && !llvm::equal(getShapes().getTypes(), shapes, mayBeEqual))
    return emitOpError() << "needs the shapes (" << shapes << "), but has ("
                         << getShapes().getTypes() << ")";
  return failed(verifySettings(*this)) ? failure() : verifyElements(*this, getResult(), batches);
}

LogicalResult DataUnbatchOp::verify() {
  return verifyRowElements(*this, elementTypesOf(getInput()));
}

LogicalResult DataMapOp::verify() {
  FailureOr<SmallVector<Type>> element = verifyFunction(getRegion(), elementTypesOf(getInput()));
  return success(succeeded(element) && succeeded(verifySettings(*this)) &&
                 succeeded(verifyElements(*this, getResult(), *element)));
}

LogicalResult DataFilterOp::verify() {
  return success(succeeded(verifyPassing(*this)) &&
                 succeeded(verifyScalarFunction(getRegion(), elementTypesOf(getInput()), 1)));
}

LogicalResult DataInterleaveOp::verify() {
  return success(succeeded(verifySettings(*this)) &&
                 succeeded(verifyDatasetFunction(getRegion(), elementTypesOf(getInput()))));
}

LogicalResult DataScanOp::verify() {
  SmallVector<Type> arguments(getInitial().getTypes());
  size_t numState = arguments.size();
  arguments.append(elementTypesOf(getInput()));
  FailureOr<SmallVector<Type>> yielded = verifyFunction(getRegion(), arguments);
  if (failed(yielded))
    return failure();
  SmallVector<Type> state(getRegion().getArgumentTypes());
  state.truncate(numState);
  if (failed(verifyFlow(*this, getRegion().front().back().getOperands().take_front(numState), state,
                        "state value")))
    return failure();
  return verifyElements(*this, getResult(), ArrayRef(*yielded).drop_front(numState));
}

LogicalResult DataGroupOp::verify() {
  Type key = RankedTensorType::get({}, IntegerType::get(getContext(), 64));
  return success(succeeded(verifyScalarFunction(getKeyRegion(), elementTypesOf(getInput()), 64)) &&
                 succeeded(verifyScalarFunction(getSizeRegion(), key, 64)) &&
                 succeeded(verifyDatasetFunction(getReduceRegion(), {key, getInput().getType()})));
}

LogicalResult DataPipelineOp::verify() { return verifyDatasetFunction(getRegion(), {}); }

LogicalResult DataStartOp::verify() {
  return verifyElements(*this, getIterator(), elementTypesOf(getDataset()));
}

LogicalResult DataNextOp::verify() {
  SmallVector<Type> given = nextTypesOf(getIterator().getType(), getOrNone());
  if (llvm::equal(getValues().getTypes(), given, mayBeEqual))
    return success();
  return emitOpError() << "has the values (" << getValues().getTypes()
                       << "), but its iterator gives (" << given << ")";
}

} // namespace dtf
