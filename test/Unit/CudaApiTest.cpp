// The runtime declares NVIDIA's functions and numbers itself. This compares them with the
// Toolkit's.

#include "Runtime/Gpu/Api.h"
#include "dtf/Support/ElementType.h"

#include <cublasLt.h>
#include <cuda.h>
#include <gtest/gtest.h>

namespace dtf::gpu {
namespace {

/// Whether the two are passed alike. Each side has its own names for handles and enums.
template <typename Ours, typename Theirs>
constexpr bool isAlike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Left = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    using Right = std::remove_cv_t<std::remove_pointer_t<Theirs>>;
    if constexpr (std::is_scalar_v<Left> && std::is_scalar_v<Right>)
      return isAlike<Left, Right>();
    return !std::is_scalar_v<Left> && !std::is_scalar_v<Right>;
  }
  return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>;
}

template <typename... Ours, typename Code, typename... Theirs>
void expectSame(const Entry<Ours...> &ours, std::type_identity<Code(Theirs...)>, const char *name) {
  static_assert(isAlike<int, Code>() && (isAlike<Ours, Theirs>() && ...));
  EXPECT_STREQ(ours.name, name);
}

// cuda.h gives many functions a version through a macro, which the inner step expands.
#define NAME_OF(function) #function
#define EXPECT_SAME(ours, theirs)                                                                  \
  expectSame(api.ours, std::type_identity<decltype(theirs)>(), NAME_OF(theirs))

TEST(CudaApi, DeclaresTheDriverAsTheToolkitDoes) {
  const Driver &api = driver();
  EXPECT_SAME(driverGetVersion, cuDriverGetVersion);
  EXPECT_SAME(init, cuInit);
  EXPECT_SAME(getErrorName, cuGetErrorName);
  EXPECT_SAME(deviceGetCount, cuDeviceGetCount);
  EXPECT_SAME(deviceGet, cuDeviceGet);
  EXPECT_SAME(deviceGetName, cuDeviceGetName);
  EXPECT_SAME(deviceGetAttribute, cuDeviceGetAttribute);
  EXPECT_SAME(deviceTotalMem, cuDeviceTotalMem);
  EXPECT_SAME(primaryCtxRetain, cuDevicePrimaryCtxRetain);
  EXPECT_SAME(ctxSetCurrent, cuCtxSetCurrent);
  EXPECT_SAME(ctxEnablePeerAccess, cuCtxEnablePeerAccess);
  EXPECT_SAME(memAlloc, cuMemAlloc);
  EXPECT_SAME(memFree, cuMemFree);
  EXPECT_SAME(memHostAlloc, cuMemHostAlloc);
  EXPECT_SAME(memFreeHost, cuMemFreeHost);
  EXPECT_SAME(memcpyHtoD, cuMemcpyHtoDAsync);
  EXPECT_SAME(memcpyDtoH, cuMemcpyDtoHAsync);
  EXPECT_SAME(memcpyDtoD, cuMemcpyDtoDAsync);
  EXPECT_SAME(memcpyPeer, cuMemcpyPeerAsync);
  EXPECT_SAME(memsetD8, cuMemsetD8Async);
  EXPECT_SAME(streamCreate, cuStreamCreate);
  EXPECT_SAME(streamDestroy, cuStreamDestroy);
  EXPECT_SAME(streamWaitEvent, cuStreamWaitEvent);
  EXPECT_SAME(eventCreate, cuEventCreate);
  EXPECT_SAME(eventDestroy, cuEventDestroy);
  EXPECT_SAME(eventRecord, cuEventRecord);
  EXPECT_SAME(eventSynchronize, cuEventSynchronize);
  EXPECT_SAME(moduleLoad, cuModuleLoadDataEx);
  EXPECT_SAME(moduleUnload, cuModuleUnload);
  EXPECT_SAME(moduleGetFunction, cuModuleGetFunction);
  EXPECT_SAME(launchKernel, cuLaunchKernel);
  EXPECT_SAME(streamBeginCapture, cuStreamBeginCapture);
  EXPECT_SAME(streamEndCapture, cuStreamEndCapture);
  EXPECT_SAME(graphInstantiate, cuGraphInstantiateWithFlags);
  EXPECT_SAME(graphDestroy, cuGraphDestroy);
  EXPECT_SAME(graphLaunch, cuGraphLaunch);
  EXPECT_SAME(graphExecDestroy, cuGraphExecDestroy);
}

TEST(CudaApi, DeclaresBlasLtAsTheToolkitDoes) {
  BlasLt api;
  EXPECT_SAME(create, cublasLtCreate);
  EXPECT_SAME(destroy, cublasLtDestroy);
  EXPECT_SAME(layoutCreate, cublasLtMatrixLayoutCreate);
  EXPECT_SAME(layoutSet, cublasLtMatrixLayoutSetAttribute);
  EXPECT_SAME(layoutDestroy, cublasLtMatrixLayoutDestroy);
  EXPECT_SAME(operationCreate, cublasLtMatmulDescCreate);
  EXPECT_SAME(operationSet, cublasLtMatmulDescSetAttribute);
  EXPECT_SAME(operationDestroy, cublasLtMatmulDescDestroy);
  EXPECT_SAME(preferenceCreate, cublasLtMatmulPreferenceCreate);
  EXPECT_SAME(preferenceSet, cublasLtMatmulPreferenceSetAttribute);
  EXPECT_SAME(preferenceDestroy, cublasLtMatmulPreferenceDestroy);
  EXPECT_SAME(getHeuristic, cublasLtMatmulAlgoGetHeuristic);
  EXPECT_SAME(matmul, cublasLtMatmul);
}

static_assert(Driver::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(Driver::kStubLibrary == CUDA_ERROR_STUB_LIBRARY);
static_assert(Driver::kNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(Driver::kUnsupportedPtxVersion == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
static_assert(Driver::kMultiprocessorCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(Driver::kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(Driver::kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(Driver::kNonBlocking == CU_STREAM_NON_BLOCKING);
static_assert(Driver::kDisableTiming == CU_EVENT_DISABLE_TIMING);
static_assert(Driver::kPortableAndMapped == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
static_assert(Driver::kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(Driver::kErrorLog == CU_JIT_ERROR_LOG_BUFFER);
static_assert(Driver::kErrorLogBytes == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);

static_assert(BlasLt::kAllocFailed == CUBLAS_STATUS_ALLOC_FAILED);
static_assert(BlasLt::kNotSupported == CUBLAS_STATUS_NOT_SUPPORTED);
static_assert(infoOf(ElementType::F32).cudaType == CUDA_R_32F &&
              infoOf(ElementType::F64).cudaType == CUDA_R_64F);
static_assert(infoOf(ElementType::F16).cudaType == CUDA_R_16F &&
              infoOf(ElementType::BF16).cudaType == CUDA_R_16BF);
static_assert(BlasLt::kComputeF32 == CUBLAS_COMPUTE_32F &&
              BlasLt::kComputeF64 == CUBLAS_COMPUTE_64F);
static_assert(BlasLt::kComputeTf32 == CUBLAS_COMPUTE_32F_FAST_TF32);
static_assert(BlasLt::kBatchCount == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
static_assert(BlasLt::kBatchStride == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
static_assert(BlasLt::kTransposeA == CUBLASLT_MATMUL_DESC_TRANSA);
static_assert(BlasLt::kTransposeB == CUBLASLT_MATMUL_DESC_TRANSB);
static_assert(CUBLAS_OP_N == 0 && CUBLAS_OP_T == 1);
static_assert(BlasLt::kEpilogue == CUBLASLT_MATMUL_DESC_EPILOGUE);
static_assert(BlasLt::kBiasPointer == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
static_assert(BlasLt::kEpilogueBias == CUBLASLT_EPILOGUE_BIAS);
static_assert(BlasLt::kEpilogueReluBias == CUBLASLT_EPILOGUE_RELU_BIAS);
static_assert(BlasLt::kMaxWorkspace == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
static_assert(BlasLt::kReductionSchemes == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
static_assert(BlasLt::kAlignmentA == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
static_assert(BlasLt::kAlignmentD == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
static_assert(BlasLt::kReduceInComputeType == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
static_assert(sizeof(BlasLt::Algorithm) == sizeof(cublasLtMatmulAlgo_t));
static_assert(sizeof(BlasLt::Heuristic) == sizeof(cublasLtMatmulHeuristicResult_t));
static_assert(offsetof(BlasLt::Heuristic, state) ==
              offsetof(cublasLtMatmulHeuristicResult_t, state));

} // namespace
} // namespace dtf::gpu
