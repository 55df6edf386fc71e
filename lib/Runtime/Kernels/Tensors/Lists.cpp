#include "Lists.h"

#include "../Elements.h"
#include "../Kernels.h"

#include <cstring>

namespace dtf {

static bool isSet(const Tensor &item) { return item.type() != ElementType::None; }

Status lengthen(Tensor &list, int64_t length) {
  int64_t old = list.size();
  const Buffer &buffer = list.buffer();
  if (!buffer.isUnshared() || length > (buffer.data() + buffer.size() - list.data()) /
                                           static_cast<int64_t>(sizeof(Tensor))) {
    DTF_ASSIGN(Tensor grown, Tensor::allocate(list.type(), {std::max(length, 2 * old)}));
    copyElements(list.type(), grown.data(), list.data(), old);
    list = std::move(grown);
  }
  list = list.reshaped({length});
  // A list that was cut short may have left items there.
  std::ranges::fill(list.values<Tensor>().subspan(old), Tensor());
  return {};
}

static Result<Tensor> zerosOf(ElementType type, const Shape &shape) {
  DTF_ASSIGN(Tensor zeros, Tensor::allocate(type, shape));
  if (isPlain(type))
    std::memset(zeros.data(), 0, zeros.byteSize());
  return zeros;
}

Result<Tensor> zerosLike(const Tensor &model) {
  if (!isSet(model))
    return model;
  DTF_ASSIGN(Tensor zeros, zerosOf(model.type(), model.shape()));
  if (model.type() != ElementType::Nested)
    return zeros;
  std::span<Tensor> items = model.values<Tensor>();
  std::span<Tensor> cleared = zeros.values<Tensor>();
  for (size_t i = 0; i < items.size(); ++i) {
    bool repeats = i > 0 && isPlain(items[i].type()) && items[i].type() == items[i - 1].type() &&
                   items[i].shape() == items[i - 1].shape();
    DTF_ASSIGN(cleared[i], repeats ? cleared[i - 1] : zerosLike(items[i]));
  }
  return zeros;
}

static bool isZerosOnHost(const Tensor &item) {
  return !item.device() && std::all_of(item.data(), item.data() + item.byteSize(),
                                       [](std::byte each) { return each == std::byte(); });
}

Status addToItem(Tensor &item, const Tensor &addend) {
  if (!isSet(item) || !isSet(addend)) {
    item = isSet(item) ? item : addend;
    return {};
  }
  bool isList = item.type() == ElementType::Nested;
  if (item.type() != addend.type() || item.shape() != addend.shape() ||
      (!isList && !isPlain(item.type())))
    return invalidArgument("cannot add ", addend.tensorType().str(), " to the item ",
                           item.tensorType().str());
  // A GPU's partition leaves items where they were made.
  if (item.device() || addend.device()) {
    // The gradient of a loop that reads a list adds each item's to zeros.
    if (isZerosOnHost(item) || isZerosOnHost(addend)) {
      item = item.device() ? item : addend;
      return {};
    }
    DTF_ASSIGN(item, item.toHost());
    DTF_ASSIGN(Tensor copy, addend.toHost());
    return addToItem(item, copy);
  }
  DTF_TRY(makeUnshared(item));
  if (!isList)
    combineElements(Combining::Add, item.type(), item.data(), addend.data(), item.size());
  for (int64_t i = 0; isList && i < item.size(); ++i)
    DTF_TRY(addToItem(item.values<Tensor>()[i], addend.values<Tensor>()[i]));
  return {};
}

Status yieldItem(const Call &call, Tensor item) {
  if (isSet(item) &&
      (item.type() != call.outputType(0).element || !call.outputType(0).admits(item.shape())))
    return invalidArgument("the item is ", item.tensorType().str(), ", but the program expects ",
                           call.outputType(0).str());
  call.output(0) = std::move(item);
  return {};
}

namespace {

class ItemKernel : public Kernel {
public:
  ItemKernel(size_t undefined, Status (*compute)(const Call &))
      : undefined(undefined), compute(compute) {}

  void start(const Call &call) const override {
    for (size_t i = 0; i < call.numInputs(); ++i)
      if (i != undefined && !isSet(call.input(i)))
        return call.finish(invalidArgument(
            "the list has no value, since the branch that computes it was not taken"));
    call.finish(compute(call));
  }
  int64_t cost(const Call &) const override { return 0; }
  bool acceptsUndefined() const override { return true; }

private:
  size_t undefined;
  Status (*compute)(const Call &);
};

Status makeList(const Call &call) {
  return call.allocateOutput(0, {call.numInputs() > 0 ? call.input(0).integerAt(0) : 0});
}

Status append(const Call &call) {
  Tensor &list = call.output(0) = call.takeInput(0);
  DTF_TRY(lengthen(list, list.size() + 1));
  list.values<Tensor>().back() = call.takeInput(1);
  return {};
}

/// Fills the open dimensions of an item's shape from the `zeros` operand, if that is input `index`.
Shape narrowed(Shape shape, const Call &call, size_t index) {
  if (index < call.numInputs() && call.input(index).size() == std::ssize(shape))
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (shape[axis] == kOpenDim)
        shape[axis] = std::max(call.input(index).integerAt(static_cast<int64_t>(axis)), kOpenDim);
  return shape;
}

/// Whether only the other items can give an unset one its shape.
bool asksOthers(const Call &call, size_t index, size_t rank) {
  return index < call.numInputs() && std::cmp_greater(call.input(index).size(), rank);
}

Status unknownShape(const TensorType &type) {
  return invalidArgument("an item of type ", type.str(), " is unset, and nothing tells its shape");
}

Status item(const Call &call) {
  std::span<Tensor> items = call.input(0).values<Tensor>();
  int64_t index = call.input(1).integerAt(0);
  if (index < 0 || index >= std::ssize(items))
    return invalidArgument("index ", index, " is not in [0, ", items.size(), ")");
  if (isSet(items[index]) || call.numInputs() < 3)
    return yieldItem(call, items[index]);
  TensorType type{call.outputType(0).element, narrowed(call.outputType(0).dims, call, 2)};
  if (asksOthers(call, 2, type.dims.size())) {
    auto model = std::ranges::find_if(items, isSet);
    if (model == items.end() || std::ranges::any_of(items, [&](const Tensor &other) {
          return isSet(other) && other.shape() != model->shape();
        }))
      return unknownShape(type);
  }
  auto model =
      type.isStatic() ? items.end() : std::ranges::find_if(items, [&](const Tensor &other) {
        return isSet(other) && type.admits(other.shape());
      });
  if (!type.isStatic() && model == items.end())
    return unknownShape(type);
  DTF_ASSIGN(call.output(0), zerosOf(type.element, type.isStatic() ? type.dims : model->shape()));
  return {};
}

class StackKernel : public Kernel {
public:
  void start(const Call &call) const override { call.finish(run(call)); }

  int64_t cost(const Call &call) const override {
    std::span<Tensor> items = call.input(0).values<Tensor>();
    return items.empty() ? 0 : std::ssize(items) * items.front().size();
  }

private:
  static Status run(const Call &call) {
    std::span<Tensor> items = call.input(0).values<Tensor>();
    ElementType element = call.outputType(0).element;
    DTF_ASSIGN(Shape shape, stackedShapeOf(call));
    DTF_TRY(call.allocateOutput(0, shape));
    int64_t size = sizeFrom(shape, 1);
    size_t bytes = size * sizeOf(element);
    call.parallelFor(shape[0], product(shape), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        if (isSet(items[i]))
          copyElements(element, call.output(0).data() + (i * bytes), items[i].data(), size);
        else if (isPlain(element))
          std::memset(call.output(0).data() + (i * bytes), 0, bytes);
      }
    });
    return {};
  }
};

Status unstack(const Call &call) {
  const Tensor &input = call.input(0);
  DTF_TRY(call.allocateOutput(0, {input.shape()[0]}));
  Shape row(input.shape().begin() + 1, input.shape().end());
  for (int64_t i = 0; i < input.shape()[0]; ++i)
    call.output(0).values<Tensor>()[i] = input.reshaped(row, i * product(row));
  return {};
}

Status zeroItems(const Call &call) {
  DTF_ASSIGN(call.output(0), zerosLike(call.input(0)));
  return {};
}

} // namespace

Result<Shape> stackedShapeOf(const Call &call) {
  std::span<Tensor> items = call.input(0).values<Tensor>();
  const TensorType &whole = call.outputType(0);
  TensorType type{whole.element, narrowed({whole.dims.begin() + 1, whole.dims.end()}, call, 1)};
  for (const Tensor &each : items) {
    if (!isSet(each) && call.numInputs() < 2)
      return invalidArgument("item ", &each - items.data(), " is unset");
    if (isSet(each) && (each.type() != type.element || !type.admits(each.shape())))
      return invalidArgument("cannot stack item ", &each - items.data(), ", which is ",
                             each.tensorType().str(), ", with items of ", type.str());
    type.dims = isSet(each) ? each.shape() : type.dims;
  }
  bool lacksModel = asksOthers(call, 1, type.dims.size()) && std::ranges::none_of(items, isSet);
  if (lacksModel && items.empty())
    return invalidArgument("there are no items to stack, and nothing tells their shape");
  if (lacksModel || (!type.isStatic() && !items.empty()))
    return unknownShape(type);
  Shape shape = type.dims;
  std::ranges::replace(shape, kOpenDim, 0);
  shape.insert(shape.begin(), std::ssize(items));
  return shape;
}

KernelPointer makeItemKernel(size_t undefined, Status (*compute)(const Call &)) {
  return std::make_shared<ItemKernel>(undefined, compute);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::List &) {
  return makeKernel(Effort::Constant, makeList);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Append &) {
  return makeItemKernel(1, append);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Item &) {
  return makeKernel(Effort::Constant, item);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Stack &) {
  return KernelPointer(std::make_shared<StackKernel>());
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Unstack &) {
  return makeKernel(Effort::Constant, unstack);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ZeroItems &) {
  return makeKernel(Effort::PerElement, zeroItems);
}

} // namespace dtf
