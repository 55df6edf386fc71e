// cuBLAS is column-major, so to it each of our matrices is its transpose. It is therefore asked for
// B'A', which is (AB)'. That also puts our columns, which a bias runs along, in its rows.

#include "Blas.h"

#include <bit>

namespace dtf::gpu {

static constexpr size_t kMaxPlans = 4096;

int64_t Operands::alignment() const {
  return int64_t{1} << std::countr_zero(a | b | result | bias | 256);
}

template <typename Handle, typename Value>
static Status set(const Entry<Handle, int, const void *, size_t> &setter,
                  const Owned<Handle> &object, int attribute, Value value) {
  return setter(object.get(), attribute, &value, sizeof(value));
}

Result<std::unique_ptr<Blas>> Blas::open(uint64_t maxWorkspaceBytes) {
  DTF_ASSIGN(const BlasLt *api, loadBlasLt());
  DTF_ASSIGN(Owned<BlasLt::Handle> handle,
             make(api->create, api->destroy).within(api->library.path));
  return std::unique_ptr<Blas>(new Blas(*api, std::move(handle), maxWorkspaceBytes));
}

static int dataTypeOf(ElementType type) { return infoOf(type).cudaType; }

Result<Owned<BlasLt::Layout>> Blas::describe(const Product &product, ElementType element,
                                             int64_t rows, int64_t columns, bool isTransposed,
                                             int64_t stride) const {
  if (isTransposed)
    std::swap(rows, columns);
  DTF_ASSIGN(Owned<BlasLt::Layout> layout, make(api.layoutCreate, api.layoutDestroy,
                                                dataTypeOf(element), columns, rows, columns));
  if (product.batches > 1) {
    DTF_TRY(set(api.layoutSet, layout, BlasLt::kBatchCount, static_cast<int32_t>(product.batches)));
    DTF_TRY(set(api.layoutSet, layout, BlasLt::kBatchStride, stride));
  }
  return layout;
}

Status Blas::chooseAlgorithm(const Product &product, Plan &plan) const {
  // Such a result has tiles enough without splitting the depth. Given a workspace, cuBLAS would
  // keep a counter there, and clearing that is a slow node of its own in a graph.
  bool isNarrow = infoOf(product.elementType()).blockBytes == 2;
  bool fillsGpu = isNarrow && product.rows * product.columns >= 1 << 20;
  DTF_ASSIGN(Owned<BlasLt::Preference> wishes, make(api.preferenceCreate, api.preferenceDestroy));
  DTF_TRY(set(api.preferenceSet, wishes, BlasLt::kMaxWorkspace, fillsGpu ? 0 : maxWorkspaceBytes));
  for (int operand = BlasLt::kAlignmentA; operand <= BlasLt::kAlignmentD; ++operand)
    DTF_TRY(set(api.preferenceSet, wishes, operand, static_cast<uint32_t>(product.alignment)));
  // Partial sums would otherwise be rounded to 16 bits.
  if (isNarrow)
    DTF_TRY(
        set(api.preferenceSet, wishes, BlasLt::kReductionSchemes, BlasLt::kReduceInComputeType));

  BlasLt::Heuristic best{};
  int found = 0;
  int result =
      api.getHeuristic.raw(handle.get(), plan.operation.get(), plan.b.get(), plan.a.get(),
                           plan.result.get(), plan.result.get(), wishes.get(), 1, &best, &found);
  if (result != 0 && result != BlasLt::kNotSupported)
    return api.library.explain(api.getHeuristic.name, result);
  if (result == 0 && found > 0 && best.state == 0) {
    plan.algorithm = best.algorithm;
    plan.workspaceBytes = static_cast<int64_t>(best.workspaceBytes);
  }
  return {};
}

Result<const Blas::Plan *> Blas::planFor(const Product &product) {
  if (auto known = plans.find(product); known != plans.end())
    return &known->second;

  bool isDouble = product.elementType() == ElementType::F64;
  bool isTf32 = product.allowsTf32 && product.elementType() == ElementType::F32;
  int compute = isDouble ? BlasLt::kComputeF64
                : isTf32 ? BlasLt::kComputeTf32
                         : BlasLt::kComputeF32;
  Plan plan;
  DTF_ASSIGN(plan.operation, make(api.operationCreate, api.operationDestroy, compute,
                                  dataTypeOf(sumTypeOf(product.elementType()))));
  DTF_TRY(set(api.operationSet, plan.operation, BlasLt::kTransposeA,
              static_cast<int32_t>(product.transposeB)));
  DTF_TRY(set(api.operationSet, plan.operation, BlasLt::kTransposeB,
              static_cast<int32_t>(product.transposeA)));
  if (product.addsBias) {
    DTF_TRY(set(api.operationSet, plan.operation, BlasLt::kEpilogue, BlasLt::kEpilogueBias));
    // The heuristic only learns the alignment from this.
    DTF_TRY(set(api.operationSet, plan.operation, BlasLt::kBiasPointer,
                static_cast<Address>(product.alignment)));
  }
  DTF_ASSIGN(plan.a, describe(product, product.elementType(), product.rows, product.depth,
                              product.transposeA, product.strideA));
  DTF_ASSIGN(plan.b, describe(product, product.elementType(), product.depth, product.columns,
                              product.transposeB, product.strideB));
  DTF_ASSIGN(plan.result, describe(product, product.resultType(), product.rows, product.columns,
                                   false, product.rows * product.columns));
  DTF_TRY(chooseAlgorithm(product, plan));
  if (plans.size() >= kMaxPlans)
    plans.clear();
  return &plans.try_emplace(product, std::move(plan)).first->second;
}

Result<std::optional<int64_t>> Blas::workspaceFor(const Product &product) {
  std::scoped_lock lock(mutex);
  DTF_ASSIGN(const Plan *plan, planFor(product));
  return plan->algorithm ? std::optional(plan->workspaceBytes) : std::nullopt;
}

Status Blas::multiply(const Product &product, const Operands &operands, Stream stream) {
  static constexpr std::array<float, 2> singles = {0, 1};
  static constexpr std::array<double, 2> doubles = {0, 1};
  auto scale = [&](int64_t value) -> const void * {
    if (product.elementType() == ElementType::F64)
      return &doubles[value];
    return &singles[value];
  };
  std::scoped_lock lock(mutex);
  DTF_ASSIGN(const Plan *plan, planFor(product));
  if (product.addsBias)
    DTF_TRY(set(api.operationSet, plan->operation, BlasLt::kBiasPointer, operands.bias));
  return api.matmul(handle.get(), plan->operation.get(), scale(1), pointerTo(operands.b),
                    plan->b.get(), pointerTo(operands.a), plan->a.get(), scale(product.accumulates),
                    pointerTo(operands.result), plan->result.get(), pointerTo(operands.result),
                    plan->result.get(), plan->algorithm ? &*plan->algorithm : nullptr,
                    pointerTo(operands.workspace), operands.workspaceBytes, stream);
}

} // namespace dtf::gpu
