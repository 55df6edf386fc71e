// The stand-in's catches in cuDNN.

#include "../cuda-standin/Fixture.h"

#include <cudnn.h>

#include <algorithm>

namespace standin {
namespace {

using Handle = cudnnBackendDescriptor_t;
using Integers = std::vector<int64_t>;
using Notes = std::vector<cudnnBackendNumericalNote_t>;

struct Operation {
  cudnnBackendDescriptorType_t type;
  std::array<cudnnBackendAttributeName_t, 6> names;
};

#define NAME(kind, part) CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##part
#define NAMES(kind, x, w, y)                                                                       \
  {NAME(kind, x),         NAME(kind, w),     NAME(kind, y),                                        \
   NAME(kind, CONV_DESC), NAME(kind, ALPHA), NAME(kind, BETA)}
constexpr Operation kForward = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                                NAMES(FORWARD, X, W, Y)};
constexpr Operation kData = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                             NAMES(BWD_DATA, DX, W, DY)};
constexpr Operation kFilter = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                               NAMES(BWD_FILTER, X, DW, DY)};
#undef NAMES
#undef NAME

/// By default, slides a filter of 1 by 3 over an image of 1 by 6.
class StandinDnn : public Standin {
protected:
  void SetUp() override {
    Standin::SetUp();
    cudnnCreate(&handle);
    cudnnSetStream(handle, stream);
    addresses = {in, allocate(), out};
    workspace = allocate();
    upload(addresses[1], std::vector<float>{1, 10, 100});
  }

  static Handle make(cudnnBackendDescriptorType_t type) {
    Handle descriptor = nullptr;
    EXPECT_EQ(cudnnBackendCreateDescriptor(type, &descriptor), CUDNN_STATUS_SUCCESS);
    return descriptor;
  }

  static void put(Handle descriptor, cudnnBackendAttributeName_t name,
                  cudnnBackendAttributeType_t type, const void *values, int64_t count = 1) {
    EXPECT_EQ(cudnnBackendSetAttribute(descriptor, name, type, count, values),
              CUDNN_STATUS_SUCCESS);
  }
  static void put(Handle descriptor, cudnnBackendAttributeName_t name, const Integers &values) {
    put(descriptor, name, CUDNN_TYPE_INT64, values.data(), std::ssize(values));
  }
  static void link(Handle descriptor, cudnnBackendAttributeName_t name, Handle part) {
    put(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<void *>(&part));
  }
  static Handle finalized(Handle descriptor) {
    EXPECT_EQ(cudnnBackendFinalize(descriptor), CUDNN_STATUS_SUCCESS);
    return descriptor;
  }

  /// Not yet finalized, and neither is an operation.
  Handle tensor(int which) const {
    Handle tensor = make(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    int64_t c = sizes[which][1], h = sizes[which][2], w = sizes[which][3];
    put(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, {ids[which]});
    put(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type);
    put(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {alignment});
    put(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, sizes[which]);
    put(tensor, CUDNN_ATTR_TENSOR_STRIDES,
        hasChannelsLast ? Integers{c * h * w, 1, c * w, c} : Integers{c * h * w, h * w, w, 1});
    return tensor;
  }

  Handle operation() const {
    Handle window = make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR), operation = make(kind.type);
    auto compute = CUDNN_DATA_FLOAT;
    auto mode = CUDNN_CROSS_CORRELATION;
    put(window, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &compute);
    put(window, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode);
    put(window, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2});
    put(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {1, 1});
    put(window, CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1});
    put(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {0, 0});
    put(window, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {0, paddingAfter});
    for (int which = 0; which < 3; ++which)
      link(operation, kind.names[which], finalized(tensor(which)));
    link(operation, kind.names[3], finalized(window));
    float one = 1, zero = 0;
    put(operation, kind.names[4], CUDNN_TYPE_FLOAT, &one);
    put(operation, kind.names[5], CUDNN_TYPE_FLOAT, &zero);
    return operation;
  }

  std::vector<Handle> configs(cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A) {
    Handle graph = make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    put(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, static_cast<void *>(&handle));
    link(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, finalized(operation()));
    Handle heuristic = make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    link(heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, finalized(graph));
    put(heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode);
    int64_t count = 0;
    cudnnBackendGetAttribute(finalized(heuristic), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr);
    std::vector<Handle> found(count);
    for (Handle &config : found)
      config = make(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, count, &count,
                             static_cast<void *>(found.data()));
    EXPECT_LT(count, std::ssize(found)) << "the first count is only a bound";
    found.resize(count);
    return found;
  }

  static Notes notesOf(Handle config) {
    Handle engine = make(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendGetAttribute(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                             nullptr, static_cast<void *>(&engine));
    Notes notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    int64_t count = 0;
    cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                             std::ssize(notes), &count, notes.data());
    notes.resize(count);
    return notes;
  }

  Handle sound() { return configs().back(); }
  /// The last that has the note.
  Handle noted(cudnnBackendNumericalNote_t note) {
    Handle found = nullptr;
    for (Handle config : configs())
      if (std::ranges::count(notesOf(config), note))
        found = config;
    return found;
  }

  cudnnStatus_t execute(Handle config) {
    plan = make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    put(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, static_cast<void *>(&handle));
    link(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
    if (cudnnStatus_t status = cudnnBackendFinalize(plan))
      return status;
    Handle pack = make(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    put(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids);
    put(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.data(), 3);
    put(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &workspace);
    return cudnnBackendExecute(handle, plan, finalized(pack));
  }

  float compute(Handle config, int which, size_t index) {
    EXPECT_EQ(execute(config), CUDNN_STATUS_SUCCESS);
    return fetch(addresses[which], index);
  }

  cudnnHandle_t handle = nullptr;
  Handle plan = nullptr;
  Operation kind = kForward;
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  std::array<Integers, 3> sizes = {{{1, 1, 1, 6}, {1, 1, 1, 3}, {1, 1, 1, 4}}};
  Integers ids = {1, 2, 3};
  int64_t alignment = 16, paddingAfter = 0;
  bool hasChannelsLast = true;
  std::array<CUdeviceptr, 3> addresses{};
  CUdeviceptr workspace = 0;
};

TEST_F(StandinDnn, ComputesAConvolutionAndItsGradients) {
  EXPECT_EQ(compute(sound(), 2, 1), 321);
  upload(out, std::vector<float>{1, 2, 3, 4});
  kind = kData;
  EXPECT_EQ(compute(sound(), 0, 2), 123);
  upload(in, std::vector<float>{0, 1, 10, 100, 1000, 0});
  kind = kFilter;
  EXPECT_EQ(compute(sound(), 1, 1), 4321);
}

TEST_F(StandinDnn, InfersGroups) {
  sizes = {{{1, 3, 1, 2}, {3, 1, 1, 1}, {1, 3, 1, 2}}};
  EXPECT_EQ(compute(sound(), 2, 5), 500);
  sizes[1][0] = sizes[2][1] = 4;
  EXPECT_EQ(cudnnBackendFinalize(operation()), CUDNN_STATUS_BAD_PARAM);
}

TEST_F(StandinDnn, ChecksDescriptors) {
  Handle open = tensor(0);
  EXPECT_EQ(
      cudnnBackendSetAttribute(open, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_INT64, 1, ids.data()),
      CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE);
  auto setIds = [&](int64_t count) {
    return cudnnBackendSetAttribute(open, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, count,
                                    ids.data());
  };
  EXPECT_EQ(setIds(1), CUDNN_STATUS_SUCCESS);
  EXPECT_EQ(setIds(2), CUDNN_STATUS_BAD_PARAM);
  Handle early = operation();
  link(early, kind.names[0], open);
  finalized(open);
  EXPECT_EQ(cudnnBackendFinalize(early), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(setIds(1), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(cudnnBackendFinalize(open), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(cudnnBackendDestroyDescriptor(open), CUDNN_STATUS_SUCCESS);
  EXPECT_EQ(cudnnBackendDestroyDescriptor(open), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(cudnnBackendFinalize(make(kind.type)), CUDNN_STATUS_BAD_PARAM);
  sizes[2][3] = 5;
  EXPECT_EQ(cudnnBackendFinalize(operation()), CUDNN_STATUS_BAD_PARAM);
}

TEST_F(StandinDnn, ChecksWhatAPlanRunsOn) {
  Handle config = sound();
  EXPECT_EQ(execute(config), CUDNN_STATUS_SUCCESS);
  auto with = [&](auto &field, auto value) {
    auto old = std::exchange(field, value);
    cudnnStatus_t status = execute(config);
    field = old;
    return status;
  };
  EXPECT_EQ(with(addresses[0], in + 4), CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER);
  EXPECT_EQ(with(addresses[0], in + kBytes - 16), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(with(addresses[2], in), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(with(workspace, 0), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(with(workspace, allocate(128)), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(with(ids[0], 9), CUDNN_STATUS_BAD_PARAM);
  recover(1);
  EXPECT_EQ(execute(config), CUDNN_STATUS_BAD_PARAM);
}

TEST_F(StandinDnn, CatchesAGraphThatOutlivesItsPlan) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  execute(sound());
  cuStreamEndCapture(stream, &graph);
  cuGraphInstantiateWithFlags(&executable, graph, 0);
  cuGraphLaunch(executable, stream);
  EXPECT_EQ(fetch(out, 1), 321);
  cudnnBackendDestroyDescriptor(plan);
  cuGraphLaunch(executable, stream);
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_LAUNCH_FAILED);
}

TEST_F(StandinDnn, OffersEnginesThatRoundOperands) {
  EXPECT_EQ(CUDNN_STATUS_CATEGORY(execute(configs().front())), CUDNN_STATUS_NOT_SUPPORTED);
  upload(in, std::vector<float>{131073, 0, 0});
  EXPECT_EQ(compute(sound(), 2, 0), 131073);
  EXPECT_EQ(compute(noted(CUDNN_NUMERICAL_NOTE_TENSOR_CORE), 2, 0), 131072);
  EXPECT_EQ(compute(noted(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS), 2, 0), INFINITY);
}

TEST_F(StandinDnn, OffersEnginesThatSpreadANan) {
  upload(in, std::vector<float>{NAN});
  EXPECT_EQ(compute(sound(), 2, 1), 321);
  EXPECT_TRUE(std::isnan(compute(noted(CUDNN_NUMERICAL_NOTE_WINOGRAD), 2, 1)));
  EXPECT_TRUE(std::isnan(compute(noted(CUDNN_NUMERICAL_NOTE_FFT), 2, 1)));
}

TEST_F(StandinDnn, OffersAnEngineThatSumsIn16Bits) {
  type = CUDNN_DATA_BFLOAT16;
  upload(in, std::vector{k256, kOne, kOne});
  upload(addresses[1], std::vector{kOne, kOne, kOne});
  EXPECT_EQ(notesOf(sound()), Notes{CUDNN_NUMERICAL_NOTE_TENSOR_CORE});
  execute(sound());
  EXPECT_EQ(fetchShort(out), k258);
  execute(noted(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION));
  EXPECT_EQ(fetchShort(out), k256);
}

TEST_F(StandinDnn, OffersAnEngineThatSumsInAnyOrder) {
  kind = kFilter;
  upload(in, std::vector<float>(6, 1));
  upload(out, std::vector<float>{1e9, 1, -1e9, 1});
  EXPECT_EQ(compute(sound(), 1, 0), compute(sound(), 1, 0));
  Handle unordered = noted(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
  EXPECT_NE(compute(unordered, 1, 0), compute(unordered, 1, 0));
}

TEST_F(StandinDnn, HasNoEngineForSomeConvolutions) {
  EXPECT_FALSE(configs().empty());
  hasChannelsLast = false;
  EXPECT_TRUE(configs().empty());
  hasChannelsLast = true;
  type = CUDNN_DATA_HALF;
  alignment = 8;
  EXPECT_TRUE(configs().empty());
  EXPECT_FALSE(configs(CUDNN_HEUR_MODE_FALLBACK).empty());
  paddingAfter = 1;
  ++sizes[2][3];
  EXPECT_TRUE(configs(CUDNN_HEUR_MODE_FALLBACK).empty());
}

TEST_F(StandinDnn, FailsOnRequest) {
  set("REFUSE", "cudnnBackendExecute:1");
  EXPECT_EQ(execute(sound()), CUDNN_STATUS_EXECUTION_FAILED);
  EXPECT_EQ(execute(sound()), CUDNN_STATUS_SUCCESS);
  set("CUDNN", "2");
  EXPECT_TRUE(configs().empty());
  set("CUDNN", "0");
  EXPECT_EQ(cudnnCreate(&handle), CUDNN_STATUS_NOT_INITIALIZED);
}

} // namespace
} // namespace standin
