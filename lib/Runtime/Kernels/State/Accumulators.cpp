#include "RowSums.h"
#include "Shared.h"

#include "dtf/Formats/SavedItems.h"

#include <deque>

namespace dtf {
namespace {

/// Divides `count` elements from `first` on.
void divide(const Tensor &sums, int64_t first, int64_t count, int64_t divisor) {
  visitPlain(sums.type(), [&]<typename T>(T) {
    using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
    for (T &value : sums.values<T>().subspan(first, count))
      value = static_cast<T>(static_cast<Real>(value) / static_cast<Real>(divisor));
  });
}

class Accumulator : public SharedResource {
public:
  Accumulator(std::string name, std::string declaration, Shape shape, bool sums, bool isSparse)
      : SharedResource(std::move(name), std::move(declaration)), shape(std::move(shape)),
        sums(sums), isSparse(isSparse) {}

  Status checkKind(bool hasRows) const {
    if (hasRows == isSparse)
      return {};
    return invalidArgument("accumulator '", name, "' is for ",
                           isSparse ? "rows, and not for whole gradients"
                                    : "whole gradients, and not for rows");
  }

  Status add(const Tensor &gradient, int64_t gradientStep) {
    std::scoped_lock lock(mutex);
    TensorType type{gradient.type(), gathered > 0 ? total.sums.shape() : shape};
    if (!type.admits(gradient.shape()))
      return invalidArgument("accumulator '", name, "' holds ", type.str(),
                             ", but the gradient is ", gradient.tensorType().str());
    if (gradientStep < step)
      return {};
    if (gathered == 0) {
      DTF_ASSIGN(total.sums, copyOf(gradient));
    } else {
      combineElements(Combining::Add, gradient.type(), total.sums.data(), gradient.data(),
                      gradient.size());
    }
    ++gathered;
    return {};
  }

  Status addRows(const Tensor &indices, const Tensor &rows, int64_t gradientStep) {
    std::scoped_lock lock(mutex);
    TensorType type{rows.type(), gathered > 0 ? total.sums.shape() : shape};
    type.dims[0] = indices.size();
    if (!type.admits(rows.shape()))
      return invalidArgument("accumulator '", name, "' needs ", type.str(),
                             " for these indices, but the rows are ", rows.tensorType().str());
    if (shape[0] != kOpenDim)
      DTF_TRY(checkIndices(indices, shape[0]).within("accumulator '", name, "'"));
    if (gradientStep < step)
      return {};
    DTF_ASSIGN(total, total.with(indices, rows));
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
    std::array parts{total.sums, total.indices, total.counts};
    if (gathered > 0)
      writer.add(std::span(parts).first(isSparse ? 3 : 1));
    DTF_ASSIGN(Tensor saved, writer.finish());
    return std::vector{saved};
  }

  Status restore(std::span<const Tensor> tensors) override {
    std::vector<Tensor> parts;
    auto take = [&](std::span<const Tensor> item) { parts.assign(item.begin(), item.end()); };
    DTF_ASSIGN(proto::SavedItems header, readItems(tensors[0], take).within("'", name, "'"));
    DTF_TRY(checkSavedType(header));
    if (!parts.empty() && !fits(parts))
      return Status(StatusCode::DataLoss, "the saved gradients do not fit accumulator '", name,
                    "'");
    parts.resize(3);
    {
      std::scoped_lock lock(mutex);
      total = {parts[0], parts[1], parts[2]};
      gathered = isPlain(total.sums.type()) ? header.gathered() : 0;
      step = header.step();
    }
    wake();
    return {};
  }

private:
  bool fits(std::span<const Tensor> saved) const {
    auto hasOneForEachRow = [&](const Tensor &numbers) {
      return numbers.type() == ElementType::I64 && numbers.shape() == Shape{saved[0].shape()[0]};
    };
    if (!isSparse)
      return saved.size() == 1;
    return saved.size() == 3 && isFloat(saved[0].type()) && saved[0].rank() == shape.size() &&
           saved[0].rank() > 0 && std::ranges::all_of(saved.subspan(1), hasOneForEachRow);
  }

  void takeMean() const {
    if (!isSparse)
      return divide(total.sums, 0, total.sums.size(), gathered);
    int64_t rowSize = sizeFrom(total.sums.shape(), 1);
    std::span<int64_t> counts = total.counts.values<int64_t>();
    for (int64_t row = 0; row < std::ssize(counts); ++row)
      if (counts[row] > 1)
        divide(total.sums, row * rowSize, rowSize, counts[row]);
  }

  int64_t size() const override { return gathered; }
  Report contents() const override {
    return {strCat("with ", gathered, " gradients of step ", step), total.sums.byteSize(),
            gathered > 0};
  }
  void listWaiters(std::vector<Call> &calls) const override {
    calls.assign(takers.begin(), takers.end());
  }

  void clear() override {
    total = {};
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
      takeMean();
    if (isSparse)
      takers.front().output(0) = total.indices;
    takers.front().output(isSparse ? 1 : 0) = total.sums;
    total = {};
    outcomes.emplace_back(takers.front(), Status());
    takers.pop_front();
    gathered = 0;
    ++step;
  }

  const Shape shape;
  const bool sums, isSparse;
  /// Unless it is sparse, it has only the sums.
  RowSums total;
  int64_t gathered = 0, step = 0;
  std::deque<Call> takers;
};

Status accumulate(const Call &call) {
  auto &accumulator = sharedInput<Accumulator>(call);
  DTF_TRY(accumulator.checkKind(/*hasRows=*/false));
  DTF_TRY(accumulator.add(call.input(1), call.input(2).integerAt(0)));
  accumulator.wake();
  return {};
}

Status accumulateRows(const Call &call) {
  auto &accumulator = sharedInput<Accumulator>(call);
  DTF_TRY(accumulator.checkKind(/*hasRows=*/true));
  DTF_TRY(accumulator.addRows(call.input(1), call.input(2), call.input(3).integerAt(0)));
  accumulator.wake();
  return {};
}

template <bool hasRows>
Status take(const Call &call) {
  DTF_TRY(sharedInput<Accumulator>(call).checkKind(hasRows));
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
                                    strCat(attributes.type, attributes.sparse ? " of rows" : "",
                                           attributes.sums ? " that sums" : ""),
                                    attributes.shape, attributes.sums, attributes.sparse);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Accumulate &) {
  return makeKernel(Effort::PerElement, accumulate);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Take &) {
  return makeWaitingKernel(take</*hasRows=*/false>);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::AccumulateRows &) {
  return makeKernel(Effort::PerElement, accumulateRows);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::TakeRows &) {
  return makeWaitingKernel(take</*hasRows=*/true>);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::SetStep &) {
  return makeKernel(Effort::Constant, setStep);
}

} // namespace dtf
