// Instructions in which a few threads go along each line of a tensor together.

#include "../Kernels/Kernels.h"
#include "../Kernels/ShapeRules.h"
#include "Kernels.h"

namespace dtf::gpu {
namespace {

class LineKernel : public GpuKernel {
public:
  LineKernel(const KernelSetup &setup, const std::string &kernel, int64_t team = kThreadsPerWarp)
      : GpuKernel(setup), code(find(kernel)), team(team) {}

protected:
  /// The kernel takes the result, the input, the number of lines, their length and `more`.
  Status alongAxis(const Call &call, size_t axis, Shape shape, const Shape &more) const {
    DTF_ASSIGN(Tensor whole, input(call, 0));
    DTF_TRY(allocateOutput(call, 0, std::move(shape)));
    if (call.output(0).size() == 0)
      return {};
    int64_t length = whole.shape()[axis];
    int64_t lines = whole.size() / length;
    launch(code, gridFor(lines * team),
           parametersOf(writing(call.output(0)), whole, lines, length, more));
    return {};
  }

private:
  KernelRef code;
  int64_t team;
};

class SoftmaxKernel : public LineKernel {
public:
  using LineKernel::LineKernel;

private:
  Status run(const Call &call) const override {
    const Shape &shape = call.input(0).shape();
    return alongAxis(call, shape.size() - 1, shape, {});
  }
};

class ScanKernel : public LineKernel {
public:
  ScanKernel(const KernelSetup &setup, const instr::GpuScan &attributes)
      : LineKernel(setup, attributes.rows), axis(attributes.axis) {}

private:
  Status run(const Call &call) const override {
    const Shape &shape = call.input(0).shape();
    return alongAxis(call, axis, shape, {sizeFrom(shape, axis + 1)});
  }

  size_t axis;
};

class TopKKernel : public LineKernel {
public:
  using LineKernel::LineKernel;

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Shape shape, topKShapeOf(call));
    return alongAxis(call, shape.size() - 1, shape, {shape.back()});
  }
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuSoftmax &attributes) {
  return create<SoftmaxKernel>(setup, attributes.rows, attributes.threadsPerRow);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuLogSoftmax &attributes) {
  return create<SoftmaxKernel>(setup, attributes.rows, attributes.threadsPerRow);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuScan &attributes) {
  return create<ScanKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuTopK &attributes) {
  return create<TopKKernel>(setup, attributes.rows);
}

} // namespace dtf::gpu
