// A few rows read the weights where they are. More repay writing them out as floats for cuBLAS.

#include "Multiplier.h"

namespace dtf::gpu {
namespace {

class QuantizedMatmulKernel : public GpuKernel {
public:
  QuantizedMatmulKernel(const KernelSetup &setup, const instr::GpuQuantizedMatmul &attributes)
      : GpuKernel(setup), multiplier(setup, {.tf32 = attributes.tf32}, nullptr),
        fewRows(find(attributes.fewRows)), dequantize(find(attributes.dequantize)),
        perByte(8 / std::clamp<int64_t>(attributes.bits, 1, 8)),
        columnsPerWarp(std::max<int64_t>(attributes.columnsPerWarp, 1)) {
    require(multiplier.readiness);
  }

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Tensor rows, input(call, 0));
    DTF_ASSIGN(Tensor weights, input(call, 1));
    DTF_ASSIGN(Tensor scales, input(call, 2));
    DTF_ASSIGN(Tensor zeros, call.numInputs() > 3 ? input(call, 3) : Tensor());
    Shape shape = rows.shape();
    int64_t columns = weights.shape()[0], depth = sizeFrom(weights.shape(), 1) * perByte;
    if (shape.back() != depth)
      return invalidArgument("cannot multiply ", formatShape(shape), " by weights of depth ",
                             depth);
    shape.back() = columns;
    DTF_TRY(allocateOutput(call, 0, shape));
    const Tensor &result = call.output(0);
    if (result.size() == 0)
      return {};
    int64_t count = result.size() / columns;
    if (count <= kFewRows) {
      launch(fewRows, {gridFor(divideUp(columns, columnsPerWarp) * kThreadsPerWarp).x, count},
             parametersOf(writing(result), weights, scales, zeros, rows));
      return {};
    }
    DTF_ASSIGN(Tensor floats, device.allocate(rows.type(), {columns, depth}));
    launch(dequantize, gridFor(weights.size() / 4),
           parametersOf(writing(floats), weights, scales, zeros));
    return multiplier.multiply(
        {.rows = count, .columns = columns, .depth = depth, .transposeB = true},
        {addressOf(rows), addressOf(floats), addressOf(result)});
  }

  Multiplier multiplier;
  KernelRef fewRows, dequantize;
  int64_t perByte, columnsPerWarp;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuQuantizedMatmul &attributes) {
  return create<QuantizedMatmulKernel>(setup, attributes);
}

} // namespace dtf::gpu
