#include "Products.h"

#include "../../Runner.h"
#include "../Elements.h"
#include "Sparse.h"

#include "dtf/Runtime/Step.h"

#include <bit>

namespace dtf {
namespace {

/// How one product is cut into blocks.
struct Plan {
  /// `shares` is how many blocks it takes to give each thread one. Beyond `most`, they would be too
  /// short to repay their start.
  Plan(const Gemm &gemm, const Product &product, int64_t shares, int64_t most, bool isThreaded)
      : rows(product.aRows.count()), columns(product.columns), panelWidth(gemm.panelWidth()),
        tileHeight(gemm.tileHeight(columns)) {
    constexpr int64_t shortDepth = 64, leastHeight = 24;
    int64_t panels = divideUp(columns, panelWidth);
    // Each share of the rows packs B again. With a short depth, long rows of C matter more.
    bool rowsAreFree = !gemm.packsB(product, rows) || product.aDepth.count() <= shortDepth;
    int64_t rowsWorthPacking = rowsAreFree ? 48 : 480;
    // More blocks than threads even out a thread that joins late, or is slower.
    int64_t plenty = isThreaded ? std::min((rowsAreFree ? 8 : 4) * shares, most) : 1;
    columnBlocks = divideUp(product.columns, gemm.maxColumns(product));
    bool splitsColumns = product.columns >= rows && rows < rowsWorthPacking * plenty / 2;
    // A B that is read in place is read best in long rows.
    bool isInPlace = rowsAreFree && !product.packedB;
    if (splitsColumns)
      columnBlocks = std::max(columnBlocks, std::min(isInPlace ? 1 : plenty, panels / 4));
    // A block fetches the weights of the next, so a thread waits only for its first. With few rows
    // that wait counts, and narrow blocks keep it short. On Zen 5, 64 columns were no better.
    constexpr int64_t narrowBlock = 128, fewRows = 256;
    if (product.packedB && rows > tiles::kMaxRows && rows <= fewRows)
      columnBlocks = std::max(columnBlocks, std::min(product.columns / narrowBlock, most));
    if (splitsColumns || (columnBlocks > 1 && !rowsAreFree))
      columnBlocks = std::min(divideUp(columnBlocks, shares) * shares, panels);
    columnBlocks = std::min(columnBlocks, panels);
    int64_t least = divideUp(shares, columnBlocks);
    rowBlocks = std::clamp(rows / rowsWorthPacking / least, int64_t{1},
                           divideUp(plenty, columnBlocks * least)) *
                least;
    // A block that is left over would keep all other threads waiting.
    if (rowsAreFree && columnBlocks * rowBlocks % shares != 0 &&
        rows >= leastHeight * (rowBlocks + 1))
      rowBlocks = divideUp(rowBlocks, shares) * shares;
    rowBlocks = std::min(rowBlocks, divideUp(rows, leastHeight));
  }

  Range rowsOf(int64_t block) const { return part(rows, tileHeight, block % rowBlocks, rowBlocks); }
  Range columnsOf(int64_t block) const {
    return part(columns, panelWidth, block / rowBlocks % columnBlocks, columnBlocks);
  }

  /// One of `count` parts that are as even as whole units allow.
  static Range part(int64_t size, int64_t unit, int64_t index, int64_t count) {
    int64_t units = divideUp(size, unit);
    return {divideUp(units * index, count) * unit,
            std::min(divideUp(units * (index + 1), count) * unit, size)};
  }

  const int64_t rows, columns, panelWidth, tileHeight;
  int64_t rowBlocks, columnBlocks;
};

} // namespace

int64_t threadsFor(const Call &call, int64_t cost) {
  return std::min<int64_t>(sharesOf(cost), call.step().pool().intraOpThreads());
}

void forAllParts(const Call &call, int64_t parts, bool isThreaded,
                 absl::FunctionRef<void(int64_t)> body) {
  auto runPart = [body](int64_t part) {
    FlushSubnormals flushing;
    body(part);
  };
  if (isThreaded)
    call.step().pool().parallelFor(parts, runPart, !Runner::isNetworkThread());
  else
    for (int64_t part = 0; part < parts; ++part)
      runPart(part);
}

Status forEachPart(const Call &call, int64_t parts, bool isThreaded,
                   absl::FunctionRef<Status(int64_t)> body) {
  std::mutex mutex;
  Status failure;
  forAllParts(call, parts, isThreaded, [&, &step = call.step(), body](int64_t part) {
    if (Status status = step.hasFailed() ? Status() : body(part); !status.ok()) {
      std::scoped_lock lock(mutex);
      failure = status;
    }
  });
  return failure;
}

/// A small result of a long sum, such as a filter's gradient: each share sums a part of the depth.
static Status multiplyByDepth(const Call &call, const Gemm &gemm, const Product &product,
                              int64_t shares) {
  int64_t rows = product.aRows.count();
  int64_t depth = product.aDepth.count();
  int64_t size = rows * product.columns;
  DTF_ASSIGN(Tensor partial, Tensor::allocate(gemm.type, {shares - 1, size}));
  auto partAt = [&](int64_t share) {
    return partial.data() + ((share - 1) * size * gemm.elementBytes);
  };
  DTF_TRY(forEachPart(call, shares, true, [&](int64_t share) {
    Product own = product;
    if (share > 0) {
      own.c = partAt(share);
      own.cRows = AccessPattern::line(rows, product.columns);
    }
    return gemm.multiply(own, {0, rows}, {0, product.columns},
                         {depth * share / shares, depth * (share + 1) / shares});
  }));
  for (int64_t share = 1; share < shares; ++share)
    combineElements(Combining::Add, gemm.type, product.c, partAt(share), size);
  return {};
}

Status multiplyAll(const Call &call, const Gemm &gemm, int64_t count,
                   absl::FunctionRef<Product(int64_t)> productAt) {
  if (count == 0)
    return {};
  const Product first = productAt(0);
  int64_t rows = first.aRows.count();
  int64_t depth = first.aDepth.count();
  if (rows == 0 || first.columns == 0)
    return {};
  // Fewer rows or columns than these save no time.
  constexpr int64_t leastRows = 4, leastColumns = 16;
  int64_t cost = costOfProducts(static_cast<double>(count * std::max(rows, leastRows)) *
                                static_cast<double>(std::max(first.columns, leastColumns)) *
                                static_cast<double>(depth + 16));
  int64_t threads = threadsFor(call, cost);
  if (count == 1) {
    DTF_ASSIGN(bool isDone, multiplySparse(call, gemm, first, threads > 1));
    if (isDone)
      return {};
  }

  bool isDense = first.cRows.isLine() && first.cRows.strides[2] == first.columns;
  if (threads > 1 && count == 1 && isDense && !first.epilogue.bias &&
      first.columns <= gemm.maxColumns(first) &&
      depth >= std::max({2 * rows, 2 * first.columns, 512 * threads}))
    return multiplyByDepth(call, gemm, first, 2 * threads);

  Plan plan(gemm, first, divideUp(threads, count), divideUp(2 * sharesOf(cost), count),
            threads > 1 && count < 4 * threads);
  return forEachPart(
      call, count * plan.columnBlocks * plan.rowBlocks, threads > 1, [&](int64_t block) {
        return gemm.multiply(count == 1 ? first
                                        : productAt(block / plan.rowBlocks / plan.columnBlocks),
                             plan.rowsOf(block), plan.columnsOf(block), {0, depth});
      });
}

Result<Epilogue> epilogueOf(const Call &call, Epilogue epilogue) {
  const Tensor &output = call.output(0);
  for (size_t i = 2; i < call.numInputs(); ++i) {
    const Tensor &input = call.input(i);
    if (input.rank() > 1) {
      if (input.shape() != output.shape())
        return invalidArgument("incompatible shapes: ", formatShape(output.shape()), " meets ",
                               formatShape(input.shape()));
      epilogue.toResidual =
          (input.data() - output.data()) / static_cast<int64_t>(sizeOf(input.type()));
      continue;
    }
    if (input.size() != output.shape().back())
      return invalidArgument("incompatible shapes: size ", output.shape().back(), " meets size ",
                             input.size());
    (i == 2 ? epilogue.bias : epilogue.scale) = input.data();
  }
  return epilogue;
}

} // namespace dtf
