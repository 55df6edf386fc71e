#include "Cursor.h"

namespace dtf::data {

Result<Tensor> handleTo(const DatasetPointer &dataset) {
  return Tensor::handleTo(std::const_pointer_cast<Dataset>(dataset));
}

DatasetPointer datasetBehind(const Tensor &handle) {
  return std::static_pointer_cast<const Dataset>(handle.values<std::shared_ptr<void>>()[0]);
}

static Status checkShapes(const StageInfo &info, const Element &element) {
  std::span<const int64_t> dims = info.dims;
  for (const Tensor &component : element) {
    std::span<const int64_t> own = dims.first(std::min(component.rank(), dims.size()));
    dims = dims.subspan(own.size());
    auto admits = [](int64_t dim, int64_t size) { return dim == kOpenDim || dim == size; };
    if (component.type() == ElementType::None)
      return invalidArgument(info.node, ": component ", &component - element.data(),
                             " has no value, since the branch that computes it was not taken");
    if (!std::ranges::equal(own, component.shape(), admits))
      return invalidArgument(info.node, ": component ", &component - element.data(), " has shape ",
                             formatShape(component.shape()), ", but the program expects ",
                             formatShape(own));
  }
  return {};
}

void Stream::open() {
  cursor = dataset->open();
  cursor->info = dataset->info.get();
}

Poll Stream::pull(Context &context, Element &element) {
  if (context.isInterrupted.load(std::memory_order_relaxed))
    context.budget = 0;
  if (context.budget <= 0)
    return Poll::Pending;
  if (!cursor)
    open();
  element.clear();
  Poll poll = hasEnded ? Poll::Ended : cursor->next(context, element);
  // Only an answer costs something, so the deepest pipeline still gets on.
  context.budget -= poll != Poll::Pending ? 1 : 0;
  hasEnded = poll == Poll::Ended;
  if (poll == Poll::Ready)
    if (Status fits = checkShapes(*dataset->info, element); !fits.ok())
      return context.fail(fits);
  return poll;
}

Poll Stream::pull(Context &context, Outcome &outcome) {
  Poll poll = pull(context, outcome.element);
  if (poll != Poll::Failed)
    return poll;
  outcome = {{}, context.failure};
  return Poll::Ready;
}

void Stream::advance(Context &context) {
  if (cursor && !hasEnded)
    cursor->advance(context);
}

void Stream::restart(Context &context, bool isNextEpoch) {
  hasEnded = false;
  if (cursor)
    cursor->restart(context, isNextEpoch);
}

void Stream::transfer(Archive &archive) {
  bool isOpen = cursor != nullptr;
  archive.expect(dataset->info->label);
  archive(isOpen, hasEnded);
  if (!isOpen || !archive.status().ok())
    return;
  if (!cursor)
    open();
  for (Stream &input : cursor->inputs)
    archive(input);
  cursor->transfer(archive);
}

void Cursor::advance(Context &context) {
  for (Stream &each : inputs)
    each.advance(context);
}

void Cursor::restart(Context &context, bool) {
  clear();
  for (Stream &each : inputs)
    each.restart(context);
}

} // namespace dtf::data
