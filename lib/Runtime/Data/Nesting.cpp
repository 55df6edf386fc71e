// Stages whose functions make datasets.

#include "Stage.h"

#include "dtf/Support/ControlGroups.h"

#include <map>

namespace dtf {
namespace data {
namespace {

/// The elements of the dataset that a function makes. To restore it, the function is called again.
class NestedStream {
public:
  /// It works `ahead` on so many elements.
  Poll pull(Context &context, const Function &function, const Element &arguments, Element &element,
            int64_t ahead = 0) {
    if (hasFailed)
      return Poll::Ended;
    if (!stream) {
      Poll poll = call.poll(context, function, arguments, element);
      if (Status status = poll == Poll::Ready ? open(element, ahead) : Status(); !status.ok())
        poll = context.fail(status);
      hasFailed = poll == Poll::Failed;
      if (poll != Poll::Ready)
        return poll;
    }
    return stream->pull(context, element);
  }

  void advance(Context &context) {
    if (stream)
      stream->advance(context);
  }

  /// Lets a generator finish before it is dropped.
  void close(Context &context) {
    if (stream)
      stream->restart(context);
  }

  void transfer(Archive &archive) {
    if (!stream)
      return archive(hasFailed, saved);
    Archive inner;
    inner(*stream);
    std::optional<Position> position = std::move(inner.items);
    archive(hasFailed, position);
  }

private:
  Status open(const Element &made, int64_t ahead) {
    if (made.size() != 1 || made[0].type() != ElementType::Resource)
      return Status(StatusCode::DataLoss, "the program is damaged");
    DatasetPointer dataset = datasetBehind(made[0]);
    if (ahead > 0)
      dataset = std::make_shared<Dataset>(Dataset{dataset->info, openerOfPrefetch(dataset, ahead)});
    Stream opened(dataset);
    if (saved) {
      Archive archive(*std::exchange(saved, std::nullopt));
      archive(opened);
      DTF_TRY(archive.status());
    }
    stream = std::move(opened);
    return {};
  }

  Invocation call;
  std::optional<Stream> stream;
  /// For the stream, once it is there.
  std::optional<Position> saved;
  bool hasFailed = false;
};

class DeferredCursor : public Cursor {
public:
  explicit DeferredCursor(Function function) : function(std::move(function)) {}

  Poll next(Context &context, Element &element) override {
    return nested.pull(context, function, {}, element);
  }
  void advance(Context &context) override { nested.advance(context); }
  void transfer(Archive &archive) override { archive(nested); }

private:
  void clear() override { nested = {}; }

  const Function function;
  NestedStream nested;
};

/// One of the datasets that an interleave has open.
struct Slot {
  void transfer(Archive &archive) { archive(arguments, nested); }

  Element arguments;
  NestedStream nested;
};

class InterleaveCursor : public Cursor {
public:
  InterleaveCursor(const DatasetPointer &input, Function function, uint64_t cycle, int64_t block,
                   bool isParallel)
      : Cursor(input), function(std::move(function)), cycle(cycle), block(block),
        ahead(isParallel ? block : 0) {}

  Poll next(Context &context, Element &element) override {
    while (true) {
      // The slots come as they are needed, so a long cycle takes no room of its own.
      if (turn >= slots.size()) {
        turn = slots.size();
        slots.emplace_back();
      }
      std::optional<Slot> &slot = slots[turn];
      if (!slot) {
        Poll poll = input().pull(context, element);
        if (poll == Poll::Ended && skipToOpenSlot())
          continue;
        if (poll != Poll::Ready)
          return poll;
        slot.emplace().arguments = std::move(element);
      }
      Poll poll = slot->nested.pull(context, function, slot->arguments, element, ahead);
      if (poll == Poll::Ended)
        slot.reset();
      if (poll == Poll::Ended || (poll == Poll::Ready && ++numGiven >= block)) {
        turn = (turn + 1) % cycle;
        numGiven = 0;
      }
      if (poll != Poll::Ended)
        return poll;
    }
  }

  void advance(Context &context) override {
    for (std::optional<Slot> &slot : slots)
      if (slot)
        slot->nested.advance(context);
    Cursor::advance(context);
  }

  void restart(Context &context, bool) override {
    for (std::optional<Slot> &slot : slots)
      if (slot)
        slot->nested.close(context);
    slots.clear();
    turn = numGiven = 0;
    input().restart(context);
  }

  void transfer(Archive &archive) override { archive(slots, turn, numGiven); }

private:
  bool skipToOpenSlot() {
    for (size_t i = 0; i < slots.size() && !slots[turn]; ++i)
      turn = (turn + 1) % slots.size();
    return slots[turn].has_value();
  }

  const Function function;
  const uint64_t cycle;
  const int64_t block, ahead;
  Buffered<std::optional<Slot>> slots;
  size_t turn = 0;
  /// In this turn.
  int64_t numGiven = 0;
};

struct Window {
  void transfer(Archive &archive) { archive(key, size, *elements); }

  int64_t key = 0, size = 0;
  std::shared_ptr<Buffered<Element>> elements = std::make_shared<Buffered<Element>>();
};

class GroupCursor : public Cursor {
public:
  GroupCursor(const DatasetPointer &input, Function keyOf, Function sizeOf, Function reduce)
      : Cursor(input), inputInfo(input->info), keyOf(std::move(keyOf)), sizeOf(std::move(sizeOf)),
        reduce(std::move(reduce)) {}

  Poll next(Context &context, Element &element) override {
    while (true) {
      if (Poll poll = full ? Poll::Ready : fillWindow(context); poll != Poll::Ready)
        return poll;
      if (Status status = fullArguments.empty() ? describeFull() : Status(); !status.ok())
        return context.fail(status);
      if (Poll poll = reduced.pull(context, reduce, fullArguments, element); poll != Poll::Ended)
        return poll;
      dropFull();
    }
  }

  void advance(Context &context) override {
    reduced.advance(context);
    Cursor::advance(context);
  }

  void transfer(Archive &archive) override {
    Buffered<Window> listed;
    for (const auto &[each, window] : windows)
      listed.push_back(window);
    archive(listed, newcomer, key, full, reduced);
    for (const Window &window : listed)
      windows[window.key] = window;
  }

private:
  void dropFull() {
    full.reset();
    fullArguments.clear();
    reduced = {};
  }

  void clear() override {
    dropFull();
    call.cancel();
    windows.clear();
    newcomer.reset();
    key.reset();
  }

  Status describeFull() {
    DTF_ASSIGN(Tensor number, scalarOf(ElementType::I64, full->key));
    DTF_ASSIGN(Tensor dataset, handleTo(std::make_shared<Dataset>(
                                   Dataset{inputInfo, openerOfElements(full->elements)})));
    fullArguments = {number, dataset};
    return {};
  }

  /// Takes in elements until a window is `full`. At the end of the input, any is.
  Poll fillWindow(Context &context) {
    while (!full) {
      Element element;
      Poll poll = newcomer ? Poll::Ready : input().pull(context, element);
      if (poll == Poll::Ended && !windows.empty()) {
        full = std::move(windows.extract(windows.begin()).mapped());
        break;
      }
      if (poll != Poll::Ready)
        return poll;
      if (!newcomer)
        newcomer = std::move(element);
      poll = admitNewcomer(context);
      if (poll == Poll::Pending)
        return poll;
      newcomer.reset();
      key.reset();
      if (poll == Poll::Failed)
        return poll;
    }
    return Poll::Ready;
  }

  Poll askForNumber(Context &context, const Function &function, const Element &arguments,
                    std::optional<int64_t> &number) {
    Element answer;
    if (Poll poll = call.poll(context, function, arguments, answer); poll != Poll::Ready)
      return poll;
    if (answer.size() != 1 || answer[0].type() != ElementType::I64)
      return refuse(context, "a key or a size has no value");
    number = answer[0].integerAt(0);
    return Poll::Ready;
  }

  Poll admitNewcomer(Context &context) {
    if (Poll poll = key ? Poll::Ready : askForNumber(context, keyOf, *newcomer, key);
        poll != Poll::Ready)
      return poll;
    if (!windows.contains(*key)) {
      Result<Tensor> argument = scalarOf(ElementType::I64, *key);
      if (!argument.ok())
        return context.fail(argument.status());
      std::optional<int64_t> size;
      if (Poll poll = askForNumber(context, sizeOf, {*argument}, size); poll != Poll::Ready)
        return poll;
      if (*size <= 0)
        return refuse(context, "a window's size must be at least 1, but is ", *size);
      windows[*key] = {*key, *size};
    }
    Window &window = windows[*key];
    window.elements->push_back(std::move(*newcomer));
    if (std::ssize(*window.elements) >= window.size)
      full = std::move(windows.extract(*key).mapped());
    return Poll::Ready;
  }

  const std::shared_ptr<const StageInfo> inputInfo;
  const Function keyOf, sizeOf, reduce;
  Invocation call;
  std::map<int64_t, Window> windows;
  /// The element that is on its way into a window, and its key once that is known.
  std::optional<Element> newcomer;
  std::optional<int64_t> key;
  /// The window that is being reduced.
  std::optional<Window> full;
  Element fullArguments;
  NestedStream reduced;
};

Result<Opener> describeInterleave(const StageInputs &inputs) {
  int64_t cycle = inputs.settings[0] == kAutomatic ? usableCores() : inputs.settings[0];
  DTF_TRY(checkSetting("the cycle's length", cycle, 1));
  DTF_TRY(checkSetting("the block's length", inputs.settings[1], 1));
  return openerOf<InterleaveCursor>(inputs.dataset(), inputs.function(0, 1), cycle,
                                    inputs.settings[1], inputs.settings[2] != 0);
}

Result<Opener> describeGroup(const StageInputs &inputs) {
  return openerOf<GroupCursor>(inputs.dataset(), inputs.function(0, 1), inputs.function(1, 1),
                               inputs.function(2, 1));
}

} // namespace

Opener openerOfDeferred(Function function) { return openerOf<DeferredCursor>(std::move(function)); }

} // namespace data

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::DataInterleave &attributes) {
  return data::StageMaker(setup, attributes, data::describeInterleave).intoKernel(setup, 1, 3);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataGroup &attributes) {
  return data::StageMaker(setup, attributes, data::describeGroup).intoKernel(setup, 1);
}

} // namespace dtf
