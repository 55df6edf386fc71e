// Small products, each with its epilogue in one kernel. The operands go straight from the
// cache to registers: a block uses too little of each to repay a copy in shared memory.

#include "Builtins.h"
#include "ProductTiling.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace dtf::gpu {
namespace {

class ProductEmitter {
public:
  ProductEmitter(KernelBuilder &b, Type element, const ProductTiling &tiling)
      : b(b), tiling(tiling) {
    // A small product has few elements.
    b.narrowIndices(0);
    b.leaveRoomFor(1);
    result = b.takeArray(element);
    for (Array *input : {&first.array, &second.array, &bias, &scale})
      *input = b.takeInput(element);
    auto takeSize = [&](int64_t known) {
      Scalar given = b.takeIndex();
      return known < 0 ? given : b.index(known);
    };
    // The runtime may join the rows of several matrices, unless those are transposed.
    first.size = takeSize(tiling.rows.runsAlongDepth ? -1 : tiling.rows.size);
    second.size = takeSize(tiling.columns.size);
    depth = takeSize(tiling.depth);
    first.stride = b.takeIndex();
    second.stride = b.takeIndex();

    Scalars place = b.unflatten(
        b.thread(), {Scalar(), b.index(tiling.rows.threads), b.index(tiling.columns.threads)});
    team = place[0], first.thread = place[1], second.thread = place[2];
    chunks = depth / tiling.chunk;
    shared = b.share(b.getF32Type(), tiling.sharedTiles() * tiling.rows.tile() * tiling.pitch());
  }

  void emit(double low, double high) {
    auto tilesAlong = [](const Factor &factor) {
      return (factor.size + (factor.side.tile() - 1)) / factor.side.tile();
    };
    Scalars tiles{tilesAlong(first), tilesAlong(second)};
    Scalars at = b.unflatten(b.block(), tiles);
    batch = b.block(mlir::gpu::Dimension::y);
    first.start = at[0] * first.side.tile();
    second.start = at[1] * second.side.tile();
    // A thread finishes elements of one column. These loads take no time of their own here.
    Scalar column = smaller(second.start + (b.thread() % second.side.tile()), second.size - 1);
    auto termOf = [&](const Array &terms, double neutral) {
      return b.choose(
          ~terms.isNull(), [&] { return Scalars{terms[column].to(b.getF32Type())}; },
          b.constant(b.getF32Type(), 0).likeReal(neutral))[0];
    };
    Scalar factor = termOf(scale, 1), shift = termOf(bias, 0);
    share(multiply());
    b.barrier();
    finish([&](Scalar sum) {
      return bias.isNull().select(sum, applyEpilogue(sum, factor, shift, low, high));
    });
  }

private:
  struct Factor {
    /// Where the thread's `i`th row or column is in the tile.
    Scalar placeOf(int64_t i) const {
      int64_t run = side.runsAlongDepth ? 1 : side.lanes;
      return (thread * run) + ((i / run * run * side.threads) + (i % run));
    }

    const ProductTiling::Side &side;
    Array array;
    Scalar size, stride, thread, start;
  };

  /// Appends the thread's values of a chunk, by the depth and then by the side. Beyond the last row
  /// or column it repeats that.
  void load(const Factor &factor, Scalar chunk, Scalars &values) const {
    const ProductTiling::Side &side = factor.side;
    Array matrix = factor.array;
    matrix.pointer = b(matrix.at(batch * factor.stride));
    Scalar begin = chunk * tiling.chunk;
    size_t base = values.size();
    values.resize(base + (tiling.chunk * side.perThread));
    int64_t run = side.runsAlongDepth ? 1 : side.lanes;
    for (int64_t i = 0; i < side.perThread; i += run) {
      Scalar place = smaller(factor.start + factor.placeOf(i), factor.size - run);
      for (int64_t k = 0; k < tiling.chunk; k += side.lanes / run) {
        Scalar index =
            side.runsAlongDepth ? (place * depth) + begin : ((begin + k) * factor.size) + place;
        for (auto [lane, value] : llvm::enumerate(matrix.loadLanes(index, side.lanes)))
          values[base + (k * side.perThread) + i +
                 (lane * (side.runsAlongDepth ? side.perThread : 1))] = value.to(b.getF32Type());
      }
    }
  }

  /// The team's next chunks, from `start` on. Beyond the last it repeats that.
  Scalars loadAhead(Scalar start) const {
    Scalars values;
    for (int64_t i = 0; i < tiling.chunksAhead; ++i) {
      Scalar chunk = smaller(start + team + (i * tiling.teams()), chunks - 1);
      load(first, chunk, values);
      load(second, chunk, values);
    }
    return values;
  }

  /// Adds the products of those. `left` is the number of chunks from their start on, if it matters.
  void add(ArrayRef<Scalar> values, Scalars &sums, Scalar left = {}) const {
    int64_t rows = tiling.rows.perThread, columns = tiling.columns.perThread;
    int64_t surelyLeft = left ? getConstantIntValue(Value(left)).value_or(-1) : INT32_MAX;
    for (int64_t i = 0; i < tiling.chunksAhead; ++i) {
      if (surelyLeft >= 0 && surelyLeft <= i * tiling.teams())
        return;
      ArrayRef<Scalar> down = values.drop_front(i * tiling.chunk * (rows + columns));
      ArrayRef<Scalar> across = down.drop_front(tiling.chunk * rows);
      Scalars next = sums;
      for (int64_t k = 0; k < tiling.chunk; ++k)
        for (auto [at, sum] : llvm::enumerate(next))
          sum = b.make<math::FmaOp>(down[(k * rows) + (at / columns)],
                                    across[(k * columns) + (at % columns)], sum);
      for (auto [sum, grown] : llvm::zip(sums, next))
        sum = surelyLeft >= (i + 1) * tiling.teams()
                  ? grown
                  : (team + (i * tiling.teams()) < left).select(grown, sum);
    }
  }

  /// Two sets of registers take turns, so that one is loaded while the other is multiplied.
  Scalars multiply() const {
    int64_t ahead = tiling.chunksAhead * tiling.teams();
    size_t numSums = tiling.rows.perThread * tiling.columns.perThread;
    Scalars state(numSums, b.constant(b.getF32Type(), 0));
    state.append(loadAhead(b.index(0)));
    Scalar whole = chunks / (2 * ahead) * (2 * ahead);
    state = b.loop(b.index(0), whole, b.index(2 * ahead), state,
                   [&](Scalar start, ArrayRef<Scalar> carried) {
                     Scalars sums(carried.take_front(numSums)), odd = loadAhead(start + ahead);
                     add(carried.drop_front(numSums), sums);
                     Scalars even = loadAhead(start + (2 * ahead));
                     add(odd, sums);
                     sums.append(even);
                     return sums;
                   });
    Scalars sums(ArrayRef(state).take_front(numSums)), odd = loadAhead(whole + ahead);
    add(ArrayRef(state).drop_front(numSums), sums, chunks - whole);
    add(odd, sums, larger(chunks - whole - ahead, b.index(0)));
    return sums;
  }

  void share(Scalars sums) const {
    int64_t inWarp = tiling.teams() / tiling.sharedTiles();
    sums = b.reduce(sums, {inWarp, kThreadsPerBlock / tiling.teams()}, std::plus<Scalar>());
    b.when((team % inWarp).equals(0), [&] {
      for (int64_t at = 0; at < std::ssize(sums); ++at) {
        Scalar row =
            (team / inWarp * first.side.tile()) + first.placeOf(at / second.side.perThread);
        shared.store((row * tiling.pitch()) + second.placeOf(at % second.side.perThread), sums[at]);
      }
    });
  }

  void finish(function_ref<Scalar(Scalar)> epilogue) const {
    int64_t height = first.side.tile(), width = second.side.tile();
    for (int64_t done = 0; done < height * width; done += kThreadsPerBlock) {
      Scalars at = b.unflatten(b.thread() + done, {Scalar(), b.index(width)});
      Scalar row = first.start + at[0], column = second.start + at[1];
      b.when((at[0] < height) & (row < first.size) & (column < second.size), [&] {
        Scalar own = (at[0] * tiling.pitch()) + at[1], sum = shared[own];
        for (int64_t tile = 1; tile < tiling.sharedTiles(); ++tile)
          sum = sum + shared[own + (tile * height * tiling.pitch())];
        result.store((((batch * first.size) + row) * second.size) + column,
                     epilogue(sum).to(result.element));
      });
    }
  }

  KernelBuilder &b;
  const ProductTiling &tiling;
  Factor first{tiling.rows}, second{tiling.columns};
  Array result, bias, scale, shared;
  Scalar depth, chunks, team, batch;
};

} // namespace

void Builtins::addSmallProduct(Operation *op, bool transposesA, bool transposesB, double low,
                               double high, Settings &settings) {
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (element.isF64())
    return;
  ArrayRef<int64_t> a = typeOf(op->getOperand(0)).getShape(),
                    b = typeOf(op->getOperand(1)).getShape();
  int64_t rows = a.end()[transposesA ? -1 : -2], columns = b.end()[transposesB ? -2 : -1];
  int64_t depth = std::max(a.end()[transposesA ? -2 : -1], b.end()[transposesB ? -1 : -2]);
  int64_t batches = 1;
  for (int64_t size : typeOf(op->getResult(0)).getShape().drop_back(2))
    batches = llvm::SaturatingMultiply<uint32_t>(
        batches, std::min<int64_t>(size < 0 ? 1 : size, UINT32_MAX));
  if (b.size() == 2 && !transposesA && rows > 0 && rows <= INT32_MAX)
    rows *= std::exchange(batches, 1);
  auto sizeOf = [](int64_t size) { return size < 0 ? "any" : strCat(size); };
  auto nameOf = [&](const ProductTiling::Side &side) {
    return strCat(sizeOf(side.size), side.runsAlongDepth ? "d" : "s", side.threads, "x",
                  side.perThread);
  };
  auto kernelFor = [&](const ProductTiling &tiling) {
    auto emit = [&](KernelBuilder &builder) {
      ProductEmitter(builder, element, tiling).emit(low, high);
    };
    return define(emit,
                  element.isF32()   ? "product"
                  : element.isF16() ? "product_f16"
                                    : "product_bf16",
                  nameOf(tiling.rows), nameOf(tiling.columns), sizeOf(depth),
                  llvm::utohexstr(std::bit_cast<uint64_t>(low)),
                  llvm::utohexstr(std::bit_cast<uint64_t>(high)));
  };
  auto tilingFor = [&](int64_t height) {
    return ProductTiling::choose(batches, {height, !transposesA}, {columns, transposesB}, depth);
  };
  Builder builder(op);
  // Several rows of 16 bits are better off on the tensor cores.
  if (std::optional<ProductTiling> tiling =
          element.isF32() || rows == 1 ? tilingFor(rows) : std::nullopt) {
    settings.set("small", kernelFor(*tiling));
    settings.set("tile_rows", builder.getI64IntegerAttr(tiling->rows.tile()));
    settings.set("tile_columns", builder.getI64IntegerAttr(tiling->columns.tile()));
  }
  // A decoder's rows are open for the prompt's sake, and then there is one for each token.
  bool mayBeOneRow = rows < 0 && !transposesA && b.size() == 2;
  if (std::optional<ProductTiling> tiling = mayBeOneRow ? tilingFor(1) : std::nullopt) {
    settings.set("one_row", kernelFor(*tiling));
    settings.set("one_row_columns", builder.getI64IntegerAttr(tiling->columns.tile()));
  }
}

} // namespace dtf::gpu
