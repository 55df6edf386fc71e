// Stages that call a function on each element.

#include "Stage.h"

namespace dtf {
namespace data {
namespace {

class MapCursor : public Cursor {
public:
  MapCursor(const DatasetPointer &input, Function function, int64_t parallel, bool mayEnd)
      : Cursor(input), function(std::move(function)), parallel(parallel), mayEnd(mayEnd) {}

  Poll next(Context &context, Element &element) override {
    context.worksAhead |= isUsed = parallel != 1;
    if (Poll poll = works.empty() ? beginNext(context) : Poll::Ready; poll != Poll::Ready)
      return poll;
    Work &first = works.front();
    bool hasInput = first.given.failure.ok();
    Poll poll = hasInput ? first.call.poll(context, function, first.given.element, element)
                         : context.fail(first.given.failure);
    if (poll != Poll::Pending)
      works.pop_front();
    if (poll != Poll::Failed || !hasInput || context.failure.code() != StatusCode::OutOfRange)
      return poll;
    // The step would take that code for the end of the input.
    return mayEnd ? Poll::Ended : refuse(context, context.failure.message());
  }

  void advance(Context &context) override {
    int64_t width = parallel == kAutomatic ? context.pool.intraOpThreads() : parallel;
    while (isUsed && std::ssize(works) < width && beginNext(context) == Poll::Ready) {
    }
    Cursor::advance(context);
  }

  void transfer(Archive &archive) override { archive(works); }

private:
  struct Work {
    void transfer(Archive &archive) { archive(given); }

    Outcome given;
    Invocation call;
  };

  void clear() override {
    works.clear();
    isUsed = false;
  }

  Poll beginNext(Context &context) {
    Outcome given;
    if (Poll poll = input().pull(context, given); poll != Poll::Ready)
      return poll;
    Work &work = works.emplace_back(Work{std::move(given)});
    if (work.given.failure.ok())
      work.call.begin(context, function, work.given.element);
    return Poll::Ready;
  }

  const Function function;
  const int64_t parallel;
  const bool mayEnd;
  Buffered<Work> works;
  /// It is parallel, and an element has been asked for in this pass.
  bool isUsed = false;
};

/// Calls its function on one element at a time.
class SerialCursor : public Cursor {
public:
  SerialCursor(const DatasetPointer &input, Function function)
      : Cursor(input), function(std::move(function)) {}

  void transfer(Archive &archive) override { archive(arguments); }

protected:
  void clear() override {
    call.cancel();
    arguments.reset();
  }

  /// Applies the function to `leading` and the next element, and hands back what it was given.
  Poll apply(Context &context, const Element &leading, Element &given, Element &results) {
    if (!arguments) {
      if (Poll poll = input().pull(context, given); poll != Poll::Ready)
        return poll;
      given.insert(given.begin(), leading.begin(), leading.end());
      arguments = std::move(given);
    }
    Poll poll = call.poll(context, function, *arguments, results);
    if (poll != Poll::Pending)
      given = *std::exchange(arguments, std::nullopt);
    return poll;
  }

private:
  const Function function;
  Invocation call;
  std::optional<Element> arguments;
};

class FilterCursor : public SerialCursor {
public:
  FilterCursor(const DatasetPointer &input, Function predicate, bool stops)
      : SerialCursor(input, std::move(predicate)), stops(stops) {}

  Poll next(Context &context, Element &element) override {
    for (Element verdict;;) {
      if (Poll poll = apply(context, {}, element, verdict); poll != Poll::Ready)
        return poll;
      if (verdict.size() != 1 || verdict[0].type() != ElementType::Bool)
        return refuse(context, "the predicate has no value");
      if (verdict[0].integerAt(0) != 0)
        return Poll::Ready;
      if (stops)
        return Poll::Ended;
    }
  }

private:
  const bool stops;
};

class ScanCursor : public SerialCursor {
public:
  ScanCursor(const DatasetPointer &input, Function function, const Element &initial)
      : SerialCursor(input, std::move(function)), initial(initial), state(initial) {}

  Poll next(Context &context, Element &element) override {
    Element given;
    Poll poll = apply(context, state, given, element);
    if (poll != Poll::Ready)
      return poll;
    auto rest = element.begin() + std::min(initial.size(), element.size());
    state.assign(element.begin(), rest);
    element.erase(element.begin(), rest);
    return poll;
  }

  void transfer(Archive &archive) override {
    SerialCursor::transfer(archive);
    archive(state);
  }

private:
  void clear() override {
    SerialCursor::clear();
    state = initial;
  }

  const Element initial;
  Element state;
};

Result<Opener> describeMap(bool mayEnd, const StageInputs &inputs) {
  if (inputs.settings[0] != kAutomatic)
    DTF_TRY(checkSetting("the number of parallel calls", inputs.settings[0], 1));
  return openerOf<MapCursor>(inputs.dataset(), inputs.function(0, 1), inputs.settings[0], mayEnd);
}

Result<Opener> describeFilter(bool stops, const StageInputs &inputs) {
  return openerOf<FilterCursor>(inputs.dataset(), inputs.function(0, 1), stops);
}

Result<Opener> describeScan(size_t numState, const StageInputs &inputs) {
  Element initial = inputs.operandsFrom(1);
  initial.resize(numState);
  return openerOf<ScanCursor>(inputs.dataset(), inputs.function(0, 1 + numState), initial);
}

} // namespace
} // namespace data

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataMap &attributes) {
  return data::StageMaker(setup, attributes, std::bind_front(data::describeMap, attributes.mayEnd))
      .intoKernel(setup, 1, 1);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataFilter &attributes) {
  return data::StageMaker(setup, attributes,
                          std::bind_front(data::describeFilter, attributes.stops))
      .intoKernel(setup, 1);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataScan &attributes) {
  size_t numState = std::clamp<int64_t>(attributes.numState, 0, INT32_MAX);
  return data::StageMaker(setup, attributes, std::bind_front(data::describeScan, numState))
      .intoKernel(setup, 1 + numState);
}

} // namespace dtf
