// Attention in blocks of queries. A block's scores against all keys stay in the cache, from the
// first product through the softmax to the second, so the memory grows only with the number of
// keys.

#include "Scores.h"

#include "dtf/Runtime/Step.h"

#include <numeric>

namespace dtf {
namespace {

using namespace attending;

/// One call. Its work is cut into parts, each of which has one group of keys and values.
class Attending {
public:
  Attending(const Call &call, const Gemm &gemm, const instr::Attention &attributes)
      : gemm(gemm), attributes(attributes), query(call.input(0), attributes.queryAxes),
        key(call.input(1), attributes.keyAxes), value(call.input(2), attributes.valueAxes),
        result(call.output(0), attributes.resultAxes), sharing(query.sizes[1] / key.sizes[1]),
        queries(result.sizes[2]), keys(value.sizes[2]), pitch(pitchOfScores(keys)) {
    if (call.numInputs() > 3)
      bias.emplace(call.input(3), Shape{0, 1, 2, 3});
    // The heads of a group read the same keys, so a few queries of all of them are one block.
    joinsHeads = sharing * queries <= kMostRows;
    int64_t fitting =
        std::clamp(kScoreBytes / (pitch * 4) / kLeastRows * kLeastRows, kLeastRows, kMostRows);
    height = joinsHeads ? queries : divideUp(queries, divideUp(queries, fitting));
    blocksPerGroup = joinsHeads ? 1 : sharing * divideUp(queries, height);
  }

  Status run(const Call &call, int64_t cost) const {
    int64_t threads = threadsFor(call, cost), groups = result.sizes[0] * key.sizes[1];
    if (int64_t spans = std::min(threads / std::gcd(threads, groups), keys / kLeastSpan);
        spans > 1 && joinsHeads && groups < 4 * threads && (queries == 1 || !attributes.causal))
      return runInSpans(call, spans);
    int64_t cuts = threads == 1 ? 1 : std::min(divideUp(4 * threads, groups), blocksPerGroup);
    int64_t parts = groups * cuts, runs = std::min(parts, threads == 1 ? 1 : 8 * threads);
    return forEachPart(call, runs, threads > 1, [&](int64_t run) -> Status {
      Buffer scratch;
      for (int64_t part = parts * run / runs;
           part < parts * (run + 1) / runs && !call.step().hasFailed(); ++part)
        DTF_TRY(runPart(part / cuts / key.sizes[1], part / cuts % key.sizes[1], part % cuts, cuts,
                        scratch));
      return {};
    });
  }

private:
  static constexpr int64_t kLeastRows = 12, kMostRows = 96;
  /// What the scores of a block should stay within: a part of the second cache.
  static constexpr int64_t kScoreBytes = 256 << 10;

  static constexpr int64_t kLeastSpan = 128;
  /// A head with so few keys is soon done, and waiting for its operands would be much of that time.
  static constexpr int64_t kFewKeys = 256, kFewRows = 16;

  /// Of a row's scores against some of the keys: the largest, and the sum of the weights beside it.
  struct Mass {
    float largest, sum;
  };

  /// Some queries of some heads.
  struct Block {
    int64_t batch;
    Range heads, positions;

    int64_t rows() const { return heads.size() * positions.size(); }
    AccessPattern rowsIn(const Heads &tensor) const {
      return {{1, heads.size(), positions.size()}, {0, tensor.strides[1], tensor.strides[2]}};
    }
    float *startIn(const Heads &tensor) const {
      return tensor.at(batch, heads.begin, positions.begin);
    }
  };

  /// A decoder's token has too few groups to keep the threads busy. So each takes a span of the
  /// keys, and their results are then mixed by their masses.
  Status runInSpans(const Call &call, int64_t spans) const {
    int64_t groups = result.sizes[0] * key.sizes[1], size = call.output(0).size(),
            depth = value.sizes[3];
    DTF_ASSIGN(Tensor partial, Tensor::allocate(ElementType::F32, {spans, size}));
    std::vector<Mass> all(spans * size / depth);
    DTF_TRY(forEachPart(call, spans * groups, true, [&](int64_t part) {
      int64_t span = part / groups, first = keys * span / spans;
      Attending own = *this;
      own.keys = (keys * (span + 1) / spans) - first;
      own.key.data = key.at(0, 0, first);
      own.value.data = value.at(0, 0, first);
      if (own.bias)
        own.bias->data += first * own.bias->strides[3];
      own.result.data = partial.values<float>().data() + (span * size);
      own.masses = &all[span * size / depth];
      Buffer scratch;
      return own.runPart(part % groups / key.sizes[1], part % key.sizes[1], 0, 1, scratch);
    }));
    for (int64_t row = 0, rows = size / depth; row < rows; ++row) {
      float largest = -FLT_MAX, total = 0, *mixed = result.data + (row * depth);
      for (int64_t span = 0; span < spans; ++span)
        largest = std::max(largest, all[(span * rows) + row].largest);
      std::fill_n(mixed, depth, 0.0F);
      for (int64_t span = 0; span < spans; ++span) {
        float share = std::exp(all[(span * rows) + row].largest - largest);
        total += share * all[(span * rows) + row].sum;
        const float *own = partial.values<float>().data() + (span * size) + (row * depth);
        for (int64_t i = 0; i < depth; ++i)
          mixed[i] += share * own[i];
      }
      for (int64_t i = 0; i < depth; ++i)
        mixed[i] = attributes.quiet && !(total > 0) ? 0 : mixed[i] / total;
    }
    return {};
  }

  /// Takes every `cuts`th block, since with a causal mask the later ones have more to do.
  /// `scratch` is empty, or that of an earlier part.
  Status runPart(int64_t batch, int64_t group, int64_t first, int64_t cuts, Buffer &scratch) const {
    Product scoring{.aDepth = AccessPattern::line(query.sizes[3], 1),
                    .b = bytesOf(key.at(batch, group)),
                    .bDepth = AccessPattern::line(key.sizes[3], 1),
                    .columns = keys,
                    .bColumnStride = key.strides[2]};
    Product mixing{.aDepth = AccessPattern::line(keys, 1),
                   .b = bytesOf(value.at(batch, group)),
                   .bDepth = AccessPattern::line(keys, value.strides[2]),
                   .columns = value.sizes[3],
                   .bColumnStride = 1};
    int64_t mostRows = joinsHeads ? sharing * queries : height;
    bool packs = blocksPerGroup > cuts || (mostRows > kFewRows && keys <= kFewKeys);
    size_t keyBytes = packs ? gemm.packedBytes(scoring) : 0;
    size_t scoreBytes = mostRows * pitch * sizeof(float);
    if (!scratch)
      scratch = Buffer::allocate(scoreBytes + keyBytes + (packs ? gemm.packedBytes(mixing) : 0));
    if (!scratch)
      return Status(StatusCode::ResourceExhausted, "out of memory");
    if (packs) {
      std::byte *panels = scratch.data() + scoreBytes;
      gemm.pack(scoring, panels);
      gemm.pack(mixing, panels + keyBytes);
      scoring.packedB = panels;
      mixing.packedB = panels + keyBytes;
    }
    mixing.a = scoring.c = scratch.data();
    for (int64_t number = first; number < blocksPerGroup; number += cuts) {
      int64_t head = (group * sharing) + (number % sharing), position = number / sharing * height;
      DTF_TRY(runBlock({batch,
                        {head, head + (joinsHeads ? sharing : 1)},
                        {position, std::min(position + height, queries)}},
                       scoring, mixing));
    }
    return {};
  }

  int64_t keysSeenBy(int64_t position) const {
    return attributes.causal ? std::max<int64_t>(position + 1 + keys - queries, 0) : keys;
  }

  /// Fetches one row's share of what the same block of the next group reads, and where the row's
  /// own result goes.
  DTF_INLINE void fetchNextGroup(const Block &block, int64_t row) const {
    constexpr int64_t perLine = 16;
    auto fetch = [](const Heads &tensor, int64_t batch, int64_t head, int64_t position) DTF_INLINE {
      const float *first = tensor.at(batch, head, position);
      for (int64_t i = 0; i < tensor.sizes[3]; i += perLine)
        __builtin_prefetch(first + i, 0, 2);
    };
    int64_t head = block.heads.begin, position = block.positions.begin + row;
    if (position >= block.positions.end)
      return;
    float *own = result.at(block.batch, head, position);
    for (int64_t i = 0; i < result.sizes[3]; i += perLine)
      __builtin_prefetch(own + i, 1);
    bool wraps = head + sharing >= result.sizes[1];
    int64_t batch = block.batch + wraps, next = wraps ? head % sharing : head + sharing;
    if (batch == result.sizes[0])
      return;
    fetch(query, batch, next, position);
    if (position < keys) {
      fetch(key, batch, next / sharing, position);
      fetch(value, batch, next / sharing, position);
    }
  }

  Status runBlock(const Block &block, Product scoring, Product mixing) const {
    int64_t seen = keysSeenBy(block.positions.end - 1);
    scoring.a = bytesOf(block.startIn(query));
    scoring.aRows = block.rowsIn(query);
    scoring.cRows = mixing.aRows = AccessPattern::line(block.rows(), pitch);
    mixing.c = bytesOf(block.startIn(result));
    mixing.cRows = block.rowsIn(result);
    DTF_TRY(multiplyFirst(gemm, scoring, seen, query.sizes[3]));

    std::array<float, kMostRows> largest, sums;
    std::array<int64_t, kMostRows> offsets{}, lengths;
    auto listed = std::span(offsets).first(block.rows());
    if (bias)
      block.rowsIn(*bias).list(0, listed);
    for (int64_t row = 0; row < block.rows();)
      for (int64_t position = block.positions.begin; position < block.positions.end; ++position)
        lengths[row++] = keysSeenBy(position);
    const float *biases = bias ? block.startIn(*bias) : nullptr;
    auto scoresOf = [&](int64_t row) {
      return reinterpret_cast<float *>(scoring.c) + (row * pitch);
    };
    // Each pass ends in a long chain of dependent steps, which those of other rows overlap.
    int64_t together = std::max<int64_t>(kFirstCacheScores / pitch, 1);
    bool fetches = block.rows() > kFewRows && keys <= kFewKeys;
    simd::run(gemm.set, [&]<int bytes>() DTF_INLINE {
      for (int64_t first = 0; first < block.rows(); first += together) {
        int64_t end = std::min(first + together, block.rows());
        for (int64_t row = first; row < end; ++row)
          largest[row] =
              adjustScores<bytes>(scoresOf(row), lengths[row], static_cast<float>(attributes.scale),
                                  biases + offsets[row], bias ? bias->strides[3] : 0);
        for (int64_t row = first; row < end; ++row) {
          if (fetches)
            fetchNextGroup(block, row);
          sums[row] = exponentiate<bytes>(scoresOf(row), lengths[row], largest[row]);
        }
      }
    });
    for (int64_t row = 0; row < block.rows(); ++row) {
      if (attributes.quiet && !masses && !(sums[row] > 0))
        std::tie(lengths[row], sums[row]) = std::pair(0, 1);
      std::fill(scoresOf(row) + lengths[row], scoresOf(row) + seen, 0.0F);
    }
    mixing.cRows.list(0, listed);
    DTF_TRY(multiplyFirst(gemm, mixing, mixing.columns, seen));
    if (masses) {
      int64_t start = block.startIn(result) - result.data;
      for (int64_t row = 0; row < block.rows(); ++row)
        masses[(start + offsets[row]) / mixing.columns] = {largest[row], sums[row]};
      return {};
    }
    simd::run(gemm.set, [&]<int bytes>() DTF_INLINE {
      for (int64_t row = 0; row < block.rows(); ++row) {
        float *mixed = reinterpret_cast<float *>(mixing.c) + offsets[row], share = 1 / sums[row];
        simd::forEachVector<float, bytes>(0, mixing.columns, [&]<typename V>(int64_t i) DTF_INLINE {
          simd::store(mixed + i, simd::load<V>(mixed + i) * share);
        });
      }
    });
    return {};
  }

  const Gemm &gemm;
  const instr::Attention &attributes;
  Heads query, key, value, result;
  /// For a span of the keys: one for each row of the result, which is left undivided.
  Mass *masses = nullptr;
  std::optional<Heads> bias;
  /// The heads of a group.
  int64_t sharing, queries, keys;
  const int64_t pitch;
  bool joinsHeads;
  /// The queries of a block.
  int64_t height, blocksPerGroup;
};

class AttentionKernel : public Kernel {
public:
  AttentionKernel(InstructionSet set, instr::Attention attributes)
      : gemm(ElementType::F32, set), attributes(std::move(attributes)) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  bool isArithmetic() const override { return true; }

  /// Each key and value has to be read, however few the queries are.
  int64_t cost(const Call &call) const override {
    const Tensor &query = call.input(0), &value = call.input(2);
    auto keys = static_cast<double>(value.shape()[attributes.valueAxes[2]]);
    return costOfProducts(3 * static_cast<double>(query.size()) * keys) + (2 * value.size());
  }

private:
  Status run(const Call &call) const {
    DTF_ASSIGN(Shape shape, resultShapeOf(call, attributes));
    DTF_TRY(call.allocateOutput(0, shape));
    if (call.output(0).size() > 0 && call.input(2).size() > 0)
      return Attending(call, gemm, attributes).run(call, cost(call));
    std::ranges::fill(call.output(0).values<float>(), 0.0F);
    return {};
  }

  const Gemm gemm;
  const instr::Attention attributes;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Attention &attributes) {
  return KernelPointer(std::make_shared<AttentionKernel>(setup.target.instructionSet, attributes));
}

} // namespace dtf
