// The kernels that go along the rows of a tensor.

#include "Builtins.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace dtf::gpu {

static Scalar maximum(Scalar x, Scalar y) { return x.builder().make<arith::MaximumFOp>(x, y); }

Builtins::Kernel Builtins::finish(Type element, double low, double high) {
  auto emit = [&](KernelBuilder &b) {
    Array result = b.takeArray(element);
    Array bias = b.takeArray(element);
    Array scale = b.takeArray(element);
    Scalar count = b.takeIndex();
    Scalar columns = b.takeIndex();
    b.forEachByThread(count, [&](Scalar item) {
      Scalar column = item % columns;
      Scalar x = result[item];
      x = b.choose(~scale.isNull(), [&] { return Scalars{x * scale[column]}; }, x)[0];
      x = maximum(x + bias[column], x.likeReal(low));
      result.store(item, b.make<arith::MinimumFOp>(x, x.likeReal(high)));
    });
  };
  return define(emit, "finish", element, llvm::utohexstr(std::bit_cast<uint64_t>(low)),
                llvm::utohexstr(std::bit_cast<uint64_t>(high)));
}

namespace {

/// One thread's part of a row. A row of known length that fits stays in registers, so that it is
/// read once; any other is read again for each pass, from the cache.
class RowPart {
public:
  /// A thread holds at most this many vectors.
  static constexpr int64_t kMaxHeld = 8;

  RowPart(Scalar start, Scalar length, Scalar member, int64_t team, int64_t lanes, int64_t held,
          Type wide, const Array &input)
      : b(start.builder()), start(start), length(length), member(member), team(team), lanes(lanes),
        wide(wide), input(input) {
    for (int64_t turn = 0; turn < held; ++turn) {
      Scalar column = columnAt(turn);
      Scalars nothing(lanes, b.constant(wide, 0));
      registers.push_back(b.choose(column < length, [&] { return load(column); }, nothing));
    }
  }

  /// Replaces each element by a function of it.
  void map(const std::function<Scalar(Scalar)> &function) {
    maps.push_back(function);
    for (Scalars &values : registers)
      llvm::transform(values, values.begin(), function);
  }

  /// Returns what the team's members hold in all.
  Scalar reduce(Scalar neutral, function_ref<Scalar(Scalar)> term, KernelBuilder::Combine combine) {
    auto addAll = [&](Scalar total, ArrayRef<Scalar> values) {
      for (Scalar value : values)
        total = combine(total, term(value));
      return total;
    };
    Scalar total = neutral;
    for (auto [turn, values] : llvm::enumerate(registers))
      total = (columnAt(turn) < length).select(addAll(total, values), total);
    if (registers.empty())
      total = b.accumulate(columnAt(0), length, b.index(team * lanes), total,
                           [&](Scalar column, Scalar sum) { return addAll(sum, load(column)); });
    return b.reduce(total, {team, 1}, combine);
  }

  void storeTo(const Array &result) {
    auto store = [&](Scalar column, ArrayRef<Scalar> values) {
      result.storeLanes(start + column, llvm::map_to_vector<4>(values, [&](Scalar value) {
                          return value.to(result.element);
                        }));
    };
    for (auto [turn, values] : llvm::enumerate(registers))
      b.when(columnAt(turn) < length, [&] { store(columnAt(turn), values); });
    if (registers.empty())
      b.forEach(columnAt(0), length, b.index(team * lanes),
                [&](Scalar column) { store(column, load(column)); });
  }

private:
  Scalar columnAt(size_t turn) { return (member + (static_cast<int64_t>(turn) * team)) * lanes; }

  Scalars load(Scalar column) {
    Scalars values = input.loadLanes(start + column, lanes);
    for (Scalar &value : values) {
      value = value.to(wide);
      for (const auto &function : maps)
        value = function(value);
    }
    return values;
  }

  KernelBuilder &b;
  Scalar start, length, member;
  int64_t team, lanes;
  Type wide;
  const Array &input;
  SmallVector<Scalars> registers;
  SmallVector<std::function<Scalar(Scalar)>> maps;
};

void normalize(KernelBuilder &b, RowPart &part, Type wide, bool isLogarithmic) {
  auto exp = [&](Scalar x) { return b.make<math::ExpOp>(x); };
  auto same = [](Scalar x) { return x; };
  Scalar zero = b.constant(wide, 0);
  Scalar most = part.reduce(zero.likeReal(-HUGE_VAL), same, maximum);
  part.map([=](Scalar x) { return x - most; });
  if (isLogarithmic) {
    Scalar shift = b.make<math::LogOp>(part.reduce(zero, exp, std::plus<Scalar>()));
    part.map([=](Scalar x) { return x - shift; });
    return;
  }
  part.map(exp);
  Scalar factor = zero.like(1) / part.reduce(zero, same, std::plus<Scalar>());
  part.map([=](Scalar x) { return x * factor; });
}

} // namespace

Builtins::Kernel Builtins::softmax(Type element, bool isLogarithmic, std::optional<int64_t> length,
                                   int64_t &team) {
  int64_t lanes = length ? kVectorBytes * 8 / std::max(element.getIntOrFloatBitWidth(), 32U) : 1;
  while (length.value_or(0) % lanes != 0)
    lanes /= 2;
  int64_t vectors = length.value_or(0) / lanes;
  team = length ? std::clamp<int64_t>(llvm::PowerOf2Ceil(vectors), 1, kThreadsPerWarp)
                : kThreadsPerWarp;
  while (team < kThreadsPerBlock && vectors > 4 * team)
    team *= 2;
  int64_t held = vectors <= RowPart::kMaxHeld * team ? llvm::divideCeil(vectors, team) : 0;

  auto emit = [&](KernelBuilder &b) {
    Array result = b.takeArray(element);
    Array input = b.takeArray(element);
    Scalar rows = b.takeIndex();
    Scalar given = b.takeIndex();
    Scalar width = length ? b.index(*length) : given;
    Type wide = element.isF64() ? element : b.getF32Type();
    int64_t perBlock = kThreadsPerBlock / team;
    Scalar begin = b.block() * perBlock;
    b.forEach(begin, rows, b.blocks() * perBlock, [&](Scalar base) {
      // A team without a row still takes part in the shuffles and barriers.
      Scalar row = base + (b.thread() / team);
      Scalar own = (row < rows).select(width, b.index(0));
      RowPart part(row * width, own, b.thread() % team, team, lanes, held, wide, input);
      normalize(b, part, wide, isLogarithmic);
      part.storeTo(result);
    });
  };
  return define(emit, isLogarithmic ? "log_softmax" : "softmax", element,
                length ? std::to_string(*length) : "any");
}

Builtins::Kernel Builtins::scan(ScanOp op) {
  Type element = storedTypeOf(op.getType().getElementType());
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
      auto scanStretch = [&](Scalar base, Scalar before) {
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
      b.accumulate(b.index(0), length, b.index(kThreadsPerWarp), neutral, scanStretch);
    });
  };
  return define(emit, "scan", stringifyReduction(op.getReduction()), element,
                op.getExclusive() ? "exclusive" : "inclusive", op.getReverse() ? "down" : "up");
}

Builtins::Kernel Builtins::topK(Type element) {
  auto emit = [&](KernelBuilder &b) {
    Array result = b.takeArray(b.getI64Type());
    Array input = b.takeArray(storedTypeOf(element));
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
