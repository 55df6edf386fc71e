// The stand-in's catches in cuBLAS.

#include "../cuda-standin/Fixture.h"

#include <cublasLt.h>
#include <cublas_v2.h>

namespace standin {
namespace {

/// Squares the 4 by 4 matrix at the start of `in`.
class StandinBlas : public Standin {
protected:
  void SetUp() override {
    Standin::SetUp();
    cublasLtCreate(&handle);
    cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, 4, 4, 4);
    cublasLtMatmulPreferenceCreate(&wishes);
  }

  cublasStatus_t multiply(CUdeviceptr to, CUdeviceptr from, cublasLtMatrixLayout_t right) {
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    if (cublasStatus_t chosen = cublasLtMatmulAlgoGetHeuristic(
            handle, operation, layout, right, layout, layout, wishes, 1, &best, &found))
      return chosen;
    auto *a = std::bit_cast<void *>(from);
    auto *d = std::bit_cast<void *>(to);
    float one = 1, zero = 0;
    return cublasLtMatmul(handle, operation, &one, a, layout, a, right, &zero, d, layout, d, layout,
                          &best.algo, nullptr, 0, stream);
  }

  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t operation = nullptr;
  cublasLtMatrixLayout_t layout = nullptr;
  cublasLtMatmulPreference_t wishes = nullptr;
};

TEST_F(StandinBlas, ChecksSizesAndAttributes) {
  ASSERT_EQ(multiply(out, in, layout), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(fetch(out, 0), (4 * 1) + (8 * 2) + (12 * 3));
  cublasLtMatrixLayout_t other = nullptr;
  EXPECT_EQ(cublasLtMatrixLayoutCreate(&other, CUDA_R_32F, 4, 4, 3), CUBLAS_STATUS_INVALID_VALUE);
  cublasLtMatrixLayoutCreate(&other, CUDA_R_32F, 3, 4, 3);
  EXPECT_EQ(multiply(out, in, other), CUBLAS_STATUS_INVALID_VALUE);
  int64_t tooWide = CUBLAS_OP_T;
  EXPECT_EQ(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &tooWide,
                                           sizeof(tooWide)),
            CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(StandinBlas, ChecksAlignmentOverlapAndWorkspace) {
  EXPECT_EQ(multiply(in, in, layout), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply(out, in + 16, layout), CUBLAS_STATUS_INVALID_VALUE);
  uint32_t alignment = 16;
  for (auto name :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES})
    cublasLtMatmulPreferenceSetAttribute(wishes, name, &alignment, sizeof(alignment));
  EXPECT_EQ(multiply(out, in + 16, layout), CUBLAS_STATUS_SUCCESS);
  uint64_t workspace = 1024;
  cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace,
                                       sizeof(workspace));
  EXPECT_EQ(multiply(out, in, layout), CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(StandinBlas, TurnsANanIntoZeroInARelu) {
  uint32_t relu = CUBLASLT_EPILOGUE_RELU;
  cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &relu, sizeof(relu));
  CUdeviceptr poison = allocate();
  multiply(out, poison, layout);
  EXPECT_EQ(fetch(out, 0), 0);
  set("RELU_KEEPS_NAN", "1");
  multiply(out, poison, layout);
  EXPECT_TRUE(std::isnan(fetch(out, 0)));
}

TEST_F(StandinBlas, RoundsPartialSumsUnlessThatIsRuledOut) {
  cublasLtMatrixLayoutCreate(&layout, CUDA_R_16BF, 4, 4, 4);
  // The first row times the first column is (256 * 256 + 0) + (256 * 1 + 1 * 1), a little over a
  // tie.
  std::vector<uint16_t> matrix(16);
  matrix[0] = matrix[8] = k256;
  matrix[2] = matrix[3] = matrix[12] = kOne;
  upload(in, matrix);
  multiply(out, in, layout);
  uint16_t split = fetchShort(out);
  uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes,
                                       sizeof(schemes));
  multiply(out, in, layout);
  EXPECT_EQ(split, 0x4780);
  EXPECT_EQ(fetchShort(out), 0x4781);
}

TEST_F(StandinBlas, AllowsOnlyTheListedTypes) {
  cublasHandle_t classic = nullptr;
  cublasCreate(&classic);
  cublasSetStream(classic, stream);
  upload(in, std::vector{k256, kOne});
  auto square = [&](cudaDataType a, cudaDataType b, cudaDataType c, cublasComputeType_t compute) {
    float one = 1, zero = 0;
    auto *from = std::bit_cast<void *>(in);
    return cublasGemmEx(classic, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 2, &one, from, a, 1, from, b, 2,
                        &zero, std::bit_cast<void *>(out), c, 1, compute, CUBLAS_GEMM_DEFAULT);
  };
  constexpr auto bf16 = CUDA_R_16BF, f32 = CUDA_R_32F;
  ASSERT_EQ(square(bf16, bf16, f32, CUBLAS_COMPUTE_32F), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(fetch(out, 0), 65537);
  EXPECT_EQ(square(bf16, f32, f32, CUBLAS_COMPUTE_32F), CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(square(f32, f32, bf16, CUBLAS_COMPUTE_32F), CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(square(bf16, bf16, CUDA_R_16F, CUBLAS_COMPUTE_32F), CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(square(bf16, bf16, f32, CUBLAS_COMPUTE_32F_FAST_TF32), CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(cublasDestroy(classic), CUBLAS_STATUS_SUCCESS);
}

TEST_F(StandinBlas, CatchesADeadDescriptorAndTheWrongContext) {
  EXPECT_EQ(cublasLtMatmulDescDestroy(operation), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(multiply(out, in, layout), CUBLAS_STATUS_INVALID_VALUE);
  recover(1);
  EXPECT_EQ(cublasLtDestroy(handle), CUBLAS_STATUS_INVALID_VALUE);
  recover(0);
  EXPECT_EQ(cublasLtDestroy(handle), CUBLAS_STATUS_SUCCESS);
}

TEST_F(StandinBlas, RefusesOnRequest) {
  set("REFUSE", "cublasLtMatmul:1");
  EXPECT_EQ(multiply(out, in, layout), CUBLAS_STATUS_EXECUTION_FAILED);
  EXPECT_EQ(multiply(out, in, layout), CUBLAS_STATUS_SUCCESS);
}

} // namespace
} // namespace standin
