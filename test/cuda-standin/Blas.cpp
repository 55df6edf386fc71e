// The products of the classic cuBLAS that scripts/gpu-check times as its yardstick.

#include "Driver.h"

#include <cublasLt.h>
#include <cublas_v2.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier): cublas_api.h names it.
struct cublasContext {
  cublasLtHandle_t light = nullptr;
  cudaStream_t stream = nullptr;
};

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  standin::checkThread(__func__);
  *handle = new cublasContext;
  return cublasLtCreate(&(*handle)->light);
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  standin::checkThread(__func__);
  return cublasLtDestroy(std::unique_ptr<cublasContext>(handle)->light);
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  standin::checkThread(__func__);
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transposeA,
                            cublasOperation_t transposeB, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType typeA, int leadingA, const void *b,
                            cudaDataType typeB, int leadingB, const void *beta, void *c,
                            cudaDataType typeC, int leadingC, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  standin::checkThread(__func__);
  if (transposeA != CUBLAS_OP_N || transposeB != CUBLAS_OP_N ||
      (compute != CUBLAS_COMPUTE_32F && compute != CUBLAS_COMPUTE_32F_FAST_TF32))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  cublasLtMatmulDesc_t operation = nullptr;
  std::array<cublasLtMatrixLayout_t, 3> layouts{};
  auto &[left, right, result] = layouts;
  cublasLtMatmulDescCreate(&operation, compute, CUDA_R_32F);
  cublasLtMatrixLayoutCreate(&left, typeA, m, k, leadingA);
  cublasLtMatrixLayoutCreate(&right, typeB, k, n, leadingB);
  cublasLtMatrixLayoutCreate(&result, typeC, m, n, leadingC);
  cublasStatus_t status = cublasLtMatmul(handle->light, operation, alpha, a, left, b, right, beta,
                                         c, result, c, result, nullptr, nullptr, 0, handle->stream);
  for (cublasLtMatrixLayout_t layout : layouts)
    cublasLtMatrixLayoutDestroy(layout);
  cublasLtMatmulDescDestroy(operation);
  return status;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transposeA,
                           cublasOperation_t transposeB, int m, int n, int k, const float *alpha,
                           const float *a, int leadingA, const float *b, int leadingB,
                           const float *beta, float *c, int leadingC) {
  standin::checkThread(__func__);
  return cublasGemmEx(handle, transposeA, transposeB, m, n, k, alpha, a, CUDA_R_32F, leadingA, b,
                      CUDA_R_32F, leadingB, beta, c, CUDA_R_32F, leadingC, CUBLAS_COMPUTE_32F,
                      CUBLAS_GEMM_DEFAULT);
}
