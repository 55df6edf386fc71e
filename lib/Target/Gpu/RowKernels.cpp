// The kernels that go along the rows of a tensor.

#include "Builtins.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace dtf::gpu {

static Scalar maximum(Scalar x, Scalar y) { return x.builder().make<arith::MaximumFOp>(x, y); }

Scalar applyEpilogue(Scalar x, Scalar factor, Scalar shift, double low, double high) {
  return x.builder().make<arith::MinimumFOp>(maximum((x * factor) + shift, x.likeReal(low)),
                                             x.likeReal(high));
}

Builtins::Kernel Builtins::finish(Type element, int64_t lanes, double low, double high) {
  auto emit = [&](KernelBuilder &b) {
    Array result = b.takeArray(element);
    Array bias = b.takeArray(element);
    Array scale = b.takeArray(element);
    Scalar count = b.takeIndex();
    Scalar columns = b.takeIndex();
    Type wide = sumTypeOf(element);
    b.forEachByThread(count / lanes, [&](Scalar item) {
      Scalar first = item * lanes;
      Scalar column = first % columns;
      Scalars values = result.loadLanes(first, lanes);
      Scalars factors = b.choose(
          ~scale.isNull(), [&] { return scale.loadLanes(column, lanes); },
          Scalars(lanes, b.constant(element, 1)));
      for (auto [value, factor, shift] : llvm::zip(values, factors, bias.loadLanes(column, lanes)))
        value =
            applyEpilogue(value.to(wide), factor.to(wide), shift.to(wide), low, high).to(element);
      result.storeLanes(first, values);
    });
  };
  return define(emit, "finish", element, lanes, llvm::utohexstr(std::bit_cast<uint64_t>(low)),
                llvm::utohexstr(std::bit_cast<uint64_t>(high)));
}

Builtins::Kernel Builtins::softmax(Type element, bool isLogarithmic, int64_t team) {
  auto emit = [&](KernelBuilder &b) {
    Array result = b.takeArray(element);
    Array input = b.takeArray(element);
    Scalar rows = b.takeIndex();
    Scalar length = b.takeIndex();
    Scalar zero = b.constant(element.isF64() ? element : b.getF32Type(), 0);
    Scalar member = b.thread() % team;
    Scalar step = b.index(team);
    Scalar begin = b.block() * (kThreadsPerBlock / team);
    b.forEach(begin, rows, b.blocks() * (kThreadsPerBlock / team), [&](Scalar base) {
      // A team without a row still takes part in the shuffles and barriers.
      Scalar row = base + (b.thread() / team);
      Scalar end = (row < rows).select(length, b.index(0));
      auto at = [&](Scalar column) { return input[(row * length) + column].to(zero.getType()); };
      auto reduce = [&](Scalar neutral, auto term, KernelBuilder::Combine combine) {
        auto add = [&](Scalar column, Scalar total) { return combine(total, term(column)); };
        return b.reduce(b.accumulate(member, end, step, neutral, add), {team, 1}, combine);
      };
      Scalar most = reduce(zero.likeReal(-HUGE_VAL), at, maximum);
      auto power = [&](Scalar column) { return b.make<math::ExpOp>(at(column) - most); };
      Scalar sum = reduce(zero, power, std::plus<Scalar>());
      Scalar scale = isLogarithmic ? b.make<math::LogOp>(sum) : zero.like(1) / sum;
      b.forEach(member, end, step, [&](Scalar column) {
        Scalar value = isLogarithmic ? at(column) - most - scale : power(column) * scale;
        result.store((row * length) + column, value.to(element));
      });
    });
  };
  return define(emit, isLogarithmic ? "log_softmax" : "softmax", element, team);
}

Builtins::Kernel Builtins::scan(ScanOp op) {
  Type element = storedType(op.getType().getElementType());
  bool adds = op.getReduction() == Reduction::Sum;
  auto combine = [&](Scalar x, Scalar y) { return adds ? x + y : x * y; };
  auto emit = [&](KernelBuilder &b) {
    Array result = b.takeArray(element);
    Array input = b.takeArray(element);
    Scalar lines = b.takeIndex();
    Scalar length = b.takeIndex();
    Scalar inner = b.takeIndex();
    Scalar neutral = b.constant(element, adds ? 0 : 1);
    b.forEachByWarp(lines, [&](Scalar line, Scalar lane) {
      Scalar start = (line / inner * length * inner) + (line % inner);
      auto scanChunk = [&](Scalar base, Scalar before) {
        Scalar along = base + lane;
        Scalar place = start + ((op.getReverse() ? length - along - 1 : along) * inner);
        Scalar x = b.choose(along < length, [&] { return Scalars{input[place]}; }, neutral)[0];
        for (int64_t offset = 1; offset < kThreadsPerWarp; offset *= 2)
          x = (lane < offset)
                  .select(x, combine(b.shuffle(x, offset, mlir::gpu::ShuffleMode::UP), x));
        x = combine(before, x);
        Scalar shown = !op.getExclusive()
                           ? x
                           : (lane < 1).select(before, b.shuffle(x, 1, mlir::gpu::ShuffleMode::UP));
        b.when(along < length, [&] { result.store(place, shown); });
        return b.shuffle(x, kThreadsPerWarp - 1, mlir::gpu::ShuffleMode::IDX);
      };
      b.accumulate(b.index(0), length, b.index(kThreadsPerWarp), neutral, scanChunk);
    });
  };
  return define(emit, "scan", stringifyReduction(op.getReduction()), element,
                op.getExclusive() ? "exclusive" : "inclusive", op.getReverse() ? "down" : "up");
}

Builtins::Kernel Builtins::topK(Type element) {
  auto emit = [&](KernelBuilder &b) {
    Array result = b.takeArray(b.getI64Type());
    Array input = b.takeArray(storedType(element));
    Scalar rows = b.takeIndex();
    Scalar length = b.takeIndex();
    Scalar count = b.takeIndex();
    auto isLarger = [&](Scalar x, Scalar y) {
      if (isa<FloatType>(element))
        return (x > y) | (x.isNan() & ~y.isNan());
      return element.isUnsignedInteger() ? y.isBelow(x) : x > y;
    };
    // A candidate is a position and its element; the position -1 stands for none.
    auto precedes = [&](ArrayRef<Scalar> x, ArrayRef<Scalar> y) {
      return isLarger(x[1], y[1]) | (~isLarger(y[1], x[1]) & (x[0] < y[0]));
    };
    auto better = [&](Scalar isEligible, ArrayRef<Scalar> x, ArrayRef<Scalar> best) {
      Scalar wins = isEligible & ((best[0] < 0) | precedes(x, best));
      return Scalars{wins.select(x[0], best[0]), wins.select(x[1], best[1])};
    };
    Scalars none{b.index(-1), b.constant(input.element, 0)};
    b.forEachByWarp(rows, [&](Scalar row, Scalar lane) {
      b.loop(b.index(0), count, b.index(1), none, [&](Scalar rank, ArrayRef<Scalar> last) {
        Scalars best = b.loop(lane, length, b.index(kThreadsPerWarp), none,
                              [&](Scalar column, ArrayRef<Scalar> leader) {
                                Scalars x{column, input[(row * length) + column]};
                                return better((last[0] < 0) | precedes(last, x), x, leader);
                              });
        for (int64_t offset = 1; offset < kThreadsPerWarp; offset *= 2) {
          Scalars other{b.shuffle(best[0], offset, mlir::gpu::ShuffleMode::XOR),
                        b.shuffle(best[1], offset, mlir::gpu::ShuffleMode::XOR)};
          best = better(~(other[0] < 0), other, best);
        }
        b.when(lane.equals(0), [&] { result.store((row * count) + rank, best[0]); });
        return best;
      });
    });
  };
  return define(emit, "top_k", element);
}

} // namespace dtf::gpu
