// A team of threads takes each row. Every thread has the same columns in each pass, so all that one
// pass leaves for another stays in its registers.

#include "LoopKernels.h"

using namespace mlir;

namespace dtf::gpu {
namespace {

class RowNestEmitter {
public:
  RowNestEmitter(mlir::gpu::GPUModuleOp module, StringRef name, scf::ForOp rows)
      : builder(module, name), source(builder, rows->getParentOfType<func::FuncOp>()), rows(rows) {
    unsigned bits = 32;
    for (auto pass : rows.getOps<linalg::GenericOp>()) {
      if (pass.getNumLoops() > 0)
        length = pass.getStaticLoopRanges().front();
      for (BlockArgument argument : pass.getBody()->getArguments())
        if (!argument.use_empty())
          bits = std::max(bits, argument.getType().getIntOrFloatBitWidth());
      for (Type element : pass.getBody()->back().getOperandTypes())
        bits = std::max(bits, element.getIntOrFloatBitWidth());
    }
    for (lanes = kVectorBytes * 8 / bits; length % lanes != 0;)
      lanes /= 2;
    // A team within one warp needs no barrier, so each thread first takes a few vectors.
    int64_t vectors = length / lanes;
    team = std::min<int64_t>(llvm::PowerOf2Ceil(vectors), kThreadsPerWarp);
    while (team < kThreadsPerBlock && vectors > 2 * team)
      team *= 2;
  }

  Settings emit(size_t numResults) {
    Settings settings;
    source.takeParameters(numResults, 0, settings);
    settings.set("threads_per_row", builder.getI64IntegerAttr(team));
    member = builder.thread() % team;
    for (int64_t first = 0; first < length; first += team * lanes) {
      Scalar column = (member * lanes) + first;
      Scalar isInside = first + (team * lanes) <= length ? builder.constant(builder.getI1Type(), 1)
                                                         : column < length;
      turns.push_back({isInside.select(column, builder.index(0)), isInside});
    }

    int64_t perBlock = kThreadsPerBlock / team;
    Scalar count = source.indexOf(rows.getUpperBound());
    Scalar begin = builder.block() * perBlock;
    builder.forEach(begin, count, builder.blocks() * perBlock, [&](Scalar base) {
      // A team without a row goes through the motions, for the sake of the shuffles and barriers.
      Scalar row = base + (builder.thread() / team);
      hasRow = row < count;
      source.substitute(rows.getInductionVar(), hasRow.select(row, base));
      for (Operation &op : *rows.getBody()) {
        source.repeat(op);
        if (auto pass = dyn_cast<linalg::GenericOp>(op))
          emitPass(pass);
      }
    });
    return settings;
  }

private:
  /// One of a thread's vectors. Beyond the row's end it repeats the first, and does not count.
  struct Turn {
    Scalar column, isInside;
  };

  static bool spansRow(const Access &access) {
    return !access.strides.empty() && access.strides[0];
  }

  /// One value, or one for each of the thread's columns.
  Scalars load(const Access &access) {
    if (auto found = held.find(access.buffer); found != held.end())
      return found->second;
    if (!spansRow(access))
      return {access.array[access.offset]};
    Scalars values;
    for (const Turn &turn : turns) {
      if (known(access.strides[0]) == 1)
        values.append(access.array.loadLanes(access.offset + turn.column, lanes));
      else
        for (int64_t lane = 0; lane < lanes; ++lane)
          values.push_back(
              access.array[access.offset + ((turn.column + lane) * access.strides[0])]);
    }
    return values;
  }

  void store(const Access &access, const Scalars &values) {
    held[access.buffer] = values;
    if (!access.array.pointer)
      return;
    if (!spansRow(access))
      return builder.when(hasRow & member.equals(0),
                          [&] { access.array.store(access.offset, values[0]); });
    for (auto [number, turn] : llvm::enumerate(turns))
      builder.when(hasRow & turn.isInside, [&] {
        access.array.storeLanes(access.offset + turn.column,
                                ArrayRef(values).slice(number * lanes, lanes));
      });
  }

  void emitPass(linalg::GenericOp op) {
    Scalars sizes(op.getNumLoops());
    SmallVector<Scalars> inputs;
    for (auto [operand, argument] : llvm::zip(op.getDpsInputOperands(), op.getRegionInputArgs()))
      inputs.push_back(argument.use_empty() ? Scalars(1) : load(source.accessOf(*operand, sizes)));

    Scalar total = KernelSource::fillOf(op) ? KernelSource::neutralOf(op, builder) : Scalar();
    SmallVector<Scalars> outputs(op.getNumDpsInits());
    for (int64_t i = 0; i < (sizes.empty() ? 1 : std::ssize(turns) * lanes); ++i) {
      const Turn &turn = turns[i / lanes];
      auto operands = llvm::map_to_vector<4>(
          inputs, [&](const Scalars &values) { return values[values.size() > 1 ? i : 0]; });
      operands.push_back(total);
      Scalars results = source.compute(op, operands, turn.column + (i % lanes));
      if (total)
        total = turn.isInside.select(results[0], total);
      for (auto [output, result] : llvm::zip(outputs, results))
        output.push_back(result);
    }
    if (total)
      outputs[0] = {builder.reduce(total, {team, 1}, [&](Scalar left, Scalar right) {
        return KernelSource::combine(op, left, right);
      })};
    for (auto [operand, values] : llvm::zip(op.getDpsInitsMutable(), outputs))
      store(source.accessOf(operand, sizes), values);
  }

  KernelBuilder builder;
  KernelSource source;
  scf::ForOp rows;
  int64_t length = 1, lanes, team;
  Scalar member, hasRow;
  SmallVector<Turn> turns;
  /// What earlier passes have written, by the source's buffer.
  DenseMap<Value, Scalars> held;
};

} // namespace

Settings emitRowNestKernel(mlir::gpu::GPUModuleOp module, StringRef name, scf::ForOp rows,
                           size_t numResults) {
  return RowNestEmitter(module, name, rows).emit(numResults);
}

} // namespace dtf::gpu
