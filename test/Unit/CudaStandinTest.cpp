// Plants the mistakes that a GPU would punish only now and then, and shows that the stand-in
// catches each. Every test also runs the sound version, so that the catch is known to be the
// mistake's.

#include <cublasLt.h>
#include <cuda.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <span>

namespace {

constexpr size_t kCount = 64;
constexpr size_t kBytes = kCount * sizeof(float);

class Standin : public testing::Test {
protected:
  void SetUp() override {
    unsetenv("CUDA_VISIBLE_DEVICES");
    ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
    recover();
    in = allocate();
    out = allocate();
    void *memory = nullptr;
    cuMemHostAlloc(&memory, kBytes, 0);
    pinned = {static_cast<float *>(memory), kCount};
    std::iota(pinned.begin(), pinned.end(), 0.0F);
    cuMemcpyHtoDAsync(in, memory, kBytes, stream);
    ASSERT_EQ(cuStreamSynchronize(stream), CUDA_SUCCESS);
  }

  /// Forgets a fault, and the work behind it.
  void recover(int device = 0) {
    CUcontext context = nullptr;
    cuDevicePrimaryCtxReset(device);
    cuDevicePrimaryCtxRetain(&context, device);
    cuCtxSetCurrent(context);
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  }

  static CUdeviceptr allocate(size_t bytes = kBytes) {
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc(&address, bytes), CUDA_SUCCESS);
    return address;
  }

  /// Thread %t has its element of `from` in %x. After `body`, %x goes to its element of `to`.
  CUresult launch(const std::string &body, CUdeviceptr to, CUdeviceptr from) {
    std::string text = R"(.version 7.8 .target sm_80 .address_size 64
      .entry k(.param .u64 to, .param .u64 from) {
        .reg .b64 %to, %from, %offset, %slot; .reg .b32 %t, %x; .reg .pred %p;
        .shared .align 4 .b8 tile[256];
        ld.param.b64 %to, [to]; ld.param.b64 %from, [from]; mov.u32 %t, %tid.x;
        mul.wide.u32 %offset, %t, 4; add.s64 %to, %to, %offset; add.s64 %from, %from, %offset;
        ld.global.b32 %x, [%from];)" +
                       body + "st.global.b32 [%to], %x; ret; }";
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    if (CUresult loaded = cuModuleLoadDataEx(&module, text.c_str(), 0, nullptr, nullptr))
      return loaded;
    cuModuleGetFunction(&kernel, module, "k");
    std::array<void *, 2> parameters = {&to, &from};
    return cuLaunchKernel(kernel, 1, 1, 1, kCount, 1, 1, 0, stream, parameters.data(), nullptr);
  }

  CUresult run(const std::string &body, CUdeviceptr to, CUdeviceptr from) {
    CUresult launched = launch(body, to, from);
    return launched ? launched : cuStreamSynchronize(stream);
  }

  float fetch(CUdeviceptr from, size_t index) {
    cuMemcpyDtoHAsync(pinned.data(), from, kBytes, stream);
    EXPECT_EQ(cuStreamSynchronize(stream), CUDA_SUCCESS);
    return pinned[index];
  }

  CUstream stream = nullptr;
  CUdeviceptr in = 0, out = 0;
  std::span<float> pinned;
};

constexpr const char *kDouble = "add.rn.f32 %x, %x, %x;";

TEST_F(Standin, CatchesAKernelThatGoesOutOfBounds) {
  EXPECT_EQ(run("", out, in), CUDA_SUCCESS);
  EXPECT_EQ(run("", out + 4, in), CUDA_ERROR_ILLEGAL_ADDRESS);
  recover();
  EXPECT_EQ(run("", out, in - 4), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuMemsetD8Async(out, 0, kBytes, stream), CUDA_ERROR_ILLEGAL_ADDRESS) << "it is sticky";
}

TEST_F(Standin, CatchesACopyThatGoesOutOfBounds) {
  EXPECT_EQ(cuMemcpyDtoDAsync(out, in, kBytes, stream), CUDA_SUCCESS);
  EXPECT_NE(cuMemcpyDtoDAsync(out + 4, in, kBytes, stream), CUDA_SUCCESS);
}

TEST_F(Standin, CatchesAMisalignedVector) {
  std::string load = "ld.param.b64 %slot, [from]; ld.global.v2.b32 {%x, %t}, [%slot+";
  EXPECT_EQ(run(load + "8];", out, in), CUDA_SUCCESS);
  EXPECT_EQ(run(load + "4];", out, in), CUDA_ERROR_MISALIGNED_ADDRESS);
}

TEST_F(Standin, KeepsEachMemoryApart) {
  std::array<float, kCount> pageable{};
  EXPECT_NE(cuMemcpyHtoDAsync(out, pageable.data(), kBytes, stream), CUDA_SUCCESS);
  EXPECT_EQ(run("", out, reinterpret_cast<CUdeviceptr>(pageable.data())),
            CUDA_ERROR_ILLEGAL_ADDRESS);
  recover(1);
  CUdeviceptr other = allocate();
  EXPECT_EQ(run("", other, other), CUDA_SUCCESS);
  EXPECT_EQ(run("", other, in), CUDA_ERROR_ILLEGAL_ADDRESS);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is the mistake.
  EXPECT_DEATH(pageable[0] = *reinterpret_cast<volatile float *>(in), "");
}

TEST_F(Standin, CatchesMemoryThatIsFreedTooSoon) {
  ASSERT_EQ(launch("", out, in), CUDA_SUCCESS);
  cuMemFree(in);
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(Standin, PoisonsFreshMemory) {
  EXPECT_TRUE(std::isnan(fetch(out, 5)));
  EXPECT_EQ(fetch(in, 5), 5);
  ASSERT_EQ(run("ld.shared.b32 %x, [tile];", in, in), CUDA_SUCCESS);
  EXPECT_TRUE(std::isnan(fetch(in, 5)));
}

TEST_F(Standin, GivesAStaleAnswerToAHostThatDoesNotWait) {
  launch(kDouble, out, in);
  cuMemcpyDtoHAsync(pinned.data(), out, kBytes, stream);
  EXPECT_EQ(pinned[5], 5);
  cuStreamSynchronize(stream);
  EXPECT_EQ(pinned[5], 10);
}

TEST_F(Standin, CopiesAStagingBufferThatIsReusedTooSoon) {
  cuMemcpyHtoDAsync(out, pinned.data(), kBytes, stream);
  pinned[5] = -1;
  EXPECT_EQ(fetch(out, 5), -1);
}

TEST_F(Standin, GivesAWrongAnswerToAStreamThatDoesNotWait) {
  CUevent written = nullptr;
  cuEventCreate(&written, CU_EVENT_DISABLE_TIMING);
  launch(kDouble, out, in);
  cuEventRecord(written, stream);
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  EXPECT_TRUE(std::isnan(fetch(out, 5)));
  cuStreamWaitEvent(stream, written, 0);
  EXPECT_EQ(fetch(out, 5), 10);
}

TEST_F(Standin, LetsACopyOvertakeTheKernelWhoseInputItOverwrites) {
  CUstream copies = nullptr;
  CUevent copied = nullptr;
  cuStreamCreate(&copies, CU_STREAM_NON_BLOCKING);
  cuEventCreate(&copied, CU_EVENT_DISABLE_TIMING);
  launch("", out, in);
  cuMemsetD8Async(in, 0, kBytes, copies);
  cuEventRecord(copied, copies);
  cuStreamWaitEvent(stream, copied, 0);
  EXPECT_EQ(fetch(out, 5), 0);
}

TEST_F(Standin, CatchesAMissingBarrier) {
  std::string write = "add.s64 %slot, tile, %offset; st.shared.b32 [%slot], %x;";
  std::string readMirrored = "sub.s64 %slot, tile, %offset; ld.shared.b32 %x, [%slot+252];";
  ASSERT_EQ(run(write + "bar.sync 0;" + readMirrored, out, in), CUDA_SUCCESS);
  EXPECT_EQ(fetch(out, 5), 58);
  EXPECT_EQ(run(write + readMirrored, out, in), CUDA_ERROR_LAUNCH_FAILED);
}

TEST_F(Standin, CatchesAShuffleThatSomeLanesSkip) {
  std::string shuffle = "shfl.sync.bfly.b32 %x, %x, 1, 31, -1;";
  ASSERT_EQ(run(shuffle, out, in), CUDA_SUCCESS);
  EXPECT_EQ(fetch(out, 5), 4);
  ASSERT_EQ(run("setp.eq.b32 %p, %t, 4; @%p ret;" + shuffle, out, in), CUDA_SUCCESS);
  EXPECT_TRUE(std::isnan(fetch(out, 5)));
  EXPECT_EQ(run("setp.eq.b32 %p, %t, 4; @%p bra Skip;" + shuffle + "Skip: bar.sync 0;", out, in),
            CUDA_ERROR_LAUNCH_FAILED);
}

TEST_F(Standin, RefusesWhatItDoesNotUnderstand) {
  EXPECT_EQ(run("add.rn.sat.f32 %x, %x, %x;", out, in), CUDA_ERROR_INVALID_PTX);
  EXPECT_EQ(run("brev.b32 %x, %x;", out, in), CUDA_ERROR_INVALID_PTX);
}

TEST_F(Standin, CatchesTheWrongContextAndAWaitDuringACapture) {
  CUstream first = stream;
  recover(1);
  EXPECT_EQ(cuStreamSynchronize(first), CUDA_ERROR_INVALID_HANDLE);
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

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

} // namespace
