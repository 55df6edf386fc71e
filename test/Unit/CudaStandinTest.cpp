// The stand-in's catches in kernels, in memory and in the order of work.

#include "../cuda-standin/Fixture.h"

namespace standin {
namespace {

TEST_F(Standin, CatchesAKernelThatGoesOutOfBounds) {
  EXPECT_EQ(run("", out, in), CUDA_SUCCESS);
  EXPECT_EQ(run("", out + 4, in), CUDA_ERROR_ILLEGAL_ADDRESS);
  recover();
  EXPECT_EQ(run("", out, in - 4), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuMemsetD8Async(out, 0, kBytes, stream), CUDA_ERROR_ILLEGAL_ADDRESS) << "it is sticky";
}

TEST_F(Standin, CatchesACopyThatGoesOutOfBounds) {
  EXPECT_EQ(cuMemcpyDtoDAsync(out, in, kBytes, stream), CUDA_SUCCESS);
  EXPECT_EQ(cuMemcpyDtoDAsync(out + 4, in, kBytes, stream), CUDA_ERROR_INVALID_VALUE);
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

TEST_F(Standin, CopiesToSharedMemoryOnlyWhenAThreadWaits) {
  std::string copy = R"(ld.param.b64 %slot, [from]; setp.eq.u32 %p, %t, 0;
      @%p cp.async.cg.shared.global [tile], [%slot+16], 16; cp.async.commit_group;)";
  std::string read = "bar.sync 0; ld.shared.b32 %x, [tile+4];";
  ASSERT_EQ(run(copy + "cp.async.wait_group 0;" + read, out, in), CUDA_SUCCESS);
  EXPECT_EQ(fetch(out, 40), 5);
  ASSERT_EQ(run(copy + read, out, in), CUDA_SUCCESS);
  EXPECT_TRUE(std::isnan(fetch(out, 40)));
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

} // namespace
} // namespace standin
