#include "Shared.h"

#include "dtf/Formats/SavedItems.h"

#include <deque>

namespace dtf {
namespace {

class Accumulator : public SharedResource {
public:
  Accumulator(std::string name, std::string declaration, Shape shape, bool sums)
      : SharedResource(std::move(name), std::move(declaration)), shape(std::move(shape)),
        sums(sums) {}

  Status add(const Tensor &gradient, int64_t gradientStep) {
    std::scoped_lock lock(mutex);
    TensorType type{gradient.type(), gathered > 0 ? total.shape() : shape};
    if (!type.admits(gradient.shape()))
      return invalidArgument("accumulator '", name, "' holds ", type.str(),
                             ", but the gradient is ", gradient.tensorType().str());
    if (gradientStep < step)
      return {};
    if (gathered == 0) {
      DTF_ASSIGN(total, copyOf(gradient));
    } else {
      combineElements(Combining::Add, total.type(), total.data(), gradient.data(), total.size());
    }
    ++gathered;
    return {};
  }

  void take(const Call &call) {
    std::scoped_lock lock(mutex);
    takers.push_back(call);
  }

  void setStep(int64_t value) {
    std::scoped_lock lock(mutex);
    step = value;
  }

  bool hasItems() const override { return true; }

  Result<std::vector<Tensor>> save() override {
    std::scoped_lock lock(mutex);
    proto::SavedItems header;
    header.set_type(typeName());
    header.set_count(gathered > 0 ? 1 : 0);
    header.set_step(step);
    header.set_gathered(gathered);
    ItemsWriter writer(header);
    if (gathered > 0)
      writer.add(std::span(&total, 1));
    DTF_ASSIGN(Tensor saved, writer.finish());
    return std::vector{saved};
  }

  Status restore(std::span<const Tensor> tensors) override {
    Tensor sum;
    auto take = [&](std::span<const Tensor> item) { sum = item.empty() ? Tensor() : item[0]; };
    DTF_ASSIGN(proto::SavedItems header, readItems(tensors[0], take).within("'", name, "'"));
    DTF_TRY(checkSavedType(header));
    {
      std::scoped_lock lock(mutex);
      total = sum;
      gathered = isPlain(sum.type()) ? header.gathered() : 0;
      step = header.step();
    }
    wake();
    return {};
  }

private:
  int64_t size() const override { return gathered; }
  Report contents() const override {
    return {strCat("with ", gathered, " gradients of step ", step), total.byteSize(), gathered > 0};
  }
  void listWaiters(std::vector<Call> &calls) const override {
    calls.assign(takers.begin(), takers.end());
  }

  void clear() override {
    total = Tensor();
    gathered = step = 0;
  }

  void progress(Outcomes &outcomes) override {
    std::erase_if(takers, [&](const Call &call) {
      bool ends = call.step().hasFailed();
      if (ends)
        outcomes.emplace_back(call, Status());
      return ends;
    });
    if (takers.empty() || gathered < takers.front().input(1).integerAt(0))
      return;
    if (!sums)
      visitPlain(total.type(), [&]<typename T>(T) {
        using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
        for (T &value : total.values<T>())
          value = static_cast<T>(static_cast<Real>(value) / static_cast<Real>(gathered));
      });
    takers.front().output(0) = std::exchange(total, Tensor());
    outcomes.emplace_back(takers.front(), Status());
    takers.pop_front();
    gathered = 0;
    ++step;
  }

  const Shape shape;
  const bool sums;
  Tensor total;
  int64_t gathered = 0, step = 0;
  std::deque<Call> takers;
};

Status accumulate(const Call &call) {
  auto &accumulator = sharedInput<Accumulator>(call);
  DTF_TRY(accumulator.add(call.input(1), call.input(2).integerAt(0)));
  accumulator.wake();
  return {};
}

Status take(const Call &call) {
  if (int64_t count = call.input(1).integerAt(0); count < 1)
    return invalidArgument("cannot take ", count, " gradients");
  sharedInput<Accumulator>(call).take(call);
  return {};
}

Status setStep(const Call &call) {
  sharedInput<Accumulator>(call).setStep(call.input(1).integerAt(0));
  return {};
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Accumulator &attributes) {
  return declareShared<Accumulator>(setup, attributes,
                                    attributes.type + (attributes.sums ? " that sums" : ""),
                                    attributes.shape, attributes.sums);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Accumulate &) {
  return makeKernel(Effort::PerElement, accumulate);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Take &) {
  return makeWaitingKernel(take);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::SetStep &) {
  return makeKernel(Effort::Constant, setStep);
}

} // namespace dtf
