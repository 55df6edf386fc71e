// Instructions that cut, join and fold tensors by their shapes alone.

#include "../Kernels/Kernels.h"
#include "../Kernels/ShapeRules.h"
#include "Copying.h"

namespace dtf::gpu {
namespace {

Shape stridesOf(const Shape &shape) {
  Shape strides;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides.push_back(sizeFrom(shape, axis + 1));
  return strides;
}

class SliceKernel : public CopyingKernel {
public:
  SliceKernel(const KernelSetup &setup, const instr::GpuSlice &attributes)
      : CopyingKernel(setup, attributes), steps(attributes.steps) {}

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(SliceWindow window, sliceWindowOf(call, steps));
    DTF_ASSIGN(Tensor whole, input(call, 0));
    if (window.isDense && window.offset * sizeOf(whole.type()) % kVectorBytes == 0) {
      call.output(0) = whole.reshaped(window.sizes, window.offset);
      return {};
    }
    DTF_TRY(allocateOutput(call, 0, window.sizes));
    copyWindow(window.sizes, {call.output(0), 0, stridesOf(window.sizes)},
               {whole, window.offset, window.strides});
    return {};
  }

  Shape steps;
};

class JoinKernel : public CopyingKernel {
public:
  using ShapeRule = Result<Shape> (*)(const Call &, size_t axis);

  JoinKernel(const KernelSetup &setup, const auto &attributes, ShapeRule shapeOf)
      : CopyingKernel(setup, attributes), shapeOf(shapeOf), axis(attributes.axis) {}

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Shape shape, shapeOf(call, axis));
    DTF_TRY(allocateOutput(call, 0, shape));
    int64_t offset = 0;
    for (size_t i = 0; i < call.numInputs(); ++i) {
      DTF_ASSIGN(Tensor part, input(call, i));
      int64_t width = sizeFrom(part.shape(), axis);
      copyWindow({sizeBefore(shape, axis), width},
                 {call.output(0), offset, {sizeFrom(shape, axis), 1}}, {part, 0, {width, 1}});
      offset += width;
    }
    return {};
  }

  ShapeRule shapeOf;
  size_t axis;
};

class SumToKernel : public GpuKernel {
public:
  SumToKernel(const KernelSetup &setup, const instr::GpuSumTo &attributes)
      : GpuKernel(setup), code(find(attributes.sumTo)) {}

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Shape kept, sumToShapeOf(call));
    DTF_ASSIGN(Tensor whole, input(call, 0));
    if (kept == whole.shape()) {
      call.output(0) = std::move(whole);
      return {};
    }
    DTF_TRY(allocateOutput(call, 0, kept));
    Shape summed;
    for (size_t axis = 0; axis < kept.size(); ++axis)
      summed.push_back(kept[axis] == 1 ? whole.shape()[axis] : 1);
    if (product(kept) > 0)
      launch(code, gridFor(product(kept) * kThreadsPerWarp),
             parametersOf(writing(call.output(0)), whole, kept, summed, stridesOf(whole.shape())));
    return {};
  }

  KernelRef code;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuSlice &attributes) {
  return create<SliceKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuConcat &attributes) {
  return create<JoinKernel>(setup, attributes, &concatShapeOf);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuPack &attributes) {
  return create<JoinKernel>(setup, attributes, &packShapeOf);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuSumTo &attributes) {
  return create<SumToKernel>(setup, attributes);
}

} // namespace dtf::gpu
