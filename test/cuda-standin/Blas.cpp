// The one product of the classic cuBLAS that scripts/gpu-check times as its yardstick.

#include <cublasLt.h>
#include <cublas_v2.h>

#include <array>

// NOLINTNEXTLINE(bugprone-reserved-identifier): cublas_api.h names it.
struct cublasContext {
  cublasLtHandle_t light = nullptr;
  cudaStream_t stream = nullptr;
};

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  *handle = new cublasContext;
  return cublasLtCreate(&(*handle)->light);
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transposeA,
                           cublasOperation_t transposeB, int m, int n, int k, const float *alpha,
                           const float *a, int leadingA, const float *b, int leadingB,
                           const float *beta, float *c, int leadingC) {
  if (transposeA != CUBLAS_OP_N || transposeB != CUBLAS_OP_N)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  cublasLtMatmulDesc_t operation = nullptr;
  cublasLtMatmulPreference_t wishes = nullptr;
  std::array<cublasLtMatrixLayout_t, 3> layouts{};
  auto &[left, right, result] = layouts;
  cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  cublasLtMatmulPreferenceCreate(&wishes);
  cublasLtMatrixLayoutCreate(&left, CUDA_R_32F, m, k, leadingA);
  cublasLtMatrixLayoutCreate(&right, CUDA_R_32F, k, n, leadingB);
  cublasLtMatrixLayoutCreate(&result, CUDA_R_32F, m, n, leadingC);

  cublasLtMatmulHeuristicResult_t best;
  int found = 0;
  cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(handle->light, operation, left, right,
                                                         result, result, wishes, 1, &best, &found);
  if (status == CUBLAS_STATUS_SUCCESS)
    status = cublasLtMatmul(handle->light, operation, alpha, a, left, b, right, beta, c, result, c,
                            result, &best.algo, nullptr, 0, handle->stream);
  for (cublasLtMatrixLayout_t layout : layouts)
    cublasLtMatrixLayoutDestroy(layout);
  cublasLtMatmulPreferenceDestroy(wishes);
  cublasLtMatmulDescDestroy(operation);
  return status;
}
