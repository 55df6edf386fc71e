// Transfers, branches and loops.

#include "../Kernels.h"

#include "dtf/Runtime/Step.h"

namespace dtf {
namespace {

/// Moves values without looking into them.
class ControlKernel : public Kernel {
public:
  int64_t cost(const Call &) const override { return 0; }
  bool acceptsUndefined() const override { return true; }

protected:
  static void finishWith(const Call &call, std::span<Tensor> results) {
    for (size_t i = 0; i < results.size(); ++i)
      call.output(i) = std::move(results[i]);
    call.finish({});
  }

  static Status undefinedPredicate() {
    return invalidArgument("the predicate comes from a branch that was not taken");
  }
};

class TransferKernel : public ControlKernel {
public:
  TransferKernel(const KernelSetup &setup, int64_t channel, const std::string &task)
      : channel(channel) {
    // A program that does not know its task's name leaves it out.
    if (!task.empty() && task != setup.target.task) {
      setup.executable.peers.insert(task);
      peer = task;
    }
  }

protected:
  uint64_t channel;
  /// Empty if the other end is on this task.
  std::string peer;
};

class SendKernel : public TransferKernel {
public:
  using TransferKernel::TransferKernel;

  void start(const Call &call) const override {
    call.step().send(peer, channel, call.numInputs() > 0 ? call.takeInput(0) : Tensor(), call);
  }
};

class RecvKernel : public TransferKernel {
public:
  using TransferKernel::TransferKernel;

  void start(const Call &call) const override { call.step().receive(peer, channel, call); }
};

/// The inputs are the predicate and then the arguments of either block.
class IfKernel : public ControlKernel {
public:
  void start(const Call &call) const override {
    if (call.input(0).type() == ElementType::None)
      return call.finish(undefinedPredicate());
    Values arguments;
    for (size_t i = 1; i < call.numInputs(); ++i)
      arguments.push_back(call.takeInput(i));
    call.runBlock(call.input(0).integerAt(0) ? 0 : 1, std::move(arguments));
  }

  void resume(const Call &call, size_t, Values results) const override {
    finishWith(call, results);
  }
};

/// The inputs are the first carried values and then those that every turn sees. Block 0 returns the
/// predicate and what it hands to block 1, or to the results; block 1 returns the carried values.
class WhileKernel : public ControlKernel {
public:
  explicit WhileKernel(const KernelSetup &setup)
      : numCarried(setup.instruction.blocks[1]->results.size()) {}

  void start(const Call &call) const override {
    Values carried;
    for (size_t i = 0; i < numCarried; ++i)
      carried.push_back(call.takeInput(i));
    enter(call, 0, std::move(carried));
  }

  void resume(const Call &call, size_t block, Values results) const override {
    if (block == 1)
      return enter(call, 0, std::move(results));
    if (results[0].type() == ElementType::None)
      return call.finish(undefinedPredicate());
    bool goesOn = results[0].integerAt(0) != 0;
    results.erase(results.begin());
    if (goesOn)
      return enter(call, 1, std::move(results));
    finishWith(call, results);
  }

private:
  void enter(const Call &call, size_t block, Values arguments) const {
    for (size_t i = numCarried; i < call.numInputs(); ++i)
      arguments.push_back(call.input(i));
    call.runBlock(block, std::move(arguments));
  }

  size_t numCarried;
};

/// Does nothing: it stands for an order between instructions, or leaves its output undefined.
class IdleKernel : public ControlKernel {
public:
  void start(const Call &call) const override { call.finish({}); }
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Send &attributes) {
  return KernelPointer(std::make_shared<SendKernel>(setup, attributes.channel, attributes.task));
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Recv &attributes) {
  return KernelPointer(std::make_shared<RecvKernel>(setup, attributes.channel, attributes.task));
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::If &) {
  return KernelPointer(std::make_shared<IfKernel>());
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::While &) {
  return KernelPointer(std::make_shared<WhileKernel>(setup));
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Join &) {
  return KernelPointer(std::make_shared<IdleKernel>());
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Await &) {
  return KernelPointer(std::make_shared<IdleKernel>());
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Undefined &) {
  return KernelPointer(std::make_shared<IdleKernel>());
}

} // namespace dtf
