// The stand-in's catches in the driver's calls, and the trouble that its settings plant.

#include "../cuda-standin/Fixture.h"

#include <pthread.h>

#include <fstream>
#include <thread>

// cuda.h turns this name into that of a later version, which older drivers lack.
#undef cuStreamUpdateCaptureDependencies
extern "C" CUresult cuStreamUpdateCaptureDependencies(CUstream, CUgraphNode *, size_t, unsigned);

namespace standin {
namespace {

using namespace std::chrono_literals;

/// Runs a test of a driver that has not started, in a process of its own.
template <typename Test>
void expectInNewProcess(Test test) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::_Exit(test() ? 0 : 1), testing::ExitedWithCode(0), "");
  GTEST_FLAG_SET(death_test_style, "fast");
}

CUevent makeEvent(unsigned flags) {
  CUevent event = nullptr;
  EXPECT_EQ(cuEventCreate(&event, flags), CUDA_SUCCESS);
  return event;
}

TEST(StandinStart, CatchesACallBeforeIt) {
  expectInNewProcess([] {
    unsetenv("CUDA_VISIBLE_DEVICES");
    return cuCtxSetCurrent(nullptr) == CUDA_ERROR_NOT_INITIALIZED && cuInit(0) == CUDA_SUCCESS &&
           cuCtxSetCurrent(nullptr) == CUDA_SUCCESS;
  });
}

TEST(StandinStart, IsSlowWithoutHoldingOthersUp) {
  expectInNewProcess([] {
    std::string log = testing::TempDir() + "standin-" + std::to_string(getpid()), line;
    setenv("CUDA_STANDIN_LOG", log.c_str(), 1);
    setenv("CUDA_STANDIN_SLOW_START", "60000", 1);
    std::thread(cuInit, 0).detach();
    while (!std::getline(std::ifstream(log), line))
      std::this_thread::sleep_for(1ms);
    std::remove(log.c_str());
    return line == "begin cuInit" && cuCtxSetCurrent(nullptr) == CUDA_ERROR_NOT_INITIALIZED;
  });
}

TEST_F(Standin, KeepsAStackOfContexts) {
  CUcontext other = nullptr, found = nullptr;
  cuDevicePrimaryCtxRetain(&other, 1);
  cuCtxPushCurrent(context);
  cuCtxSetCurrent(other);
  EXPECT_EQ(cuCtxPopCurrent(&found), CUDA_SUCCESS);
  EXPECT_EQ(found, other);
  cuCtxGetCurrent(&found);
  EXPECT_EQ(found, context);
  std::thread([] { EXPECT_EQ(cuCtxPopCurrent(nullptr), CUDA_ERROR_INVALID_CONTEXT); }).join();
  EXPECT_EQ(cuCtxPushCurrent(nullptr), CUDA_ERROR_INVALID_CONTEXT);
}

TEST_F(Standin, EnablesPeerAccessOnce) {
  CUcontext other = nullptr;
  cuDevicePrimaryCtxRetain(&other, 1);
  EXPECT_EQ(cuCtxEnablePeerAccess(other, 0), CUDA_SUCCESS);
  EXPECT_EQ(cuCtxEnablePeerAccess(other, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  set("PEERS", "0");
  EXPECT_EQ(cuCtxEnablePeerAccess(other, 0), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
}

TEST_F(Standin, CatchesDeadHandles) {
  CUevent event = makeEvent(0);
  std::thread([&] { EXPECT_EQ(cuEventDestroy(event), CUDA_ERROR_INVALID_CONTEXT); }).join();
  EXPECT_EQ(cuEventDestroy(event), CUDA_SUCCESS);
  EXPECT_EQ(cuEventDestroy(event), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(cuEventRecord(event, stream), CUDA_ERROR_INVALID_HANDLE);
  ASSERT_EQ(run("", out, in), CUDA_SUCCESS);
  cuModuleUnload(module);
  EXPECT_EQ(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr),
            CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Standin, AnswersQueriesWithoutDoingTheWork) {
  CUevent start = makeEvent(0), end = makeEvent(0), untimed = makeEvent(CU_EVENT_DISABLE_TIMING);
  float milliseconds = 0;
  cuEventRecord(start, stream);
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_INVALID_HANDLE);
  launch("", out, in);
  cuEventRecord(untimed, stream);
  cuEventRecord(end, stream);
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(cuEventQuery(end), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_NOT_READY);
  set("SLOW_WORK", "20");
  cuEventSynchronize(end);
  EXPECT_EQ(cuStreamQuery(stream), CUDA_SUCCESS);
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), CUDA_SUCCESS);
  EXPECT_GE(milliseconds, 20);
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, untimed), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Standin, SpinsUnlessTheEventBlocks) {
  set("SLOW_WORK", "200");
  auto processorTimeOfWait = [&](CUevent event) {
    launch("", out, in);
    cuEventRecord(event, stream);
    std::clock_t before = std::clock();
    cuEventSynchronize(event);
    return std::clock() - before;
  };
  EXPECT_GT(processorTimeOfWait(makeEvent(0)),
            processorTimeOfWait(makeEvent(CU_EVENT_BLOCKING_SYNC)));
}

TEST_F(Standin, InvalidatesACaptureAtItsFirstFailure) {
  CUgraph graph = nullptr;
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_NE(cuMemsetD8Async(out + 1, 0, kBytes, stream), CUDA_SUCCESS);
  EXPECT_EQ(cuMemsetD8Async(out, 0, kBytes, stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  EXPECT_EQ(graph, nullptr);
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(cuMemsetD8Async(out, 0, kBytes, stream), CUDA_SUCCESS);
  EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
  EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_ILLEGAL_STATE);
}

TEST_F(Standin, CatchesAGraphThatLacksAnEdge) {
  auto runApart = [&](CUdeviceptr first, CUdeviceptr second) {
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    launch("", first, in);
    cuStreamUpdateCaptureDependencies(stream, nullptr, 0, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    cuMemsetD8Async(second, 0, kBytes, stream);
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    cuStreamEndCapture(stream, &graph);
    cuGraphInstantiateWithFlags(&executable, graph, 0);
    EXPECT_EQ(cuGraphLaunch(executable, stream), CUDA_SUCCESS);
    return cuStreamSynchronize(stream);
  };
  EXPECT_EQ(runApart(out, allocate()), CUDA_SUCCESS);
  EXPECT_EQ(runApart(out, out), CUDA_ERROR_LAUNCH_FAILED);
  recover();
  EXPECT_EQ(runApart(out, in), CUDA_ERROR_LAUNCH_FAILED);
}

TEST_F(Standin, EnforcesTheModeOfACapture) {
  auto survivesAllocation = [&](CUstreamCaptureMode mode, bool isOnOtherThread) {
    CUgraph graph = nullptr;
    auto allocate = [&] {
      cuCtxSetCurrent(context);
      cuMemAlloc(&out, kBytes);
    };
    cuStreamBeginCapture(stream, mode);
    isOnOtherThread ? std::thread(allocate).join() : allocate();
    return cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS;
  };
  EXPECT_TRUE(survivesAllocation(CU_STREAM_CAPTURE_MODE_RELAXED, false));
  EXPECT_TRUE(survivesAllocation(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, true));
  EXPECT_FALSE(survivesAllocation(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, false));
  EXPECT_FALSE(survivesAllocation(CU_STREAM_CAPTURE_MODE_GLOBAL, true));

  CUgraph graph = nullptr;
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  std::thread([&] {
    cuCtxSetCurrent(context);
    EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  }).join();
  cuStreamDestroy(stream);
}

TEST_F(Standin, KeepsEventsOnTheirSideOfACapture) {
  CUevent outside = makeEvent(0), inside = makeEvent(0);
  cuEventRecord(outside, stream);
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  cuEventRecord(inside, stream);
  EXPECT_EQ(cuStreamWaitEvent(stream, inside, 0), CUDA_SUCCESS);
  EXPECT_EQ(cuEventQuery(outside), CUDA_SUCCESS);
  EXPECT_EQ(cuStreamWaitEvent(stream, outside, 0), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  EXPECT_EQ(cuEventQuery(inside), CUDA_ERROR_CAPTURED_EVENT);
}

TEST_F(Standin, RefusesAnOversizedKernelAtItsLoad) {
  std::array<char, 200> errors{};
  auto load = [&](const std::string &version, int parameterBytes, int sharedBytes) {
    std::string text = ".version " + version + " .target sm_80 .entry k(.param .b8 p[" +
                       std::to_string(parameterBytes) + "]) { .shared .b8 s[" +
                       std::to_string(sharedBytes) + "]; }";
    std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    std::array<void *, 2> values = {errors.data(), std::bit_cast<void *>(errors.size())};
    return cuModuleLoadDataEx(&module, text.c_str(), 2, options.data(), values.data());
  };
  EXPECT_EQ(load("7.8", 4096, 49152), CUDA_SUCCESS);
  EXPECT_EQ(load("8.1", 4097, 1), CUDA_SUCCESS);
  EXPECT_EQ(load("7.8", 4097, 1), CUDA_ERROR_INVALID_PTX);
  EXPECT_STREQ(errors.data(), "k has 4097 bytes of parameters, but the limit is 4096");
  EXPECT_EQ(load("7.8", 1, 49153), CUDA_ERROR_INVALID_PTX);
}

TEST_F(Standin, RefusesTheCallsThatItIsToldTo) {
  set("REFUSE", "cuLaunchKernel/other:1,cuLaunchKernel/k:2-3,cuMemcpyDtoDAsync:1");
  for (bool isRefused : {false, true, true, false})
    EXPECT_EQ(run("", out, in), isRefused ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES : CUDA_SUCCESS);
  EXPECT_EQ(cuMemcpyDtoDAsync(out, in, kBytes, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuStreamQuery(stream), CUDA_SUCCESS);
  set("REFUSE", "cuLaunchKernel");
  EXPECT_DEATH(cuStreamQuery(stream), "is not FUNCTION");
}

TEST_F(Standin, CrashesAKernelAndStillDestroys) {
  set("CRASH", "2");
  CUevent event = makeEvent(0);
  EXPECT_EQ(run("", out, in), CUDA_SUCCESS);
  EXPECT_EQ(run("", out, in), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuEventQuery(event), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuStreamDestroy(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuStreamDestroy(stream), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Standin, HangsAKernelButNotOtherThreads) {
  set("HANG", "other");
  EXPECT_EQ(run("", out, in), CUDA_SUCCESS);
  set("HANG", "k");
  expectInNewProcess([&] {
    CUevent event = makeEvent(0);
    launch("", out, in);
    cuEventRecord(event, stream);
    std::thread(cuEventSynchronize, event).detach();
    std::this_thread::sleep_for(50ms);
    return cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
  });
}

TEST_F(Standin, MakesAKernelWrong) {
  set("WRONG", "other");
  run("", out, in);
  EXPECT_EQ(fetch(out, 4), 4);
  set("WRONG", "k");
  EXPECT_EQ(run("", out, in), CUDA_SUCCESS);
  EXPECT_EQ(fetch(out, 4), 6);
}

TEST_F(Standin, AbortsOnTheForbiddenThread) {
  set("FORBIDDEN_THREAD", "forbidden");
  auto pushOn = [&](const char *name) {
    std::thread([&] {
      pthread_setname_np(pthread_self(), name);
      cuCtxPushCurrent(context);
    }).join();
  };
  pushOn("allowed");
  EXPECT_DEATH(pushOn("forbidden"), "cuCtxPushCurrent is called on the forbidden thread");
}

} // namespace
} // namespace standin
