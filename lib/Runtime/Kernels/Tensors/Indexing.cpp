// Instructions that pick elements by position. They check every index.

#include "../Kernels.h"
#include "../ShapeRules.h"

#include <cstring>

namespace dtf {

/// Copies the window that starts at `from` with the given sizes and source strides, densely.
static void copyWindow(ElementType type, std::byte *&to, const std::byte *from,
                       std::span<const int64_t> sizes, std::span<const int64_t> strides) {
  auto width = static_cast<int64_t>(sizeOf(type));
  if (sizes.empty() || (sizes.size() == 1 && strides[0] == 1)) {
    int64_t count = sizes.empty() ? 1 : sizes[0];
    copyElements(type, to, from, count);
    to += count * width;
    return;
  }
  // A column of a sparse tensor's indices is such a window.
  if (isPlain(type) && (sizes.size() == 1 || (sizes.size() == 2 && strides[1] == 1))) {
    int64_t rowBytes = product(sizes.subspan(1)) * width;
    visitRowBytes(rowBytes, [=, rows = sizes[0], step = strides[0] * width](auto bytes) {
      for (int64_t i = 0; i < rows; ++i)
        std::memcpy(to + (i * bytes), from + (i * step), bytes);
    });
    to += sizes[0] * rowBytes;
    return;
  }
  for (int64_t i = 0; i < sizes[0]; ++i)
    copyWindow(type, to, from + (i * strides[0] * width), sizes.subspan(1), strides.subspan(1));
}

static Status slice(const Call &call, const Shape &steps) {
  const Tensor &input = call.input(0);
  DTF_ASSIGN(SliceWindow window, sliceWindowOf(call, steps));
  const auto &[sizes, strides, offset, isDense] = window;
  if (isDense && product(sizes) > 0) {
    call.output(0) = input.reshaped(sizes, offset);
    return {};
  }
  DTF_TRY(call.allocateOutput(0, sizes));
  std::byte *to = call.output(0).data();
  if (product(sizes) > 0)
    copyWindow(input.type(), to, input.data() + (offset * sizeOf(input.type())), sizes, strides);
  return {};
}

namespace {

class GatherKernel : public Kernel {
public:
  explicit GatherKernel(const instr::Gather &attributes)
      : axis(attributes.axis), batchDims(attributes.batchDims) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  /// A few rows of a large table are little work.
  int64_t cost(const Call &call) const override {
    const Shape &table = call.input(0).shape();
    return call.input(1).size() * (call.input(0).size() / (table[axis] + 1) + 8);
  }

private:
  Status run(const Call &call) const {
    const Tensor &table = call.input(0);
    const Tensor &indices = call.input(1);
    DTF_ASSIGN(Shape shape, gatheredShape(table, indices, axis, batchDims));
    int64_t limit = table.shape()[axis];
    DTF_ASSIGN(Tensor wide, checkedIndices(indices, limit));

    DTF_TRY(call.allocateOutput(0, shape));
    const Tensor &output = call.output(0);
    if (output.size() == 0)
      return {};

    int64_t perBatch = sizeFrom(indices.shape(), batchDims);
    int64_t outer = sizeBefore(table.shape(), axis);
    int64_t outerPerBatch = outer / sizeBefore(table.shape(), batchDims);
    int64_t rowSize = sizeFrom(table.shape(), axis + 1);
    size_t rowBytes = rowSize * sizeOf(table.type());
    call.parallelFor(outer * perBatch, output.size(), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end;) {
        int64_t block = row / perBatch, first = row % perBatch;
        int64_t count = std::min(perBatch - first, end - row);
        gatherRows(
            table.type(), output.data() + (row * rowBytes),
            table.data() + (block * limit * rowBytes),
            wide.values<int64_t>().subspan((block / outerPerBatch * perBatch) + first, count),
            rowSize);
        row += count;
      }
    });
    return {};
  }

  int64_t axis, batchDims;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Slice &attributes) {
  return makeKernel(Effort::PerElement,
                    [steps = attributes.steps](const Call &call) { return slice(call, steps); });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Scatter &attributes) {
  return makeKernel(Effort::PerElement, [how = attributes.combining](const Call &call) {
    call.output(0) = call.takeInput(0);
    return scatterRows(how, call.output(0), call.input(1), call.input(2));
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Gather &attributes) {
  return KernelPointer(std::make_shared<GatherKernel>(attributes));
}

} // namespace dtf
