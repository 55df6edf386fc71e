// An array is a list that changes. Its handle is a box, so it lives for as long as a tensor has it.

#include "../Elements.h"
#include "../Kernels.h"
#include "Lists.h"

namespace dtf {
namespace {

struct Array {
  std::mutex mutex;
  Tensor items;
  bool grows = false;
  /// Writes add to it.
  bool isShadow = false;
  std::map<std::string, std::shared_ptr<Array>> shadows;
};

Status yieldHandle(const Call &call, std::shared_ptr<Array> array) {
  DTF_TRY(call.allocateOutput(0, {}));
  DTF_ASSIGN(call.output(0).values<Tensor>()[0], Tensor::handleTo(std::move(array)));
  return {};
}

/// Runs `body` on the array of the first input, which it has to itself.
Status withArray(const Call &call, absl::FunctionRef<Status(Array &)> body) {
  // No op puts a handle of another kind into a box.
  const Tensor &handle = call.input(0).values<Tensor>()[0];
  if (handle.type() != ElementType::Resource)
    return invalidArgument("the box holds no array");
  auto &array = handle.object<Array>();
  std::scoped_lock lock(array.mutex);
  return body(array);
}

template <Status (*compute)(const Call &, Array &)>
Status onArray(const Call &call) {
  return withArray(call, [&](Array &array) { return compute(call, array); });
}

Status load(const Call &call, Array &array) {
  call.output(0) = array.items;
  return {};
}

Status store(const Call &call, Array &array) {
  const Tensor &indices = call.input(1);
  std::span<Tensor> given = call.input(2).values<Tensor>();
  if (indices.size() != std::ssize(given))
    return invalidArgument("there are ", indices.size(), " indices for ", given.size(), " items");
  DTF_TRY(checkIndices(indices, array.grows ? INT32_MAX : array.items.size()));
  for (int64_t i = 0; i < indices.size(); ++i) {
    int64_t index = indices.integerAt(i);
    DTF_TRY(lengthen(array.items, std::max(index + 1, array.items.size())));
    Tensor &item = array.items.values<Tensor>()[index];
    if (item.type() != ElementType::None && !array.isShadow)
      return invalidArgument("index ", index, " of the array has already been written");
    DTF_TRY(addToItem(item, given[i]));
  }
  return {};
}

Status push(const Call &call, Array &array) {
  DTF_TRY(lengthen(array.items, array.items.size() + 1));
  array.items.values<Tensor>().back() = call.takeInput(1);
  return {};
}

Status pop(const Call &call, Array &array) {
  if (array.items.size() == 0)
    return invalidArgument("the array is empty");
  DTF_TRY(makeUnshared(array.items));
  Tensor last = std::exchange(array.items.values<Tensor>().back(), Tensor());
  array.items = array.items.reshaped({array.items.size() - 1});
  return yieldItem(call, std::move(last));
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Array &attributes) {
  return makeKernel(Effort::Constant, [grows = attributes.grows](const Call &call) {
    auto array = std::make_shared<Array>();
    array->items = call.takeInput(0);
    array->grows = grows;
    return yieldHandle(call, array);
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Shadow &attributes) {
  return makeKernel(Effort::Constant, [key = attributes.key](const Call &call) {
    return withArray(call, [&](Array &array) {
      if (!array.shadows.contains(key)) {
        auto shadow = std::make_shared<Array>();
        DTF_ASSIGN(shadow->items, zerosLike(array.items));
        shadow->grows = array.grows;
        shadow->isShadow = true;
        array.shadows[key] = shadow;
      }
      return yieldHandle(call, array.shadows[key]);
    });
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Load &) {
  return makeKernel(Effort::Constant, onArray<load>);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Store &) {
  return makeKernel(Effort::Constant, onArray<store>);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Push &) {
  return makeItemKernel(1, onArray<push>);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Pop &) {
  return makeKernel(Effort::Constant, onArray<pop>);
}

} // namespace dtf
