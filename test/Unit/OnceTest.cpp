// The `once` instruction, around a block that ends when the test says so.

#include "Runtime/Kernels/Kernels.h"
#include "Runtime/MemoryGate.h"
#include "dtf/Runtime/Step.h"

#include <gtest/gtest.h>

#include <condition_variable>
#include <future>

namespace dtf {
namespace {

/// The calls that have reached some block, in their order.
class Arrivals {
public:
  void add(const Call &call) {
    std::scoped_lock lock(mutex);
    calls.push_back(call);
    changed.notify_all();
  }

  size_t count() {
    std::scoped_lock lock(mutex);
    return calls.size();
  }

  /// Waits for call `index`, and gives it a result.
  void finish(size_t index, int64_t value, const Status &status = {}) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return calls.size() > index; });
    Call call = calls[index];
    lock.unlock();
    ASSERT_TRUE(call.allocateOutput(0, {}).ok());
    call.output(0).values<int64_t>()[0] = value;
    call.finish(status);
  }

private:
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Call> calls;
};

struct HeldKernel : Kernel {
  explicit HeldKernel(Arrivals &arrivals) : arrivals(arrivals) {}
  void start(const Call &call) const override { arrivals.add(call); }

  Arrivals &arrivals;
};

std::unique_ptr<Block> blockOf(Instruction instruction) {
  auto block = std::make_unique<Block>();
  block->instructions.push_back(std::move(instruction));
  block->results = block->sources = {0};
  block->predecessorCounts = {0};
  block->useCounts = {1};
  return block;
}

class Once : public testing::Test, Outlet {
protected:
  struct Run {
    std::shared_ptr<Step> step;
    /// -1 if the step fails.
    std::future<int64_t> result;
  };

  std::shared_ptr<Executable> load() {
    auto program = std::make_shared<Executable>();
    program->gate = std::make_shared<MemoryGate>();
    Instruction held, once;
    held.outputs = once.outputs = {{{ElementType::I64, {}}}};
    lastBody = held.kernel = std::make_shared<HeldKernel>(arrivals);
    once.blocks.push_back(blockOf(std::move(held)));
    ResourceTable resources;
    once.kernel = *createKernel({"once", once, {"worker:0", resources, resources}, {}, *program},
                                instr::Once{.packedFor = {0}});
    program->partitions.push_back(blockOf(std::move(once)));
    return program;
  }

  /// It would not return if a step that waits held its thread.
  Run start(std::shared_ptr<Executable> program) {
    auto outcome = std::make_shared<std::promise<int64_t>>();
    Run run{std::make_shared<Step>(0, pool, static_cast<Outlet &>(*this)), outcome->get_future()};
    run.step->start(program, {}, [outcome](const Status &status, Values fetches) {
      outcome->set_value(status.ok() ? fetches[0].integerAt(0) : -1);
    });
    return run;
  }

  Status send(const std::string &, uint64_t, uint64_t, Tensor) override { return {}; }

  Arrivals arrivals;
  std::weak_ptr<const Kernel> lastBody;
  ThreadPool pool;
};

TEST_F(Once, StepsShareTheFirstRunAndItsBlockIsFreed) {
  std::shared_ptr<Executable> program = load();
  Run first = start(program), second = start(program);
  EXPECT_FALSE(lastBody.expired());
  arrivals.finish(0, 7);
  EXPECT_EQ(first.result.get(), 7);
  EXPECT_EQ(second.result.get(), 7);
  EXPECT_EQ(start(program).result.get(), 7);
  EXPECT_EQ(arrivals.count(), 1);
  EXPECT_TRUE(lastBody.expired());
}

TEST_F(Once, TheNextStepTriesAgainAfterAFailure) {
  std::shared_ptr<Executable> program = load();
  Run first = start(program);
  arrivals.finish(0, 7, invalidArgument("no"));
  EXPECT_EQ(first.result.get(), -1);
  Run second = start(program);
  arrivals.finish(1, 8);
  EXPECT_EQ(second.result.get(), 8);
}

TEST_F(Once, AWaitingStepTakesOverFromACancelledOne) {
  std::shared_ptr<Executable> program = load();
  Run first = start(program), second = start(program);
  first.step->cancel(Status(StatusCode::Cancelled, "stop"));
  arrivals.finish(0, 7);
  arrivals.finish(1, 8);
  EXPECT_EQ(first.result.get(), -1);
  EXPECT_EQ(second.result.get(), 8);
}

TEST_F(Once, AWaitingStepCanBeCancelled) {
  std::shared_ptr<Executable> program = load();
  Run first = start(program), second = start(program);
  second.step->cancel(Status(StatusCode::Cancelled, "stop"));
  EXPECT_EQ(second.result.get(), -1);
  arrivals.finish(0, 7);
  EXPECT_EQ(first.result.get(), 7);
}

TEST_F(Once, BlocksRunOneAtATime) {
  Run first = start(load()), second = start(load());
  EXPECT_EQ(arrivals.count(), 1);
  arrivals.finish(0, 7);
  arrivals.finish(1, 8);
  EXPECT_EQ(first.result.get(), 7);
  EXPECT_EQ(second.result.get(), 8);
}

} // namespace
} // namespace dtf
