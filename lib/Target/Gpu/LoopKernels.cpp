#include "LoopKernels.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace dtf::gpu {
namespace {

/// A kernel's last arguments: its sizes, the failure flag, its part and the number of parts.
constexpr unsigned kTrailingArguments = 4;
/// The elements in a row of a transpose's tile.
constexpr int64_t kTileSide = 32;

/// An operand of the generic op, and its stride along each loop, or null.
struct Access {
  Array array;
  Scalars strides;
};

class LoopKernelEmitter {
public:
  LoopKernelEmitter(mlir::gpu::GPUModuleOp module, StringRef name, linalg::GenericOp op,
                    size_t numVariables)
      : module(module), name(name), builder(module, name), op(op),
        source(op->getParentOfType<func::FuncOp>()), body(*op.getBody()),
        numVariables(numVariables), sizes(op.getNumLoops()) {
    if (auto fills = source.getOps<linalg::FillOp>(); !fills.empty())
      fill = *fills.begin();
    if (op.hasDynamicShape())
      return;
    builder.narrowIndices(checkedProduct(op.getStaticLoopRanges()));
  }

  Settings emit() {
    takeParameters();
    for (OpOperand &operand : op->getOpOperands())
      accesses.push_back(accessOf(operand));
    chooseLanes();
    settings.set("kernel", referenceTo(module, name));
    settings.set("elements_per_thread", builder.getI64IntegerAttr(lanes));
    if (fill) {
      emitReduction();
    } else {
      Scalar first = builder.gridThread();
      sweep(llvm::to_vector(llvm::seq<unsigned>(sizes.size())), Scalars(sizes.size()), first,
            builder.gridThreads(), {});
    }
    return settings;
  }

private:
  static Value bufferOf(Value view) {
    return view.getDefiningOp<memref::ReinterpretCastOp>().getSource();
  }

  /// Declares the parameters, and computes the sizes and strides as the source does.
  void takeParameters() {
    unsigned numBuffers = source.getNumArguments() - kTrailingArguments;
    unsigned numInputs = numBuffers - op.getNumDpsInits();
    SmallVector<int64_t> reads, steps;
    for (BlockArgument buffer : source.getArguments().take_front(numBuffers)) {
      unsigned number = buffer.getArgNumber();
      if (number >= numVariables && buffer.use_empty())
        continue;
      arrays[buffer] = builder.takeArray(getElementTypeOrSelf(buffer));
      if (number < numInputs)
        reads.push_back(number);
    }
    DenseMap<int64_t, Value> taken;
    for (Operation &setUp : source.front().without_terminator()) {
      if (auto load = dyn_cast<memref::LoadOp>(setUp)) {
        int64_t step = *getConstantIntValue(load.getIndices().front());
        if (!taken.contains(step)) {
          taken[step] = builder.takeWord();
          steps.push_back(step);
        }
        outside.map(load.getResult(), taken[step]);
      } else if (isa<arith::ArithDialect>(setUp.getDialect())) {
        builder.clone(setUp, outside);
      }
    }
    if (numVariables > 0)
      hasFailed = ~builder.takeArray(builder.getI32Type())[builder.index(0)].equals(0);
    settings.set("reads", builder.getDenseI64ArrayAttr(reads));
    settings.set("size_steps", builder.getDenseI64ArrayAttr(steps));
  }

  Scalar indexOf(OpFoldResult given) {
    if (std::optional<int64_t> known = getConstantIntValue(given))
      return builder.index(*known);
    return builder.make<arith::IndexCastOp>(builder.indexType(),
                                            outside.lookup(cast<Value>(given)));
  }

  Access accessOf(OpOperand &operand) {
    auto view = operand.get().getDefiningOp<memref::ReinterpretCastOp>();
    Access access{arrays.lookup(view.getSource()), Scalars(sizes.size())};
    for (auto [result, size, stride] : llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                                                 view.getMixedSizes(), view.getMixedStrides())) {
      unsigned loop = cast<AffineDimExpr>(result).getPosition();
      sizes[loop] = indexOf(size);
      access.strides[loop] = indexOf(stride);
    }
    return access;
  }

  static std::optional<int64_t> known(Scalar value) { return getConstantIntValue(Value(value)); }

  bool isReduced(unsigned loop) {
    return op.getIteratorTypesArray()[loop] == utils::IteratorType::reduction;
  }

  /// A vector runs along the last loop, and must not straddle two turns of the others.
  void chooseLanes() {
    if (sizes.empty() || (fill && !isReduced(sizes.size() - 1)))
      return;
    unsigned bits = 16;
    for (const Access &access : accesses)
      if (access.array.pointer && access.strides.back())
        bits = std::max(bits, access.array.element.getIntOrFloatBitWidth());
    lanes = kVectorBytes * 8 / bits;
    if (std::optional<int64_t> length = known(sizes.back()))
      while (lanes > 1 && (sizes.size() > 1 ? *length % lanes != 0 : *length < lanes))
        lanes /= 2;
  }

  Scalars load(const Access &access, ArrayRef<Scalar> position, int64_t width) {
    Scalar offset = builder.dot(position, access.strides);
    Scalar stride = width > 1 ? access.strides.back() : Scalar();
    if (!stride)
      return Scalars(width, access.array[offset]);
    if (known(stride).value_or(1) == 1)
      return access.array.loadLanes(offset, width);
    return llvm::map_to_vector<4>(
        llvm::seq(width), [&](int64_t lane) { return access.array[offset + (stride * lane)]; });
  }

  /// Computes `width` neighbours, and returns the reduction's total with them.
  Scalar emitElements(ArrayRef<Scalar> position, int64_t width, Scalar total) {
    SmallVector<IRMapping> values(width, outside);
    for (auto [argument, access] : llvm::zip(op.getRegionInputArgs(), accesses))
      if (!argument.use_empty())
        for (auto [lane, value] : llvm::zip(values, load(access, position, width)))
          lane.map(argument, Value(value));

    for (auto [number, lane] : llvm::enumerate(values)) {
      if (total)
        lane.map(op.getRegionOutputArgs().front(), Value(total));
      for (Operation &scalar : body.without_terminator()) {
        auto counter = dyn_cast<linalg::IndexOp>(scalar);
        if (!counter) {
          builder.clone(scalar, lane);
          continue;
        }
        bool isLast = counter.getDim() + 1 == sizes.size();
        lane.map(counter.getResult(),
                 Value(builder.make<arith::IndexCastOp>(
                     builder.getIndexType(),
                     position[counter.getDim()] + (isLast ? static_cast<int64_t>(number) : 0))));
      }
      if (total)
        total = builder(lane.lookup(body.back().getOperand(0)));
    }
    for (size_t result = total ? 1 : 0; result < body.back().getNumOperands(); ++result)
      storeResult(result, position, values);
    return total;
  }

  void storeResult(size_t result, ArrayRef<Scalar> position, ArrayRef<IRMapping> values) {
    const Access &access = accesses[op.getNumDpsInputs() + result];
    auto computed = llvm::map_to_vector<4>(values, [&](const IRMapping &lane) {
      return builder(lane.lookup(body.back().getOperand(result)));
    });
    Scalar offset = builder.dot(position, access.strides);
    if (result < numVariables)
      computed = builder.choose(
          hasFailed,
          [&] { return arrays[source.getArgument(result)].loadLanes(offset, std::ssize(values)); },
          computed);
    access.array.storeLanes(offset, computed);
  }

  /// The loop along which a transposed input is contiguous, if both it and the last may be long.
  std::optional<unsigned> loopAcrossTranspose() const {
    auto isLong = [&](unsigned loop) {
      return known(sizes[loop]).value_or(kTileSide) >= kTileSide;
    };
    for (const Access &access : accesses)
      for (unsigned loop = 0; loop + 1 < sizes.size(); ++loop)
        if (access.strides[loop] && access.strides.back() && known(access.strides[loop]) == 1 &&
            isLong(loop) && isLong(sizes.size() - 1))
          return loop;
    return std::nullopt;
  }

  /// Gives each block a tile of two loops. It then uses all of each cache line that it reads across
  /// the last loop, as well as writing whole lines along it.
  void sweepTiles(unsigned across, Scalar isWanted, int64_t width) {
    int64_t perRow = std::max<int64_t>(kTileSide / width, 8);
    int64_t rows = kThreadsPerBlock / perRow;
    Scalars tiles = sizes;
    tiles[across] = (sizes[across] + (rows - 1)) / rows;
    tiles.back() = (sizes.back() + ((perRow * width) - 1)) / (perRow * width);
    Scalar count = isWanted.select(builder.product(tiles), builder.index(0));
    Scalar first = builder.block();
    builder.forEach(first, count, builder.blocks(), [&](Scalar tile) {
      Scalars position = builder.unflatten(tile, tiles);
      position[across] = (position[across] * rows) + (builder.thread() / perRow);
      position.back() = ((position.back() * perRow) + (builder.thread() % perRow)) * width;
      builder.when((position[across] < sizes[across]) & (position.back() < sizes.back()),
                   [&] { emitElements(position, width, {}); });
    });
  }

  /// Goes through `loops` as one, from `first` on in steps of `step`: by vectors as far as those
  /// fit, and then by elements.
  Scalar sweep(ArrayRef<unsigned> loops, Scalars position, Scalar first, Scalar step,
               Scalar total) {
    auto extents = llvm::map_to_vector<4>(loops, [&](unsigned loop) { return sizes[loop]; });
    auto runInOrder = [&](Scalar begin, Scalar end, int64_t width) {
      Scalars carried = builder.loop(
          begin, end, step, total ? Scalars{total} : Scalars(),
          [&](Scalar item, ArrayRef<Scalar> sum) {
            for (auto [loop, along] : llvm::zip(loops, builder.unflatten(item * width, extents)))
              position[loop] = along;
            Scalar next = emitElements(position, width, sum.empty() ? Scalar() : sum.front());
            return next ? Scalars{next} : Scalars();
          });
      total = carried.empty() ? Scalar() : carried.front();
    };
    std::optional<unsigned> across = total ? std::nullopt : loopAcrossTranspose();
    auto run = [&](Scalar begin, Scalar end, int64_t width) {
      if (across)
        sweepTiles(*across, begin - first < end, width);
      else
        runInOrder(begin, end, width);
    };
    Scalar count = builder.product(extents);
    if (lanes == 1) {
      run(first, count, 1);
      return total;
    }

    // An open stride may turn out to be 0, or that of a transpose.
    Scalar isWhole = (sizes.back() % lanes).equals(0);
    Scalar fits = sizes.size() > 1 ? isWhole : isWhole.like(-1);
    for (const Access &access : accesses)
      if (Scalar stride = access.strides.back(); stride && !known(stride))
        fits = fits & stride.equals(1);
    Scalar vectors = fits.select(count / lanes, builder.index(0));
    run(first, vectors, lanes);
    if (!matchPattern(fits & isWhole, m_One()))
      run((vectors * lanes) + first, count, 1);
    return total;
  }

  /// Neighbouring threads must read neighbouring elements: they are one team if the last loop is
  /// reduced, and members of neighbouring teams if it is not.
  Team chooseTeam(int64_t outputs, int64_t length) {
    constexpr int64_t threadsToFillAGpu = 1 << 17;
    auto fit = [](int64_t count, int64_t most) {
      return std::min<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(count, 1)), most);
    };
    if (!sizes.empty() && isReduced(sizes.size() - 1)) {
      int64_t members = fit(length / lanes, kThreadsPerWarp);
      while (members < kThreadsPerBlock && members * 2 < length / lanes &&
             outputs * members < threadsToFillAGpu)
        members *= 2;
      return {members, 1};
    }
    int64_t members = fit(length, kThreadsPerBlock / fit(outputs, kThreadsPerWarp));
    return {members, kThreadsPerBlock / members};
  }

  Scalar neutralIn(KernelBuilder &inside) {
    return inside(inside.clone(*fill.value().getDefiningOp())->getResult(0));
  }

  Scalar combine(Scalar left, Scalar right) {
    Operation *copy = left.builder().clone(*body.back().getOperand(0).getDefiningOp());
    copy->setOperands({left, right});
    return left.builder()(copy->getResult(0));
  }

  void emitReduction() {
    constexpr int64_t likelySize = 1024;
    SmallVector<unsigned> parallel, reduced;
    Scalars extents;
    int64_t likelyOutputs = 1, likelyLength = 1;
    for (unsigned loop = 0; loop < sizes.size(); ++loop) {
      (isReduced(loop) ? reduced : parallel).push_back(loop);
      int64_t &likely = isReduced(loop) ? likelyLength : likelyOutputs;
      likely = std::min<int64_t>(
          likely * std::min<int64_t>(known(sizes[loop]).value_or(likelySize), INT32_MAX),
          INT32_MAX);
      if (!isReduced(loop))
        extents.push_back(sizes[loop]);
    }
    Team team = chooseTeam(likelyOutputs, likelyLength);
    int64_t perBlock = kThreadsPerBlock / team.members;
    auto combiner = [&](Scalar left, Scalar right) { return combine(left, right); };

    Scalar outputs = builder.product(extents);
    Scalar member = builder.thread() / team.spacing % team.members;
    Scalar own = team.spacing == 1 ? builder.thread() / team.members : builder.thread() % perBlock;
    Scalar share = builder.block(mlir::gpu::Dimension::y);
    Scalar step = builder.blocks(mlir::gpu::Dimension::y) * team.members;
    Scalar neutral = neutralIn(builder);
    Scalar begin = builder.block() * perBlock;
    builder.forEach(begin, outputs, builder.blocks() * perBlock, [&](Scalar base) {
      Scalar output = base + own;
      Scalar total = builder.choose(
          output < outputs,
          [&] {
            Scalars position(sizes.size());
            for (auto [loop, along] : llvm::zip(parallel, builder.unflatten(output, extents)))
              position[loop] = along;
            return Scalars{
                sweep(reduced, position, (share * team.members) + member, step, neutral)};
          },
          neutral)[0];
      total = builder.reduce(total, team, combiner);
      builder.when((output < outputs) & member.equals(0), [&] {
        accesses[op.getNumDpsInputs()].array.store((share * outputs) + output, total);
      });
    });
    settings.set("outputs_per_block", builder.getI64IntegerAttr(perBlock));

    bool isShort =
        !op.hasDynamicShape() && likelyLength <= kTurnsWorthSharing * team.members * lanes;
    if (isShort)
      return;
    std::string combineName = (name + "_combine").str();
    KernelBuilder second(module, combineName);
    emitCombine(second, neutralIn(second), combiner);
    settings.set("combine", referenceTo(module, combineName));
  }

  mlir::gpu::GPUModuleOp module;
  StringRef name;
  KernelBuilder builder;
  linalg::GenericOp op;
  func::FuncOp source;
  Block &body;
  size_t numVariables;
  /// Null unless the first result is reduced.
  linalg::FillOp fill;

  Settings settings;
  DenseMap<Value, Array> arrays;
  /// The source's values from outside its loops.
  IRMapping outside;
  Scalar hasFailed;
  Scalars sizes;
  SmallVector<Access> accesses;
  int64_t lanes = 1;
};

} // namespace

void emitCombine(KernelBuilder &builder, Scalar neutral, KernelBuilder::Combine combine) {
  Array result = builder.takeArray(neutral.getType());
  Array partials = builder.takeArray(neutral.getType());
  Scalar count = builder.takeIndex();
  Scalar shares = builder.takeIndex();
  builder.forEachByWarp(count, [&](Scalar output, Scalar lane) {
    Scalar total = builder.accumulate(
        lane, shares, builder.index(kThreadsPerWarp), neutral,
        [&](Scalar share, Scalar sum) { return combine(sum, partials[(share * count) + output]); });
    total = builder.reduce(total, {kThreadsPerWarp, 1}, combine);
    builder.when(lane.equals(0), [&] { result.store(output, total); });
  });
}

FailureOr<Settings> emitLoopKernel(mlir::gpu::GPUModuleOp module, func::FuncOp source,
                                   StringRef name, size_t numVariables) {
  auto generics = source.getOps<linalg::GenericOp>();
  auto isView = [](Value operand) { return operand.getDefiningOp<memref::ReinterpretCastOp>(); };
  if (!llvm::hasSingleElement(generics) || source.getNumArguments() <= kTrailingArguments ||
      !llvm::all_of((*generics.begin())->getOperands(), isView))
    return failure();
  return LoopKernelEmitter(module, name, *generics.begin(), numVariables).emit();
}

} // namespace dtf::gpu
