#include "RoutineBuilder.h"
#include "Routines.h"

using namespace mlir;

namespace dtf::matmul {
namespace {

class TileEmitter : RoutineBuilder {
public:
  explicit TileEmitter(const Routine &routine)
      : RoutineBuilder(routine.module, routine.set, routine.type), contents(routine.word) {}

  void emit(StringRef name, int rows, int vectors) {
    work = begin<1, 0>(name)[0];
    Value width = number(int64_t{vectors} * lanes);
    Values first{number(0), address(offsetof(Work, linesAhead))};
    loop(word(offsetof(Work, columns)), width, first, [&](Value column, ValueRange carried) {
      Values lines;
      for (auto [index, target] : llvm::enumerate(targetsOf(rows, vectors, column)))
        if (index % vectors * lanes * bytes % kCacheLine == 0)
          lines.push_back(target);
      for (Value line : lines)
        LLVM::Prefetch::create(builder, line, /*rw=*/1, /*hint=*/3, /*cache=*/1);
      auto fetchResidual = [&] {
        for (Value line : lines)
          prefetch(at(line, word(offsetof(Work, toResidual))));
      };
      if (hasEpilogue())
        when(isGiven(offsetof(Work, toResidual)), fetchResidual, [] {});
      Values sums = multiply(rows, vectors, carried[0], carried[1]);
      Value nextLine = sums.pop_back_val();
      finishPanel(sums, rows, vectors, column);
      return Values{plus(carried[0], number(1)), nextLine};
    });
  }

private:
  using Work = tiles::Work;

  static constexpr size_t kCacheLine = 64;

  void finishPanel(Values sums, int rows, int vectors, Value column) {
    Value left = minus(word(offsetof(Work, columns)), column);
    Values targets = targetsOf(rows, vectors, column);
    // A masked access is slow on some CPUs, even if it masks nothing.
    auto finish = [&](Value lastMask) {
      auto maskAt = [&](size_t index) { return (index + 1) % vectors == 0 ? lastMask : Value(); };
      Value accumulates = isLess(number(0), word(offsetof(Work, accumulates)));
      Values totals = update(accumulates, sums, [&](Values &each) {
        for (auto [index, sum] : llvm::enumerate(each))
          sum = add(load(targets[index], maskAt(index)), sum);
      });
      if (hasEpilogue())
        totals = applyEpilogue(totals, targets, vectors, column, maskAt);
      for (auto [index, total] : llvm::enumerate(totals))
        store(total, targets[index], maskAt(index));
    };
    when(
        isLess(left, number(int64_t{vectors} * lanes)),
        [&] { finish(maskOf(minus(left, number(int64_t{vectors - 1} * lanes)))); },
        [&] { finish({}); });
  }

  Value field(size_t offset, Type type) {
    return LLVM::LoadOp::create(builder, type,
                                LLVM::GEPOp::create(builder, pointerType, builder.getI8Type(), work,
                                                    number(static_cast<int64_t>(offset))));
  }
  Value word(size_t offset) { return field(offset, builder.getI64Type()); }
  Value address(size_t offset) { return field(offset, pointerType); }

  /// An entry of one of the work's tables of offsets.
  Value entry(size_t table, Value index) {
    Type type = builder.getI64Type();
    return LLVM::LoadOp::create(
        builder, type, LLVM::GEPOp::create(builder, pointerType, type, address(table), index));
  }

  Values targetsOf(int rows, int vectors, Value column) {
    Values targets;
    for (int64_t row = 0; row < rows; ++row) {
      Value first =
          at(at(address(offsetof(Work, c)), column), entry(offsetof(Work, cRows), number(row)));
      for (int64_t vector = 0; vector < vectors; ++vector)
        targets.push_back(at(first, number(vector * lanes)));
    }
    return targets;
  }

  /// One step along the depth. The state is the sums, and after them the row of B.
  Values addOuterProduct(ValueRange aRows, Value offset, int64_t further, ValueRange state,
                         Value bStride) {
    auto right = llvm::map_to_vector(
        llvm::seq<int64_t>((state.size() - 1) / aRows.size()),
        [&](int64_t vector) { return load(at(state.back(), number(vector * lanes))); });
    Values next;
    for (Value aRow : aRows) {
      Value left = vector::BroadcastOp::create(
          builder, vectorType,
          LLVM::LoadOp::create(builder, element, at(at(aRow, offset), number(further))));
      for (Value column : right)
        next.push_back(pinned(multiplyAdd(left, column, state[next.size()])));
    }
    next.push_back(at(state.back(), bStride));
    return next;
  }

  /// Fetches the line that `line` points to, and returns the next entry of that list, if any.
  Value fetchLine(Value line, Value last) {
    Value offset = LLVM::LoadOp::create(builder, builder.getI64Type(), line);
    prefetch(LLVM::GEPOp::create(builder, pointerType, builder.getI8Type(),
                                 address(offsetof(Work, aheadBase)), offset));
    Value next = LLVM::GEPOp::create(builder, pointerType, pointerType, line, number(1));
    return arith::SelectOp::create(
        builder, LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::eq, line, last), line, next);
  }

  /// The first of the four rows of A that a panel fetches in turn, and a quarter of the distance
  /// between them. Two panels cover a tile. Later ones only touch a row that they read anyway.
  std::pair<Value, Value> rowsAhead(Value panel, int rows) {
    auto either = [&](int64_t panels, Value first, Value later) -> Value {
      return arith::SelectOp::create(builder, isLess(panel, number(panels)), first, later);
    };
    Value row = either(1, number(0), number(std::max(rows - 4, 0)));
    Value first = entry(offsetof(Work, aAhead), row);
    Value distance = minus(entry(offsetof(Work, aAhead), plus(row, number(1))), first);
    return {
        at(address(offsetof(Work, a)), either(2, first, entry(offsetof(Work, aRows), number(0)))),
        either(2, arith::ShRSIOp::create(builder, distance, number(2)), number(0))};
  }

  /// The sums for one panel, row by row, and after them what `line` has advanced to.
  Values multiply(int rows, int vectors, Value panel, Value line) {
    auto aRows = llvm::map_to_vector(llvm::seq<int64_t>(rows), [&](int64_t row) {
      return at(address(offsetof(Work, a)), entry(offsetof(Work, aRows), number(row)));
    });
    Value aStep = word(offsetof(Work, aStep));
    Value bStride = word(offsetof(Work, bStride));
    Value length = word(offsetof(Work, length));
    auto [ahead, aheadStep] = rowsAhead(panel, rows);
    Value lastLine = address(offsetof(Work, lastLineAhead));
    bool isFast = isa<FloatType>(element) || contents != tiles::Word::Plain;
    bool isUsual =
        isFast && vectors == tiles::panelVectors(set) && rows == tiles::maxRows(set, vectors);
    // A product with few columns runs on these alone, and its B may have any stride.
    bool isNarrow = element.isF32() && vectors < tiles::panelVectors(set) &&
                    (rows == tiles::maxRows(set, vectors) ||
                     rows == tiles::maxRows(set, tiles::panelVectors(set)));
    // Those of a row in place, and of a packed one.
    constexpr std::array<int64_t, 2> usualSteps{1, tiles::kMaxRows};
    constexpr int64_t unroll = tiles::kStepsPerFetch;
    int64_t width = int64_t{vectors} * lanes;

    Values state(static_cast<size_t>(rows) * vectors, zeros());
    state.push_back(
        at(address(offsetof(Work, b)), times(panel, word(offsetof(Work, panelStride)))));
    state.push_back(line);
    state = loop(
        word(offsetof(Work, numSegments)), number(1), state, [&](Value segment, ValueRange outer) {
          Value start = entry(offsetof(Work, segments), segment);
          Value done = number(0);
          Values carried = outer;
          // With constant strides, a turn has fewer instructions, which tells on a core that is
          // shared.
          for (int64_t step : ArrayRef(usualSteps).take_front(isUsual ? 2 : isNarrow ? 1 : 0)) {
            Value stride = isUsual ? number(width) : bStride;
            Value fits = arith::AndIOp::create(builder, isEqual(aStep, number(step)),
                                               isEqual(bStride, stride));
            Value count = arith::SelectOp::create(
                builder, fits, arith::AndIOp::create(builder, length, number(-unroll)), number(0));
            carried = loop(count, number(unroll), carried, [&](Value k, ValueRange partial) {
              Value offset = plus(start, times(k, number(step)));
              if (step == 1)
                prefetch(at(at(ahead, offset),
                            times(arith::AndIOp::create(builder, k, number(12)), aheadStep)));
              Values next = partial.drop_back();
              for (int64_t turn = 0; turn < unroll; ++turn)
                next = addOuterProduct(aRows, offset, turn * step, next, stride);
              next.push_back(fetchLine(partial.back(), lastLine));
              return next;
            });
            done = plus(done, count);
          }
          start = plus(start, times(done, aStep));
          Values rest = loop(minus(length, done), number(1), ValueRange(carried).drop_back(),
                             [&](Value k, ValueRange partial) {
                               return addOuterProduct(aRows, plus(start, times(k, aStep)), 0,
                                                      partial, bStride);
                             });
          rest.push_back(carried.back());
          return rest;
        });
    state.erase(state.end() - 2);
    return state;
  }

  bool hasEpilogue() const { return isa<FloatType>(element) && contents == tiles::Word::Plain; }

  Value isGiven(size_t offset) {
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, word(offset), number(0));
  }

  Values applyEpilogue(const Values &sums, const Values &targets, int vectors, Value column,
                       function_ref<Value(size_t)> maskAt) {
    auto ofColumn = [&](size_t offset, size_t index) {
      return load(
          at(at(address(offset), column), number(static_cast<int64_t>(index % vectors) * lanes)),
          maskAt(index));
    };
    Values scaled = update(isGiven(offsetof(Work, scale)), sums, [&](Values &each) {
      for (auto [index, sum] : llvm::enumerate(each))
        sum = arith::MulFOp::create(builder, sum, ofColumn(offsetof(Work, scale), index));
    });
    return update(isGiven(offsetof(Work, bias)), scaled, [&](Values &each) {
      for (auto [index, sum] : llvm::enumerate(each))
        sum = add(sum, ofColumn(offsetof(Work, bias), index));
      each = update(isGiven(offsetof(Work, toResidual)), each, [&](Values &biased) {
        Value distance = word(offsetof(Work, toResidual));
        for (auto [index, sum] : llvm::enumerate(biased))
          sum = add(sum, load(at(targets[index], distance), maskAt(index)));
      });
      for (auto [offset, beyond] : {std::pair(offsetof(Work, low), arith::CmpFPredicate::OLT),
                                    std::pair(offsetof(Work, high), arith::CmpFPredicate::OGT)}) {
        Value bound = field(offset, builder.getF64Type());
        if (bound.getType() != element)
          bound = arith::TruncFOp::create(builder, element, bound);
        bound = vector::BroadcastOp::create(builder, vectorType, bound);
        for (Value &sum : each)
          sum = arith::SelectOp::create(builder, arith::CmpFOp::create(builder, beyond, sum, bound),
                                        bound, sum);
      }
    });
  }

  Value add(Value left, Value right) {
    return isa<FloatType>(element) ? Value(arith::AddFOp::create(builder, left, right))
                                   : arith::AddIOp::create(builder, left, right);
  }

  /// An instruction whose last two operands are these, as vectors of `narrow`.
  Value dotProducts(StringRef intrinsic, Type narrow, Value left, Value right, Values operands) {
    auto type = VectorType::get({lanes * 32 / narrow.getIntOrFloatBitWidth()}, narrow);
    for (Value each : {left, right})
      operands.push_back(LLVM::BitcastOp::create(builder, type, each));
    return LLVM::CallIntrinsicOp::create(builder, vectorType,
                                         builder.getStringAttr("llvm.x86." + intrinsic), operands)
        .getResult(0);
  }

  /// Keeps the products in their order. LLVM would otherwise regroup those of an unrolled loop, and
  /// run out of registers.
  Value pinned(Value sum) {
    return LLVM::InlineAsmOp::create(builder, vectorType, sum, "", "=v,0",
                                     /*has_side_effects=*/true,
                                     /*is_align_stack=*/false, LLVM::TailCallKind::None, {}, {})
        .getRes();
  }

  Value multiplyAdd(Value left, Value right, Value sum) {
    if (contents == tiles::Word::Bytes)
      return dotProducts(strCat("avx512.vpdpbusd.", lanes * 32), builder.getI8Type(), left, right,
                         {sum});
    if (contents == tiles::Word::BFloats)
      return dotProducts("avx512bf16.dpbf16ps.512", builder.getBF16Type(), left, right, {sum});
    if (contents == tiles::Word::Shorts)
      return add(dotProducts(lanes == 4   ? "sse2.pmadd.wd"
                             : lanes == 8 ? "avx2.pmadd.wd"
                                          : "avx512.pmaddw.d.512",
                             builder.getI16Type(), left, right, {}),
                 sum);
    return isa<FloatType>(element) ? vector::FMAOp::create(builder, left, right, sum)
                                   : add(arith::MulIOp::create(builder, left, right), sum);
  }

  const tiles::Word contents;
  /// The argument of the tile that is being written.
  Value work;
};

} // namespace

void emitTile(const Routine &routine, int rows, int vectors) {
  TileEmitter(routine).emit(routine.name, rows, vectors);
}

} // namespace dtf::matmul
