#include "RoutineBuilder.h"
#include "Routines.h"

using namespace mlir;

namespace dtf::matmul {
namespace {

class PackEmitter : RoutineBuilder {
public:
  using RoutineBuilder::RoutineBuilder;

  void emit(StringRef name) {
    auto [source, panels, depth, columns, stride, width, pitch, panelStride] = begin<2, 6>(name);
    constexpr int64_t group = 4;
    Value lastRow = minus(depth, number(1));
    loop(depth, number(group), {}, [&](Value k, ValueRange) {
      // Beyond the end, the last row is copied again.
      auto rows = llvm::map_to_vector(llvm::seq(group), [&](int64_t row) -> Value {
        return arith::MinSIOp::create(builder, plus(k, number(row)), lastRow);
      });
      loop(columns, width, panels, [&](Value first, ValueRange panel) {
        Value left = minus(columns, first);
        loop(arith::MinSIOp::create(builder, left, width), number(lanes), {},
             [&](Value column, ValueRange) {
               auto copy = [&](Value mask) {
                 for (Value row : rows) {
                   Value from = at(at(source, times(row, stride)), plus(first, column));
                   prefetch(at(from, times(stride, number(2 * group))));
                   store(load(from, mask), at(at(panel[0], times(row, pitch)), column));
                 }
               };
               when(
                   isLess(minus(left, column), number(lanes)),
                   [&] { copy(maskOf(minus(left, column))); }, [&] { copy({}); });
               return Values();
             });
        return Values{at(panel[0], panelStride)};
      });
      return Values();
    });
  }

  void emitTransposed(StringRef name) {
    auto [source, panels, depth, columns, stride, width, pitch, panelStride] = begin<2, 6>(name);
    loop(columns, number(lanes), {}, [&](Value column, ValueRange) {
      Value panel =
          at(at(panels, times(arith::DivUIOp::create(builder, column, width), panelStride)),
             arith::RemUIOp::create(builder, column, width));
      return loop(depth, number(lanes), {}, [&](Value k, ValueRange) {
        Value corner = at(panel, times(k, pitch));
        Value depthLeft = minus(depth, k);
        auto transposeSquare = [&](bool isWhole) {
          Values square;
          for (int lane = 0; lane < lanes; ++lane) {
            Value line = arith::AddIOp::create(builder, column, number(lane));
            Value count =
                arith::SelectOp::create(builder, isLess(line, columns), depthLeft, number(0));
            square.push_back(
                load(at(at(source, times(line, stride)), k), isWhole ? Value() : maskOf(count)));
          }
          for (auto [lane, line] : llvm::enumerate(transposed(square))) {
            Value row = number(static_cast<int64_t>(lane));
            auto storeLine = [&] { store(line, at(corner, times(pitch, row))); };
            isWhole ? storeLine() : when(isLess(row, depthLeft), storeLine, [] {});
          }
        };
        Value least = arith::MinSIOp::create(builder, depthLeft, minus(columns, column));
        when(
            isLess(least, number(lanes)), [&] { transposeSquare(false); },
            [&] { transposeSquare(true); });
        return Values();
      });
    });
  }

private:
  /// Interleaving the two halves of the rows, once for each bit of their number, transposes them.
  Values transposed(Values rows) {
    for (int round = 1; round < lanes; round *= 2) {
      Values next;
      for (int row = 0; row < lanes; ++row) {
        auto picks = llvm::map_to_vector(llvm::seq<int64_t>(lanes), [&](int64_t lane) {
          return (lane % 2 * lanes) + (lane / 2) + (row % 2 * lanes / 2);
        });
        next.push_back(
            vector::ShuffleOp::create(builder, rows[row / 2], rows[(row + lanes) / 2], picks));
      }
      rows = next;
    }
    return rows;
  }
};

} // namespace

void emitPack(const Routine &routine) {
  PackEmitter(routine.module, routine.set, routine.type).emit(routine.name);
}

void emitPackTransposed(const Routine &routine) {
  PackEmitter(routine.module, routine.set, routine.type).emitTransposed(routine.name);
}

} // namespace dtf::matmul
