// An update by itself only waits for memory, and a product only for arithmetic. Block by block, the
// variables are fetched while the gradient is computed, and the gradient never leaves the cache.

#include "ProductUpdate.h"

#include "../Matmul/Blocks.h"
#include "../Matmul/Prefetch.h"

#include "dtf/Runtime/Step.h"

namespace dtf {
namespace {

class ProductUpdateKernel : public Kernel, LaunchPlan {
public:
  ProductUpdateKernel(const KernelSetup &setup, const instr::Launch &attributes,
                      GeneratedKernel code)
      : LaunchPlan(attributes), gemm(ElementType::F32, setup.target.instructionSet), code(code),
        factorAt(attributes.product.value_or(0)) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  bool isArithmetic() const override { return true; }

  int64_t cost(const Call &call) const override {
    return costOfProducts(static_cast<double>(call.input(factorAt).size()) *
                          static_cast<double>(call.outputType(0).dims.back())) +
           product(call.outputType(0).dims);
  }

private:
  Status run(const Call &call) const {
    const Tensor &a = call.input(factorAt), &b = call.input(call.numInputs() - 1);
    int64_t depth = a.shape()[0], rows = a.shape()[1], columns = b.shape()[1];
    if (b.shape()[0] != depth)
      return invalidArgument("cannot multiply ", formatShape(a.shape()), " transposed by ",
                             formatShape(b.shape()));
    Locks locks;
    DTF_TRY(lockVariables(call, locks));
    Inputs inputs = inputsOf(call);
    inputs.pop_back();
    for (size_t i = 0; i < numVariables; ++i) {
      auto &variable = call.input(i).object<Variable>();
      DTF_TRY(variable.checkHolds(heldType(call, i)));
      inputs[i] = &variable.value;
    }
    Sizes sizes;
    DTF_TRY(evaluate(inputs, sizes));
    for (size_t i = 0; i < numVariables; ++i) {
      if (inputs[i]->buffer().isUnshared())
        call.output(i) = *inputs[i];
      else
        DTF_TRY(call.allocateOutput(i, inputs[i]->shape()));
      inputs.push_back(&call.output(i));
    }
    DTF_TRY(update(call, inputs, sizes,
                   {a.data(), AccessPattern::line(rows, 1), AccessPattern::line(depth, rows),
                    b.data(), AccessPattern::line(depth, columns), columns, 1}));
    for (size_t i = 0; i < numVariables; ++i)
      call.input(i).object<Variable>().value = call.output(i);
    return {};
  }

  /// `tensors` are the kernel's inputs and results. Each is a scalar, or has the product's shape.
  Status update(const Call &call, const Inputs &tensors, const Sizes &sizes,
                const Product &gradient) const {
    struct Matrix {
      std::byte *data;
      int64_t elementBytes;
    };
    absl::InlinedVector<Matrix, 16> all;
    for (const Tensor *tensor : tensors)
      all.push_back(
          {tensor->data(), tensor->rank() > 0 ? static_cast<int64_t>(sizeOf(tensor->type())) : 0});
    auto expect = [&](int64_t row, Range columns) {
      simd::run(gemm.set, [&]<int>() DTF_INLINE {
        for (auto [data, bytes] : std::span(all).first(numVariables)) {
          const std::byte *first = data + (((row * gradient.columns) + columns.begin) * bytes);
          for (int64_t at = 0; at < columns.size() * bytes; at += kCacheLine)
            __builtin_prefetch(first + at, /*forWriting=*/1);
        }
      });
    };
    auto take = [&](Range rows, Range columns, float *block) {
      Sizes own = sizes;
      own[loopDims[0]] = rows.size();
      own[loopDims[1]] = columns.size();
      absl::InlinedVector<void *, 18> buffers;
      for (auto [data, bytes] : all)
        buffers.push_back(data + (((rows.begin * gradient.columns) + columns.begin) * bytes));
      buffers[factorAt] = block;
      buffers.push_back(own.data());
      buffers.push_back(call.step().failureFlag());
      code(buffers.data(), 0, 1);
    };
    return multiplyInBlocks(call, gemm, gradient, {expect, take});
  }

  Gemm gemm;
  GeneratedKernel code;
  size_t factorAt;
};

} // namespace

Result<KernelPointer> createProductUpdate(const KernelSetup &setup, const instr::Launch &attributes,
                                          GeneratedKernel code) {
  return KernelPointer(std::make_shared<ProductUpdateKernel>(setup, attributes, code));
}

} // namespace dtf
