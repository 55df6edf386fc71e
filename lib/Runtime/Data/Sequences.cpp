// Stages that leave elements out, repeat them or join them.

#include "Stage.h"

namespace dtf {
namespace data {
namespace {

/// Every `step`th element from `first` on, and before `end`.
class StridingCursor : public Cursor {
public:
  StridingCursor(const DatasetPointer &input, uint64_t first, uint64_t end, uint64_t step)
      : Cursor(input), first(first), end(end), step(step) {}

  Poll next(Context &context, Element &element) override {
    while (index < end) {
      if (Poll poll = input().pull(context, element); poll != Poll::Ready)
        return poll;
      if (uint64_t own = index++; own >= first && (own - first) % step == 0)
        return Poll::Ready;
    }
    return Poll::Ended;
  }

  void transfer(Archive &archive) override { archive(index); }

private:
  void clear() override { index = 0; }

  const uint64_t first, end, step;
  uint64_t index = 0;
};

class RepeatCursor : public Cursor {
public:
  RepeatCursor(const DatasetPointer &input, int64_t count) : Cursor(input), count(count) {}

  Poll next(Context &context, Element &element) override {
    while (count < 0 || epoch < count) {
      Poll poll = input().pull(context, element);
      isEmpty &= poll == Poll::Pending || poll == Poll::Ended;
      if (poll != Poll::Ended)
        return poll;
      // Repeating nothing for ever would never give an answer.
      if (count < 0 ? isEmpty : ++epoch == count)
        break;
      input().restart(context, /*isNextEpoch=*/true);
      isEmpty = true;
    }
    return Poll::Ended;
  }

  void transfer(Archive &archive) override { archive(epoch, isEmpty); }

private:
  void clear() override {
    epoch = 0;
    isEmpty = true;
  }

  const int64_t count;
  int64_t epoch = 0;
  /// This epoch has given nothing so far.
  bool isEmpty = true;
};

class IgnoringCursor : public Cursor {
public:
  using Cursor::Cursor;

  Poll next(Context &context, Element &element) override {
    while (true) {
      Poll poll = input().pull(context, element);
      // A lack of memory says nothing of the element.
      if (poll != Poll::Failed || context.failure.code() == StatusCode::ResourceExhausted)
        return poll;
    }
  }
};

class JoiningCursor : public Cursor {
public:
  explicit JoiningCursor(const Element &handles) {
    for (const Tensor &handle : handles)
      inputs.emplace_back(datasetBehind(handle));
  }

protected:
  /// The input whose turn it is.
  size_t index = 0;
};

class ConcatCursor : public JoiningCursor {
public:
  using JoiningCursor::JoiningCursor;

  Poll next(Context &context, Element &element) override {
    for (; index < inputs.size(); ++index)
      if (Poll poll = inputs[index].pull(context, element); poll != Poll::Ended)
        return poll;
    return Poll::Ended;
  }

  void transfer(Archive &archive) override { archive(index); }

private:
  void clear() override { index = 0; }
};

class ZipCursor : public JoiningCursor {
public:
  using JoiningCursor::JoiningCursor;

  Poll next(Context &context, Element &element) override {
    // After a failure the other inputs move on too, so that they stay in step.
    for (; index < inputs.size(); ++index) {
      Outcome part;
      Poll poll = inputs[index].pull(context, part);
      if (poll == Poll::Pending || (poll == Poll::Ended && joined.failure.ok()))
        return poll;
      std::ranges::move(part.element, std::back_inserter(joined.element));
      if (joined.failure.ok())
        joined.failure = part.failure;
    }
    index = 0;
    return std::exchange(joined, {}).moveTo(context, element);
  }

  void transfer(Archive &archive) override { archive(index, joined); }

private:
  void clear() override {
    index = 0;
    joined = {};
  }

  Outcome joined;
};

Result<Opener> describeTake(const StageInputs &inputs) {
  int64_t count = inputs.settings[0];
  return openerOf<StridingCursor>(inputs.dataset(), 0, count < 0 ? UINT64_MAX : count, 1);
}

Result<Opener> describeSkip(const StageInputs &inputs) {
  int64_t count = inputs.settings[0];
  return openerOf<StridingCursor>(inputs.dataset(), count, count < 0 ? 0 : UINT64_MAX, 1);
}

Result<Opener> describeShard(const StageInputs &inputs) {
  int64_t index = inputs.settings[0], count = inputs.settings[1];
  DTF_TRY(checkSetting("the number of shards", count, 1));
  if (index < 0 || index >= count)
    return invalidArgument("there is no shard ", index, " among ", count);
  return openerOf<StridingCursor>(inputs.dataset(), index, UINT64_MAX, count);
}

Result<Opener> describeRepeat(const StageInputs &inputs) {
  return openerOf<RepeatCursor>(inputs.dataset(), inputs.settings[0]);
}

Result<Opener> describeIgnoring(const StageInputs &inputs) {
  return openerOf<IgnoringCursor>(inputs.dataset());
}

template <typename T>
Result<Opener> describeJoining(const StageInputs &inputs) {
  return openerOf<T>(inputs.operands);
}

} // namespace
} // namespace data

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataTake &attributes) {
  return data::StageMaker(setup, attributes, data::describeTake).intoKernel(setup, 1, 1);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataSkip &attributes) {
  return data::StageMaker(setup, attributes, data::describeSkip).intoKernel(setup, 1, 1);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataShard &attributes) {
  return data::StageMaker(setup, attributes, data::describeShard).intoKernel(setup, 1, 2);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataRepeat &attributes) {
  return data::StageMaker(setup, attributes, data::describeRepeat).intoKernel(setup, 1, 1);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::DataIgnoreErrors &attributes) {
  return data::StageMaker(setup, attributes, data::describeIgnoring).intoKernel(setup, 1);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataZip &attributes) {
  return data::StageMaker(setup, attributes, data::describeJoining<data::ZipCursor>)
      .intoKernel(setup, 1);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataConcat &attributes) {
  return data::StageMaker(setup, attributes, data::describeJoining<data::ConcatCursor>)
      .intoKernel(setup, 0);
}

} // namespace dtf
