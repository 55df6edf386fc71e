// Each thread turns one block of Philox4x32-10 into elements, as
// lib/Runtime/Kernels/Random/Random.cpp does, so a seed gives the same numbers on every device.

#include "Builtins.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numbers>

using namespace mlir;

namespace dtf::gpu {
namespace {

class RandomEmitter {
public:
  RandomEmitter(KernelBuilder &b, Type element)
      : b(b), result(b.takeArray(element)), state(b.takeArray(b.getI64Type())),
        count(b.takeIndex()), low(b.takeWord()), high(b.takeWord()),
        real(element.isF64() ? element : b.getF32Type()),
        wordsPerElement(element.getIntOrFloatBitWidth() == 64 ? 2 : 1),
        perBlock(4 / wordsPerElement) {}

  void emit(Operation *op) {
    Scalar first = state[b.index(2)];
    b.forEachByThread((count + (perBlock - 1)) / perBlock, [&](Scalar group) {
      if (isa<RandomTruncatedNormalOp>(op))
        return drawTruncated(first, group * perBlock);
      Scalars words = blockAt(first + group);
      Scalars values;
      if (isa<RandomNormalOp>(op))
        values = normalsFrom(words);
      for (ArrayRef<Scalar> rest = words; std::ssize(values) < perBlock;
           rest = rest.drop_front(wordsPerElement))
        values.push_back(isa<RandomIntOp>(op) ? integerFrom(rest) : unitFrom(rest, result.element));
      store(group * perBlock, values);
    });
  }

private:
  Scalar wide(Scalar word) { return word.to(b.getI64Type(), false); }
  Scalar lowHalf(Scalar x) { return x.to(b.getI32Type()); }
  Scalar highHalf(Scalar x) { return lowHalf(x >> 32); }
  Scalar joined(Scalar upper, Scalar lower) {
    return (wide(upper) * (int64_t{1} << 32)) | wide(lower);
  }

  Scalars blockAt(Scalar number) {
    Scalar key = state[b.index(0)];
    Scalar stream = state[b.index(1)];
    Scalars x{lowHalf(number), highHalf(number), lowHalf(stream), highHalf(stream)};
    Scalars keys{lowHalf(key), highHalf(key)};
    for (int round = 0; round < 10; ++round) {
      Scalar left = wide(x[0]) * 0xD2511F53;
      Scalar right = wide(x[2]) * 0xCD9E8D57;
      x = {highHalf(right) ^ x[1] ^ keys[0], lowHalf(right), highHalf(left) ^ x[3] ^ keys[1],
           lowHalf(left)};
      keys = {keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85};
    }
    return x;
  }

  /// A number in [0, 1): the low bits become the mantissa of one in [1, 2).
  Scalar unitFrom(ArrayRef<Scalar> words, Type type) {
    if (type.isF64())
      return joined((words[0] & 0xFFFFF) | 0x3FF00000, words[1]).bitsAs(type) - 1;
    if (type.isF32())
      return ((words[0] & 0x7FFFFF) | 0x3F800000).bitsAs(type) - 1;
    int64_t steps = type.isBF16() ? 0x80 : 0x400;
    return (words[0] & (steps - 1)).to(b.getF32Type()) / steps;
  }

  Scalar integerFrom(ArrayRef<Scalar> words) {
    return low +
           ((wordsPerElement == 2 ? joined(words[1], words[0]) : wide(words[0])) % (high - low));
  }

  /// By the Box-Muller transform.
  Scalars normalsFrom(ArrayRef<Scalar> words) {
    Scalars values;
    for (; !words.empty(); words = words.drop_front(2 * wordsPerElement)) {
      Scalar unit = unitFrom(words, real);
      Scalar positive = b.make<arith::MaximumFOp>(unit, unit.likeReal(1e-7));
      Scalar radius = b.make<math::SqrtOp>(b.make<math::LogOp>(positive) * -2);
      Scalar turn = unitFrom(words.drop_front(wordsPerElement), real).to(b.getF64Type());
      Scalar angle = (turn * turn.likeReal(2 * std::numbers::pi)).to(real);
      values.push_back(radius * b.make<math::SinOp>(angle));
      values.push_back(radius * b.make<math::CosOp>(angle));
    }
    return values;
  }

  void store(Scalar start, Scalars values) {
    for (Scalar &value : values)
      value = value.to(result.element);
    Scalar isWhole = start + (perBlock - 1) < count;
    b.when(isWhole, [&] { result.storeLanes(start, values); });
    for (int64_t lane = 0; lane + 1 < perBlock; ++lane)
      b.when(~isWhole & (start + lane < count), [&] { result.store(start + lane, values[lane]); });
  }

  /// Draws from its own range of counters, rejecting what lies beyond two standard deviations.
  void drawTruncated(Scalar first, Scalar start) {
    constexpr int64_t blocksPerElement = 64;
    Scalar end = (start + perBlock < count).select(start + perBlock, count);
    SmallVector<Value> initial{start, first + (start * blocksPerElement)};
    auto withBuilder = [&](function_ref<void(ValueRange)> emit) {
      return [&, emit](OpBuilder &inside, Location, ValueRange carried) {
        OpBuilder::InsertionGuard restore(b);
        b.restoreInsertionPoint(inside.saveInsertionPoint());
        emit(carried);
      };
    };
    auto goesOn = [&](ValueRange carried) {
      scf::ConditionOp::create(b, b(carried[0]) < end, carried);
    };
    auto drawBlock = [&](ValueRange carried) {
      Scalar next = b(carried[0]);
      for (Scalar value : normalsFrom(blockAt(b(carried[1])))) {
        Scalar isKept = (b.make<math::AbsFOp>(value) < 2) & (next < end);
        b.when(isKept, [&] { result.store(next, value.to(result.element)); });
        next = isKept.select(next + 1, next);
      }
      scf::YieldOp::create(b, ValueRange{next, b(carried[1]) + 1});
    };
    scf::WhileOp::create(b, ValueRange(initial).getTypes(), initial, withBuilder(goesOn),
                         withBuilder(drawBlock));
  }

  KernelBuilder &b;
  Array result, state;
  Scalar count, low, high;
  Type real;
  int64_t wordsPerElement, perBlock;
};

} // namespace

Builtins::Kernel Builtins::random(Operation *op) {
  Type element = getElementTypeOrSelf(op->getResult(0));
  return define([&](KernelBuilder &b) { RandomEmitter(b, element).emit(op); },
                op->getName().stripDialect(), element);
}

} // namespace dtf::gpu
