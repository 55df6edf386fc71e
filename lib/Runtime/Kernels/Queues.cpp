#include "Shared.h"

#include <deque>

namespace dtf {
namespace {

/// Enqueues and dequeues are each served in the order in which they came.
class Queue : public SharedResource {
public:
  Queue(std::string name, std::string declaration, size_t capacity)
      : SharedResource(std::move(name), std::move(declaration)),
        capacity(capacity > 0 ? capacity : SIZE_MAX) {}

  Status enqueue(const Call &call, std::deque<Values> offered) {
    std::scoped_lock lock(mutex);
    if (isClosed)
      return refusal();
    enqueues.push_back({call, std::move(offered)});
    return {};
  }

  /// Without `shapes`, it takes one item as it is.
  void dequeue(const Call &call, size_t count, bool orFewer, const std::vector<Shape> *shapes) {
    std::scoped_lock lock(mutex);
    dequeues.push_back({call, {}, count, orFewer, shapes});
  }

  void close(bool cancels) {
    {
      std::scoped_lock lock(mutex);
      isClosed = true;
      cancelsEnqueues |= cancels;
    }
    wake();
  }

private:
  struct Enqueue {
    Call call;
    std::deque<Values> left;
  };

  struct Dequeue {
    Call call;
    /// Taking items as they come makes room for more than the capacity.
    std::vector<Values> taken;
    size_t count;
    bool orFewer;
    const std::vector<Shape> *shapes;
  };

  Status refusal() const { return Status(StatusCode::Cancelled, "queue '", name, "' is closed"); }

  int64_t size() const override { return std::ssize(items); }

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
  }

  void giveUp(const Dequeue &waiter, const Status &status, Outcomes &outcomes) {
    items.insert(items.begin(), waiter.taken.begin(), waiter.taken.end());
    outcomes.emplace_back(waiter.call, status);
  }

  bool advanceEnqueue(Outcomes &outcomes) {
    if (enqueues.empty())
      return false;
    std::deque<Values> &left = enqueues.front().left;
    bool moved = left.empty();
    for (; !left.empty() && items.size() < capacity; left.pop_front()) {
      items.push_back(std::move(left.front()));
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
    for (; waiter.taken.size() < waiter.count && !items.empty(); items.pop_front()) {
      waiter.taken.push_back(std::move(items.front()));
      moved = true;
    }
    bool isShort = waiter.taken.size() < waiter.count;
    if (isShort && (!isClosed || !enqueues.empty()))
      return moved;
    Status status = isShort && (!waiter.orFewer || waiter.taken.empty())
                        ? Status(StatusCode::OutOfRange, "queue '", name, "' is closed, and has ",
                                 waiter.taken.size(), " of the ", waiter.count, " items asked for")
                        : deliver(waiter);
    if (status.ok())
      outcomes.emplace_back(waiter.call, status);
    else
      giveUp(waiter, status, outcomes);
    dequeues.pop_front();
    return true;
  }

  static Status deliver(const Dequeue &waiter) {
    const Call &call = waiter.call;
    for (size_t component = 0; component < call.numOutputs(); ++component) {
      if (!waiter.shapes) {
        call.output(component) = waiter.taken[0][component];
        continue;
      }
      Shape item =
          waiter.taken.empty() ? (*waiter.shapes)[component] : waiter.taken[0][component].shape();
      Shape shape = item;
      shape.insert(shape.begin(), std::ssize(waiter.taken));
      DTF_TRY(call.allocateOutput(component, shape));
      std::byte *to = call.output(component).data();
      for (const Values &values : waiter.taken) {
        const Tensor &value = values[component];
        if (value.shape() != item)
          return invalidArgument("cannot stack items of the shapes ", formatShape(item), " and ",
                                 formatShape(value.shape()));
        copyElements(value.type(), to, value.data(), value.size());
        to += value.byteSize();
      }
    }
    return {};
  }

  const size_t capacity;
  std::deque<Values> items;
  std::deque<Enqueue> enqueues;
  std::deque<Dequeue> dequeues;
  bool isClosed = false, cancelsEnqueues = false;
};

/// The items that a call offers. Those of a batch are views of it.
Result<std::deque<Values>> itemsOf(const Call &call, bool isBatch, const Shape &declared) {
  std::deque<Values> items(isBatch ? call.input(1).shape()[0] : 1);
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

Result<KernelPointer> createEnqueue(const KernelSetup &setup) {
  return makeWaitingKernel([isBatch = setup.integer("many") != 0,
                            declared = setup.integers("shape")](const Call &call) -> Status {
    DTF_ASSIGN(std::deque<Values> items, itemsOf(call, isBatch, declared));
    return sharedInput<Queue>(call).enqueue(call, std::move(items));
  });
}

Result<KernelPointer> createDequeue(const KernelSetup &setup) {
  bool isBatch = setup.instruction.inputs.size() > 1;
  // For a batch of none, where no item can tell.
  std::vector<Shape> shapes;
  for (const Output &output : setup.instruction.outputs)
    std::ranges::replace(
        shapes.emplace_back(output.type.dims.begin() + (isBatch ? 1 : 0), output.type.dims.end()),
        kOpenDim, 0);
  return makeWaitingKernel(
      [isBatch, shapes, orFewer = setup.integer("or_fewer") != 0](const Call &call) {
        int64_t count = isBatch ? call.input(1).integerAt(0) : 1;
        if (count < 0)
          return invalidArgument("cannot dequeue ", count, " items");
        sharedInput<Queue>(call).dequeue(call, count, orFewer, isBatch ? &shapes : nullptr);
        return Status();
      });
}

} // namespace

void addQueueKernels(KernelTable &table) {
  table["queue"] = [](const KernelSetup &setup) {
    int64_t capacity = setup.integer("capacity");
    return declareShared<Queue>(setup, capacity > 0 ? strCat(" of capacity ", capacity) : "",
                                capacity);
  };
  table["enqueue"] = createEnqueue;
  table["dequeue"] = createDequeue;
  table["close"] = [](const KernelSetup &setup) -> Result<KernelPointer> {
    return makeKernel(Effort::Constant,
                      [cancels = setup.integer("cancels") != 0](const Call &call) {
                        sharedInput<Queue>(call).close(cancels);
                        return Status();
                      });
  };
}

} // namespace dtf
