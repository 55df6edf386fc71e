// Attention and its gradients in 16 bits. P are the weights, S the scores, O the result, and dX is
// the gradient of X:
//
//   dP = dO transpose(V)     dS = P (dP - sum(P dP))
//   dQ = scale dS K          dK = scale transpose(dS) Q     dV = transpose(P) dO
//
// Each result is summed by one warp, so none needs an atomic, and all are the same in every run.

#include "AttentionTeams.h"
#include "AttentionTiles.h"
#include "Builtins.h"

#include "dtf/Dialect/Fusion.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

using namespace mlir;

namespace dtf::gpu {
namespace {

class AttentionEmitter {
public:
  using Operand = attention::Operand;
  using Passing = AttentionTiles::Passing;

  AttentionEmitter(KernelBuilder &b, const AttentionSettings &settings, bool ownsKeys)
      : b(b), settings(settings), tiles(b, settings, ownsKeys), cores(tiles.cores),
        zero(b.constant(b.getF32Type(), 0)) {}

  void attend() {
    tiles.forEachBlock([&] {
      Scalars query = tiles.load(Operand::Query);
      int64_t count = settings.bias ? rowsAtOnce(1) : tiles.rowsPerTile();
      Softmax softmax = weigh(query, count, zerosFor(settings.valueDepth),
                              [&](const Passing &passing, ArrayRef<Scalar> weights, Scalars &sums) {
                                cores.addProduct(sums, cores.round(weights), passing.second);
                              });
      tiles.store(Operand::Output, divided(softmax.sums, softmax, 1));
    });
  }

  /// Leaves each query's statistics for `differentiateKeys`.
  void differentiateQueries(bool storesGradient) {
    tiles.forEachBlock([&] {
      Scalars query = tiles.load(Operand::Query), given = tiles.load(Operand::Output);
      int64_t count = rowsAtOnce(1);
      Softmax softmax = weigh(query, count, cores.zeros(8),
                              [&](const Passing &passing, ArrayRef<Scalar> weights, Scalars &sums) {
                                for (auto [i, slope] : llvm::enumerate(
                                         cores.timesTransposed(given, passing.second, count)))
                                  sums[i % 4] = b.make<math::FmaOp>(weights[i], slope, sums[i % 4]);
                              });
      Scalars parts = divided(softmax.sums, softmax, 1);
      Scalars means = acrossRow({parts[0] + parts[1], parts[2] + parts[3]}, std::plus<Scalar>());
      for (size_t half : {0, 1}) {
        tiles.storeStatistic(Largest, half, softmax.largest[half], HUGE_VAL);
        tiles.storeStatistic(Share, half,
                             unlessVoid(zero.like(1) / softmax.totals[half], softmax, half), 0);
        tiles.storeStatistic(Mean, half, means[half], 0);
      }
      if (!storesGradient)
        return;
      Scalars sums = tiles.sweep(
          count, zerosFor(settings.keyDepth), [&](const Passing &passing, Scalars carried) {
            Scalars scores = tiles.scores(query, passing, count);
            Scalars slopes = cores.timesTransposed(given, passing.second, count);
            for (auto [i, score, slope] : llvm::enumerate(scores, slopes)) {
              size_t half = TensorCores::halfOf(i);
              slope = tiles.weightOf(score, softmax.largest[half]) * (slope - means[half]);
            }
            cores.addProduct(carried, cores.round(slopes), passing.first);
            return carried;
          });
      tiles.store(Operand::OfQuery, divided(sums, softmax, settings.scale));
    });
  }

  /// All matrices of scores are transposed here.
  void differentiateKeys(bool wantsKey, bool wantsValue) {
    tiles.forEachBlock([&] {
      Scalars key = tiles.load(Operand::Key), value = tiles.load(Operand::Value);
      int64_t count = rowsAtOnce(2);
      Scalars start = zerosFor(wantsKey ? settings.keyDepth : 0);
      size_t split = start.size();
      start.append(zerosFor(wantsValue ? settings.valueDepth : 0));
      Scalars sums = tiles.sweep(count, start, [&](const Passing &passing, Scalars carried) {
        auto statistic = [&](Statistic which) {
          return tiles.loadStatistic(which, passing, count);
        };
        Scalars ofKey(ArrayRef(carried).take_front(split)),
            ofValue(ArrayRef(carried).drop_front(split));
        Scalars weights = tiles.scores(key, passing, count);
        Scalars slopes = wantsKey ? cores.timesTransposed(value, passing.second, count) : Scalars();
        for (auto [weight, largest, share] :
             llvm::zip(weights, statistic(Largest), statistic(Share))) {
          weight = tiles.weightOf(weight, largest) * share;
          weight = settings.isQuiet ? larger(weight, zero) : weight;
        }
        for (auto [slope, weight, mean] : llvm::zip(slopes, weights, statistic(Mean)))
          slope = weight * (slope - mean);
        if (wantsValue)
          cores.addProduct(ofValue, cores.round(weights), passing.second);
        cores.addProduct(ofKey, cores.round(slopes), passing.first);
        ofKey.append(ofValue);
        return ofKey;
      });
      for (Scalar &sum : MutableArrayRef(sums).take_front(split))
        sum = sum * zero.likeReal(settings.scale);
      if (wantsKey)
        tiles.store(Operand::OfKey, ArrayRef(sums).take_front(split));
      if (wantsValue)
        tiles.store(Operand::OfValue, ArrayRef(sums).drop_front(split));
    });
  }

private:
  /// Of a query: its largest score, one over the sum of its weights, and sum(P dP).
  enum Statistic : uint8_t { Largest, Share, Mean };

  /// The first two have a value for each of the lane's queries.
  struct Softmax {
    Scalars largest, totals, sums;
  };

  Scalars zerosFor(int64_t depth) const { return cores.zeros(TensorCores::padded(depth)); }

  /// As many as leave registers for so many matrices of sums.
  int64_t rowsAtOnce(int64_t matrices) const {
    return matrices * std::max(settings.keyDepth, settings.valueDepth) > 192 ? 16 : 32;
  }

  /// Four lanes share each row.
  Scalars acrossRow(Scalars values, KernelBuilder::Combine combine) const {
    return b.reduce(std::move(values), {4, 1}, combine);
  }

  /// The softmax in one sweep over the keys. `add` adds to the sums, in proportion to the weights,
  /// and they shrink whenever a larger score turns up.
  Softmax weigh(ArrayRef<Scalar> query, int64_t count, Scalars sums,
                function_ref<void(const Passing &, ArrayRef<Scalar> weights, Scalars &sums)> add) {
    auto unpack = [](ArrayRef<Scalar> all) {
      return Softmax{Scalars(all.slice(0, 2)), Scalars(all.slice(2, 2)),
                     Scalars(all.drop_front(4))};
    };
    // A finite start gives hidden keys the weight 0, even before any other has been seen.
    Scalar lowest = zero.likeReal(-FLT_MAX);
    sums.insert(sums.begin(), {lowest, lowest, zero, zero});
    Softmax whole =
        unpack(tiles.sweep(count, sums, [&](const Passing &passing, const Scalars &carried) {
          Softmax softmax = unpack(carried);
          Scalars weights = tiles.scores(query, passing, count), largest = softmax.largest,
                  shrinking;
          for (auto [i, score] : llvm::enumerate(weights))
            largest[TensorCores::halfOf(i)] = larger(largest[TensorCores::halfOf(i)], score);
          largest = acrossRow(largest, larger);
          for (size_t half : {0, 1}) {
            shrinking.push_back(tiles.weightOf(softmax.largest[half], largest[half]));
            softmax.totals[half] = softmax.totals[half] * shrinking[half];
          }
          for (auto [i, weight] : llvm::enumerate(weights)) {
            size_t half = TensorCores::halfOf(i);
            weight = tiles.weightOf(weight, largest[half]);
            softmax.totals[half] = softmax.totals[half] + weight;
          }
          for (auto [i, sum] : llvm::enumerate(softmax.sums))
            sum = sum * shrinking[TensorCores::halfOf(i)];
          add(passing, weights, softmax.sums);
          largest.append(softmax.totals);
          largest.append(softmax.sums);
          return largest;
        }));
    whole.totals = acrossRow(whole.totals, std::plus<Scalar>());
    return whole;
  }

  /// Quiet attention gives 0 for a query whose weights are NaN.
  Scalar unlessVoid(Scalar value, const Softmax &softmax, size_t half) const {
    return settings.isQuiet ? (softmax.totals[half] > zero).select(value, zero) : value;
  }

  Scalars divided(Scalars sums, const Softmax &softmax, double factor) const {
    for (auto [i, sum] : llvm::enumerate(sums)) {
      size_t half = TensorCores::halfOf(i);
      sum = unlessVoid(sum * (zero.likeReal(factor) / softmax.totals[half]), softmax, half);
    }
    return sums;
  }

  KernelBuilder &b;
  const AttentionSettings &settings;
  AttentionTiles tiles;
  const TensorCores &cores;
  Scalar zero;
};

template <typename Op>
AttentionSettings settingsOf(Op op) {
  return {op.getKey().getType().getElementType(),
          op.getBias() ? getElementTypeOrSelf(op.getBias()) : Type(),
          op.getKey().getType().getShape().back(),
          op.getValue().getType().getShape().back(),
          op.getScale().convertToDouble(),
          op.getCausal(),
          op.getQuiet()};
}

} // namespace

void Builtins::addAttentionKernels(Operation *op, Settings &settings) {
  auto gradient = dyn_cast<AttentionGradientOp>(op);
  AttentionSettings own = gradient ? settingsOf(gradient) : settingsOf(cast<AttentionOp>(op));
  auto addKernel = [&](StringRef role, const std::string &name,
                       function_ref<void(KernelBuilder &)> write) {
    settings.set(role, define(write, name, own.element, own.keyDepth, own.valueDepth,
                              strCat(own.bias ? strCat("b", own.bias.getIntOrFloatBitWidth()) : "",
                                     own.isCausal ? "c" : "", own.isQuiet ? "q" : ""),
                              llvm::utohexstr(std::bit_cast<uint64_t>(own.scale))));
  };
  auto add = [&](bool ownsKeys, const std::string &name,
                 function_ref<void(AttentionEmitter &)> emit) {
    auto write = [&](KernelBuilder &b) {
      AttentionEmitter emitter(b, own, ownsKeys);
      bool isLight =
          !ownsKeys && !(gradient && own.bias) && std::max(own.keyDepth, own.valueDepth) <= 64;
      b.leaveRoomFor(isLight ? 2 : 1);
      emit(emitter);
    };
    addKernel(ownsKeys ? "over_keys" : "over_queries", name, write);
  };
  if (auto forward = dyn_cast<AttentionOp>(op)) {
    RankedTensorType key = forward.getKey().getType(), value = forward.getValue().getType();
    if (attendsInTeams(key, value) &&
        forward.getType().getDimSize(forward.getResultAxes()[2]) <= attention::kFewQueries) {
      addKernel("few_queries", "attend_few",
                [&](KernelBuilder &b) { AttentionTeams(b, own, true).attendFew(); });
      addKernel("join_shares", "attend_join",
                [&](KernelBuilder &b) { AttentionTeams(b, own, true).joinShares(); });
    }
    if (attendsInTiles(key, value))
      return add(false, "attend", [](AttentionEmitter &emitter) { emitter.attend(); });
    settings.set("queries_per_block",
                 Builder(op).getI64IntegerAttr(AttentionTeams::queriesPerBlock(own)));
    return addKernel("over_queries", "attend_many",
                     [&](KernelBuilder &b) { AttentionTeams(b, own, false).attendMany(); });
  }
  auto wants = [&](int64_t index) { return llvm::is_contained(gradient.getOf(), index); };
  add(false, wants(0) ? "attend_dq" : "attend_statistics",
      [&](AttentionEmitter &emitter) { emitter.differentiateQueries(wants(0)); });
  if (wants(1) || wants(2))
    add(true, strCat("attend", wants(1) ? "_dk" : "", wants(2) ? "_dv" : ""),
        [&](AttentionEmitter &emitter) { emitter.differentiateKeys(wants(1), wants(2)); });
}

} // namespace dtf::gpu
