// The calls of cuDNN's backend API, for graphs of one convolution.

#include "Descriptor.h"
#include "Handles.h"

#include <algorithm>

using namespace standin;

namespace {

cudnnStatus_t checked(const Call &call, const std::function<void()> &body) {
  cudnnStatus_t refusal = CUDNN_STATUS_BAD_PARAM;
  CUresult result = guarded(call, [&] {
    try {
      body();
    } catch (const DnnFault &fault) {
      refusal = fault.status;
      throw;
    }
  });
  if (result == CUDA_SUCCESS)
    return CUDNN_STATUS_SUCCESS;
  return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_HANDLE
             ? refusal
             : CUDNN_STATUS_EXECUTION_FAILED;
}

Descriptor &descriptorOf(cudnnBackendDescriptor_t handle) {
  if (!handle)
    throw DnnFault(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "the descriptor is null");
  return live<Descriptor>(handle);
}

void checkAlignment(const char *what, uint64_t address, int64_t alignment) {
  if (address % alignment != 0)
    throw DnnFault(CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER, what, " is not aligned to ",
                   alignment, " bytes");
}

uint64_t workspaceIn(const Descriptor &pack, int device) {
  auto given = pack.list<uint64_t>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  require(!given.empty() && given.front(), "the plan needs a workspace");
  checkArgument(device, given.front(), kDnnWorkspaceBytes);
  checkAlignment("the workspace", given.front(), 16);
  return given.front();
}

std::array<uint64_t, 3> addressesIn(const Descriptor &pack, const Convolution &convolution,
                                    int device, uint64_t workspace) {
  auto ids = pack.list<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  auto pointers = pack.list<uint64_t>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  const std::array<Tensor, 3> &tensors = convolution.tensors;
  std::array<uint64_t, 3> addresses{};
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor &tensor = tensors[i];
    require(std::ranges::count(ids, tensor.id) == 1, "the pack must have id ", tensor.id, " once");
    addresses[i] = pointers[std::ranges::find(ids, tensor.id) - ids.begin()];
    checkArgument(device, addresses[i], tensor.bytes());
    checkAlignment("a tensor", addresses[i], tensor.alignment);
    require(!overlap(addresses[i], tensor.bytes(), workspace, kDnnWorkspaceBytes),
            "a tensor overlaps the workspace");
  }
  size_t result = convolution.kind;
  for (size_t i = 0; i < tensors.size(); ++i)
    require(i == result || !overlap(addresses[i], tensors[i].bytes(), addresses[result],
                                    tensors[result].bytes()),
            "the result overlaps an operand");
  return addresses;
}

} // namespace

size_t cudnnGetVersion() {
  checkThread(__func__);
  return CUDNN_VERSION;
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
  checkThread(__func__);
  switch (status) {
#define NAMED(code)                                                                                \
  case CUDNN_STATUS_##code:                                                                        \
    return "CUDNN_STATUS_" #code
    NAMED(SUCCESS);
    NAMED(NOT_INITIALIZED);
    NAMED(BAD_PARAM);
    NAMED(BAD_PARAM_NULL_POINTER);
    NAMED(BAD_PARAM_MISALIGNED_POINTER);
    NAMED(BAD_PARAM_ATTRIBUTE_TYPE);
    NAMED(NOT_SUPPORTED);
    NAMED(NOT_SUPPORTED_SHARED_MEMORY_INSUFFICIENT);
    NAMED(EXECUTION_FAILED);
#undef NAMED
  default:
    return "CUDNN_UNKNOWN_STATUS";
  }
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  return checked({__func__}, [&] {
    if (!setting("CUDA_STANDIN_CUDNN", 1))
      throw DnnFault(CUDNN_STATUS_NOT_INITIALIZED);
    requireNoStrictCapture();
    create(handle, DnnHandle{&currentContext()});
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return checked({__func__}, [&] { destroyLibraryHandle<DnnHandle>(handle); });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return checked({__func__}, [&] { own<DnnHandle>(handle).stream = stream; });
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *descriptor) {
  return checked({__func__}, [&] { create(descriptor, Descriptor(type)); });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return checked({__func__}, [&] {
    descriptorOf(descriptor);
    destroy<Descriptor>(descriptor);
  });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *elements) {
  return checked({__func__}, [&] { descriptorOf(descriptor).set(name, type, count, elements); });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t *count, void *elements) {
  return checked({__func__}, [&] {
    int64_t found = descriptorOf(descriptor).get(name, type, room, elements);
    if (count)
      *count = found;
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return checked({__func__}, [&] { descriptorOf(descriptor).finalize(); });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t planHandle,
                                  cudnnBackendDescriptor_t packHandle) {
  auto streamOf = [&] {
    const auto *library = find<DnnHandle>(handle);
    return library ? library->stream : nullptr;
  };
  return checked({.name = __func__, .findStream = streamOf}, [&] {
    auto [context, stream] = own<DnnHandle>(handle);
    const Descriptor &plan = descriptorOf(planHandle).as(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    const Descriptor &pack = descriptorOf(packHandle).as(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    require(plan.context == context, "the plan is for another device");
    int device = context->device;
    uint64_t workspace = workspaceIn(pack, device);
    std::array<uint64_t, 3> addresses = addressesIn(pack, plan.convolution, device, workspace);
    enqueue(stream, plan.convolution.describe(plan.engine),
            [=, convolution = plan.convolution, engine = plan.engine,
             isCaptured = isCapturing(stream)] {
              // A plan may own the module of its kernels.
              if (isCaptured && !find<Descriptor>(planHandle))
                throw Fault(CUDA_ERROR_LAUNCH_FAILED, "a graph has outlived one of its plans");
              scribble(device, workspace, kDnnWorkspaceBytes);
              convolution.solve(engine, device, addresses);
            });
  });
}
