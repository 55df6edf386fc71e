// Attention's gradients, in blocks of queries. A block's weights P are computed again, and stay in
// the cache with the gradient dS of its scores until the three products have read them.

#include "../Elements.h"
#include "Scores.h"

namespace dtf {
namespace {

using namespace attending;

/// One call. A part of its work has one group of keys and values, whose gradients it alone adds to.
class GradientPass {
public:
  GradientPass(const Call &call, const Gemm &gemm, const instr::AttentionGradient &attributes)
      : call(call), gemm(gemm), attributes(attributes), query(call.input(0), attributes.queryAxes),
        key(call.input(1), attributes.keyAxes), value(call.input(2), attributes.valueAxes),
        given(call.input(3), attributes.gradientAxes), sharing(query.sizes[1] / key.sizes[1]),
        queries(given.sizes[2]), keys(value.sizes[2]), pitch(pitchOfScores(keys)),
        height(divideUp(queries, divideUp(queries, std::clamp(kScoreBytes / (pitch * 8), kLeastRows,
                                                              kMostRows)))),
        blocksPerGroup(sharing * divideUp(queries, height)) {
    if (call.numInputs() > 4)
      bias.emplace(call.input(4), Shape{0, 1, 2, 3});
    std::array axes{&attributes.queryAxes, &attributes.keyAxes, &attributes.valueAxes};
    for (size_t i = 0; i < attributes.of.size(); ++i)
      results[attributes.of[i]].emplace(call.output(i), *axes[attributes.of[i]]);
  }

  Status run(int64_t cost) const {
    int64_t threads = threadsFor(call, cost), groups = given.sizes[0] * key.sizes[1];
    // With too few groups, several threads share one, and all but the first add to copies.
    int64_t cuts = std::min(divideUp(threads, groups), blocksPerGroup);
    std::vector<Tensor> copies(3 * cuts);
    for (int64_t cut = 1; cut < cuts; ++cut)
      for (size_t i = 0; i < attributes.of.size(); ++i)
        if (attributes.of[i] > 0) {
          DTF_ASSIGN(copies[(3 * cut) + attributes.of[i]],
                     Tensor::allocate(ElementType::F32, call.output(i).shape()));
        }
    DTF_TRY(forEachPart(call, groups * cuts, threads > 1, [&](int64_t part) {
      Results own = results;
      for (int64_t index : {1, 2})
        if (own[index] && part % cuts > 0)
          own[index]->data = copies[(3 * (part % cuts)) + index].values<float>().data();
      return runPart(part / cuts / key.sizes[1], part / cuts % key.sizes[1], part % cuts, cuts,
                     own);
    }));
    for (size_t i = 0; i < copies.size(); ++i)
      if (copies[i].data())
        combineElements(Combining::Add, ElementType::F32, bytesOf(results[i % 3]->data),
                        copies[i].data(), copies[i].size());
    return {};
  }

private:
  /// The rows of a block are the depth of two of its products, so it needs more than attention's.
  static constexpr int64_t kLeastRows = 48, kMostRows = 144;
  /// What P and dS should stay within: a part of the second cache.
  static constexpr int64_t kScoreBytes = 256 << 10;

  /// The gradients of the query, the key and the value, as far as they are wanted.
  using Results = std::array<std::optional<Heads>, 3>;

  /// Some queries of one head.
  struct Block {
    float *startIn(const Heads &tensor) const { return tensor.at(batch, head, positions.begin); }
    AccessPattern rowsIn(const Heads &tensor) const {
      return AccessPattern::line(positions.size(), tensor.strides[2]);
    }

    int64_t batch, head;
    Range positions;
  };

  /// Rows times the transpose of a group's keys or values.
  Product against(const Heads &tensor, int64_t batch, int64_t group) const {
    return {.aDepth = AccessPattern::line(tensor.sizes[3], 1),
            .b = bytesOf(tensor.at(batch, group)),
            .bDepth = AccessPattern::line(tensor.sizes[3], 1),
            .columns = keys,
            .bColumnStride = tensor.strides[2]};
  }

  Status runPart(int64_t batch, int64_t group, int64_t first, int64_t cuts,
                 const Results &to) const {
    std::array<Product, 3> products{against(key, batch, group),
                                    against(value, batch, group),
                                    {.aDepth = AccessPattern::line(keys, 1),
                                     .b = bytesOf(key.at(batch, group)),
                                     .bDepth = AccessPattern::line(keys, key.strides[2]),
                                     .columns = key.sizes[3],
                                     .bColumnStride = 1}};
    bool packs = blocksPerGroup > cuts;
    size_t scoreBytes = height * pitch * sizeof(float), size = 2 * scoreBytes;
    for (const Product &product : products)
      size += packs ? gemm.packedBytes(product) : 0;
    Buffer scratch = Buffer::allocate(size);
    if (!scratch)
      return Status(StatusCode::ResourceExhausted, "out of memory");
    for (std::byte *panels = scratch.data() + (2 * scoreBytes);
         Product &product : std::span(products).first(packs ? 3 : 0)) {
      gemm.pack(product, panels);
      product.packedB = std::exchange(panels, panels + gemm.packedBytes(product));
    }
    auto &[scoring, weighing, mixing] = products;
    scoring.c = scratch.data();
    mixing.a = weighing.c = scratch.data() + scoreBytes;

    // Under a causal mask, the last block sees the most keys. So it goes first, and the others add.
    int64_t written = 0;
    for (int64_t number = blocksPerGroup - 1 - first; number >= 0; number -= cuts) {
      int64_t position = number / sharing * height;
      Block block{batch,
                  (group * sharing) + (number % sharing),
                  {position, std::min(position + height, queries)}};
      DTF_TRY(runBlock(block, products, to, /*adds=*/written > 0));
      written = std::max(written, keysSeenBy(block.positions.end - 1));
    }
    for (int64_t index : {1, 2})
      for (int64_t position = written; to[index] && position < keys; ++position)
        std::fill_n(to[index]->at(batch, group, position), to[index]->sizes[3], 0.0F);
    return {};
  }

  int64_t keysSeenBy(int64_t position) const {
    return attributes.causal ? std::max<int64_t>(position + 1 + keys - queries, 0) : keys;
  }

  Status runBlock(const Block &block, std::array<Product, 3> products, const Results &to,
                  bool adds) const {
    auto &[scoring, weighing, mixing] = products;
    int64_t rows = block.positions.size(), seen = keysSeenBy(block.positions.end - 1);
    bool needsScores = to[0] || to[1];
    scoring.cRows = weighing.cRows = mixing.aRows = AccessPattern::line(rows, pitch);
    scoring.a = bytesOf(block.startIn(query));
    scoring.aRows = block.rowsIn(query);
    DTF_TRY(multiplyFirst(gemm, scoring, seen, query.sizes[3]));
    weighing.a = bytesOf(block.startIn(given));
    weighing.aRows = block.rowsIn(given);
    DTF_TRY(multiplyFirst(gemm, weighing, needsScores ? seen : 0, given.sizes[3]));
    simd::run(gemm.set, [&]<int bytes>() DTF_INLINE {
      finishRows<bytes>(block, seen, reinterpret_cast<float *>(scoring.c),
                        needsScores ? reinterpret_cast<float *>(weighing.c) : nullptr);
    });

    if (to[0]) {
      mixing.c = bytesOf(block.startIn(*to[0]));
      mixing.cRows = block.rowsIn(*to[0]);
      DTF_TRY(multiplyFirst(gemm, mixing, mixing.columns, seen));
    }
    for (auto [index, left, right] :
         {std::tuple(1, weighing.c, &query), std::tuple(2, scoring.c, &given)})
      if (to[index] && seen > 0)
        DTF_TRY(multiplyFirst(gemm,
                              {.a = left,
                               .aRows = AccessPattern::line(seen, 1),
                               .aDepth = AccessPattern::line(rows, pitch),
                               .b = bytesOf(block.startIn(*right)),
                               .bDepth = block.rowsIn(*right),
                               .columns = right->sizes[3],
                               .bColumnStride = 1,
                               .c = bytesOf(to[index]->at(block.batch, block.head / sharing)),
                               .cRows = AccessPattern::line(seen, to[index]->strides[2]),
                               .accumulates = adds},
                              right->sizes[3], rows));
    return {};
  }

  /// Turns the scores into P, and unless `slopes` is null, turns that from dP into dS times the
  /// scale.
  template <int bytes>
  DTF_INLINE void finishRows(const Block &block, int64_t seen, float *scores, float *slopes) const {
    using V = simd::Vector<float, bytes / 4>;
    constexpr int64_t lanes = bytes / 4;
    auto scale = static_cast<float>(attributes.scale);
    std::array<float, kMostRows> largest, sums, means;
    // Each pass ends in a long chain of dependent steps, which those of other rows overlap.
    int64_t together = std::max<int64_t>(kFirstCacheScores / pitch / 2, 1);
    for (int64_t first = 0; first < block.positions.size(); first += together) {
      auto forEachRow = [&](const auto &body) DTF_INLINE {
        for (int64_t row = first; row < std::min(first + together, block.positions.size()); ++row)
          body(row, scores + (row * pitch), slopes ? slopes + (row * pitch) : nullptr,
               keysSeenBy(block.positions.begin + row));
      };
      forEachRow([&](int64_t row, float *p, float *, int64_t length) DTF_INLINE {
        largest[row] = adjustScores<bytes>(
            p, length, scale, bias ? block.startIn(*bias) + (row * bias->strides[2]) : nullptr,
            bias ? bias->strides[3] : 0);
      });
      forEachRow([&](int64_t row, float *p, float *, int64_t length)
                     DTF_INLINE { sums[row] = exponentiate<bytes>(p, length, largest[row]); });
      forEachRow([&](int64_t row, float *p, float *dp, int64_t length) DTF_INLINE {
        float share = 1 / sums[row];
        V total = 0;
        // What follows the row in its last vector may be anything.
        if (dp && length % lanes > 0)
          simd::store(dp + (length / lanes * lanes),
                      simd::iota<V>() < static_cast<float>(length % lanes)
                          ? simd::load<V>(dp + (length / lanes * lanes))
                          : V(0));
        for (int64_t i = 0; i < length; i += lanes) {
          V weights = simd::load<V>(p + i) * share;
          simd::store(p + i, weights);
          if (dp)
            total += weights * simd::load<V>(dp + i);
        }
        means[row] = simd::sumOfLanes(total);
      });
      forEachRow([&](int64_t row, float *p, float *dp, int64_t length) DTF_INLINE {
        length = attributes.quiet && !(sums[row] > 0) ? 0 : length;
        for (int64_t i = 0; dp && i < length; i += lanes)
          simd::store(dp + i, simd::load<V>(p + i) * (simd::load<V>(dp + i) - means[row]) * scale);
        if (length < seen) {
          std::fill(p + length, p + seen, 0.0F);
          if (dp)
            std::fill(dp + length, dp + seen, 0.0F);
        }
      });
    }
  }

  const Call &call;
  const Gemm &gemm;
  const instr::AttentionGradient &attributes;
  const Heads query, key, value, given;
  std::optional<Heads> bias;
  Results results;
  /// The heads of a group.
  const int64_t sharing, queries, keys, pitch;
  /// The queries of a block.
  const int64_t height, blocksPerGroup;
};

class AttentionGradientKernel : public Kernel {
public:
  AttentionGradientKernel(InstructionSet set, instr::AttentionGradient attributes)
      : gemm(ElementType::F32, set), attributes(std::move(attributes)) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  bool isArithmetic() const override { return true; }

  int64_t cost(const Call &call) const override {
    auto keys = static_cast<double>(call.input(2).shape()[attributes.valueAxes[2]]);
    return costOfProducts(6 * static_cast<double>(call.input(3).size()) * keys) +
           (4 * call.input(2).size());
  }

private:
  Status run(const Call &call) const {
    DTF_ASSIGN(std::vector<Shape> shapes, resultShapesOf(call, attributes));
    for (size_t i = 0; i < shapes.size(); ++i)
      DTF_TRY(call.allocateOutput(i, shapes[i]));
    if (call.input(3).size() > 0 && call.input(2).size() > 0)
      return GradientPass(call, gemm, attributes).run(cost(call));
    for (size_t i = 0; i < attributes.of.size(); ++i)
      std::ranges::fill(call.output(i).values<float>(), 0.0F);
    return {};
  }

  const Gemm gemm;
  const instr::AttentionGradient attributes;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::AttentionGradient &attributes) {
  return KernelPointer(
      std::make_shared<AttentionGradientKernel>(setup.target.instructionSet, attributes));
}

} // namespace dtf
