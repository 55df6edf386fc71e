// A list is a vector of boxes, whose buffer has room to grow.

#include "Kernels.h"

namespace dtf {
namespace {

Status makeEmpty(const Call &call) { return call.allocateOutput(0, {0}); }

class AppendKernel : public Kernel {
public:
  void start(const Call &call) const override { call.finish(append(call)); }
  int64_t cost(const Call &) const override { return 0; }
  bool acceptsUndefined() const override { return true; }

private:
  static Status append(const Call &call) {
    Tensor list = call.takeInput(0);
    if (list.type() == ElementType::None)
      return invalidArgument(
          "the list has no value, since the branch that computes it was not taken");
    int64_t length = list.size();
    const Buffer &buffer = list.buffer();
    if (!buffer.isUnshared() || list.data() + list.byteSize() >= buffer.data() + buffer.size()) {
      DTF_ASSIGN(Tensor grown, Tensor::allocate(list.type(), {(2 * length) + 1}));
      copyElements(list.type(), grown.data(), list.data(), length);
      list = std::move(grown);
    }
    call.output(0) = list.reshaped({length + 1});
    call.output(0).values<Tensor>().back() = call.takeInput(1);
    return {};
  }
};

Status item(const Call &call) {
  DTF_TRY(checkIndices(call.input(1), call.input(0).size()));
  call.output(0) = call.input(0).values<Tensor>()[call.input(1).integerAt(0)];
  return {};
}

} // namespace

void addListKernels(KernelTable &table) {
  table["list"] = createSimple<Effort::Constant, makeEmpty>;
  table["append"] = [](const KernelSetup &) -> Result<KernelPointer> {
    return KernelPointer(std::make_shared<AppendKernel>());
  };
  table["item"] = createSimple<Effort::Constant, item>;
}

} // namespace dtf
