// What the stand-in's own tests share. They plant the mistakes that a GPU would punish only now and
// then, and show that the stand-in catches each. Every test also runs the sound version, so that
// the catch is known to be the mistake's.

#ifndef DTF_TEST_CUDA_STANDIN_FIXTURE_H
#define DTF_TEST_CUDA_STANDIN_FIXTURE_H

#include <cuda.h>
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <span>

namespace standin {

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

  void TearDown() override {
    for (const std::string &name : settings)
      unsetenv(name.c_str());
  }

  /// Sets CUDA_STANDIN_`name` until the test ends.
  void set(const std::string &name, const char *value) {
    setenv(settings.emplace_back("CUDA_STANDIN_" + name).c_str(), value, 1);
  }

  /// Forgets a fault, and the work behind it.
  void recover(int device = 0) {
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
    if (CUresult loaded = cuModuleLoadDataEx(&module, text.c_str(), 0, nullptr, nullptr))
      return loaded;
    cuModuleGetFunction(&kernel, module, "k");
    std::array<void *, 2> parameters = {&to, &from};
    return cuLaunchKernel(kernel, 1, 1, 1, kCount, 1, 1, 0, stream, parameters.data(), nullptr);
  }

  template <typename Element>
  void upload(CUdeviceptr to, const std::vector<Element> &values) {
    std::memcpy(pinned.data(), values.data(), values.size() * sizeof(Element));
    cuMemcpyHtoDAsync(to, pinned.data(), values.size() * sizeof(Element), stream);
    EXPECT_EQ(cuStreamSynchronize(stream), CUDA_SUCCESS);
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

  /// The bits of the first element.
  uint16_t fetchShort(CUdeviceptr from) { return std::bit_cast<uint32_t>(fetch(from, 0)); }

  std::vector<std::string> settings;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  /// Those of the last launch.
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CUdeviceptr in = 0, out = 0;
  std::span<float> pinned;
};

constexpr const char *kDouble = "add.rn.f32 %x, %x, %x;";

/// Numbers in bf16, which has 8 bits of precision.
constexpr uint16_t kOne = 0x3F80, k256 = 0x4380, k258 = 0x4381;

} // namespace standin

#endif // DTF_TEST_CUDA_STANDIN_FIXTURE_H
