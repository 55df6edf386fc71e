// The runtime declares NVIDIA's functions and numbers itself. This compares them with the
// Toolkit's.

#include "Runtime/Gpu/Dnn.h"
#include "dtf/Support/ElementType.h"

#include <cublasLt.h>
#include <cuda.h>
#include <cudaTypedefs.h>
#if __has_include(<cudnn.h>)
#include <cudnn.h>
#endif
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
  EXPECT_SAME(ctxPushCurrent, cuCtxPushCurrent);
  EXPECT_SAME(ctxPopCurrent, cuCtxPopCurrent);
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
  EXPECT_SAME(streamQuery, cuStreamQuery);
  EXPECT_SAME(streamSynchronize, cuStreamSynchronize);
  EXPECT_SAME(streamWaitEvent, cuStreamWaitEvent);
  EXPECT_SAME(eventCreate, cuEventCreate);
  EXPECT_SAME(eventDestroy, cuEventDestroy);
  EXPECT_SAME(eventRecord, cuEventRecord);
  EXPECT_SAME(eventQuery, cuEventQuery);
  EXPECT_SAME(eventSynchronize, cuEventSynchronize);
  expectSame(api.eventElapsedTime, std::type_identity<decltype(cuEventElapsedTime)>(),
             "cuEventElapsedTime");
  EXPECT_SAME(moduleLoad, cuModuleLoadDataEx);
  EXPECT_SAME(moduleUnload, cuModuleUnload);
  EXPECT_SAME(moduleGetFunction, cuModuleGetFunction);
  EXPECT_SAME(launchKernel, cuLaunchKernel);
  EXPECT_SAME(streamBeginCapture, cuStreamBeginCapture);
  // cuda.h declares these two versions only to the driver itself.
  expectSame(api.streamGetCaptureInfo,
             std::type_identity<std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030>>(),
             "cuStreamGetCaptureInfo_v2");
  expectSame(
      api.streamUpdateCaptureDependencies,
      std::type_identity<std::remove_pointer_t<PFN_cuStreamUpdateCaptureDependencies_v11030>>(),
      "cuStreamUpdateCaptureDependencies");
  EXPECT_SAME(streamEndCapture, cuStreamEndCapture);
  EXPECT_SAME(graphInstantiate, cuGraphInstantiateWithFlags);
  EXPECT_SAME(graphDestroy, cuGraphDestroy);
  EXPECT_SAME(graphSetKernel, cuGraphExecKernelNodeSetParams);
  EXPECT_SAME(graphSetCopy, cuGraphExecMemcpyNodeSetParams);
  EXPECT_SAME(graphLaunch, cuGraphLaunch);
  EXPECT_SAME(graphExecDestroy, cuGraphExecDestroy);
}

TEST(CudaApi, LaysOutNodesAsTheToolkitDoes) {
  using Kernel = Driver::KernelNode;
  EXPECT_EQ(sizeof(Kernel), sizeof(CUDA_KERNEL_NODE_PARAMS));
  EXPECT_EQ(offsetof(Kernel, threads), offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
  EXPECT_EQ(offsetof(Kernel, parameters), offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
  using Copy = Driver::CopyNode;
  EXPECT_EQ(sizeof(Copy), sizeof(CUDA_MEMCPY3D));
  EXPECT_EQ(offsetof(Copy, from.memory), offsetof(CUDA_MEMCPY3D, srcMemoryType));
  EXPECT_EQ(offsetof(Copy, from.host), offsetof(CUDA_MEMCPY3D, srcHost));
  EXPECT_EQ(offsetof(Copy, to.device), offsetof(CUDA_MEMCPY3D, dstDevice));
  EXPECT_EQ(offsetof(Copy, bytes), offsetof(CUDA_MEMCPY3D, WidthInBytes));
  EXPECT_EQ(Copy::kHost, CU_MEMORYTYPE_HOST);
  EXPECT_EQ(Copy::kDevice, CU_MEMORYTYPE_DEVICE);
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
static_assert(Driver::kDeviceUnavailable == CUDA_ERROR_DEVICE_UNAVAILABLE);
static_assert(Driver::kNotReady == CUDA_ERROR_NOT_READY);
static_assert(Driver::kNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(Driver::kUnsupportedPtxVersion == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
static_assert(Driver::kMultiprocessorCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(Driver::kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(Driver::kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(Driver::kNonBlocking == CU_STREAM_NON_BLOCKING);
static_assert(Driver::kBlockingSync == CU_EVENT_BLOCKING_SYNC);
static_assert(Driver::kDisableTiming == CU_EVENT_DISABLE_TIMING);
static_assert(Driver::kPortableAndMapped == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
static_assert(Driver::kSetDependencies == CU_STREAM_SET_CAPTURE_DEPENDENCIES);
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
static_assert(BlasLt::kMaxWorkspace == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
static_assert(BlasLt::kReductionSchemes == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
static_assert(BlasLt::kAlignmentA == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
static_assert(BlasLt::kAlignmentD == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
static_assert(BlasLt::kReduceInComputeType == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
static_assert(sizeof(BlasLt::Algorithm) == sizeof(cublasLtMatmulAlgo_t));
static_assert(sizeof(BlasLt::Heuristic) == sizeof(cublasLtMatmulHeuristicResult_t));
static_assert(offsetof(BlasLt::Heuristic, state) ==
              offsetof(cublasLtMatmulHeuristicResult_t, state));

#ifdef CUDNN_MAJOR

TEST(CudaApi, DeclaresCudnnAsItsHeaderDoes) {
  DnnApi api;
  EXPECT_SAME(create, cudnnCreate);
  EXPECT_SAME(destroy, cudnnDestroy);
  EXPECT_SAME(setStream, cudnnSetStream);
  EXPECT_SAME(createDescriptor, cudnnBackendCreateDescriptor);
  EXPECT_SAME(destroyDescriptor, cudnnBackendDestroyDescriptor);
  EXPECT_SAME(set, cudnnBackendSetAttribute);
  EXPECT_SAME(get, cudnnBackendGetAttribute);
  EXPECT_SAME(finalize, cudnnBackendFinalize);
  EXPECT_SAME(execute, cudnnBackendExecute);
}

// NVIDIA's own library checks this much without a GPU.
TEST(CudaApi, DescribesConvolutionsThatCudnnAccepts) {
  DnnApi api;
  if (!api.library.whyUnusable().empty())
    GTEST_SKIP() << api.library.whyUnusable();
  std::vector<Window> windows = {{},
                                 {.isSame = true},
                                 {.strides = {2, 3}, .isSame = true},
                                 {.strides = {3, 2}},
                                 {.strides = {4, 4}, .padding = {2, 0, 0, 5}},
                                 {.dilations = {2, 3}, .padding = {1, 1, 0, 2}}};
  using enum ElementType;
  for (const Window &window : windows) {
    for (int64_t groups : {1, 2, 8}) {
      Result<Sweep> sweep = Sweep::ofConvolution(window, {2, 10, 11, 8}, {3, 2, 8 / groups, 16});
      ASSERT_TRUE(sweep.ok());
      for (ElementType element : {F16, BF16, F32, F64})
        for (Unknown unknown : {Unknown::Output, Unknown::Image, Unknown::Filter})
          EXPECT_EQ(Descriptors(api).describe({unknown, element, false, *sweep}).status().message(),
                    "");
      ++sweep->outputChannels;
      sweep->height.output = 0;
      EXPECT_FALSE(Descriptors(api).describe({Unknown::Output, F32, false, *sweep}).ok());
    }
  }
}

#define HAS_NAMES(operation, kind, image_, filter_, output_)                                       \
  (DnnApi::operation.alpha == CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_ALPHA &&                   \
   DnnApi::operation.beta == CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_BETA &&                     \
   DnnApi::operation.convolution == CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_CONV_DESC &&         \
   DnnApi::operation.image == CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##image_ &&                \
   DnnApi::operation.filter == CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##filter_ &&              \
   DnnApi::operation.output == CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##output_)
static_assert(HAS_NAMES(kForwardOperation, FORWARD, X, W, Y));
static_assert(HAS_NAMES(kDataOperation, BWD_DATA, DX, W, DY));
static_assert(HAS_NAMES(kFilterOperation, BWD_FILTER, X, DW, DY));

// cuDNN calls the handles deprecated, and still needs them wherever it has a GPU.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static_assert(DnnApi::kConvolution == CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
static_assert(DnnApi::kEngine == CUDNN_BACKEND_ENGINE_DESCRIPTOR);
static_assert(DnnApi::kEngineConfig == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
static_assert(DnnApi::kHeuristic == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
static_assert(DnnApi::kPlan == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
static_assert(DnnApi::kForward == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
static_assert(DnnApi::kBackwardFilter ==
              CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR);
static_assert(DnnApi::kBackwardData ==
              CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR);
static_assert(DnnApi::kGraph == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
static_assert(DnnApi::kVariantPack == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
static_assert(DnnApi::kTensor == CUDNN_BACKEND_TENSOR_DESCRIPTOR);
static_assert(DnnApi::kHandleType == CUDNN_TYPE_HANDLE);
static_assert(DnnApi::kDataTypeType == CUDNN_TYPE_DATA_TYPE);
static_assert(DnnApi::kInt64Type == CUDNN_TYPE_INT64);
static_assert(DnnApi::kFloatType == CUDNN_TYPE_FLOAT);
static_assert(DnnApi::kDoubleType == CUDNN_TYPE_DOUBLE);
static_assert(DnnApi::kPointerType == CUDNN_TYPE_VOID_PTR);
static_assert(DnnApi::kConvolutionModeType == CUDNN_TYPE_CONVOLUTION_MODE);
static_assert(DnnApi::kHeuristicModeType == CUDNN_TYPE_HEUR_MODE);
static_assert(DnnApi::kNumericalNoteType == CUDNN_TYPE_NUMERICAL_NOTE);
static_assert(DnnApi::kDescriptorType == CUDNN_TYPE_BACKEND_DESCRIPTOR);
static_assert(DnnApi::kComputeType == CUDNN_ATTR_CONVOLUTION_COMP_TYPE);
static_assert(DnnApi::kMode == CUDNN_ATTR_CONVOLUTION_CONV_MODE);
static_assert(DnnApi::kDilations == CUDNN_ATTR_CONVOLUTION_DILATIONS);
static_assert(DnnApi::kFilterStrides == CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
static_assert(DnnApi::kPostPaddings == CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
static_assert(DnnApi::kPrePaddings == CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
static_assert(DnnApi::kSpatialDims == CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
static_assert(DnnApi::kHeuristicMode == CUDNN_ATTR_ENGINEHEUR_MODE);
static_assert(DnnApi::kHeuristicGraph == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
static_assert(DnnApi::kHeuristicResults == CUDNN_ATTR_ENGINEHEUR_RESULTS);
static_assert(DnnApi::kConfigEngine == CUDNN_ATTR_ENGINECFG_ENGINE);
static_assert(DnnApi::kNumericalNotes == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE);
static_assert(DnnApi::kPlanHandle == CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
static_assert(DnnApi::kPlanConfig == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
static_assert(DnnApi::kPlanWorkspace == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
static_assert(DnnApi::kGraphHandle == CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
static_assert(DnnApi::kGraphOperations == CUDNN_ATTR_OPERATIONGRAPH_OPS);
static_assert(DnnApi::kAlignment == CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
static_assert(DnnApi::kDataType == CUDNN_ATTR_TENSOR_DATA_TYPE);
static_assert(DnnApi::kDimensions == CUDNN_ATTR_TENSOR_DIMENSIONS);
static_assert(DnnApi::kStrides == CUDNN_ATTR_TENSOR_STRIDES);
static_assert(DnnApi::kUniqueId == CUDNN_ATTR_TENSOR_UNIQUE_ID);
static_assert(DnnApi::kPackIds == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
static_assert(DnnApi::kPackPointers == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
static_assert(DnnApi::kPackWorkspace == CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
static_assert(DnnApi::kFloat == CUDNN_DATA_FLOAT);
static_assert(DnnApi::kDouble == CUDNN_DATA_DOUBLE);
static_assert(DnnApi::kHalf == CUDNN_DATA_HALF);
static_assert(DnnApi::kBfloat16 == CUDNN_DATA_BFLOAT16);
static_assert(DnnApi::kCrossCorrelation == CUDNN_CROSS_CORRELATION);
static_assert(DnnApi::kHeuristicModeA == CUDNN_HEUR_MODE_A);
static_assert(DnnApi::kTensorCore == CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
static_assert(DnnApi::kStrictNanPropagation == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP);

#endif

} // namespace
} // namespace dtf::gpu
