// Between a tensor and a list of its parts, which is how sparse and ragged tensors are batched.

#include "../Kernels.h"

namespace dtf {

static Status splitItems(const Call &call) {
  const Tensor &input = call.input(0);
  std::span<int64_t> lengths = call.input(1).values<int64_t>();
  DTF_TRY(call.allocateOutput(0, {std::ssize(lengths)}));
  std::span<Tensor> items = call.output(0).values<Tensor>();
  Shape shape = input.shape();
  int64_t rows = shape[0], rowSize = sizeFrom(shape, 1), first = 0;
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] < 0 || lengths[i] > rows - first)
      return invalidArgument("part ", i, " has the length ", lengths[i], ", but ", rows - first,
                             " rows are left");
    shape[0] = lengths[i];
    items[i] = input.reshaped(shape, first * rowSize);
    first += lengths[i];
  }
  if (first != rows)
    return invalidArgument("the lengths add up to ", first, ", but there are ", rows, " rows");
  return {};
}

static Status concatItems(const Call &call) {
  std::span<Tensor> items = call.input(0).values<Tensor>();
  DTF_TRY(call.allocateOutput(1, {std::ssize(items)}));
  std::span<int64_t> lengths = call.output(1).values<int64_t>();
  TensorType type = call.outputType(0);
  int64_t rows = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    type.dims[0] = kOpenDim;
    if (items[i].type() != type.element || !type.admits(items[i].shape()))
      return invalidArgument("item ", i, " is ", items[i].tensorType().str(),
                             ", but the program expects ", type.str());
    type.dims = items[i].shape();
    lengths[i] = type.dims[0];
    if (__builtin_add_overflow(rows, lengths[i], &rows))
      return invalidArgument("the items have too many rows");
  }
  if (items.size() == 1) {
    DTF_ASSIGN(call.output(0), items[0].toHost());
    return {};
  }
  std::ranges::replace(type.dims, kOpenDim, 0);
  type.dims[0] = rows;
  DTF_TRY(call.allocateOutput(0, type.dims));
  std::byte *next = call.output(0).data();
  for (const Tensor &item : items) {
    if (item.size() == 0)
      continue;
    DTF_ASSIGN(Tensor part, item.toHost());
    copyElements(type.element, next, part.data(), part.size());
    next += part.byteSize();
  }
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::SplitItems &) {
  return makeKernel(Effort::PerElement, splitItems);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ConcatItems &) {
  return makeKernel(Effort::PerElement, concatItems);
}

} // namespace dtf
