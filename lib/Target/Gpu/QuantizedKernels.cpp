// Products with weights of a few bits. Both kernels take (result, weights, scales, zeros or null),
// and read the weights a word at a time. The one that multiplies also takes the input, and its grid
// has a row of blocks for each row of that.

#include "Builtins.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace dtf::gpu {
namespace {

class QuantizedEmitter {
public:
  QuantizedEmitter(KernelBuilder &b, QuantizedMatmulOp op)
      : b(b), element(op.getType().getElementType()), bits(static_cast<int64_t>(op.getBits())),
        perWord(32 / bits), columns(op.getWeights().getType().getDimSize(0)),
        blocks(op.getWeights().getType().getDimSize(1)),
        words(blocks * op.getWeights().getType().getDimSize(2) / 4), hasZeros(op.getZeros()) {
    b.narrowIndices(checkedProduct(Shape{std::max(columns, kFewRows) + 64, words, perWord}));
    result = b.takeArray(element);
    weights = b.takeInput(b.getI32Type());
    scales = b.takeInput(element);
    zeros = b.takeInput(b.getI8Type());
  }

  /// Gives [columns, depth] floats.
  void dequantize() {
    b.forEachByThread(b.index(columns * words), [&](Scalar item) {
      Word word = load(item / words, item % words);
      Scalars values = unpack(word);
      for (Scalar &value : values)
        value = (value * word.scale).to(element);
      result.storeLanes(item * perWord, values);
    });
  }

  /// A warp takes `count` columns, which share what it loads of the input.
  void multiply(int64_t count) {
    Array input = b.takeInput(element);
    Scalar row = b.block(mlir::gpu::Dimension::y), zero = b.constant(b.getF32Type(), 0);
    // The loads of so many words are under way together.
    int64_t ahead = std::min(8 / count, llvm::divideCeilSigned(words, kThreadsPerWarp));
    b.forEachByWarp(b.index(llvm::divideCeilSigned(columns, count)), [&](Scalar item, Scalar lane) {
      auto addWords = [&](Scalar start, ArrayRef<Scalar> carried) {
        auto placeOf = [&](int64_t turn) { return start + lane + (turn * kThreadsPerWarp); };
        SmallVector<Word> loaded;
        for (int64_t i : llvm::seq(ahead * count))
          loaded.push_back(load(smaller((item * count) + (i % count), b.index(columns - 1)),
                                smaller(placeOf(i / count), b.index(words - 1))));
        Scalars sums(carried);
        for (int64_t turn : llvm::seq(ahead)) {
          Scalars factors = input.loadLanes(
              ((row * words) + smaller(placeOf(turn), b.index(words - 1))) * perWord, perWord);
          for (auto [sum, word] : llvm::zip(sums, ArrayRef(loaded).drop_front(turn * count))) {
            Scalar part = zero;
            for (auto [factor, weight] : llvm::zip(factors, unpack(word)))
              part = b.make<math::FmaOp>(factor.to(zero.getType()), weight, part);
            sum = (placeOf(turn) < words).select(b.make<math::FmaOp>(part, word.scale, sum), sum);
          }
        }
        return sums;
      };
      Scalars sums = b.loop(b.index(0), b.index(words), b.index(ahead * kThreadsPerWarp),
                            Scalars(count, zero), addWords);
      sums = b.reduce(sums, {kThreadsPerWarp, 1}, std::plus<Scalar>());
      for (int64_t i : llvm::seq(count))
        b.when(lane.equals(0) & ((item * count) + i < columns),
               [&] { result.store((row * columns) + (item * count) + i, sums[i].to(element)); });
    });
  }

private:
  struct Word {
    Scalar packed, scale, zero;
  };

  Word load(Scalar column, Scalar place) const {
    Scalar block = place / (words / blocks);
    Word word{weights[(column * words) + place],
              scales[(column * blocks) + block].to(b.getF32Type()),
              b.constant(b.getI32Type(), 1 << (bits - 1))};
    if (!hasZeros)
      return word;
    Scalar byte = zeros[(column * llvm::divideCeilSigned(blocks * bits, 8)) + (block * bits / 8)];
    word.zero = b.make<arith::ShRUIOp>(byte.to(b.getI32Type(), /*isSigned=*/false),
                                       (block * bits % 8).to(b.getI32Type()));
    return word;
  }

  /// Each weight less its zero. Conversions are slow, so a number goes into the last bits of 2^23.
  Scalars unpack(const Word &word) const {
    auto shifted = [&](Scalar number) {
      return ((number & ((1 << bits) - 1)) | std::bit_cast<int32_t>(0x1p23F))
          .bitsAs(b.getF32Type());
    };
    Scalar zero = shifted(word.zero);
    return llvm::map_to_vector<4>(
        llvm::seq(perWord), [&](int64_t i) { return shifted(word.packed >> (i * bits)) - zero; });
  }

  KernelBuilder &b;
  Type element;
  /// `words` are those of a column.
  int64_t bits, perWord, columns, blocks, words;
  bool hasZeros;
  Array result, weights, scales, zeros;
};

} // namespace

void Builtins::addQuantizedKernels(QuantizedMatmulOp op, Settings &settings) {
  constexpr int64_t warpsToFillAGpu = 2048;
  ArrayRef<int64_t> shape = op.getWeights().getType().getShape();
  int64_t count = shape[0] >= 4 * warpsToFillAGpu ? 4 : shape[0] >= 2 * warpsToFillAGpu ? 2 : 1;
  auto add = [&](StringRef role, function_ref<void(QuantizedEmitter &)> emit) {
    auto write = [&](KernelBuilder &b) {
      QuantizedEmitter emitter(b, op);
      b.leaveRoomFor(2);
      emit(emitter);
    };
    settings.set(role, define(write, "quantized", role, op.getType().getElementType(), op.getBits(),
                              op.getZeros() ? "z" : "", strJoin(shape, "x")));
  };
  add("few_rows", [&](QuantizedEmitter &emitter) { emitter.multiply(count); });
  add("dequantize", [](QuantizedEmitter &emitter) { emitter.dequantize(); });
  settings.set("columns_per_warp", Builder(op).getI64IntegerAttr(count));
}

} // namespace dtf::gpu
