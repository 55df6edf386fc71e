#include "Queues.h"

#include "../../Journal.h"

#include "dtf/Formats/SavedItems.h"
#include "dtf/Support/OutOfMemory.h"

#include <deque>
#include <random>

namespace dtf {
namespace {

constexpr ptrdiff_t kMaxKeptDequeues = 64;

struct QueueSettings {
  size_t capacity = SIZE_MAX;
  /// If it is set, items leave in random order, and this many stay until the queue is closed.
  std::optional<size_t> reserve;
  uint64_t seed = 0;
  bool pads = false;
};

/// Puts `item` in the corner of row `row` of `stack`.
void copyPadded(const Tensor &item, const Tensor &stack, int64_t row) {
  int64_t run = item.rank() == 0 ? 1 : item.shape().back();
  for (int64_t first = 0; first < item.size(); first += run) {
    int64_t offset = 0, stride = 1, rest = first;
    for (size_t axis = item.rank(); axis-- > 0; rest /= item.shape()[axis]) {
      offset += (rest % item.shape()[axis]) * stride;
      stride *= stack.shape()[axis + 1];
    }
    size_t width = sizeOf(item.type());
    copyElements(item.type(), stack.data() + (((row * stride) + offset) * width),
                 item.data() + (first * width), run);
  }
}

/// What an item takes beside its tensors' buffers, which many items may share.
uint64_t bytesPerItem(size_t numComponents) {
  constexpr size_t bookkeeping = 24;
  return sizeof(Values) + bookkeeping +
         (numComponents > Values().capacity() ? std::bit_ceil(numComponents) * sizeof(Tensor) : 0);
}

/// Enqueues and dequeues are each served in the order in which they came.
class Queue : public SharedResource, public std::enable_shared_from_this<Queue> {
public:
  Queue(std::string name, std::string declaration, const QueueSettings &settings)
      : SharedResource(std::move(name), std::move(declaration)), settings(settings),
        chance(settings.seed != 0 ? settings.seed : std::random_device()()) {}
  ~Queue() override { countMemory(-countedBytes); }

  Status enqueue(const Call &call, std::deque<Values> offered) {
    std::scoped_lock lock(mutex);
    if (isClosed)
      return refusal();
    numComponents = call.numInputs() - 1;
    enqueues.push_back({call, std::move(offered)});
    return {};
  }

  struct Request {
    size_t count = 1;
    bool orFewer = false, peeks = false;
    /// Without them, it takes one item as it is.
    const std::vector<Shape> *shapes = nullptr;
    /// If it is set, the item goes to it, and the call goes on.
    ItemTaker taker;
  };

  void dequeue(const Call &call, Request request) {
    std::scoped_lock lock(mutex);
    dequeues.push_back({std::move(request), call});
  }

  bool wasClosed() {
    std::scoped_lock lock(mutex);
    return isClosed;
  }

  void close(bool cancels) {
    {
      std::scoped_lock lock(mutex);
      isClosed = true;
      cancelsEnqueues |= cancels;
    }
    wake();
  }

  bool hasItems() const override { return true; }
  Result<std::vector<Tensor>> save() override { return saveWithout({}); }

  Status restore(std::span<const Tensor> tensors) override {
    std::deque<Item> saved;
    auto take = [&](std::span<const Tensor> item) {
      saved.push_back({{item.begin(), item.end()}});
    };
    DTF_ASSIGN(proto::SavedItems header, readItems(tensors[0], take).within("'", name, "'"));
    DTF_TRY(checkSavedType(header));
    {
      std::scoped_lock lock(mutex);
      items = std::move(saved);
      isClosed = header.is_closed();
      cancelsEnqueues = false;
      if (!header.random_state().empty())
        std::istringstream(header.random_state()) >> chance;
    }
    wake();
    return {};
  }

private:
  struct Item {
    Values components;
    /// The journal of the step that has put it in, or zero.
    uint64_t author = 0;
  };

  /// The items that one step has put in and taken out. The queue's mutex guards them.
  struct Traffic : Change {
    Traffic(std::shared_ptr<Queue> queue, uint64_t author)
        : queue(std::move(queue)), author(author) {}

    bool canUndo() override {
      std::scoped_lock lock(queue->mutex);
      return queue->hasAllOf(*this);
    }
    bool undo() override { return queue->undo(*this); }
    Result<std::vector<Tensor>> saveWithout(std::span<Change *const> changes) override {
      return queue->saveWithout(changes);
    }

    const std::shared_ptr<Queue> queue;
    const uint64_t author;
    ptrdiff_t numPut = 0, numDequeues = 0;
    std::vector<Item> taken;
  };

  struct Enqueue {
    Call call;
    std::deque<Values> left;
  };

  struct Dequeue : Request {
    Call call;
    /// Taking items as they come makes room for more than the capacity.
    std::vector<Item> taken;
  };

  /// Null unless the call's step keeps a journal that may still be of use.
  Traffic *trafficOf(const Call &call) {
    Journal *journal = call.step().context().journal.get();
    if (!journal || journal->hasLasting())
      return nullptr;
    return &journal->changeTo<Traffic>(*this, shared_from_this(), journal->id);
  }

  /// Whether no other step has got an item that this one has put in.
  bool hasAllOf(const Traffic &traffic) const {
    auto countIn = [&](const auto &some) {
      return std::ranges::count(some, traffic.author, &Item::author);
    };
    ptrdiff_t found = traffic.numPut > 0 ? countIn(items) + countIn(traffic.taken) : 0;
    for (const Dequeue &waiter : dequeues)
      found += countIn(waiter.taken);
    return found == traffic.numPut;
  }

  bool undo(Traffic &traffic) {
    {
      std::scoped_lock lock(mutex);
      if (!hasAllOf(traffic))
        return false;
      auto isOwn = [&](const Item &item) { return item.author == traffic.author; };
      items.insert(items.begin(), traffic.taken.begin(), traffic.taken.end());
      std::erase_if(items, isOwn);
      for (Dequeue &waiter : dequeues)
        std::erase_if(waiter.taken, isOwn);
    }
    wake();
    return true;
  }

  Result<std::vector<Tensor>> saveWithout(std::span<Change *const> changes) {
    std::unique_lock lock(mutex);
    std::vector<Item> all;
    std::set<uint64_t> unfinished;
    for (Change *change : changes) {
      auto &traffic = static_cast<Traffic &>(*change);
      if (!hasAllOf(traffic))
        return changedMeanwhile(name);
      unfinished.insert(traffic.author);
      all.insert(all.end(), traffic.taken.begin(), traffic.taken.end());
    }
    for (const Dequeue &waiter : dequeues)
      all.insert(all.end(), waiter.taken.begin(), waiter.taken.end());
    all.insert(all.end(), items.begin(), items.end());
    // A job takes its unfinished step again, but nobody would offer the other items once more.
    for (const Enqueue &waiter : enqueues)
      for (const Values &offered : waiter.left)
        if (!waiter.call.step().context().journal)
          all.push_back({offered});
    std::erase_if(all, [&](const Item &item) { return unfinished.contains(item.author); });

    proto::SavedItems header;
    header.set_type(typeName());
    header.set_is_closed(isClosed);
    header.set_count(all.size());
    header.set_random_state(settings.reserve ? strCat(chance) : "");
    lock.unlock();
    ItemsWriter writer(header);
    for (const Item &item : all)
      writer.add(item.components);
    DTF_ASSIGN(Tensor saved, writer.finish());
    return std::vector{saved};
  }

  Status refusal() const { return Status(StatusCode::Cancelled, "queue '", name, "' is closed"); }

  int64_t size() const override { return std::ssize(items); }

  Report contents() const override {
    Report held{strCat(isClosed ? "closed, " : "", "with ", size(), " items"), 0, !items.empty()};
    for (const Item &item : items)
      for (const Tensor &component : item.components)
        held.bytes += component.byteSize();
    return held;
  }

  void listWaiters(std::vector<Call> &calls) const override {
    for (const Enqueue &waiter : enqueues)
      calls.push_back(waiter.call);
    for (const Dequeue &waiter : dequeues)
      calls.push_back(waiter.call);
  }

  void clear() override {
    items.clear();
    isClosed = cancelsEnqueues = false;
  }

  void progress(Outcomes &outcomes) override {
    std::erase_if(enqueues, [&](const Enqueue &waiter) {
      bool ends = cancelsEnqueues || waiter.call.step().hasFailed();
      if (ends)
        outcomes.emplace_back(waiter.call, refusal());
      return ends;
    });
    std::erase_if(dequeues, [&](const Dequeue &waiter) {
      bool ends = waiter.call.step().hasFailed();
      if (ends)
        giveUp(waiter, {}, outcomes);
      return ends;
    });
    for (bool moved = true; moved;) {
      moved = advanceEnqueue(outcomes);
      moved |= advanceDequeue(outcomes);
    }
    countItems();
  }

  void countItems() {
    size_t count = items.size();
    for (const Enqueue &waiter : enqueues)
      count += waiter.left.size();
    for (const Dequeue &waiter : dequeues)
      count += waiter.taken.size();
    auto bytes = static_cast<int64_t>(count * bytesPerItem(numComponents));
    if (bytes != countedBytes)
      countMemory(bytes - std::exchange(countedBytes, bytes));
  }

  void giveUp(const Dequeue &waiter, const Status &status, Outcomes &outcomes) {
    items.insert(items.begin(), waiter.taken.begin(), waiter.taken.end());
    if (waiter.taker)
      handToTaker(waiter, status.ok() ? Status(StatusCode::Cancelled, "the step failed") : status);
    else
      outcomes.emplace_back(waiter.call, status);
  }

  static void handToTaker(const Dequeue &waiter, const Result<Values> &item) {
    waiter.call.step().pool().scheduleFileWork([taker = waiter.taker, item] { taker(item); });
  }

  bool advanceEnqueue(Outcomes &outcomes) {
    if (enqueues.empty())
      return false;
    std::deque<Values> &left = enqueues.front().left;
    bool moved = left.empty();
    Traffic *traffic = trafficOf(enqueues.front().call);
    for (; !left.empty() && items.size() < settings.capacity; left.pop_front()) {
      items.push_back({std::move(left.front()), traffic ? traffic->author : 0});
      if (traffic)
        ++traffic->numPut;
      moved = true;
    }
    if (left.empty()) {
      outcomes.emplace_back(enqueues.front().call, Status());
      enqueues.pop_front();
    }
    return moved;
  }

  bool advanceDequeue(Outcomes &outcomes) {
    if (dequeues.empty())
      return false;
    Dequeue &waiter = dequeues.front();
    bool moved = false;
    size_t kept = isClosed ? 0 : settings.reserve.value_or(0);
    for (; waiter.taken.size() < waiter.count && items.size() > kept; items.pop_front()) {
      if (settings.reserve)
        std::swap(items.front(), items[chance() % items.size()]);
      waiter.taken.push_back(std::move(items.front()));
      moved = true;
    }
    bool isShort = waiter.taken.size() < waiter.count;
    if (isShort && (!isClosed || !enqueues.empty()))
      return moved;
    if (waiter.taker && !isShort) {
      handToTaker(waiter, waiter.taken.front().components);
      dequeues.pop_front();
      return true;
    }
    Status status = isShort && (!waiter.orFewer || waiter.taken.empty())
                        ? Status(StatusCode::OutOfRange, "queue '", name, "' is closed, and has ",
                                 waiter.taken.size(), " of the ", waiter.count, " items asked for")
                        : orOutOfMemory([&] { return deliver(waiter); });
    for (size_t i = 0; !status.ok() && i < waiter.call.numOutputs(); ++i)
      waiter.call.output(i) = Tensor();
    bool takes = status.ok() && !waiter.peeks;
    if (Traffic *traffic = takes ? trafficOf(waiter.call) : nullptr) {
      std::ranges::move(waiter.taken, std::back_inserter(traffic->taken));
      // A step that loops over its input must not keep all of that.
      if (++traffic->numDequeues > kMaxKeptDequeues)
        waiter.call.step().context().journal->noteLasting();
    }
    if (takes)
      outcomes.emplace_back(waiter.call, status);
    else
      giveUp(waiter, status, outcomes);
    dequeues.pop_front();
    return true;
  }

  Status deliver(const Dequeue &waiter) const {
    const Call &call = waiter.call;
    for (size_t component = 0; component < call.numOutputs(); ++component) {
      if (!waiter.shapes) {
        call.output(component) = waiter.taken[0].components[component];
        continue;
      }
      Shape item = waiter.taken.empty() ? (*waiter.shapes)[component]
                                        : waiter.taken[0].components[component].shape();
      for (const Item &each : waiter.taken) {
        const Shape &own = each.components[component].shape();
        if (own != item && !settings.pads)
          return invalidArgument("cannot stack items of the shapes ", formatShape(item), " and ",
                                 formatShape(own));
        std::ranges::transform(item, own, item.begin(), std::ranges::max);
      }
      item.insert(item.begin(), std::ssize(waiter.taken));
      DTF_TRY(call.allocateOutput(component, item));
      const Tensor &stack = call.output(component);
      if (settings.pads && isPlain(stack.type()))
        std::ranges::fill_n(stack.data(), std::ssize(stack.bytes()), std::byte());
      for (int64_t row = 0; row < item[0]; ++row) {
        const Tensor &value = waiter.taken[row].components[component];
        if (settings.pads)
          copyPadded(value, stack, row);
        else
          copyElements(value.type(), stack.data() + (row * value.byteSize()), value.data(),
                       value.size());
      }
    }
    return {};
  }

  const QueueSettings settings;
  std::mt19937_64 chance;
  std::deque<Item> items;
  std::deque<Enqueue> enqueues;
  std::deque<Dequeue> dequeues;
  bool isClosed = false, cancelsEnqueues = false;
  size_t numComponents = 1;
  int64_t countedBytes = 0;
};

/// The items that a call offers. Those of a batch are views of it.
Result<std::deque<Values>> itemsOf(const Call &call, bool isBatch, const Shape &declared) {
  uint64_t count = isBatch ? call.input(1).shape()[0] : 1;
  // More than this fit nowhere, and would make the product overflow.
  constexpr uint64_t countless = uint64_t{1} << 40;
  DTF_TRY(checkMemoryFor(std::min(count, countless) * bytesPerItem(call.numInputs() - 1)));
  std::deque<Values> items(count);
  const int64_t *dims = declared.data();
  for (size_t i = 1; i < call.numInputs(); ++i) {
    const Tensor &given = call.input(i);
    Shape shape(given.shape().begin() + (isBatch ? 1 : 0), given.shape().end());
    TensorType type{given.type(), Shape(dims, dims + shape.size())};
    dims += shape.size();
    if (!type.admits(shape) || (isBatch && given.shape()[0] != std::ssize(items)))
      return invalidArgument("component ", i - 1, " has shape ", formatShape(given.shape()),
                             ", but must be ", items.size(), " of ", type.str());
    for (int64_t row = 0; row < std::ssize(items); ++row)
      items[row].push_back(given.reshaped(shape, row * product(shape)));
  }
  return items;
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Queue &attributes) {
  QueueSettings settings{.pads = attributes.pads};
  std::string details = settings.pads ? " that pads" : "";
  if (attributes.capacity > 0)
    details += strCat(" of capacity ", settings.capacity = *attributes.capacity);
  if (std::optional<int64_t> reserve = attributes.shuffles) {
    if (std::cmp_greater_equal(*reserve, settings.capacity))
      return invalidArgument("a queue that keeps ", *reserve, " items needs a larger capacity");
    settings.reserve = *reserve;
    settings.seed = attributes.seed ^ std::rotl<uint64_t>(attributes.seed2, 32);
    details += strCat(" that shuffles ", *reserve);
  }
  return declareShared<Queue>(setup, attributes, attributes.type + details, settings);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Enqueue &attributes) {
  return makeWaitingKernel(
      [isBatch = attributes.many, declared = attributes.shape](const Call &call) -> Status {
        DTF_ASSIGN(std::deque<Values> items, itemsOf(call, isBatch, declared));
        return sharedInput<Queue>(call).enqueue(call, std::move(items));
      });
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Dequeue &attributes) {
  bool isBatch = setup.instruction.inputs.size() > 1;
  // For a batch of none, where no item can tell.
  std::vector<Shape> shapes;
  for (const Output &output : setup.instruction.outputs)
    std::ranges::replace(
        shapes.emplace_back(output.type.dims.begin() + (isBatch ? 1 : 0), output.type.dims.end()),
        kOpenDim, 0);
  return makeWaitingKernel([isBatch, shapes, attributes](const Call &call) {
    int64_t count = isBatch ? call.input(1).integerAt(0) : 1;
    if (count < 0)
      return invalidArgument("cannot dequeue ", count, " items");
    sharedInput<Queue>(call).dequeue(call, {static_cast<size_t>(count), attributes.orFewer,
                                            attributes.peeks, isBatch ? &shapes : nullptr});
    return Status();
  });
}

void takeFromQueue(const Call &call, size_t input, ItemTaker taker) {
  auto queue = std::static_pointer_cast<Queue>(std::static_pointer_cast<SharedResource>(
      call.input(input).values<std::shared_ptr<void>>()[0]));
  call.step().wakeOnFailure(queue);
  queue->dequeue(call, {.taker = std::move(taker)});
  queue->wake();
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::IsClosed &) {
  return makeKernel(Effort::Constant, [](const Call &call) -> Status {
    DTF_TRY(call.allocateOutput(0, {}));
    call.output(0).values<bool>()[0] = sharedInput<Queue>(call).wasClosed();
    return {};
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Close &attributes) {
  return makeKernel(Effort::Constant, [cancels = attributes.cancels](const Call &call) {
    sharedInput<Queue>(call).close(cancels);
    return Status();
  });
}

} // namespace dtf
