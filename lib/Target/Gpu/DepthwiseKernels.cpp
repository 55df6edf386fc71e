// Depthwise convolutions of known sizes, and their gradients. Each kernel takes (result, first,
// second, bias or null, scale or null, batch, shares). A thread has a vector of channels and a
// strip of neighbours in a row, whose windows share what it loads.

#include "Builtins.h"

#include "dtf/Support/Hash.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <map>

using namespace mlir;

namespace dtf::gpu {
namespace {

class DepthwiseEmitter {
public:
  DepthwiseEmitter(KernelBuilder &b, Type element, const Sweep &sweep, int64_t lanes)
      : b(b), height(sweep.height), width(sweep.width), channels(sweep.channels), lanes(lanes),
        strip(stripFor(sweep.width)) {
    if (sweep.batch != kOpenDim)
      b.narrowIndices(checkedProduct(
          Shape{sweep.batch, std::max({height.input, height.output, height.taps}) + height.before,
                std::max(width.input, width.output) + strip, channels}));
    result = b.takeArray(element);
    for (Array *input : {&first, &second, &bias, &scale})
      *input = b.takeInput(element);
    batch = b.takeIndex();
    shares = b.takeIndex();
    zero = b.constant(sumTypeOf(element), 0);
  }

  /// `first` is the image, and `second` the filter.
  void convolve(double low, double high) {
    forEachStrip(height.output, width.output, [&](ArrayRef<Scalar> at) {
      Scalars sums =
          b.loop(b.index(0), b.index(height.taps), b.index(1), Scalars(strip * lanes, zero),
                 [&](Scalar tapRow, ArrayRef<Scalar> carried) {
                   Row pixels = pixelsFor(at, tapRow);
                   return addRow(carried, tapRow, at[3],
                                 [&](int64_t i, int64_t tap) { return pixels[width.at(i, tap)]; });
                 });
      return b.choose(~bias.isNull(), [&] { return finished(sums, at[3], low, high); }, sums);
    });
  }

  /// `first` is the output's gradient, and `second` the filter.
  void transpose() {
    forEachStrip(height.input, width.input, [&](ArrayRef<Scalar> at) {
      int64_t step = height.dilation == 1 ? height.stride : 1;
      Scalar padded = at[1] + height.before;
      return b.loop(
          padded % step, b.index(height.taps), b.index(step), Scalars(strip * lanes, zero),
          [&](Scalar tapRow, ArrayRef<Scalar> carried) {
            Scalar distance = padded - (tapRow * height.dilation), y = distance / height.stride;
            y = (~(distance < 0) & (y * height.stride).equals(distance)).select(y, b.index(-1));
            Row slopes(*this, first, {at[0], y, at[2] / width.stride, at[3]}, height.output,
                       width.output);
            return addRow(carried, tapRow, at[3], [&](int64_t i, int64_t tap) {
              int64_t across = i + width.before - (tap * width.dilation);
              return across % width.stride == 0 ? slopes[across / width.stride] : Scalars();
            });
          });
    });
  }

  /// `first` is the image, and `second` the output's gradient. The result is several filters in the
  /// type of sums. A thread has one row of taps, and a share of the strips.
  void differentiateFilter() {
    result.element = zero.getType();
    Scalars sizes{shares, b.index(height.taps), b.index(channels / lanes)};
    Scalars strips{batch, b.index(height.output), b.index(stripsIn(width.output))};
    b.forEachByThread(b.product(sizes), [&](Scalar item) {
      Scalars own = b.unflatten(item, sizes);
      Scalar channel = own[2] * lanes;
      Scalars sums = b.loop(own[0], b.product(strips), shares, Scalars(width.taps * lanes, zero),
                            [&](Scalar number, ArrayRef<Scalar> carried) {
                              Scalars at = b.unflatten(number, strips);
                              return addStrip(Scalars(carried),
                                              {at[0], at[1], at[2] * strip, channel}, own[1]);
                            });
      Scalar row = ((own[0] * height.taps) + own[1]) * width.taps;
      for (int64_t tap : llvm::seq(width.taps))
        result.storeLanes(((row + tap) * channels) + channel,
                          ArrayRef(sums).slice(tap * lanes, lanes));
    });
  }

private:
  /// The pixels around an (image, y, x, channel), by their distance along the row. Each is loaded
  /// once, and is zeros beyond the edges.
  class Row {
  public:
    Row(const DepthwiseEmitter &owner, const Array &array, Scalars at, int64_t rows,
        int64_t columns)
        : owner(owner), array(array), x(at[2]), isThere(at[1].isBelow(at[1].like(rows))),
          columns(columns),
          start(((((at[0] * rows) + at[1]) * columns + at[2]) * owner.channels) + at[3]) {}

    Scalars operator[](int64_t distance) {
      Scalars &values = loaded[distance];
      if (!values.empty())
        return values;
      KernelBuilder &b = owner.b;
      auto load = [&] { return array.loadLanes(start + (distance * owner.channels), owner.lanes); };
      return values =
                 owner.widened(b.choose(isThere & (x + distance).isBelow(b.index(columns)), load,
                                        Scalars(owner.lanes, b.constant(array.element, 0))));
    }

  private:
    const DepthwiseEmitter &owner;
    Array array;
    Scalar x, isThere;
    int64_t columns;
    Scalar start;
    std::map<int64_t, Scalars> loaded;
  };

  int64_t stripsIn(int64_t columns) const { return llvm::divideCeilSigned(columns, strip); }

  Scalars widened(Scalars values) const {
    for (Scalar &value : values)
      value = value.to(zero.getType());
    return values;
  }

  /// The image's row that a strip of outputs sees through a row of taps.
  Row pixelsFor(ArrayRef<Scalar> at, Scalar tapRow) const {
    Scalar y = (at[1] * height.stride) + (tapRow * height.dilation) - height.before;
    return {*this, first, {at[0], y, at[2] * width.stride, at[3]}, height.input, width.input};
  }

  void addProducts(MutableArrayRef<Scalar> sums, ArrayRef<Scalar> left,
                   ArrayRef<Scalar> right) const {
    for (auto [sum, x, y] : llvm::zip(sums, left, right))
      sum = b.make<math::FmaOp>(x, y, sum);
  }

  /// Adds what a row of taps gives each place of a strip. `factorOf` is empty where they do not
  /// meet.
  Scalars addRow(ArrayRef<Scalar> carried, Scalar tapRow, Scalar channel,
                 function_ref<Scalars(int64_t place, int64_t tap)> factorOf) const {
    // All loads come first, so that they are under way together.
    for (int64_t tap : llvm::seq(width.taps))
      for (int64_t i : llvm::seq(strip))
        factorOf(i, tap);
    Scalars sums(carried);
    for (int64_t tap : llvm::seq(width.taps)) {
      Scalars weights =
          widened(second.loadLanes((((tapRow * width.taps) + tap) * channels) + channel, lanes));
      for (int64_t i : llvm::seq(strip))
        addProducts(MutableArrayRef(sums).slice(i * lanes, lanes), factorOf(i, tap), weights);
    }
    return sums;
  }

  Scalars addStrip(Scalars sums, const Scalars &at, Scalar tapRow) const {
    Row pixels = pixelsFor(at, tapRow), slopes(*this, second, at, height.output, width.output);
    for (int64_t i : llvm::seq(strip)) {
      slopes[i];
      for (int64_t tap : llvm::seq(width.taps))
        pixels[width.at(i, tap)];
    }
    for (int64_t i : llvm::seq(strip)) {
      auto withTerms = [&] {
        Scalars grown = sums;
        for (int64_t tap : llvm::seq(width.taps))
          addProducts(MutableArrayRef(grown).slice(tap * lanes, lanes), pixels[width.at(i, tap)],
                      slopes[i]);
        return grown;
      };
      // Beyond the last output, a zero would turn an infinite pixel into a NaN.
      bool isSure = width.output % strip == 0 || i < width.output % strip;
      sums = isSure ? withTerms() : b.choose(at[2] + i < width.output, withTerms, sums);
    }
    return sums;
  }

  Scalars finished(Scalars sums, Scalar channel, double low, double high) const {
    Scalars factors = b.choose(
        ~scale.isNull(), [&] { return widened(scale.loadLanes(channel, lanes)); },
        Scalars(lanes, zero.like(1)));
    Scalars shifts = widened(bias.loadLanes(channel, lanes));
    for (auto [i, sum] : llvm::enumerate(sums))
      sum = applyEpilogue(sum, factors[i % lanes], shifts[i % lanes], low, high);
    return sums;
  }

  /// Stores what `compute` gives for the strip that begins at each (image, y, x, channel).
  void forEachStrip(int64_t rows, int64_t columns,
                    function_ref<Scalars(ArrayRef<Scalar>)> compute) {
    Scalars sizes{batch, b.index(rows), b.index(stripsIn(columns)), b.index(channels / lanes)};
    b.forEachByThread(b.product(sizes), [&](Scalar item) {
      Scalars at = b.unflatten(item, sizes);
      at[2] = at[2] * strip, at[3] = at[3] * lanes;
      Scalars sums = compute(at);
      for (Scalar &sum : sums)
        sum = sum.to(result.element);
      Scalar pixel = (((at[0] * rows) + at[1]) * columns) + at[2];
      for (int64_t i : llvm::seq(strip))
        b.when(at[2] + i < columns, [&] {
          result.storeLanes(((pixel + i) * channels) + at[3],
                            ArrayRef(sums).slice(i * lanes, lanes));
        });
    });
  }

  KernelBuilder &b;
  const Slide height, width;
  const int64_t channels, lanes, strip;
  Array result, first, second, bias, scale;
  Scalar batch, shares, zero;
};

} // namespace

bool Builtins::addDepthwiseKernel(Operation *op, const Sweep &sweep, Settings &settings) {
  // A row of taps is unrolled.
  constexpr int64_t maxTaps = 11, maxStride = 4, maxReach = 1 << 12;
  auto isNear = [](const Slide &axis) {
    return std::max({axis.before, axis.stride, axis.dilation, axis.taps}) <= maxReach;
  };
  if (isa<PoolOp, UnpoolOp>(op) || sweep.groups == 1 || sweep.groups != sweep.channels ||
      sweep.groups != sweep.outputChannels || sweep.width.taps > maxTaps ||
      sweep.width.stride > maxStride || !isNear(sweep.height) || !isNear(sweep.width))
    return false;
  Type element = getElementTypeOrSelf(op->getResult(0));
  int64_t lanes = lanesFor(element, sweep.channels);
  auto fused = dyn_cast<FusedConvOp>(op);
  double low = fused ? fused.getLow().convertToDouble() : -HUGE_VAL;
  double high = fused ? fused.getHigh().convertToDouble() : HUGE_VAL;
  auto emit = [&](KernelBuilder &b) {
    DepthwiseEmitter emitter(b, element, sweep, lanes);
    b.leaveRoomFor(2);
    if (isa<ConvFilterOp>(op))
      emitter.differentiateFilter();
    else if (isa<ConvTransposeOp>(op))
      emitter.transpose();
    else
      emitter.convolve(low, high);
  };
  Shape numbers = numbersOf(sweep);
  numbers.insert(numbers.end(), {std::bit_cast<int64_t>(low), std::bit_cast<int64_t>(high)});
  settings.set("depthwise", define(emit, "depthwise", op->getName().stripDialect(), element,
                                   toHex(sha256(strJoin(numbers))).substr(0, 16)));
  if (isa<ConvFilterOp>(op))
    settings.set("combine", combineSums(element));
  settings.set("elements_per_thread", Builder(op).getI64IntegerAttr(lanes));
  return true;
}

} // namespace dtf::gpu
