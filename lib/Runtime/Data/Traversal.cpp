#include "Traversal.h"

#include "../Journal.h"

#include "dtf/Formats/SavedItems.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf::data {

/// Without functions, this many elements pass between cursors in about 200 microseconds.
static constexpr int64_t kBudget = 4096;
/// A step that loops over its input must not keep all of that.
static constexpr size_t kMaxKeptElements = 64;

/// The elements that one step of a job has taken. The cursors' mutex guards them.
struct Traversal::Taken : Change {
  explicit Taken(std::shared_ptr<Traversal> traversal) : traversal(std::move(traversal)) {}

  bool canUndo() override { return true; }

  bool undo() override {
    std::scoped_lock lock(traversal->cursorMutex);
    for (; !elements.empty(); elements.pop_back())
      traversal->spare.push_front({std::move(elements.back())});
    return true;
  }

  Result<std::vector<Tensor>> saveWithout(std::span<Change *const> changes) override {
    std::vector<const Buffered<Element> *> all;
    for (Change *change : changes) {
      if (static_cast<Taken *>(change)->traversal != traversal)
        return changedMeanwhile(traversal->name);
      all.push_back(&static_cast<Taken *>(change)->elements);
    }
    return traversal->save(all);
  }

  const std::shared_ptr<Traversal> traversal;
  Buffered<Element> elements;
};

std::shared_ptr<Traversal> Traversal::afresh() const {
  return std::make_shared<Traversal>(name, type, dataset, context.pool);
}

void Traversal::request(const Call &call, bool orNone, const Resource &iterator) {
  Waiter waiter{call, orNone};
  if (Journal *journal = call.step().context().journal.get(); journal && !journal->hasLasting()) {
    waiter.taken = &journal->changeTo<Taken>(iterator, shared_from_this());
    if (waiter.taken->traversal.get() != this) {
      journal->noteLasting();
      waiter.taken = nullptr;
    }
  }
  call.step().wakeOnFailure(shared_from_this());
  {
    std::unique_lock lock(mutex);
    if (call.step().hasFailed()) {
      lock.unlock();
      return call.finish({});
    }
    waiters.push_back(waiter);
    isPaused = false;
  }

  // An element that is there, or is quickly made, costs no change of threads.
  std::unique_lock cursors(cursorMutex, std::try_to_lock);
  if (!cursors) {
    context.isInterrupted = true;
    return notify();
  }
  Served served;
  bool hasMore = serveAndAdvance(served, /*mayAdvance=*/false);
  cursors.unlock();
  if (hasMore)
    notify();
  for (const auto &[each, status] : served)
    each.finish(status);
}

void Traversal::notify() {
  {
    std::scoped_lock lock(mutex);
    isNotified = true;
    if (isPaused || context.pool.isStopping() || std::exchange(hasJob, true))
      return;
  }
  context.pool.schedule([weak = weak_from_this()] {
    if (std::shared_ptr<Traversal> self = weak.lock())
      self->work();
  });
}

void Traversal::work() {
  Served served;
  bool hasMore = false;
  {
    std::scoped_lock cursors(cursorMutex);
    do {
      {
        std::scoped_lock lock(mutex);
        isNotified = false;
      }
      hasMore = serveAndAdvance(served, /*mayAdvance=*/true);
    } while (served.empty() && context.isInterrupted);
  }
  {
    std::scoped_lock lock(mutex);
    hasJob = false;
    hasMore |= isNotified;
  }
  if (hasMore)
    notify();
  for (const auto &[each, status] : served)
    each.finish(status);
}

bool Traversal::serveAndAdvance(Served &served, bool mayAdvance) {
  if (context.observer.expired())
    context.observer = weak_from_this();
  context.isInterrupted = false;
  context.budget = kBudget;
  try {
    serve(served);
    // A step that has its element goes on first.
    if (!mayAdvance || !served.empty())
      return context.worksAhead || context.budget <= 0;
    if (breakdown.ok() && context.worksAhead)
      root.advance(context);
    return context.budget <= 0;
  } catch (const std::bad_alloc &) {
    breakdown = kOutOfMemory;
    root = Stream(dataset);
    spare.clear();
    return true;
  }
}

void Traversal::serve(Served &served) {
  while (true) {
    if (std::scoped_lock lock(mutex); waiters.empty())
      return;
    Poll poll = Poll::Ready;
    if (Outcome outcome; spare.empty() && breakdown.ok()) {
      poll = root.pull(context, outcome);
      if (poll == Poll::Pending)
        return;
      if (poll == Poll::Ready)
        spare.push_back(std::move(outcome));
    }
    std::scoped_lock lock(mutex);
    if (waiters.empty())
      return;
    const Waiter &waiter = waiters.front();
    Status status = waiter.call.step().hasFailed() ? Status() : deliver(waiter, poll);
    served.emplace_back(waiter.call, status);
    waiters.pop_front();
  }
}

Status Traversal::deliver(const Waiter &waiter, Poll poll) {
  const Call &call = waiter.call;
  Journal *journal = call.step().context().journal.get();
  Outcome outcome{{}, breakdown};
  if (poll == Poll::Ready && breakdown.ok()) {
    outcome = std::move(spare.front());
    spare.pop_front();
  }
  if (!outcome.failure.ok()) {
    // The cursors have gone past the fault, so a job that went on from here would skip data.
    if (journal)
      journal->noteLasting();
    return outcome.failure;
  }
  size_t first = waiter.orNone ? 1 : 0;
  if (waiter.orNone) {
    DTF_ASSIGN(call.output(0), scalarOf(ElementType::Bool, poll == Poll::Ready));
  }
  if (poll == Poll::Ended)
    return waiter.orNone ? Status()
                         : Status(StatusCode::OutOfRange, "End of sequence: iterator '", name,
                                  "' has no more elements");

  if (first + outcome.element.size() != call.numOutputs())
    return invalidArgument("iterator '", name, "' gives ", outcome.element.size(),
                           " components, but the program expects ", call.numOutputs() - first);
  if (waiter.taken && waiter.taken->elements.size() < kMaxKeptElements)
    waiter.taken->elements.push_back(outcome.element);
  else if (journal)
    journal->noteLasting();
  for (Tensor &component : outcome.element) {
    if (const TensorType &wanted = call.outputType(first); component.type() != wanted.element)
      return invalidArgument("iterator '", name, "' gives ", component.tensorType().str(),
                             ", but the program expects ", wanted.str());
    call.output(first++) = std::move(component);
  }
  return {};
}

void Traversal::wake() {
  std::vector<Call> failed;
  {
    std::scoped_lock lock(mutex);
    std::erase_if(waiters, [&](const Waiter &waiter) {
      bool ends = waiter.call.step().hasFailed();
      if (ends)
        failed.push_back(waiter.call);
      return ends;
    });
    isPaused |= !failed.empty() && waiters.empty();
  }
  for (const Call &call : failed)
    call.finish({});
}

void Traversal::listWaitsOf(const Step &step, Waits &waits) {
  std::scoped_lock lock(mutex);
  for (const Waiter &waiter : waiters)
    if (&waiter.call.step() == &step)
      waits.emplace_back(waiter.call.place(), strCat("the next element of iterator '", name, "'"));
}

Result<std::vector<Tensor>> Traversal::save(std::span<const Buffered<Element> *const> taken) {
  return orOutOfMemory([&]() -> Result<std::vector<Tensor>> {
    Archive archive;
    {
      std::scoped_lock cursors(cursorMutex);
      DTF_TRY(breakdown.within("iterator '", name, "'"));
      Buffered<Outcome> first;
      for (const Buffered<Element> *elements : taken)
        for (const Element &element : *elements)
          first.push_back({element});
      first.insert(first.end(), spare.begin(), spare.end());
      archive(root, first);
    }
    proto::SavedItems header;
    header.set_type(type);
    header.set_count(archive.items.size());
    ItemsWriter writer(header);
    for (const Element &item : archive.items)
      writer.add(item);
    DTF_ASSIGN(Tensor saved, writer.finish());
    return std::vector{saved};
  });
}

Status Traversal::restore(Position position) {
  std::scoped_lock cursors(cursorMutex);
  Archive archive(std::move(position));
  archive(root, spare);
  return archive.status().within("iterator '", name, "'");
}

} // namespace dtf::data
