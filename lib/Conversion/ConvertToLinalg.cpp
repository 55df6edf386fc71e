#include "Kernel.h"
#include "ScalarOps.h"

#include "dtf/Conversion/Passes.h"
#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Datasets.h"
#include "dtf/Dialect/Fusion.h"
#include "dtf/Support/Hash.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_CONVERTTOLINALGPASS
#include "dtf/Conversion/Passes.h.inc"

/// A loop of scalars may run for any time, so it must count as large work.
static constexpr int64_t kUnboundedCost = 1'000'000'000;

static bool isScalarLoop(Operation *nest) { return !nest->getRegion(0).getOps<WhileOp>().empty(); }

/// Checks what `dtf-fuse-rows` ensures.
static LogicalResult checkRows(Operation *nest) {
  Block &body = nest->getRegion(0).front();
  RankedTensorType space = typeOf(iterationSpaceOf(nest));
  auto hasLength = [&](Value value, int64_t length) {
    return typeOf(value).getRank() == space.getRank() && typeOf(value).getShape().back() == length;
  };
  DenseSet<Value> yielded;
  auto fits = [&](Value result) {
    return result.getParentBlock() == &body && yielded.insert(result).second &&
           (typeOf(result).getRank() == space.getRank() - 1 || hasLength(result, 1) ||
            hasLength(result, space.getShape().back()));
  };
  if (space.getRank() > 1 && space.getShape().back() > 1 &&
      keepsRowsApart(body, {}, space.getRank()) && llvm::all_of(body.back().getOperands(), fits) &&
      llvm::all_of(body.getOps<ReduceOp>(),
                   [&](ReduceOp op) { return hasLength(op.getInput(), space.getShape().back()); }))
    return success();
  return emitError(nest->getLoc())
         << "a fusion that uses its reductions must keep to rows of one known length";
}

/// Checks what `dtf-fuse` ensures, for a fusion that was written by hand.
static LogicalResult checkNest(Operation *nest) {
  Block &body = nest->getRegion(0).front();
  bool isLoop = isScalarLoop(nest);
  Operation *root =
      body.back().getNumOperands() > 0 ? body.back().getOperand(0).getDefiningOp() : nullptr;
  auto fits = [&](Operation *op) {
    if (auto constant = dyn_cast<ConstantOp>(op); constant && !constant.getValue().isSplat())
      return false;
    if (isLoop)
      return fitsScalarLoop(op);
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return reduce.getReduction() != Reduction::Mean;
    if (auto sized = dyn_cast<SizedOpInterface>(op);
        sized &&
        llvm::any_of(sized.getSizes(), [&](Value size) { return size.getParentBlock() == &body; }))
      return false;
    return op->hasTrait<Elementwise>() || isIndexing(op) || isa<ConstantOp, YieldOp>(op) ||
           (isa<MatmulOp>(op) && isa<UpdateOp>(nest));
  };
  WalkResult walk = body.walk([&](Operation *op) {
    return fits(op) ? WalkResult::advance()
                    : WalkResult(emitError(op->getLoc())
                                 << "'" << op->getName() << "' cannot be part of this loop nest");
  });
  if (walk.wasInterrupted() || isLoop || isa<UpdateOp>(nest))
    return failure(walk.wasInterrupted());
  if (goesByRows(nest))
    return checkRows(nest);
  auto hasRankOfLoops = [&](Value result) {
    return typeOf(result).getRank() == typeOf(iterationSpaceOf(nest)).getRank();
  };
  size_t numReductions = llvm::range_size(body.getOps<ReduceOp>());
  if (!root || root->getBlock() != &body ||
      !llvm::all_of(body.back().getOperands().drop_front(numReductions), hasRankOfLoops))
    return emitError(nest->getLoc())
           << "a fusion computes its first result, and the others have the shape of its loops";
  return success();
}

/// The inputs of which the loops read each element only just before they write that of the first
/// result. Nothing then needs the element again.
static SmallVector<int64_t> findOverwritable(Operation *nest, ArrayRef<Value> inputs) {
  Block &body = nest->getRegion(0).front();
  if (!isa<FusionOp>(nest) || isScalarLoop(nest) || !body.getOps<ReduceOp>().empty())
    return {};
  DenseSet<Value> moved;
  for (Operation &op : llvm::reverse(body.without_terminator()))
    if (!op.hasTrait<Elementwise>() || moved.contains(op.getResult(0)))
      moved.insert_range(op.getOperands());
  RankedTensorType result = typeOf(nest->getResult(0));
  SmallVector<int64_t> indices;
  for (auto [index, input] : llvm::enumerate(inputs))
    if (!moved.contains(input) && result.getRank() > 0 && input.getType() == result)
      indices.push_back(static_cast<int64_t>(index));
  return indices;
}

/// The inputs whose first axis runs along the rows of a sparse update. None if a row cannot be
/// computed alone, from those rows and from the other inputs whole.
static SmallVector<int64_t> findRowInputs(UpdateOp update, ArrayRef<Value> inputs) {
  constexpr int64_t none = -1;
  DenseMap<Value, int64_t> rowAxes;
  bool agrees = true;
  auto note = [&](Value value, int64_t axis) {
    axis = axis < 0 || typeOf(value).getDimSize(axis) == 1 ? none : axis;
    agrees &= rowAxes.try_emplace(value, axis).first->second == axis;
  };
  Block &body = *update.getBody();
  for (Value value :
       llvm::concat<Value>(ValueRange(body.getArguments()), ValueRange(body.back().getOperands())))
    note(value, 0);
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    auto found = rowAxes.find(op.getResult(0));
    if (found == rowAxes.end() || isa<ConstantOp>(op))
      continue;
    int64_t axis = found->second, rank = typeOf(op.getResult(0)).getRank();
    if (isa<IotaOp>(op))
      agrees &= axis == none;
    else if (op.hasTrait<Elementwise>() || isa<BroadcastOp>(op))
      for (Value operand : op.getOperands())
        note(operand, axis == none ? none : axis - rank + typeOf(operand).getRank());
    else
      note(op.getOperand(0), axis == none ? none : inputAxesOf(&op)[axis]);
  }
  SmallVector<int64_t> indices;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    int64_t axis = rowAxes.lookup_or(input, none);
    agrees &= axis <= 0;
    if (axis == 0)
      indices.push_back(static_cast<int64_t>(index));
  }
  return agrees ? indices : SmallVector<int64_t>();
}

static func::FuncOp declareKernel(Operation *nest, ArrayRef<Value> inputs) {
  OpBuilder builder(nest->getContext());
  SmallVector<Type> types;
  for (Value tensor : llvm::concat<Value>(
           ValueRange(inputs), ValueRange(nest->getRegion(0).front().back().getOperands())))
    types.push_back(
        MemRefType::get({ShapedType::kDynamic}, storedType(getElementTypeOrSelf(tensor))));
  types.append({MemRefType::get({ShapedType::kDynamic}, builder.getI64Type()),
                LLVM::LLVMPointerType::get(nest->getContext()), builder.getIndexType(),
                builder.getIndexType()});
  auto function =
      func::FuncOp::create(builder.getUnknownLoc(), "kernel", builder.getFunctionType(types, {}));
  function.addEntryBlock();
  return function;
}

namespace {

class Converter {
public:
  explicit Converter(ModuleOp kernels) : kernels(kernels), symbols(kernels) {}

  /// Builds the launch in front of the nest.
  LaunchOp convert(Operation *nest) {
    auto update = dyn_cast<UpdateOp>(nest);
    // The runtime computes it, so to the kernel it is an input.
    auto product = dyn_cast<MatmulOp>(nest->getRegion(0).front().front());
    if (product)
      product->moveBefore(nest);
    SmallVector<Value> operands = llvm::filter_to_vector(inputsOf(nest), std::not_fn(isToken));
    KernelFrame frame{{}, operands};
    llvm::copy(nest->getRegion(0).getArguments(), frame.inputs.begin());
    frame.function = declareKernel(nest, frame.inputs);
    auto inside =
        ImplicitLocOpBuilder::atBlockEnd(frame.function.getLoc(), &frame.function.front());

    SmallVector<int64_t> steps, loops, resultDims, rowInputs;
    int64_t cost = kUnboundedCost;
    bool isParallel = false;
    Block &body = nest->getRegion(0).front();
    if (isScalarLoop(nest)) {
      emitScalarLoop(inside, cast<FusionOp>(nest), frame);
    } else {
      NestShapes shapes(nest, frame.inputs, dims);
      if (update && update.getRows() && !gpu::isForGpu(nest))
        rowInputs = findRowInputs(update, frame.inputs);
      if (!rowInputs.empty())
        shapes.openFirstAxis(iterationSpaceOf(nest));
      if (product)
        shapes.openBlocks(product);
      if (goesByRows(nest))
        emitRowNest(inside, cast<FusionOp>(nest), frame, shapes);
      isParallel = goesByRows(nest) || emitLoopNest(inside, nest, frame, shapes);
      steps.assign(shapes.encoded());
      loops.assign(shapes.ofLoops());
      for (Value result : body.back().getOperands())
        llvm::append_range(resultDims, shapes.of(result));
      cost = 1;
      for (Operation &op : body)
        cost += costPerElement(&op);
      cost = (cost + 1) / 2;
    }
    func::ReturnOp::create(inside);

    OpBuilder builder(nest);
    auto kernel =
        SymbolRefAttr::get(kernels.getSymNameAttr(), FlatSymbolRefAttr::get(add(frame.function)));
    auto launch = LaunchOp::create(
        builder, nest->getLoc(),
        nest->getResults().take_front(body.back().getNumOperands()).getTypes(),
        TokenType::get(nest->getContext()), kernel, operands,
        update ? ValueRange(update.getAfter()) : ValueRange(), steps, loops, resultDims, cost,
        isParallel, update && update.getRows(), {}, {}, IntegerAttr());
    if (SmallVector<int64_t> spent = findOverwritable(nest, operands); !spent.empty())
      launch.setOverwrites(spent);
    if (!rowInputs.empty())
      launch.setRowInputs(rowInputs);
    if (Value *factor = llvm::find(operands, product ? product.getResult() : Value());
        factor != operands.end()) {
      launch.setProduct(factor - operands.begin());
      launch.getInputsMutable()[*launch.getProduct()].assign(product->getOperand(0));
      launch.getInputsMutable().append(product->getOperand(1));
    }
    if (product)
      product->moveBefore(&body.front());
    launch->setDiscardableAttrs(nest->getDiscardableAttrDictionary());
    return launch;
  }

private:
  /// Names the function by its contents, so that equal ones are one.
  StringAttr add(func::FuncOp function) {
    function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (isOpTriviallyDead(op))
        op->erase();
    });
    std::string text;
    llvm::raw_string_ostream stream(text);
    function.print(stream, OpPrintingFlags().printGenericOpForm().assumeVerified().useLocalScope());
    auto name =
        StringAttr::get(function.getContext(), "kernel_" + toHex(sha256(text)).substr(0, 16));
    function.setName(name);
    if (symbols.lookup(name))
      function.erase();
    else
      symbols.insert(function);
    return name;
  }

  ModuleOp kernels;
  SymbolTable symbols;
  Dims dims;
};

struct ConvertToLinalgPass : impl::ConvertToLinalgPassBase<ConvertToLinalgPass> {
  void runInOrder() override {
    ModuleOp module = getOperation();
    SmallVector<Operation *> nests;
    for (auto function : module.getOps<func::FuncOp>())
      if (!function.isExternal())
        forEachExecutedOp(function.front(), [&](Operation *op) {
          if (isa<FusionOp, UpdateOp>(op))
            nests.push_back(op);
        });
    if (llvm::any_of(nests, [](Operation *nest) { return failed(checkNest(nest)); }))
      return signalPassFailure();
    if (nests.empty())
      return markAllAnalysesPreserved();

    auto kernels = module.lookupSymbol<ModuleOp>(kKernelModule);
    if (!kernels) {
      kernels = ModuleOp::create(UnknownLoc::get(&getContext()), kKernelModule);
      SymbolTable(module).insert(kernels);
    }
    // All nests stay until the end, since shapes are traced through them.
    Converter converter(kernels);
    auto launches =
        llvm::map_to_vector(nests, [&](Operation *nest) { return converter.convert(nest); });
    for (auto [nest, launch] : llvm::zip(nests, launches)) {
      nest->replaceAllUsesWith(launch->getResults().take_front(nest->getNumResults()));
      nest->erase();
    }
    numKernels = kernels.getBody()->getOperations().size();
  }
};

} // namespace
} // namespace dtf
