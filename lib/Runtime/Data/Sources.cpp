// Datasets that come from tensors, numbers and functions.

#include "Stage.h"

namespace dtf {
namespace data {
namespace {

/// A cursor whose position is one number.
class CountingCursor : public Cursor {
protected:
  void clear() override { index = 0; }
  void transfer(Archive &archive) override { archive(index); }

  uint64_t index = 0;
};

class ElementsCursor : public CountingCursor {
public:
  explicit ElementsCursor(std::shared_ptr<const Buffered<Element>> elements)
      : elements(std::move(elements)) {}

  Poll next(Context &, Element &element) override {
    if (index >= elements->size())
      return Poll::Ended;
    element = (*elements)[index++];
    return Poll::Ready;
  }

private:
  const std::shared_ptr<const Buffered<Element>> elements;
};

class SlicesCursor : public CountingCursor {
public:
  explicit SlicesCursor(Element tensors) : tensors(std::move(tensors)) {}

  Poll next(Context &, Element &element) override {
    if (std::cmp_greater_equal(index, tensors[0].shape()[0]))
      return Poll::Ended;
    for (const Tensor &tensor : tensors) {
      Shape row(tensor.shape().begin() + 1, tensor.shape().end());
      element.push_back(tensor.reshaped(row, static_cast<int64_t>(index) * product(row)));
    }
    ++index;
    return Poll::Ready;
  }

private:
  const Element tensors;
};

class RangeCursor : public CountingCursor {
public:
  /// The arithmetic is unsigned, so that no range overflows.
  RangeCursor(int64_t from, int64_t to, int64_t step) : from(from), step(step) {
    uint64_t distance = step > 0 ? to - this->from : this->from - to;
    if (step > 0 ? from < to : from > to)
      count = ((distance - 1) / (step > 0 ? this->step : 0 - this->step)) + 1;
  }

  Poll next(Context &context, Element &element) override {
    if (index >= count)
      return Poll::Ended;
    Result<Tensor> number = scalarOf(ElementType::I64, from + (index++ * step));
    if (!number.ok())
      return context.fail(number.status());
    element.push_back(std::move(*number));
    return Poll::Ready;
  }

private:
  const uint64_t from, step;
  uint64_t count = 0;
};

class GeneratorCursor : public Cursor {
public:
  GeneratorCursor(Function initialize, Function generate, Function finalize)
      : initialize(std::move(initialize)), generate(std::move(generate)),
        finalize(std::move(finalize)) {}

  Poll next(Context &context, Element &element) override {
    if (!state) {
      if (Poll poll = call.poll(context, initialize, {}, element); poll != Poll::Ready)
        return poll;
      state = std::move(element);
    }
    if (!isExhausted) {
      Poll poll = call.poll(context, generate, *state, element);
      if (poll != Poll::Failed || context.failure.code() != StatusCode::OutOfRange)
        return poll;
      isExhausted = true;
    }
    Poll poll = isFinalized ? Poll::Ready : call.poll(context, finalize, *state, element);
    isFinalized = poll != Poll::Pending;
    return poll == Poll::Ready ? Poll::Ended : poll;
  }

  void restart(Context &context, bool) override {
    if (state && !isExhausted) {
      call.cancel();
      call.begin(context, finalize, *state);
    }
    state ? call.detach() : call.cancel();
    state.reset();
    isExhausted = isFinalized = false;
  }

  void transfer(Archive &archive) override { archive(state, isExhausted, isFinalized); }

private:
  const Function initialize, generate, finalize;
  Invocation call;
  std::optional<Element> state;
  bool isExhausted = false, isFinalized = false;
};

Result<Opener> describeSlices(const StageInputs &inputs) {
  const Shape &first = inputs.operands[0].shape();
  for (const Tensor &tensor : inputs.operands)
    if (tensor.rank() == 0 || tensor.shape()[0] != first[0])
      return invalidArgument("all components must have the same number of rows, but two have the ",
                             "shapes ", formatShape(first), " and ", formatShape(tensor.shape()));
  return openerOf<SlicesCursor>(inputs.operands);
}

Result<Opener> describeWhole(const StageInputs &inputs) {
  return openerOfElements(std::make_shared<Buffered<Element>>(1, inputs.operands));
}

Result<Opener> describeRange(const StageInputs &inputs) {
  if (inputs.settings[2] == 0)
    return invalidArgument("the step of a range must not be 0");
  return openerOf<RangeCursor>(inputs.settings[0], inputs.settings[1], inputs.settings[2]);
}

Result<Opener> describeGenerator(const StageInputs &inputs) {
  return openerOf<GeneratorCursor>(inputs.function(0, 0), inputs.function(1, 0),
                                   inputs.function(2, 0));
}

} // namespace

Opener openerOfElements(std::shared_ptr<const Buffered<Element>> elements) {
  return openerOf<ElementsCursor>(std::move(elements));
}

} // namespace data

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataSlices &attributes) {
  return data::StageMaker(setup, attributes,
                          attributes.whole ? data::describeWhole : data::describeSlices)
      .intoKernel(setup, 1);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataRange &attributes) {
  return data::StageMaker(setup, attributes, data::describeRange).intoKernel(setup, 0, 3);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::DataGenerate &attributes) {
  return data::StageMaker(setup, attributes, data::describeGenerator).intoKernel(setup, 0);
}

} // namespace dtf
