// Attention and its gradient. lib/Target/Gpu/AttentionKernels.cpp writes the kernels.

#include "../Kernels/Transformer/AttentionShapes.h"
#include "Kernels.h"

namespace dtf::gpu {
namespace {

using attending::Layout;

/// What the kernels of one call are given.
struct AttentionOperands {
  /// The kernels count in 32 bits.
  Status check() const {
    constexpr int64_t most = 1 << 30;
    if (blocks(heads(), std::max(queries(), keys())) > most / attention::kRowsPerBlock)
      return invalidArgument("a GPU cannot attend with more than ", most,
                             " queries or keys in all heads");
    return {};
  }

  /// Bit `i` of `written` says that the kernel writes tensor `i`.
  Parameters parameters(unsigned written) const {
    Parameters all = parametersOf(batch(), heads(), groups(), queries(), keys());
    for (size_t i = 0; i < tensors.size(); ++i) {
      all.add((written >> i) & 1 ? writing(tensors[i]) : reading(tensors[i]));
      for (int64_t stride : tensors[i].data() ? layoutOf(i).strides : std::array<int64_t, 4>())
        all.add(stride);
    }
    return all;
  }

  Layout layoutOf(size_t index) const { return {tensors[index], *axes[index]}; }
  int64_t batch() const { return layoutOf(Output).sizes[0]; }
  int64_t heads() const { return layoutOf(Output).sizes[1]; }
  int64_t groups() const { return layoutOf(Value).sizes[1]; }
  int64_t queries() const { return layoutOf(Output).sizes[2]; }
  int64_t keys() const { return layoutOf(Value).sizes[2]; }
  int64_t blocks(int64_t perItem, int64_t rows, int64_t perBlock = attention::kRowsPerBlock) const {
    return batch() * perItem * divideUp(rows, perBlock);
  }
  Grid grid(int64_t perItem, int64_t rows, int64_t perBlock = attention::kRowsPerBlock) const {
    int64_t count = blocks(perItem, rows, perBlock);
    return {std::min(count, kMaxBlocks), divideUp(count, kMaxBlocks)};
  }

  using enum attention::Operand;
  std::array<Tensor, attention::kNumOperands> tensors;
  std::array<const Shape *, attention::kNumOperands> axes;
};

class AttendingKernel : public GpuKernel {
public:
  using GpuKernel::GpuKernel;

protected:
  using enum attention::Operand;

  /// The call has the first `count` tensors, and then perhaps a bias.
  Result<AttentionOperands> operandsOf(const Call &call, size_t count, const auto &attributes,
                                       const Shape &outputAxes) const {
    const Shape *query = &attributes.queryAxes, *key = &attributes.keyAxes,
                *value = &attributes.valueAxes;
    AttentionOperands operands{{},
                               {query, key, value, &outputAxes, &usual, &usual, query, key, value}};
    for (size_t i = 0; i < call.numInputs(); ++i) {
      DTF_ASSIGN(operands.tensors[i < count ? i : Bias], input(call, i));
    }
    return operands;
  }

private:
  const Shape usual{0, 1, 2, 3};
};

class AttentionKernel : public AttendingKernel {
public:
  AttentionKernel(const KernelSetup &setup, const instr::GpuAttention &attributes)
      : AttendingKernel(setup), attributes(attributes), code(find(attributes.overQueries)),
        fewQueries(findIfNamed(attributes.fewQueries)),
        joinShares(findIfNamed(attributes.joinShares)) {}

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Shape shape, attending::resultShapeOf(call, attributes));
    DTF_TRY(allocateOutput(call, 0, std::move(shape)));
    if (call.output(0).size() == 0 || call.input(Value).size() == 0) {
      clear(call.output(0));
      return {};
    }
    DTF_ASSIGN(AttentionOperands operands, operandsOf(call, 3, attributes, attributes.resultAxes));
    operands.tensors[Output] = call.output(0);
    DTF_TRY(operands.check());
    int64_t rows = operands.blocks(operands.heads(), operands.queries(), 1);
    if (fewQueries && joinShares && operands.queries() <= attention::kFewQueries &&
        rows <= kMaxBlocks)
      return attendFew(std::move(operands), rows);
    launch(code,
           operands.grid(operands.heads(), operands.queries(),
                         std::max<int64_t>(attributes.queriesPerBlock, 1)),
           operands.parameters(1U << Output));
    return {};
  }

  /// Several blocks share a long cache if some of the GPU would be idle. That takes a second
  /// kernel.
  Status attendFew(AttentionOperands operands, int64_t rows) const {
    constexpr int64_t keysWorthSharing = 384, keysPerShare = 128, maxShares = 32;
    int64_t most =
        std::clamp<int64_t>(int64_t{2} * device.info().multiprocessors / rows, 1, maxShares);
    int64_t shares = operands.keys() > keysWorthSharing
                         ? std::min(divideUp(operands.keys(), keysPerShare), most)
                         : 1;
    auto launchOne = [&](KernelRef kernel, Grid grid, attention::Operand written) {
      Parameters parameters = operands.parameters(1U << written);
      parameters.add(shares);
      launch(kernel, grid, parameters);
    };
    if (shares == 1) {
      launchOne(fewQueries, {rows}, Output);
      return {};
    }
    // Its size stays as the cache grows, and so does its address.
    int64_t floats = most * attention::floatsPerShare(operands.layoutOf(Output).sizes[3]);
    DTF_ASSIGN(operands.tensors[Statistics],
               device.allocate(ElementType::F32,
                               {operands.batch(), operands.heads(), operands.queries(), floats}));
    launchOne(fewQueries, {rows, shares}, Statistics);
    launchOne(joinShares, {rows}, Output);
    return {};
  }

  const instr::GpuAttention attributes;
  KernelRef code, fewQueries, joinShares;
};

class AttentionGradientKernel : public AttendingKernel {
public:
  AttentionGradientKernel(const KernelSetup &setup, const instr::GpuAttentionGradient &attributes)
      : AttendingKernel(setup), attributes(attributes), overQueries(find(attributes.overQueries)),
        overKeys(findIfNamed(attributes.overKeys)) {}

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(std::vector<Shape> shapes, attending::resultShapesOf(call, attributes));
    bool isEmpty = call.input(Output).size() == 0 || call.input(Value).size() == 0;
    for (size_t i = 0; i < shapes.size(); ++i) {
      DTF_TRY(allocateOutput(call, i, shapes[i]));
      if (isEmpty)
        clear(call.output(i));
    }
    if (isEmpty)
      return {};
    DTF_ASSIGN(AttentionOperands operands,
               operandsOf(call, 4, attributes, attributes.gradientAxes));
    DTF_TRY(operands.check());
    int64_t padded =
        divideUp(operands.queries(), attention::kRowsPerBlock) * attention::kRowsPerBlock;
    DTF_ASSIGN(operands.tensors[Statistics],
               device.allocate(ElementType::F32, {operands.batch(), operands.heads(),
                                                  attention::kNumStatistics, padded}));
    // Each kernel is given only its own results, so that their users wait for no more.
    auto launchFor = [&](KernelRef kernel, Grid grid, bool isOverKeys, unsigned written) {
      AttentionOperands own = operands;
      for (size_t i = 0; i < shapes.size(); ++i)
        if ((attributes.of[i] > 0) == isOverKeys)
          own.tensors[OfQuery + attributes.of[i]] = call.output(i);
      launch(kernel, grid, own.parameters(written));
    };
    launchFor(overQueries, operands.grid(operands.heads(), operands.queries()), false,
              (1U << Statistics) | (1U << OfQuery));
    if (overKeys)
      launchFor(overKeys, operands.grid(operands.groups(), operands.keys()), true,
                (1U << OfKey) | (1U << OfValue));
    return {};
  }

  const instr::GpuAttentionGradient attributes;
  KernelRef overQueries, overKeys;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuAttention &attributes) {
  return create<AttentionKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuAttentionGradient &attributes) {
  return create<AttentionGradientKernel>(setup, attributes);
}

} // namespace dtf::gpu
