// Instructions that pick rows by position.

#include "Rows.h"

#include "../Kernels/Kernels.h"
#include "../Kernels/ShapeRules.h"

namespace dtf::gpu {

static Run::Describe outside(int64_t limit) {
  return [limit](const FailureReport &report) {
    return indexOutOfRange(report.position, report.value, limit);
  };
}

RowMover::RowMover(const KernelSetup &setup, const instr::RowSettings &attributes,
                   size_t numGathers, size_t numScatters)
    : Launcher(setup), check(findIfNamed(attributes.checkIndices)),
      settle(findIfNamed(attributes.settleOwners)),
      gatherVectors(findIfNamed(attributes.gatherVectors)) {
  for (const std::string &kernel : attributes.gather)
    gathers.push_back(find(kernel));
  for (const std::string &kernel : attributes.scatter)
    scatters.push_back(find(kernel));
  for (auto [name, isThere] : {std::pair("check_indices", check != nullptr),
                               {"gather", gathers.size() >= numGathers},
                               {"gather_vectors", gatherVectors || numGathers == 0},
                               {"scatter", scatters.size() >= numScatters}})
    if (!isThere)
      require(Status(StatusCode::DataLoss, "the instruction names no kernel '", name, "'"));
}

Result<Tensor> RowMover::gather(const Call &call, size_t which, const Tensor &table,
                                const Tensor &indices, size_t axis, size_t batchDims) const {
  DTF_ASSIGN(Shape shape, gatheredShape(table, indices, axis, batchDims));
  DTF_ASSIGN(Tensor rows, device.allocate(table.type(), std::move(shape)));
  int64_t limit = table.shape()[axis];
  if (rows.size() == 0) {
    DTF_TRY(claim(call, indices, limit).status());
    return rows;
  }
  auto elementBytes = static_cast<int64_t>(sizeOf(table.type()));
  int64_t rowBytes = sizeFrom(table.shape(), axis + 1) * elementBytes;
  bool isWide = rowBytes % kVectorBytes == 0;
  int64_t unit = isWide ? kVectorBytes : elementBytes;
  int64_t count = rows.size() * elementBytes / unit;
  int64_t outerPerBatch = sizeBefore(table.shape(), axis) / sizeBefore(table.shape(), batchDims);
  launchChecked(call, isWide ? gatherVectors : gathers[which], gridFor(count),
                parametersOf(writing(rows), table, indices, count, rowBytes / unit,
                             sizeFrom(indices.shape(), batchDims), outerPerBatch, limit),
                outside(limit));
  return rows;
}

Result<Tensor> RowMover::claim(const Call &call, const Tensor &indices, int64_t limit) const {
  Tensor owners;
  int64_t count = indices.size();
  if (count == 0)
    return owners;
  if (settle && count > 1) {
    if (count > INT32_MAX)
      return invalidArgument("a GPU cannot replace ", count, " rows at once");
    DTF_ASSIGN(owners, device.allocate(ElementType::I32, {limit}));
  }
  launchChecked(call, check, gridFor(count), parametersOf(indices, count, limit, writing(owners)),
                outside(limit));
  if (owners.data())
    launch(settle, gridFor(count), parametersOf(indices, count, limit, writing(owners)));
  return owners;
}

Status RowMover::scatter(const Call &call, size_t which, Tensor &target, const Tensor &indices,
                         const Tensor &rows, const Tensor &owners) const {
  if (rows.size() == 0)
    return {};
  DTF_TRY(makeUnshared(target));
  launch(scatters[which], gridFor(rows.size()),
         parametersOf(writing(target), rows, indices, owners, rows.size(),
                      sizeFrom(target.shape(), 1), runOf(call).failureFlag()));
  return {};
}

namespace {

class GatherKernel : public GpuKernel {
public:
  GatherKernel(const KernelSetup &setup, const instr::GpuGather &attributes)
      : GpuKernel(setup), rows(setup, attributes, 1, 0), axis(attributes.axis),
        batchDims(attributes.batchDims) {
    require(rows.readiness);
  }

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Tensor table, input(call, 0));
    DTF_ASSIGN(Tensor indices, input(call, 1));
    DTF_ASSIGN(call.output(0), rows.gather(call, 0, table, indices, axis, batchDims));
    return {};
  }

  RowMover rows;
  size_t axis, batchDims;
};

/// Into a tensor, which becomes the result, or into a variable.
class ScatterKernel : public GpuKernel {
public:
  ScatterKernel(const KernelSetup &setup, const instr::RowSettings &attributes, Shape declared = {})
      : GpuKernel(setup), rows(setup, attributes, 0, 1), declared(std::move(declared)) {
    require(rows.readiness);
  }

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Tensor indices, input(call, 1));
    DTF_ASSIGN(Tensor given, input(call, 2));
    if (call.numOutputs() > 0) {
      DTF_ASSIGN(call.output(0), device.resident(call.takeInput(0)));
      return scatter(call, call.output(0), indices, given);
    }
    auto &variable = call.input(0).object<Variable>();
    std::scoped_lock lock(variable.mutex);
    DTF_TRY(makeResident(variable, {given.type(), declared}));
    ++variable.version;
    return scatter(call, variable.value, indices, given);
  }

  Status scatter(const Call &call, Tensor &target, const Tensor &indices,
                 const Tensor &given) const {
    DTF_TRY(checkRows(target, indices, given));
    DTF_ASSIGN(Tensor owners, rows.claim(call, indices, target.shape()[0]));
    return rows.scatter(call, 0, target, indices, given, owners);
  }

  RowMover rows;
  Shape declared;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuGather &attributes) {
  return create<GatherKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuScatter &attributes) {
  return create<ScatterKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuAssignRows &attributes) {
  return create<ScatterKernel>(setup, attributes, attributes.shape);
}

} // namespace dtf::gpu
