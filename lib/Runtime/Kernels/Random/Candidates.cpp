// The classes that a sampled loss sets against the true ones. With a seed, they are TensorFlow's.

#include "../Kernels.h"
#include "RandomStream.h"
#include "SerialDraws.h"

#include <absl/container/flat_hash_set.h>

#include <cmath>
#include <numeric>

namespace dtf {
namespace {

template <typename T>
using CountedVector = std::vector<T, CountingAllocator<T>>;

/// The chances of the classes below a range. It belongs to a client, as the op's stream does.
class ClassDistribution : public Resource {
public:
  ClassDistribution(const std::string &, int64_t range) : range(range) {}

  /// Runs before each draw, and returns how many classes can come up.
  virtual Result<int64_t> prepare(const Call &) { return range; }
  virtual int64_t draw(SerialDraws &draws) const = 0;
  virtual float chanceOf(int64_t label) const = 0;
  virtual void observe(std::span<const int64_t> labels) {}

  std::mutex mutex;

protected:
  const int64_t range;
};

class UniformClasses : public ClassDistribution {
public:
  using ClassDistribution::ClassDistribution;

  int64_t draw(SerialDraws &draws) const override { return draws.below<uint64_t>(range); }
  float chanceOf(int64_t) const override { return static_cast<float>(1.0 / range); }
};

/// Zipf's law, for classes that are sorted by falling frequency.
class LogUniformClasses : public ClassDistribution {
public:
  using ClassDistribution::ClassDistribution;

  int64_t draw(SerialDraws &draws) const override {
    return (static_cast<uint64_t>(std::exp(draws.unitDouble() * logRange)) - 1) % range;
  }
  float chanceOf(int64_t label) const override {
    return static_cast<float>(std::log((label + 2.0) / (label + 1.0)) / logRange);
  }

private:
  double logRange = std::log1p(range);
};

/// Walker's alias method: a uniform class keeps the draw with its own chance, or passes it on.
class FixedClasses : public ClassDistribution {
public:
  using ClassDistribution::ClassDistribution;

  Result<int64_t> prepare(const Call &call) override {
    const Tensor &given = call.input(1);
    if (given.size() != range)
      return invalidArgument("the range is ", range, ", but there are ", given.size(), " weights");
    if (numPossible > 0 && (given.data() == weights.data() || given.bytes() == weights.bytes()))
      return numPossible;
    for (const float &weight : given.values<float>())
      if (!std::isfinite(weight) || weight < 0)
        return invalidArgument("class ", &weight - given.values<float>().data(),
                               " cannot have the weight ", weight);
    numPossible = 0;
    // A buffer that is shared stays as it is, so its address tells that the weights are the same.
    // An arena's memory, or what a caller has lent, cannot be kept.
    bool isOwned = given.buffer() && given.buffer().size() >= given.byteSize();
    DTF_ASSIGN(weights, isOwned ? given : copyOf(given));
    pairClasses();
    numPossible = range - std::ranges::count(weights.values<float>(), 0.0F);
    return numPossible;
  }

  int64_t draw(SerialDraws &draws) const override {
    float coin = draws.unitFloat();
    uint32_t label = draws.below<uint32_t>(range);
    return coin < entries[label].keeps ? label : entries[label].alias;
  }
  float chanceOf(int64_t label) const override { return weights.values<float>()[label] / total; }

private:
  struct Entry {
    float keeps;
    uint32_t alias;
  };

  /// The order of the pairs, and the precision of each step, decide which classes a seed draws.
  void pairClasses() {
    std::span<float> own = weights.values<float>();
    total = std::accumulate(own.begin(), own.end(), 0.0F);
    double exactTotal = std::accumulate(own.begin(), own.end(), 0.0);
    CountedVector<double> shares(range);
    CountedVector<uint32_t> light, heavy;
    entries.resize(range);
    for (uint32_t label = 0; label < range; ++label) {
      shares[label] = own[label] * static_cast<float>(range) / exactTotal;
      (shares[label] < 1 ? light : heavy).push_back(label);
      entries[label] = {1, label};
    }
    while (!light.empty() && !heavy.empty()) {
      uint32_t taker = light.back(), giver = heavy.back();
      entries[taker] = {static_cast<float>(shares[taker]), giver};
      shares[giver] -= 1 - shares[taker];
      light.pop_back();
      if (shares[giver] < 1) {
        heavy.pop_back();
        light.push_back(giver);
      }
    }
  }

  Tensor weights;
  float total = 0;
  int64_t numPossible = 0;
  CountedVector<Entry> entries;
};

/// A class weighs 1 more than the times that it has been seen. The weights are a Fenwick tree: node
/// `i` holds the sum of the classes before `i`, as many of them as its lowest bit says.
class LearnedClasses : public ClassDistribution {
public:
  using ClassDistribution::ClassDistribution;

  Result<int64_t> prepare(const Call &) override {
    if (!sums.empty())
      return range;
    DTF_TRY(checkMemoryFor(range * sizeof(int32_t)));
    sums.resize(range + 1);
    for (int64_t node = 1; node <= range; ++node)
      sums[node] = static_cast<int32_t>(node & -node);
    return range;
  }

  int64_t draw(SerialDraws &draws) const override {
    int64_t rest = draws.below<uint32_t>(total), label = 0;
    for (int64_t step = std::bit_floor<uint64_t>(range); step > 0; step /= 2) {
      if (label + step <= range && sums[label + step] <= rest) {
        label += step;
        rest -= sums[label];
      }
    }
    return label;
  }

  float chanceOf(int64_t label) const override {
    return static_cast<float>(weightBefore(label + 1) - weightBefore(label)) /
           static_cast<float>(total);
  }

  /// It stops learning before the total overflows.
  void observe(std::span<const int64_t> labels) override {
    for (int64_t label : labels.first(std::min<size_t>(labels.size(), INT32_MAX - total))) {
      for (int64_t node = label + 1; node <= range; node += node & -node)
        ++sums[node];
      ++total;
    }
  }

private:
  int64_t weightBefore(int64_t label) const {
    int64_t weight = 0;
    for (int64_t node = label; node > 0; node &= node - 1)
      weight += sums[node];
    return weight;
  }

  CountedVector<int32_t> sums;
  int64_t total = range;
};

/// Returns how many draws that took.
Result<int64_t> drawUnique(const ClassDistribution &classes, SerialDraws &draws,
                           std::span<int64_t> candidates) {
  // Enough for any of the closed forms. Only weights that are all but 0 take longer.
  const int64_t patience = (int64_t{1} << 26) + (4096 * std::ssize(candidates));
  absl::flat_hash_set<int64_t, absl::Hash<int64_t>, std::equal_to<>, CountingAllocator<int64_t>>
      seen(candidates.size());
  int64_t tries = 0;
  while (seen.size() < candidates.size()) {
    if (++tries > patience)
      return invalidArgument(patience, " draws gave only ", seen.size(), " of ", candidates.size(),
                             " unique classes, since the others are too unlikely");
    if (int64_t label = classes.draw(draws); seen.insert(label).second)
      candidates[seen.size() - 1] = label;
  }
  return tries;
}

Status sample(const Call &call, const instr::SampleCandidates &how, RandomStream &stream,
              ClassDistribution &classes) {
  DTF_TRY(checkIndices(call.input(0), how.range).within("among the true classes"));
  DTF_TRY(call.allocateOutput(0, {how.count}));
  DTF_TRY(call.allocateOutput(1, call.input(0).shape()));
  DTF_TRY(call.allocateOutput(2, {how.count}));
  std::span<int64_t> labels = call.input(0).values<int64_t>();
  std::span<int64_t> candidates = call.output(0).values<int64_t>();

  std::scoped_lock lock(classes.mutex);
  DTF_ASSIGN(int64_t numPossible, classes.prepare(call));
  if (numPossible < (how.unique ? how.count : 1))
    return invalidArgument("cannot draw ", how.count, how.unique ? " unique" : "",
                           " classes, since only ", numPossible, " have a weight");
  constexpr uint64_t blocksPerCandidate = 512;
  SerialDraws draws(stream.philox, call.instructionSet(),
                    stream.reserveBlocks(call, how.count * blocksPerCandidate));
  int64_t tries = how.count;
  if (how.unique) {
    DTF_ASSIGN(tries, drawUnique(classes, draws, candidates));
  } else {
    std::ranges::generate(candidates, [&] { return classes.draw(draws); });
  }

  // After repeats, it is the chance of coming up at least once in that many draws.
  auto expectedCount = [&](int64_t label) {
    float chance = classes.chanceOf(label);
    return tries == how.count ? chance * static_cast<float>(tries)
                              : -std::expm1(static_cast<float>(tries) * std::log1p(-chance));
  };
  std::ranges::transform(labels, call.output(1).values<float>().begin(), expectedCount);
  std::ranges::transform(candidates, call.output(2).values<float>().begin(), expectedCount);
  classes.observe(labels);
  return {};
}

template <typename Classes>
Result<KernelPointer> createSampler(const KernelSetup &setup, const instr::SampleCandidates &how) {
  DTF_ASSIGN(std::shared_ptr<RandomStream> stream,
             RandomStream::open(setup, how.stream, how.seed, how.seed2));
  std::string name = strCat("classes ", how.stream.empty() ? setup.node : how.stream, " ",
                            static_cast<int>(how.sampler), " ", how.range);
  DTF_ASSIGN(std::shared_ptr<Classes> classes,
             setup.target.clientResources.open<Classes>(name, how.range));
  return makeKernel(Effort::PerElement, [how, stream, classes](const Call &call) {
    return sample(call, how, *stream, *classes);
  });
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::SampleCandidates &attributes) {
  using enum instr::Sampler;
  if (attributes.range < 1)
    return invalidArgument("there are no classes below ", attributes.range);
  return attributes.sampler == Uniform      ? createSampler<UniformClasses>(setup, attributes)
         : attributes.sampler == LogUniform ? createSampler<LogUniformClasses>(setup, attributes)
         : attributes.sampler == Fixed      ? createSampler<FixedClasses>(setup, attributes)
                                            : createSampler<LearnedClasses>(setup, attributes);
}

} // namespace dtf
