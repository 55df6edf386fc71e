#include "LoopKernels.h"

using namespace mlir;

namespace dtf::gpu {
namespace {

/// The elements in a row of a transpose's tile.
constexpr int64_t kTileSide = 32;

class LoopKernelEmitter {
public:
  LoopKernelEmitter(mlir::gpu::GPUModuleOp module, StringRef name, linalg::GenericOp op,
                    size_t numVariables)
      : module(module), name(name), builder(module, name), op(op),
        source(builder, op->getParentOfType<func::FuncOp>()), numVariables(numVariables),
        reduces(KernelSource::fillOf(op)), sizes(op.getNumLoops()) {
    while (numReductions < op.getNumDpsInits() && KernelSource::fillOf(op, numReductions))
      ++numReductions;
    if (!op.hasDynamicShape())
      builder.narrowIndices(checkedProduct(op.getStaticLoopRanges()));
  }

  Settings emit() {
    source.takeParameters(op.getNumDpsInits(), numVariables, settings);
    if (numVariables > 0)
      hasFailed = ~builder.takeArray(builder.getI32Type())[builder.index(0)].equals(0);
    for (OpOperand &operand : op->getOpOperands())
      accesses.push_back(source.accessOf(operand, sizes));
    chooseLanes();

    settings.set("elements_per_thread", builder.getI64IntegerAttr(lanes));
    if (Block &body = *op.getBody();
        numVariables == 0 && accesses.size() == 2 &&
        llvm::equal(body.back().getOperands(), body.getArguments().take_front()) &&
        op.getNumDpsInputs() == 1)
      settings.set("only_moves", builder.getUnitAttr());
    if (reduces) {
      emitReduction();
    } else {
      Scalar first = builder.gridThread();
      sweep(llvm::to_vector(llvm::seq<unsigned>(sizes.size())), Scalars(sizes.size()), first,
            builder.gridThreads(), {});
    }
    return settings;
  }

private:
  bool isReduced(unsigned loop) {
    return op.getIteratorTypesArray()[loop] == utils::IteratorType::reduction;
  }

  /// Each lane of such a reduction has a total of its own.
  bool keepsLastLoop() { return reduces && !sizes.empty() && !isReduced(sizes.size() - 1); }

  bool hasKnownLayout() const {
    return known(sizes.back()) && llvm::all_of(accesses, [](const Access &access) {
             return !access.strides.back() || known(access.strides.back());
           });
  }

  /// A vector runs along the last loop, and must not straddle two turns of the others.
  void chooseLanes() {
    if (sizes.empty() || (keepsLastLoop() && !hasKnownLayout()))
      return;
    unsigned bits = 16;
    for (auto [index, access] : llvm::enumerate(accesses))
      if (int64_t result = static_cast<int64_t>(index) - op.getNumDpsInputs();
          access.array.pointer && access.strides.back() && (result < 0 || result >= numReductions))
        bits = std::max(bits, access.array.element.getIntOrFloatBitWidth());
    lanes = kVectorBytes * 8 / bits;
    if (std::optional<int64_t> length = known(sizes.back()))
      while (lanes > 1 &&
             (sizes.size() > 1 || keepsLastLoop() ? *length % lanes != 0 : *length < lanes))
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

  /// Computes `width` neighbours, and returns each reduction's totals with them: one, or one each.
  Scalars emitElements(ArrayRef<Scalar> position, int64_t width, Scalars totals) {
    SmallVector<Scalars> inputs, outputs(op.getNumDpsInits());
    for (auto [argument, access] : llvm::zip(op.getRegionInputArgs(), accesses))
      inputs.push_back(argument.use_empty() ? Scalars(width) : load(access, position, width));
    for (int64_t lane = 0; lane < width; ++lane) {
      auto operands =
          llvm::map_to_vector<4>(inputs, [&](const Scalars &values) { return values[lane]; });
      auto totalOf = [&](int64_t reduction) -> Scalar & {
        int64_t each = std::ssize(totals) / numReductions;
        return totals[(reduction * each) + (lane % each)];
      };
      for (int64_t reduction : llvm::seq(numReductions))
        operands.push_back(totalOf(reduction));
      Scalars own(position);
      if (lane > 0 && op.hasIndexSemantics())
        own.back() = own.back() + lane;
      for (auto [output, result] : llvm::zip(outputs, source.compute(op, operands, own)))
        output.push_back(result);
      for (int64_t reduction : llvm::seq(numReductions))
        totalOf(reduction) = outputs[reduction].back();
    }
    for (size_t result = numReductions; result < outputs.size(); ++result)
      store(result, position, outputs[result]);
    return totals;
  }

  void store(size_t result, ArrayRef<Scalar> position, Scalars values) {
    const Access &access = accesses[op.getNumDpsInputs() + result];
    Scalar offset = builder.dot(position, access.strides);
    if (result < numVariables) {
      Array old = source.arrayOf(op->getParentOfType<func::FuncOp>().getArgument(result));
      values = builder.choose(
          hasFailed, [&] { return old.loadLanes(offset, std::ssize(values)); }, values);
    }
    access.array.storeLanes(offset, values);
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
  Scalars sweep(ArrayRef<unsigned> loops, Scalars position, Scalar first, Scalar step,
                Scalars totals) {
    auto extents = llvm::map_to_vector<4>(loops, [&](unsigned loop) { return sizes[loop]; });
    auto runInOrder = [&](Scalar begin, Scalar end, int64_t width) {
      totals = builder.loop(begin, end, step, totals, [&](Scalar item, ArrayRef<Scalar> sums) {
        Scalar flat = keepsLastLoop() ? item : item * width;
        for (auto [loop, along] : llvm::zip(loops, builder.unflatten(flat, extents)))
          position[loop] = along;
        return emitElements(position, width, Scalars(sums));
      });
      // With so little to compute, a thread needs the loads of several turns under way.
      constexpr size_t fewOps = 12;
      if (reduces && op.getBody()->getOperations().size() <= fewOps)
        builder.unroll(totals.front(), 4);
    };
    std::optional<unsigned> across = reduces ? std::nullopt : loopAcrossTranspose();
    auto run = [&](Scalar begin, Scalar end, int64_t width) {
      if (across)
        sweepTiles(*across, begin - first < end, width);
      else
        runInOrder(begin, end, width);
    };
    Scalar count = builder.product(extents);
    if (lanes == 1 || keepsLastLoop()) {
      run(first, count, lanes);
      return totals;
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
    return totals;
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
    // Neighbours that read one cache line are enough, and that leaves the most blocks.
    int64_t neighbours = std::max<int64_t>(kThreadsPerWarp / lanes, 8);
    int64_t members = fit(length, kThreadsPerBlock / fit(outputs / lanes, neighbours));
    return {members, kThreadsPerBlock / members};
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
    int64_t perThread = keepsLastLoop() ? lanes : 1;
    int64_t teams = kThreadsPerBlock / team.members, perBlock = teams * perThread;
    auto combiner = [&](Scalar left, Scalar right) {
      return KernelSource::combine(op, left, right);
    };

    Scalar outputs = builder.product(extents);
    Scalar member = builder.thread() / team.spacing % team.members;
    Scalar own = team.spacing == 1 ? builder.thread() / team.members : builder.thread() % teams;
    Scalar share = builder.block(mlir::gpu::Dimension::y);
    Scalar step = builder.blocks(mlir::gpu::Dimension::y) * team.members;
    Scalar neutral = KernelSource::neutralOf(op, builder);
    Scalar begin = builder.block() * perBlock;
    builder.forEach(begin, outputs, builder.blocks() * perBlock, [&](Scalar base) {
      Scalar output = base + (own * perThread);
      Scalars totals(numReductions * perThread, neutral);
      totals = builder.choose(
          output < outputs,
          [&] {
            Scalars position(sizes.size());
            for (auto [loop, along] : llvm::zip(parallel, builder.unflatten(output, extents)))
              position[loop] = along;
            return sweep(reduced, position, (share * team.members) + member, step, totals);
          },
          totals);
      totals = builder.reduce(totals, team, combiner, member.equals(0));
      builder.when((output < outputs) & member.equals(0), [&] {
        for (int64_t reduction : llvm::seq(numReductions))
          accesses[op.getNumDpsInputs() + reduction].array.storeLanes(
              (share * outputs) + output, ArrayRef(totals).slice(reduction * perThread, perThread));
      });
    });
    settings.set("outputs_per_block", builder.getI64IntegerAttr(perBlock));
    if (numReductions > 1)
      settings.set("num_reductions", builder.getI64IntegerAttr(numReductions));

    bool isShort = !op.hasDynamicShape() &&
                   likelyLength <= kTurnsWorthSharing * team.members * lanes / perThread;
    if (isShort)
      return;
    std::string combineName = (name + "_combine").str();
    KernelBuilder second(module, combineName);
    emitCombine(second, neutral.getType(), KernelSource::neutralOf(op, second), combiner,
                numReductions);
    settings.set("combine", referenceTo(module, combineName));
  }

  mlir::gpu::GPUModuleOp module;
  StringRef name;
  KernelBuilder builder;
  linalg::GenericOp op;
  KernelSource source;
  size_t numVariables;
  bool reduces;
  int64_t numReductions = 0;

  Settings settings;
  Scalar hasFailed;
  Scalars sizes;
  SmallVector<Access> accesses;
  int64_t lanes = 1;
};

} // namespace

void emitCombine(KernelBuilder &builder, Type resultType, Scalar neutral,
                 KernelBuilder::Combine combine, int64_t pairs) {
  SmallVector<Array> results, partials;
  while (std::ssize(results) < pairs) {
    results.push_back(builder.takeArray(resultType));
    partials.push_back(builder.takeArray(neutral.getType()));
  }
  Scalar count = builder.takeIndex();
  Scalar shares = builder.takeIndex();
  builder.forEachByWarp(count, [&](Scalar output, Scalar lane) {
    auto addShare = [&](Scalar share, ArrayRef<Scalar> carried) {
      Scalars sums(carried);
      for (auto [sum, parts] : llvm::zip(sums, partials))
        sum = combine(sum, parts[(share * count) + output]);
      return sums;
    };
    Scalars totals = builder.loop(lane, shares, builder.index(kThreadsPerWarp),
                                  Scalars(pairs, neutral), addShare);
    builder.unroll(totals.front(), 4);
    totals = builder.reduce(totals, {kThreadsPerWarp, 1}, combine);
    builder.when(lane.equals(0), [&] {
      for (auto [result, total] : llvm::zip(results, totals))
        result.store(output, total.to(resultType));
    });
  });
}

Settings emitLoopKernel(mlir::gpu::GPUModuleOp module, StringRef name, linalg::GenericOp op,
                        size_t numVariables) {
  return LoopKernelEmitter(module, name, op, numVariables).emit();
}

} // namespace dtf::gpu
