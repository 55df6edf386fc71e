// The kernels of convolutions and pools. Each takes (result, first, second or null, count), and
// then the sizes of the `Sweep` in the order of `numbersOf`. Every thread computes its own results,
// so none needs an atomic. Sums of 16-bit floats are in f32, even on their way between kernels.

#include "LoopKernels.h"

#include "dtf/Support/Hash.h"

using namespace mlir;

namespace dtf::gpu {
namespace {

/// One axis of a `Sweep`.
struct Axis {
  Scalar input, output, taps, stride, dilation, before;

  Scalar at(Scalar position, Scalar tap) const {
    return (position * stride) + (tap * dilation) - before;
  }
  /// The first tap that may see `pixel`, and the step to the next.
  std::pair<Scalar, Scalar> tapsNear(Scalar pixel) const {
    Scalar step = dilation.equals(1).select(stride, stride.like(1));
    return {(pixel + before) % step, step};
  }
  /// The position at which `tap` sees `pixel`, and whether there is one.
  std::pair<Scalar, Scalar> seeing(Scalar pixel, Scalar tap) const {
    Scalar distance = pixel + before - (tap * dilation);
    Scalar position = distance / stride;
    return {position, ~(distance < 0) & (position * stride).equals(distance) & (position < output)};
  }
};

class WindowEmitter {
public:
  /// Gets a tap's number, the index of a pixel or of an output position, and the carried values.
  using Visit = function_ref<Scalars(Scalar tap, Scalar place, ArrayRef<Scalar>)>;

  /// Sizes that are `known` become constants, which spares most divisions. The batch may be open.
  WindowEmitter(KernelBuilder &b, Type element, const std::optional<Sweep> &known, int64_t lanes)
      : b(b), lanes(lanes) {
    if (known && known->batch != kOpenDim)
      b.narrowIndices(checkedProduct(Shape{known->batch, known->height.taps, known->width.taps,
                                           std::max(known->height.input, known->height.output),
                                           std::max(known->width.input, known->width.output),
                                           std::max(known->channels, known->outputChannels),
                                           known->height.stride, known->width.stride,
                                           known->height.dilation, known->width.dilation}));
    result = b.takeArray(element);
    first = b.takeArray(element);
    second = b.takeArray(element);
    count = b.takeIndex();
    Scalars n = b.takeIndices(numbersOf(Sweep()).size());
    for (auto [size, value] : llvm::zip(n, known ? numbersOf(*known) : Shape()))
      size = value == kOpenDim ? size : b.index(value);
    height = {n[0], n[1], n[2], n[3], n[4], n[5]};
    width = {n[6], n[7], n[8], n[9], n[10], n[11]};
    batch = n[12], channels = n[13], outputChannels = n[14], groups = n[15];
    zero = b.constant(sumTypeOf(element), 0);
  }

  /// The matrix with a row for each output position, and in it all that the window sees there.
  void unfold() {
    Scalars padding(lanes, b.constant(result.element, 0));
    b.forEachByThread(count / lanes, [&](Scalar item) {
      Scalars at = b.unflatten(
          item * lanes, {Scalar(), height.output, width.output, height.taps, width.taps, channels});
      Scalar y = height.at(at[1], at[3]);
      Scalar x = width.at(at[2], at[4]);
      auto load = [&] { return first.loadLanes((pixelAt(at[0], y, x) * channels) + at[5], lanes); };
      result.storeLanes(item * lanes, b.choose(isInside(y, x), load, padding));
    });
  }

  /// Adds up, for each element of the image, its copies in such a matrix.
  void fold() {
    first.element = zero.getType();
    forEachOf(height.input, width.input, channels, [&](ArrayRef<Scalar> at) {
      return overViewers(at, Scalars(lanes, zero), [&](Scalar tap, Scalar place, auto sums) {
        Scalar start = (((place * height.taps * width.taps) + tap) * channels) + at[3];
        return add(sums, first.loadLanes(start, lanes));
      });
    });
  }

  /// `first` is the image, and `second` the filter.
  void convolveGroups() {
    forEachOf(height.output, width.output, outputChannels, [&](ArrayRef<Scalar> at) {
      Scalar depth = channels / groups;
      Scalar base = at[3] / (outputChannels / groups) * depth;
      return overTaps(at, zero, [&](Scalar tap, Scalar pixel, auto sums) {
        return sum(depth, sums[0], [&](Scalar k) {
          return multiply((pixel * channels) + base + k,
                          (((tap * depth) + k) * outputChannels) + at[3]);
        });
      });
    });
  }

  /// `first` is the output's gradient, and `second` the filter.
  void transposeGroups() {
    forEachOf(height.input, width.input, channels, [&](ArrayRef<Scalar> at) {
      Scalar depth = channels / groups;
      Scalar spread = outputChannels / groups;
      Scalar base = at[3] / depth * spread;
      return overViewers(at, zero, [&](Scalar tap, Scalar place, auto sums) {
        return sum(spread, sums[0], [&](Scalar k) {
          return multiply((place * outputChannels) + base + k,
                          (((tap * depth) + (at[3] % depth)) * outputChannels) + base + k);
        });
      });
    });
  }

  /// `first` is the image, and `second` the output's gradient. The result is several filters, each
  /// of which sums its share of the positions.
  void filterGroups() {
    result.element = zero.getType();
    Scalar depth = channels / groups;
    Scalar shares = count / b.product({height.taps, width.taps, depth, outputChannels});
    Scalar places = b.product({batch, height.output, width.output});
    b.forEachByThread(count, [&](Scalar item) {
      Scalars at = b.unflatten(item, {Scalar(), height.taps, width.taps, depth, outputChannels});
      Scalar channel = (at[4] / (outputChannels / groups) * depth) + at[3];
      result.store(item, b.accumulate(at[0], places, shares, zero, [&](Scalar place, Scalar total) {
        Scalars position = b.unflatten(place, {Scalar(), height.output, width.output});
        Scalar y = height.at(position[1], at[1]);
        Scalar x = width.at(position[2], at[2]);
        auto withTerm = [&] {
          return Scalars{total + multiply((pixelAt(position[0], y, x) * channels) + channel,
                                          (place * outputChannels) + at[4])};
        };
        return b.choose(isInside(y, x), withTerm, total)[0];
      }));
    });
  }

  /// `first` is the image, and `second` the guide.
  void pool(Reduction reduction, bool hasGuide) {
    forEachOf(height.output, width.output, channels, [&](ArrayRef<Scalar> at) {
      if (hasGuide) {
        Scalar winner = winnersAt(at)[0];
        auto pick = [&] { return loadWide(first, (winner * channels) + at[3]); };
        return b.choose(~(winner < 0), pick, zero);
      }
      bool isMax = reduction == Reduction::Max;
      Scalars totals =
          overTaps(at, Scalars(lanes, isMax ? lowest() : zero),
                   [&](Scalar, Scalar pixel, ArrayRef<Scalar> carried) {
                     Scalars values = loadWide(first, (pixel * channels) + at[3]);
                     for (auto [value, total] : llvm::zip(values, carried))
                       value = isMax ? (value > total).select(value, total) : total + value;
                     return values;
                   });
      return reduction == Reduction::Mean ? divide(totals, tapsInside(at)) : totals;
    });
  }

  /// `first` is the guide. The result has a byte for each output: the tap that wins, or -1.
  void noteWinners() {
    result.element = b.getI8Type();
    second = first;
    forEachOf(height.output, width.output, channels,
              [&](ArrayRef<Scalar> at) { return winnersAt(at, /*asTaps=*/true); });
  }

  /// `first` is the output's gradient, and `second` those bytes.
  void unpoolByWinners() {
    second.element = b.getI8Type();
    forEachOf(height.input, width.input, channels, [&](ArrayRef<Scalar> at) {
      return overViewers(at, Scalars(lanes, zero), [&](Scalar tap, Scalar place, auto sums) {
        Scalar index = (place * channels) + at[3];
        Scalars shares = loadWide(first, index);
        for (auto [share, winner] : llvm::zip(shares, second.loadLanes(index, lanes)))
          share = winner.to(tap.getType()).equals(tap).select(share, zero);
        return add(sums, shares);
      });
    });
  }

  /// `first` is the output's gradient, and `second` the guide.
  void unpool(Reduction reduction) {
    forEachOf(height.input, width.input, channels, [&](ArrayRef<Scalar> at) {
      return overViewers(at, Scalars(lanes, zero), [&](Scalar, Scalar place, auto sums) {
        Scalars shares = loadWide(first, (place * channels) + at[3]);
        Scalars viewer = b.unflatten(place, {Scalar(), height.output, width.output});
        viewer.push_back(at[3]);
        if (reduction == Reduction::Mean)
          shares = divide(shares, tapsInside(viewer));
        if (reduction == Reduction::Max)
          for (auto [share, winner] : llvm::zip(shares, winnersAt(viewer)))
            share = winner.equals(pixelAt(at[0], at[1], at[2])).select(share, zero);
        return add(sums, shares);
      });
    });
  }

private:
  Scalar pixelAt(Scalar image, Scalar y, Scalar x) const {
    return (((image * height.input) + y) * width.input) + x;
  }
  Scalar isInside(Scalar y, Scalar x) const {
    return y.isBelow(height.input) & x.isBelow(width.input);
  }

  Scalars loadWide(const Array &array, Scalar index) const {
    return llvm::map_to_vector<4>(array.loadLanes(index, lanes),
                                  [&](Scalar x) { return x.to(zero.getType()); });
  }

  Scalar multiply(Scalar inFirst, Scalar inSecond) const {
    Scalar left = first[inFirst].to(zero.getType());
    return left * second[inSecond].to(zero.getType());
  }

  static Scalars add(ArrayRef<Scalar> sums, Scalars terms) {
    for (auto [term, total] : llvm::zip(terms, sums))
      term = total + term;
    return terms;
  }

  static Scalars divide(Scalars values, Scalar divisor) {
    for (Scalar &value : values)
      value = value / divisor.to(value.getType());
    return values;
  }

  Scalars sum(Scalar terms, Scalar start, function_ref<Scalar(Scalar)> term) {
    return {b.accumulate(b.index(0), terms, b.index(1), start,
                         [&](Scalar k, Scalar total) { return total + term(k); })};
  }

  /// Where a maximum starts. That is finite, as in TensorFlow.
  Scalar lowest() {
    auto real = dyn_cast<FloatType>(result.element);
    if (!real)
      return zero.like(llvm::minIntN(result.element.getIntOrFloatBitWidth()));
    return zero.likeReal(APFloat::getLargest(real.getFloatSemantics(), true).convertToDouble());
  }

  /// Stores what `compute` gives for each (image, y, x, channel).
  void forEachOf(Scalar rows, Scalar columns, Scalar depth,
                 function_ref<Scalars(ArrayRef<Scalar>)> compute) {
    b.forEachByThread(count / lanes, [&](Scalar item) {
      Scalar start = item * lanes;
      Scalars values = compute(b.unflatten(start, {Scalar(), rows, columns, depth}));
      for (Scalar &value : values)
        value = value.to(result.element);
      result.storeLanes(start, values);
    });
  }

  /// `locate` gives, for a row and a column of the window, a place and whether to visit it. `rows`
  /// and `columns` are the first of each, and the step.
  Scalars overWindow(std::pair<Scalar, Scalar> rows, std::pair<Scalar, Scalar> columns,
                     ArrayRef<Scalar> start, Visit visit,
                     function_ref<std::pair<Scalar, Scalar>(Scalar, Scalar)> locate) {
    return b.loop(
        rows.first, height.taps, rows.second, start, [&](Scalar row, ArrayRef<Scalar> outer) {
          return b.loop(columns.first, width.taps, columns.second, outer,
                        [&](Scalar column, ArrayRef<Scalar> inner) {
                          auto [place, isThere] = locate(row, column);
                          return b.choose(
                              isThere,
                              [&] { return visit((row * width.taps) + column, place, inner); },
                              inner);
                        });
        });
  }

  /// Visits the pixels that the output position `at` sees.
  Scalars overTaps(ArrayRef<Scalar> at, ArrayRef<Scalar> start, Visit visit) {
    std::pair all{b.index(0), b.index(1)};
    return overWindow(all, all, start, visit, [&](Scalar row, Scalar column) {
      Scalar y = height.at(at[1], row);
      Scalar x = width.at(at[2], column);
      return std::pair{pixelAt(at[0], y, x), isInside(y, x)};
    });
  }

  /// Visits the output positions that see the pixel `at`.
  Scalars overViewers(ArrayRef<Scalar> at, ArrayRef<Scalar> start, Visit visit) {
    std::pair rows = height.tapsNear(at[1]), columns = width.tapsNear(at[2]);
    return overWindow(rows, columns, start, visit, [&](Scalar row, Scalar column) {
      auto [y, hasY] = height.seeing(at[1], row);
      auto [x, hasX] = width.seeing(at[2], column);
      return std::pair{(((at[0] * height.output) + y) * width.output) + x, hasY & hasX};
    });
  }

  Scalar tapsInside(ArrayRef<Scalar> at) {
    return overTaps(at, b.index(0),
                    [](Scalar, Scalar, ArrayRef<Scalar> seen) { return Scalars{seen[0] + 1}; })[0];
  }

  /// For each lane, the pixel or the tap at which the guide has its first maximum, or -1.
  Scalars winnersAt(ArrayRef<Scalar> at, bool asTaps = false) {
    Scalars start(lanes, b.index(-1));
    start.append(lanes, zero);
    Scalars found = overTaps(at, start, [&](Scalar tap, Scalar pixel, ArrayRef<Scalar> carried) {
      Scalars next(carried);
      for (auto [lane, x] : llvm::enumerate(loadWide(second, (pixel * channels) + at[3]))) {
        Scalar wins = (next[lane] < 0) | (x > next[lanes + lane]);
        next[lane] = wins.select(asTaps ? tap : pixel, next[lane]);
        next[lanes + lane] = wins.select(x, next[lanes + lane]);
      }
      return next;
    });
    found.truncate(lanes);
    return found;
  }

  KernelBuilder &b;
  int64_t lanes;
  Array result, first, second;
  Scalar count, batch, channels, outputChannels, groups, zero;
  Axis height, width;
};

/// What the types say of an op's geometry.
struct Geometry {
  explicit Geometry(Operation *op) {
    auto shapeOf = [](Value value) { return toTensorType(value.getType()); };
    bool makesImage = isa<ConvTransposeOp, UnpoolOp>(op);
    TensorType image = shapeOf(makesImage ? op->getResult(0) : op->getOperand(0));
    TensorType filter;
    if (!isa<PoolOp, UnpoolOp>(op))
      filter = shapeOf(isa<ConvFilterOp>(op) ? op->getResult(0) : op->getOperand(1));
    channels = image.dims[3];
    groupChannels = filter.dims.empty() ? kOpenDim : filter.dims[2];
    int64_t batch = std::exchange(image.dims[0], 1);
    if (batch == 0 || !image.isStatic() || !filter.isStatic())
      return;
    Window window = cast<WindowOpInterface>(op).getWindow();
    Result<Sweep> sweep = filter.dims.empty()
                              ? Sweep::ofPool(window, image.dims)
                              : Sweep::ofConvolution(window, image.dims, filter.dims);
    // The kernels divide by these sizes, and an empty tensor launches none.
    if (sweep.ok() && product(sweep->inputShape()) > 0 && product(sweep->outputShape()) > 0)
      known.emplace(*sweep).batch = batch;
  }

  int64_t channels, groupChannels;
  std::optional<Sweep> known;
};

/// Where windows overlap, each pixel would search several for their maximum.
bool needsWinners(UnpoolOp op) {
  Window window = op.getWindow();
  return op.getReduction() == Reduction::Max && window.size[0] * window.size[1] <= INT8_MAX &&
         (window.size[0] > window.strides[0] || window.size[1] > window.strides[1]);
}

} // namespace

Builtins::Kernel Builtins::combineSums(Type element) {
  auto emit = [&](KernelBuilder &b) {
    emitCombine(b, element, b.constant(sumTypeOf(element), 0), std::plus<Scalar>());
  };
  return define(emit, "combine_sums", element);
}

void Builtins::addWindowKernels(Operation *op, Settings &settings) {
  Geometry geometry(op);
  if (geometry.known && addDepthwiseKernel(op, *geometry.known, settings))
    return;
  Type element = storedType(getElementTypeOrSelf(op->getResult(0)));
  int64_t lanes =
      lanesFor(isa<ConvTransposeOp>(op) ? sumTypeOf(element) : element, geometry.channels);
  std::string sizes =
      geometry.known ? toHex(sha256(strJoin(numbersOf(*geometry.known)))).substr(0, 16) : "any";
  auto add = [&](StringRef role, const std::string &name, int64_t width, auto emit) {
    auto write = [&](KernelBuilder &b) {
      WindowEmitter emitter(b, element, geometry.known, width);
      std::invoke(emit, emitter);
    };
    settings.set(role, define(write, name, element, width, sizes));
  };

  if (auto pool = dyn_cast<PoolOp>(op)) {
    bool hasGuide = pool.getGuide() != nullptr;
    lanes = hasGuide ? 1 : lanes;
    add("sweep", (hasGuide ? "pick_" : "pool_") + stringifyReduction(pool.getReduction()).str(),
        lanes, [&](WindowEmitter &emitter) { emitter.pool(pool.getReduction(), hasGuide); });
  } else if (auto unpool = dyn_cast<UnpoolOp>(op); unpool && needsWinners(unpool)) {
    add("winners", "winners", lanes, &WindowEmitter::noteWinners);
    add("sweep", "unpool_winners", lanes, &WindowEmitter::unpoolByWinners);
  } else if (unpool) {
    add("sweep", "unpool_" + stringifyReduction(unpool.getReduction()).str(), lanes,
        [&](WindowEmitter &emitter) { emitter.unpool(unpool.getReduction()); });
  } else {
    bool isDecided = geometry.channels > 0 && geometry.groupChannels > 0;
    bool isTransposed = isa<ConvTransposeOp>(op);
    // One group is a product of matrices.
    bool isWhole = geometry.channels == geometry.groupChannels;
    if (!isDecided || isWhole)
      add("sweep", isTransposed ? "fold" : "unfold", lanes,
          isTransposed ? &WindowEmitter::fold : &WindowEmitter::unfold);
    bool mayHaveGroups = !isDecided || !isWhole;
    bool makesFilter = isa<ConvFilterOp>(op);
    if (mayHaveGroups && makesFilter)
      add("grouped", "filter_groups", 1, &WindowEmitter::filterGroups);
    else if (mayHaveGroups)
      add("grouped", isTransposed ? "transpose_groups" : "convolve_groups", 1,
          isTransposed ? &WindowEmitter::transposeGroups : &WindowEmitter::convolveGroups);
    if (makesFilter && (mayHaveGroups || sumTypeOf(element) != element))
      settings.set("combine", combineSums(element));
    if (!geometry.known || !isMatrixProduct(*geometry.known))
      settings.set("transpose_filter", transpose(unitOf(element)));
  }
  settings.set("elements_per_thread", Builder(op).getI64IntegerAttr(lanes));
}

} // namespace dtf::gpu
