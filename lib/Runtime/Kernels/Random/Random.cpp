// Random tensors. With a seed, they are the ones that TensorFlow draws.

#include "../Kernels.h"
#include "Normals.h"
#include "RandomStream.h"

#include "dtf/Runtime/Step.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>

namespace dtf {
RandomStream::RandomStream(const std::string &, uint64_t seed, uint64_t seed2)
    : philox{seed, seed2} {
  if (seed == 0 && seed2 == 0) {
    std::random_device entropy;
    std::uniform_int_distribution<uint64_t> any;
    philox = {any(entropy), any(entropy)};
  }
}

Result<std::shared_ptr<RandomStream>> RandomStream::open(const KernelSetup &setup,
                                                         const std::string &stream, int64_t seed,
                                                         int64_t seed2) {
  std::string name = strCat("random ", stream.empty() ? setup.node : stream, " ", seed, " ", seed2);
  return setup.target.clientResources.open<RandomStream>(name, seed, seed2);
}

uint64_t RandomStream::reserveBlocks(const Call &call, uint64_t blocks) {
  std::optional<uint64_t> number = call.step().context().number;
  std::scoped_lock lock(mutex);
  if (!number)
    return std::exchange(nextBlock, nextBlock + blocks);
  if (std::exchange(lastStep, call.step().identity()) == call.step().identity())
    return std::exchange(nextInStep, nextInStep + blocks);
  // A numbered step depends on no earlier one. Its first call draws where it would have after that
  // many equal calls, and any further ones in a range that the number picks from the upper half.
  constexpr uint64_t goldenRatio = 0x9e3779b97f4a7c15;
  nextInStep = (*number * goldenRatio) | (uint64_t{1} << 63);
  return *number * blocks;
}

Status RandomStream::checkRange(const Call &call) {
  Shape bounds = call.integers(0, 2);
  if (bounds[0] >= bounds[1])
    return invalidArgument("the range [", bounds[0], ", ", bounds[1], ") is empty");
  return {};
}

namespace {

constexpr uint64_t kBlocksPerElement = RandomStream::kBlocksPerElement;
constexpr size_t kChunkWords = 1024;
static_assert(kChunkWords % kNormalsBatch == 0);

template <typename T>
constexpr int kWordsPer = sizeof(T) == 8 ? 2 : 1;

/// A number in [0, 1): the low bits become the mantissa of one in [1, 2).
template <typename T>
T unitFrom(const uint32_t *words) {
  if constexpr (std::is_same_v<T, double>)
    return std::bit_cast<double>((uint64_t{(words[0] & 0xFFFFF) | 0x3FF00000} << 32) | words[1]) -
           1;
  else if constexpr (std::is_same_v<T, float>)
    return std::bit_cast<float>((words[0] & 0x7FFFFF) | 0x3F800000) - 1;
  else if constexpr (std::is_same_v<T, BFloat16>)
    return T(static_cast<float>(words[0] & 0x7F) / 0x80);
  else
    return T(static_cast<float>(words[0] & 0x3FF) / 0x400);
}

/// Two normal numbers, by the Box-Muller transform.
template <typename T>
auto normalPairFrom(const uint32_t *words) {
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  Real radius = std::sqrt(-2 * std::log(std::max(unitFrom<Real>(words), Real(1e-7))));
  auto angle = static_cast<Real>(2 * std::numbers::pi * unitFrom<Real>(words + kWordsPer<T>));
  return std::array{radius * std::sin(angle), radius * std::cos(angle)};
}

enum class Distribution : uint8_t { Uniform, Normal, TruncatedNormal, UniformInt };

class RandomKernel : public Kernel {
public:
  /// Without a stream, the last input is the key.
  RandomKernel(Distribution distribution, std::shared_ptr<RandomStream> stream, int64_t axis,
               InstructionSet set)
      : distribution(distribution), stream(std::move(stream)), axis(axis), set(set) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  int64_t cost(const Call &call) const override {
    bool isUniform = distribution == Distribution::Uniform;
    bool isVectorized =
        distribution == Distribution::Normal && call.outputType(0).element != ElementType::F64;
    return checkedProduct(shapeOf(call)).value_or(0) * (isUniform ? 2 : isVectorized ? 6 : 32);
  }

private:
  size_t numBounds() const { return distribution == Distribution::UniformInt ? 2 : 0; }
  Shape shapeOf(const Call &call) const { return call.outputShapeFrom(numBounds()); }

  /// The output as runs of the whole draw, which are `stride` elements apart there.
  struct Runs {
    int64_t first = 0, length = 0, stride = 0, wholeSize = 0;
  };

  Result<Runs> runsOf(const Call &call) const {
    const Tensor &output = call.output(0);
    size_t firstOfPart = numBounds() + std::ranges::count(call.outputType(0).dims, kOpenDim);
    if (call.numInputs() < firstOfPart + (stream ? 2 : 3))
      return Runs{0, output.size(), output.size(), output.size()};
    Shape whole = output.shape();
    if (axis < 0 || axis >= std::ssize(whole))
      return invalidArgument("the result has no axis ", axis);
    Shape part = call.integers(firstOfPart, 2);
    int64_t size = std::exchange(whole[axis], part[1]);
    if (!checkedProduct(whole) || part[0] < 0 || part[0] > part[1] - size)
      return invalidArgument("a part of size ", size, " cannot begin at ", part[0], " of ",
                             formatShape(whole));
    int64_t inner = sizeFrom(whole, axis + 1);
    return Runs{part[0] * inner, size * inner, part[1] * inner, product(whole)};
  }

  /// The generator, and the block at which the whole draw begins.
  Result<std::pair<Philox, uint64_t>> startOf(const Call &call, int64_t wholeSize) const {
    if (stream)
      return std::pair(stream->philox, stream->reserve(call, wholeSize));
    const Tensor &key = call.input(call.numInputs() - 1);
    if (key.type() != ElementType::I64 || key.size() != 3)
      return invalidArgument("a key is i64[3], not ", key.tensorType().str());
    std::span<uint64_t> words = key.values<uint64_t>();
    return std::pair(Philox{words[0], words[1]}, words[2]);
  }

  Status run(const Call &call) const {
    DTF_TRY(call.allocateOutput(0, shapeOf(call)));
    const Tensor &output = call.output(0);
    if (distribution == Distribution::UniformInt && output.size() > 0)
      DTF_TRY(RandomStream::checkRange(call));
    DTF_ASSIGN(const Runs runs, runsOf(call));
    DTF_ASSIGN(const auto start, startOf(call, runs.wholeSize));
    visitPlain(output.type(), [&]<typename T>(T) {
      constexpr int64_t perBlock = 4 / kWordsPer<T>;
      int64_t blocks = (output.size() + perBlock - 1) / perBlock;
      call.parallelFor(blocks, cost(call), [&](int64_t begin, int64_t end) {
        end = std::min(end * perBlock, output.size());
        for (int64_t next = begin * perBlock; next < end;) {
          auto [index, offset] = std::div(next, runs.length);
          int64_t count = std::min(runs.length - offset, end - next);
          fillFrom(call, output.values<T>().subspan(next, count), start.first, start.second,
                   runs.first + (index * runs.stride) + offset);
          next += count;
        }
      });
    });
    return {};
  }

  /// Writes the elements from number `element` on, of the draw that begins with `firstBlock`.
  template <typename T>
  void fillFrom(const Call &call, std::span<T> values, Philox philox, uint64_t firstBlock,
                int64_t element) const {
    constexpr int64_t perBlock = 4 / kWordsPer<T>;
    auto fillBlocks = [&](std::span<T> share, int64_t block) {
      if constexpr (std::is_integral_v<T>)
        fillIntegers(call, share, philox, firstBlock + block);
      else if (distribution == Distribution::TruncatedNormal)
        fillTruncated(share, philox, firstBlock + (block * perBlock * kBlocksPerElement / 4));
      else
        fillFloats(share, philox, firstBlock + block);
    };
    int64_t block = element / perBlock;
    if (int64_t skipped = element % perBlock; skipped > 0) {
      std::array<T, perBlock> straddling{};
      fillBlocks(straddling, block++);
      int64_t count = std::min<int64_t>(perBlock - skipped, std::ssize(values));
      std::copy_n(straddling.begin() + skipped, count, values.begin());
      values = values.subspan(count);
    }
    fillBlocks(values, block);
  }

  /// Calls `convert` for each chunk of `values` with the words that belong to it.
  template <typename T, typename Convert>
  void fill(std::span<T> values, Philox philox, uint64_t block, Convert convert) const {
    constexpr size_t blocks = kChunkWords / 4;
    std::array<uint32_t, kChunkWords> words;
    for (; !values.empty(); block += blocks) {
      size_t count = std::min(values.size(), words.size() / kWordsPer<T>);
      philox.generate(set, block, ((count * kWordsPer<T>)+3) / 4, words.data());
      convert(values.first(count), words.data());
      values = values.subspan(count);
    }
  }

  template <typename T>
  void fillIntegers(const Call &call, std::span<T> values, Philox philox, uint64_t block) const {
    uint64_t least = call.input(0).integerAt(0);
    uint64_t range = call.input(1).integerAt(0) - least;
    fill(values, philox, block, [&](std::span<T> chunk, const uint32_t *words) {
      for (T &value : chunk) {
        uint64_t bits = *words++;
        if constexpr (kWordsPer<T> == 2)
          bits |= uint64_t{*words++} << 32;
        value = static_cast<T>(least + (bits % range));
      }
    });
  }

  template <typename T>
  void fillFloats(std::span<T> values, Philox philox, uint64_t block) const {
    fill(values, philox, block, [&](std::span<T> chunk, const uint32_t *words) {
      if (distribution == Distribution::Uniform) {
        for (size_t i = 0; i < chunk.size(); ++i)
          chunk[i] = unitFrom<T>(words + (i * kWordsPer<T>));
        return;
      }
      if constexpr (!std::is_same_v<T, double>) {
        std::array<float, kChunkWords> normals;
        toNormals(set, words, chunk.size(), normals.data());
        std::transform(normals.begin(), normals.begin() + chunk.size(), chunk.begin(),
                       [](float normal) { return T(normal); });
        return;
      }
      for (size_t i = 0; i < chunk.size(); i += 2) {
        auto pair = normalPairFrom<T>(words + (i * kWordsPer<T>));
        chunk[i] = T(pair[0]);
        if (i + 1 < chunk.size())
          chunk[i + 1] = T(pair[1]);
      }
    });
  }

  /// Each block's worth of elements draws from a range of its own, rejecting what lies beyond two
  /// standard deviations.
  template <typename T>
  void fillTruncated(std::span<T> values, Philox philox, uint64_t block) const {
    constexpr size_t group = 4 / kWordsPer<T>;
    std::array<uint32_t, Philox::kBatch * 4> words;
    for (size_t next = 0; next < values.size(); block += group * kBlocksPerElement / 4) {
      size_t end = std::min(next + group, values.size());
      for (size_t used = 0; next < end; used += 2 * kWordsPer<T>) {
        if (used % words.size() == 0)
          philox.generate(set, block + (used / 4), Philox::kBatch, words.data());
        for (auto value : normalPairFrom<T>(&words[used % words.size()]))
          if (std::abs(value) < 2 && next < end)
            values[next++] = T(value);
      }
    }
  }

  Distribution distribution;
  std::shared_ptr<RandomStream> stream;
  int64_t axis;
  InstructionSet set;
};

Result<KernelPointer> create(const KernelSetup &setup, Distribution distribution,
                             const auto &attributes) {
  std::shared_ptr<RandomStream> stream;
  if (!attributes.isKeyed) {
    DTF_ASSIGN(stream,
               RandomStream::open(setup, attributes.stream, attributes.seed, attributes.seed2));
  }
  return KernelPointer(std::make_shared<RandomKernel>(distribution, stream, attributes.axis,
                                                      setup.target.instructionSet));
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::RandomUniform &attributes) {
  return create(setup, Distribution::Uniform, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::RandomNormal &attributes) {
  return create(setup, Distribution::Normal, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::RandomTruncatedNormal &attributes) {
  return create(setup, Distribution::TruncatedNormal, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::RandomInt &attributes) {
  return create(setup, Distribution::UniformInt, attributes);
}

} // namespace dtf
