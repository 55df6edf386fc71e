#include "AttentionTiles.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace dtf::gpu {

using attention::kNumStatistics;
using attention::kRowsPerBlock;
using Tile = TensorCores::Tile;

static_assert(kRowsPerBlock == TensorCores::kRows * kThreadsPerBlock / kThreadsPerWarp);

AttentionTiles::AttentionTiles(KernelBuilder &b, const AttentionSettings &settings, bool ownsKeys)
    : AttentionOperands(b, settings), ownsKeys(ownsKeys), cores(b, settings.element) {
  // There are two buffers, so that one is filled while the other is read.
  constexpr int64_t widestFullTiles = 176;
  int64_t firstPitch = Tile::pitchFor(settings.keyDepth),
          secondPitch = Tile::pitchFor(settings.valueDepth);
  tileRows /= firstPitch + secondPitch > widestFullTiles ? 2 : 1;
  firstTiles = b.share(settings.element, 2 * tileRows * firstPitch);
  secondTiles = b.share(settings.element, 2 * tileRows * secondPitch);
  if (ownsKeys)
    statistics = b.share(b.getF32Type(), 2 * kNumStatistics * tileRows);
}

void AttentionTiles::forEachBlock(function_ref<void()> body) {
  Scalars sizes{(numOwn() + (kRowsPerBlock - 1)) / kRowsPerBlock, batches,
                ownsKeys ? groups : heads};
  Scalar item = (b.block(mlir::gpu::Dimension::y) * kMaxBlocks) + b.block();
  b.when(item < b.product(sizes), [&] {
    Scalars at = b.unflatten(item, sizes);
    // Under a causal mask, the blocks with the most work go first.
    firstOfBlock = (ownsKeys ? at[0] : sizes[0] - at[0] - 1) * kRowsPerBlock;
    firstOfWarp = firstOfBlock + (b.thread() / kThreadsPerWarp * TensorCores::kRows);
    batch = at[1], ownHead = at[2];
    body();
  });
}

int64_t AttentionTiles::depthOf(Operand operand) const {
  return operand == Value || operand == Output || operand == OfValue ? settings.valueDepth
                                                                     : settings.keyDepth;
}

Scalars AttentionTiles::load(Operand operand) const {
  auto row = [&](size_t half) {
    return rowOf(operand, ownHead, smaller(ownPosition(half), numOwn() - 1));
  };
  return cores.loadFactor({row(0), row(1)}, depthOf(operand));
}

void AttentionTiles::store(Operand operand, ArrayRef<Scalar> sums) const {
  for (size_t half : {0, 1})
    b.when(ownPosition(half) < numOwn(), [&] {
      cores.storeRow(rowOf(operand, ownHead, ownPosition(half)), sums, half, depthOf(operand));
    });
}

std::pair<Scalar, Scalar> AttentionTiles::metBy(Scalar first, int64_t count) const {
  Scalar begin = b.index(0), end = numPassing();
  if (settings.isCausal && ownsKeys)
    begin = larger(first + queries - keys, begin);
  else if (settings.isCausal)
    end = larger(smaller(first + count + keys - queries, end), begin);
  return {begin, (first < numOwn()).select(end, begin)};
}

AttentionTiles::Passing AttentionTiles::inBuffer(Scalar buffer, Scalar head, Scalar position,
                                                 int64_t skipped) const {
  auto tileOf = [&](const Array &memory, int64_t depth) {
    return Tile{memory, ((buffer * tileRows) + skipped) * Tile::pitchFor(depth), depth};
  };
  return {tileOf(firstTiles, settings.keyDepth), tileOf(secondTiles, settings.valueDepth), head,
          position + skipped, (buffer * (kNumStatistics * tileRows)) + skipped};
}

void AttentionTiles::beginCopy(const Passing &to) const {
  constexpr int64_t lanes = kVectorBytes / 2;
  auto copy = [&](const Tile &tile, Operand operand) {
    int64_t perRow = TensorCores::padded(tile.columns) / lanes;
    for (int64_t done = 0; done < tileRows * perRow; done += kThreadsPerBlock) {
      Scalars at = b.unflatten(b.thread() + done, {Scalar(), b.index(perRow)});
      Scalar position = to.position + at[0], column = at[1] * lanes;
      b.when(at[0] < tileRows, [&] {
        cores.copyAsync(tile.memory, tile.start + (at[0] * Tile::pitchFor(tile.columns)) + column,
                        rowOf(operand, to.head, smaller(position, numPassing() - 1)),
                        smaller(column, b.index(tile.columns - lanes)),
                        (position < numPassing()) & (column < tile.columns));
      });
    }
  };
  copy(to.first, ownsKeys ? Query : Key);
  copy(to.second, ownsKeys ? Output : Value);
  if (!ownsKeys)
    return;
  Scalars at = b.unflatten(b.thread() * (kVectorBytes / 4), {Scalar(), b.index(tileRows)});
  Scalar hasWork = at[0] < kNumStatistics;
  b.when(hasWork, [&] {
    cores.copyAsync(statistics, to.statistics + (at[0] * tileRows) + at[1],
                    rowOf(Statistics, to.head, at[0]), to.position + at[1], hasWork);
  });
}

Scalars AttentionTiles::sweep(int64_t rowsAtOnce, Scalars carried, Visit visit) {
  auto [begin, end] = metBy(firstOfBlock, kRowsPerBlock);
  auto [beginOfWarp, endOfWarp] = metBy(firstOfWarp, TensorCores::kRows);
  Scalar sharing = heads / groups;
  // A group's keys meet the queries of each of its heads.
  Scalar firstHead = ownsKeys ? ownHead * sharing : ownHead / sharing;
  begin = begin / tileRows * tileRows;
  Scalar turns = (end - begin + (tileRows - 1)) / tileRows * (ownsKeys ? sharing : b.index(1));
  b.when(turns > b.index(0), [&] { beginCopy(inBuffer(b.index(0), firstHead, begin, 0)); });

  carried.append({firstHead, begin});
  carried =
      b.loop(b.index(0), turns, b.index(1), carried, [&](Scalar turn, ArrayRef<Scalar> given) {
        Scalar head = given.end()[-2], position = given.back();
        Scalar goesOn = ownsKeys ? position + tileRows < end : b.constant(b.getI1Type(), 1);
        Scalar nextHead = goesOn.select(head, head + 1),
               next = goesOn.select(position + tileRows, begin);
        cores.awaitCopies();
        b.when(turn + 1 < turns, [&] { beginCopy(inBuffer((turn + 1) % 2, nextHead, next, 0)); });
        Scalars state(given.drop_back(2));
        for (int64_t skipped = 0; skipped < tileRows; skipped += rowsAtOnce) {
          Passing passing = inBuffer(turn % 2, head, position, skipped);
          Scalar meets = larger(passing.position, beginOfWarp) <
                         smaller(passing.position + rowsAtOnce, endOfWarp);
          state = b.choose(meets, [&] { return visit(passing, state); }, state);
        }
        state.append({nextHead, next});
        return state;
      });
  // The next sweep fills the same buffers.
  b.barrier();
  carried.pop_back_n(2);
  return carried;
}

Scalars AttentionTiles::hide(Scalars scores, const Passing &passing, int64_t count) const {
  // A query beyond the last has statistics that make its weights 0.
  if (ownsKeys && !settings.isCausal)
    return scores;
  Scalar endOfKeys = ownsKeys ? firstOfWarp + TensorCores::kRows : passing.position + count;
  auto withSomeHidden = [&] {
    Scalars shown = scores;
    for (auto [i, score] : llvm::enumerate(shown)) {
      Scalar own = ownPosition(TensorCores::halfOf(i)),
             other = passing.position + cores.columnOf(i);
      Scalar isSeen = ownsKeys ? own < keysSeenBy(other) : other < keysSeenBy(own);
      score = isSeen.select(score, score.likeReal(-HUGE_VAL));
    }
    return shown;
  };
  return b.choose(keysSeenBy(ownsKeys ? passing.position : firstOfWarp) < endOfKeys, withSomeHidden,
                  scores);
}

Scalars AttentionTiles::loadBias(const Passing &passing, int64_t count) const {
  // It is 0 or 1.
  Scalar stride = operands[Bias].strides[3].to(b.indexType());
  auto rowFor = [&](Scalar query) {
    return rowOf(Bias, ownsKeys ? passing.head : ownHead, smaller(query, queries - 1));
  };
  auto loadEach = [&](bool inPairs) {
    Scalars values;
    while (std::ssize(values) < count / 2) {
      Scalar query = ownPosition(TensorCores::halfOf(values.size()));
      Scalar key = passing.position + cores.columnOf(values.size());
      if (ownsKeys)
        std::swap(query, key);
      Scalar index = inPairs ? smaller(key, keys - 2) : smaller(key, keys - 1) * stride;
      for (Scalar value : rowFor(query).loadLanes(index, inPairs ? 2 : 1))
        values.push_back(value.to(b.getF32Type()));
    }
    return values;
  };
  if (ownsKeys)
    return loadEach(false);
  Scalar hasPairs = stride.equals(1) & (keys % 2).equals(0);
  return b.either(hasPairs, [&] { return loadEach(true); }, [&] { return loadEach(false); });
}

Scalars AttentionTiles::scores(ArrayRef<Scalar> own, const Passing &passing, int64_t count) const {
  Scalars biases = settings.bias ? loadBias(passing, count) : cores.zeros(count);
  Scalars scores = cores.timesTransposed(own, passing.first, count);
  if (!scalesLate())
    for (auto [score, bias] : llvm::zip(scores, biases))
      score = b.make<math::FmaOp>(score, score.likeReal(settings.scale), bias);
  return hide(scores, passing, count);
}

Scalar AttentionTiles::weightOf(Scalar score, Scalar largest) const {
  return exponential(score, largest, scalesLate() ? settings.scale : 1);
}

void AttentionTiles::storeStatistic(int64_t which, size_t half, Scalar value,
                                    double padding) const {
  Scalar position = ownPosition(half);
  b.when(cores.columnOf(0).equals(0), [&] {
    rowOf(Statistics, ownHead, b.index(which))
        .store(position, (position < queries).select(value, value.likeReal(padding)));
  });
}

Scalars AttentionTiles::loadStatistic(int64_t which, const Passing &passing, int64_t count) const {
  Scalars values;
  while (std::ssize(values) < count / 2) {
    Scalars pair = statistics.loadLanes(
        passing.statistics + cores.columnOf(values.size()) + (which * tileRows), 2);
    values.append(pair);
    values.append(pair);
  }
  return values;
}

} // namespace dtf::gpu
