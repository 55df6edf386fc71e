// Stages that hold elements: to shuffle them, to have them early, or to use them again.

#include "../Kernels/Random/Philox.h"
#include "Stage.h"

#include <random>

namespace dtf {
namespace data {
namespace {

/// TensorFlow's buffer size for "all elements".
constexpr int64_t kWholeDataset = -2;
/// One element is made while the step uses another, and a third evens out the times.
constexpr int64_t kUsualPrefetch = 2;

/// The words of a Philox stream, one at a time.
class RandomWords {
public:
  RandomWords(uint64_t seed = 0, uint64_t seed2 = 0) : philox{seed, seed2} {}

  uint32_t draw() {
    if (!isFilled || numDrawn % words.size() == 0)
      philox.generate(InstructionSet::Portable, numDrawn / words.size() * Philox::kBatch,
                      Philox::kBatch, words.data());
    isFilled = true;
    return words[numDrawn++ % words.size()];
  }

  void rewind() { numDrawn = 0; }
  void transfer(Archive &archive) { archive(philox.key, philox.stream, numDrawn); }

private:
  Philox philox;
  uint64_t numDrawn = 0;
  std::array<uint32_t, 4 * Philox::kBatch> words{};
  bool isFilled = false;
};

enum class Reshuffling : uint8_t { Anew, Never, OneStream };

class ShuffleCursor : public Cursor {
public:
  ShuffleCursor(const DatasetPointer &input, uint64_t capacity, Philox seeds, Reshuffling how)
      : Cursor(input), capacity(capacity), how(how), seeds(seeds.key, seeds.stream),
        chance(seeds.key, seeds.stream) {}

  Poll next(Context &context, Element &element) override {
    if (how == Reshuffling::Anew && !std::exchange(isSeeded, true)) {
      uint32_t seed = seeds.draw();
      chance = RandomWords(seed, seeds.draw());
    }
    while (buffer.size() < capacity) {
      Poll poll = input().pull(context, element);
      if (poll == Poll::Ended)
        break;
      if (poll != Poll::Ready)
        return poll;
      buffer.push_back(std::move(element));
    }
    if (buffer.empty())
      return Poll::Ended;
    std::swap(buffer.front(), buffer[chance.draw() % buffer.size()]);
    element = std::move(buffer.front());
    buffer.pop_front();
    return Poll::Ready;
  }

  void restart(Context &context, bool isNextEpoch) override {
    buffer.clear();
    isSeeded = false;
    if (how != Reshuffling::OneStream || !isNextEpoch)
      chance.rewind();
    input().restart(context);
  }

  void transfer(Archive &archive) override { archive(seeds, chance, isSeeded, buffer); }

private:
  const uint64_t capacity;
  const Reshuffling how;
  /// The first gives two seeds for the second in each pass.
  RandomWords seeds, chance;
  bool isSeeded = false;
  Buffered<Element> buffer;
};

class PrefetchCursor : public Cursor {
public:
  PrefetchCursor(const DatasetPointer &input, uint64_t capacity)
      : Cursor(input), capacity(capacity) {}

  Poll next(Context &context, Element &element) override {
    context.worksAhead = isUsed = true;
    if (buffer.empty())
      return input().pull(context, element);
    Poll poll = buffer.front().moveTo(context, element);
    buffer.pop_front();
    return poll;
  }

  void advance(Context &context) override {
    for (Outcome outcome;
         isUsed && buffer.size() < capacity && input().pull(context, outcome) == Poll::Ready;)
      buffer.push_back(std::exchange(outcome, {}));
    Cursor::advance(context);
  }

  void transfer(Archive &archive) override { archive(buffer); }

private:
  void clear() override {
    buffer.clear();
    isUsed = false;
  }

  const uint64_t capacity;
  Buffered<Outcome> buffer;
  /// It starts with the first element that is asked for in a pass.
  bool isUsed = false;
};

class CacheCursor : public Cursor {
public:
  using Cursor::Cursor;

  Poll next(Context &context, Element &element) override {
    if (isComplete) {
      if (index >= kept.size())
        return Poll::Ended;
      element = kept[index++];
      return Poll::Ready;
    }
    Poll poll = input().pull(context, element);
    if (poll == Poll::Ready)
      kept.push_back(element);
    isComplete = poll == Poll::Ended;
    return poll;
  }

  void restart(Context &context, bool) override {
    index = 0;
    if (isComplete)
      return;
    kept.clear();
    input().restart(context);
  }

  void transfer(Archive &archive) override { archive(kept, index, isComplete); }

private:
  Buffered<Element> kept;
  size_t index = 0;
  bool isComplete = false;
};

Result<Opener> describeShuffle(Reshuffling how, const StageInputs &inputs) {
  int64_t capacity = inputs.settings[0] == kWholeDataset ? INT64_MAX : inputs.settings[0];
  DTF_TRY(checkSetting("the buffer's size", capacity, 1));
  Philox seeds{static_cast<uint64_t>(inputs.settings[1]),
               static_cast<uint64_t>(inputs.settings[2])};
  if (seeds.key == 0 && seeds.stream == 0) {
    std::random_device entropy;
    std::uniform_int_distribution<uint64_t> any;
    seeds = {any(entropy), any(entropy)};
  }
  return openerOf<ShuffleCursor>(inputs.dataset(), capacity, seeds, how);
}

Result<Opener> describePrefetch(const StageInputs &inputs) {
  int64_t count = inputs.settings[0] == kAutomatic ? kUsualPrefetch : inputs.settings[0];
  DTF_TRY(checkSetting("the buffer's size", count, 0));
  return openerOfPrefetch(inputs.dataset(), count);
}

Result<Opener> describeCache(const StageInputs &inputs) {
  return openerOf<CacheCursor>(inputs.dataset());
}

} // namespace

Opener openerOfPrefetch(const DatasetPointer &input, int64_t count) {
  return openerOf<PrefetchCursor>(input, count);
}

} // namespace data

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataShuffle &attributes) {
  using enum data::Reshuffling;
  data::Reshuffling how = attributes.fixed ? Never : attributes.continues ? OneStream : Anew;
  return data::StageMaker(setup, attributes, std::bind_front(data::describeShuffle, how))
      .intoKernel(setup, 1, 3);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::DataPrefetch &attributes) {
  return data::StageMaker(setup, attributes, data::describePrefetch).intoKernel(setup, 1, 1);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataCache &attributes) {
  return data::StageMaker(setup, attributes, data::describeCache).intoKernel(setup, 1);
}

} // namespace dtf
