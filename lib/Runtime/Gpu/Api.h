// The parts of NVIDIA's driver and of cuBLASLt that dtf calls. test/Unit/CudaApiTest.cpp compares
// each declaration with the Toolkit's.

#ifndef DTF_RUNTIME_GPU_API_H
#define DTF_RUNTIME_GPU_API_H

#include "Library.h"

#include <array>

namespace dtf::gpu {

using Address = uint64_t;
using Context = struct ContextHandle *;
using Stream = struct StreamHandle *;
using Event = struct EventHandle *;
using Module = struct ModuleHandle *;
using Function = struct FunctionHandle *;
using Graph = struct GraphHandle *;
using GraphNode = struct GraphNodeHandle *;
using GraphExec = struct GraphExecHandle *;

struct Driver {
  static constexpr int kOldestVersion = 12000;
  static constexpr int kOutOfMemory = 2, kStubLibrary = 34, kDeviceUnavailable = 46,
                       kNoDevice = 100, kUnsupportedPtxVersion = 222, kNotReady = 600;
  static constexpr int kMultiprocessorCount = 16, kCapabilityMajor = 75, kCapabilityMinor = 76;
  static constexpr unsigned kNonBlocking = 1, kBlockingSync = 1, kDisableTiming = 2,
                            kPortableAndMapped = 3, kSetDependencies = 1;
  static constexpr int kRelaxedCapture = 2, kErrorLog = 5, kErrorLogBytes = 6;

  struct KernelNode {
    Function function;
    std::array<unsigned, 3> blocks, threads;
    unsigned sharedBytes = 0;
    void **parameters = nullptr, **extra = nullptr;
    void *kernel = nullptr;
    Context context = nullptr;
  };

  /// A copy of one row.
  struct CopyNode {
    static constexpr int kHost = 1, kDevice = 2;

    struct Side {
      std::array<size_t, 4> position{};
      int memory = 0;
      void *host = nullptr;
      Address device = 0;
      void *array = nullptr, *reserved = nullptr;
      size_t pitch = 0, height = 0;
    };

    Side from, to;
    size_t bytes, height = 1, depth = 1;
  };

  Driver();

  Library library;
  Entry<int *> driverGetVersion{library, "cuDriverGetVersion"};
  Entry<unsigned> init{library, "cuInit"};
  Entry<int, const char **> getErrorName{library, "cuGetErrorName"};

  Entry<int *> deviceGetCount{library, "cuDeviceGetCount"};
  Entry<int *, int> deviceGet{library, "cuDeviceGet"};
  Entry<char *, int, int> deviceGetName{library, "cuDeviceGetName"};
  Entry<int *, int, int> deviceGetAttribute{library, "cuDeviceGetAttribute"};
  Entry<size_t *, int> deviceTotalMem{library, "cuDeviceTotalMem_v2"};
  Entry<Context *, int> primaryCtxRetain{library, "cuDevicePrimaryCtxRetain"};
  Entry<Context> ctxPushCurrent{library, "cuCtxPushCurrent_v2"};
  Entry<Context *> ctxPopCurrent{library, "cuCtxPopCurrent_v2"};
  Entry<Context, unsigned> ctxEnablePeerAccess{library, "cuCtxEnablePeerAccess"};

  Entry<Address *, size_t> memAlloc{library, "cuMemAlloc_v2"};
  Entry<Address> memFree{library, "cuMemFree_v2"};
  Entry<void **, size_t, unsigned> memHostAlloc{library, "cuMemHostAlloc"};
  Entry<void *> memFreeHost{library, "cuMemFreeHost"};
  Entry<Address, const void *, size_t, Stream> memcpyHtoD{library, "cuMemcpyHtoDAsync_v2"};
  Entry<void *, Address, size_t, Stream> memcpyDtoH{library, "cuMemcpyDtoHAsync_v2"};
  Entry<Address, Address, size_t, Stream> memcpyDtoD{library, "cuMemcpyDtoDAsync_v2"};
  Entry<Address, Context, Address, Context, size_t, Stream> memcpyPeer{library,
                                                                       "cuMemcpyPeerAsync"};
  Entry<Address, unsigned char, size_t, Stream> memsetD8{library, "cuMemsetD8Async"};

  Entry<Stream *, unsigned> streamCreate{library, "cuStreamCreate"};
  Entry<Stream> streamDestroy{library, "cuStreamDestroy_v2"};
  Entry<Stream> streamQuery{library, "cuStreamQuery"};
  Entry<Stream> streamSynchronize{library, "cuStreamSynchronize"};
  Entry<Stream, Event, unsigned> streamWaitEvent{library, "cuStreamWaitEvent"};
  Entry<Event *, unsigned> eventCreate{library, "cuEventCreate"};
  Entry<Event> eventDestroy{library, "cuEventDestroy_v2"};
  Entry<Event, Stream> eventRecord{library, "cuEventRecord"};
  Entry<Event> eventQuery{library, "cuEventQuery"};
  Entry<Event> eventSynchronize{library, "cuEventSynchronize"};
  /// Drivers before CUDA 12.8 lack the second version.
  Entry<float *, Event, Event> eventElapsedTime{library, "cuEventElapsedTime"};

  Entry<Module *, const void *, unsigned, int *, void **> moduleLoad{library, "cuModuleLoadDataEx"};
  Entry<Module> moduleUnload{library, "cuModuleUnload"};
  Entry<Function *, Module, const char *> moduleGetFunction{library, "cuModuleGetFunction"};
  Entry<Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
        void **, void **>
      launchKernel{library, "cuLaunchKernel"};

  Entry<Stream, int> streamBeginCapture{library, "cuStreamBeginCapture_v2"};
  /// Drivers before CUDA 12.3 lack the later versions of these two.
  Entry<Stream, int *, uint64_t *, Graph *, const GraphNode **, size_t *> streamGetCaptureInfo{
      library, "cuStreamGetCaptureInfo_v2"};
  Entry<Stream, GraphNode *, size_t, unsigned> streamUpdateCaptureDependencies{
      library, "cuStreamUpdateCaptureDependencies"};
  Entry<Stream, Graph *> streamEndCapture{library, "cuStreamEndCapture"};
  Entry<GraphExec *, Graph, unsigned long long> graphInstantiate{library,
                                                                 "cuGraphInstantiateWithFlags"};
  Entry<Graph> graphDestroy{library, "cuGraphDestroy"};
  Entry<GraphExec, GraphNode, const KernelNode *> graphSetKernel{
      library, "cuGraphExecKernelNodeSetParams_v2"};
  Entry<GraphExec, GraphNode, const CopyNode *, Context> graphSetCopy{
      library, "cuGraphExecMemcpyNodeSetParams"};
  Entry<GraphExec, Stream> graphLaunch{library, "cuGraphLaunch"};
  Entry<GraphExec> graphExecDestroy{library, "cuGraphExecDestroy"};
};

/// Its functions may be called once `findGpus` has found some.
const Driver &driver();

struct BlasLt {
  using Handle = struct BlasHandle *;
  using Layout = struct LayoutHandle *;
  using Operation = struct OperationHandle *;
  using Preference = struct PreferenceHandle *;
  using Algorithm = std::array<uint64_t, 8>;
  struct Heuristic {
    Algorithm algorithm;
    size_t workspaceBytes;
    int state;
    float waves;
    std::array<int, 4> reserved;
  };

  static constexpr int kAllocFailed = 3, kNotSupported = 15;
  static constexpr int kComputeF32 = 68, kComputeF64 = 70, kComputeTf32 = 77;
  static constexpr int kBatchCount = 5, kBatchStride = 6;
  static constexpr int kTransposeA = 3, kTransposeB = 4, kEpilogue = 7, kBiasPointer = 8;
  static constexpr uint32_t kEpilogueBias = 4;
  static constexpr int kMaxWorkspace = 1, kReductionSchemes = 3, kAlignmentA = 5, kAlignmentD = 8;
  static constexpr uint32_t kReduceInComputeType = 2;

  BlasLt();

  Library library;
  Entry<Handle *> create{library, "cublasLtCreate"};
  Entry<Handle> destroy{library, "cublasLtDestroy"};
  Entry<Layout *, int, uint64_t, uint64_t, int64_t> layoutCreate{library,
                                                                 "cublasLtMatrixLayoutCreate"};
  Entry<Layout, int, const void *, size_t> layoutSet{library, "cublasLtMatrixLayoutSetAttribute"};
  Entry<Layout> layoutDestroy{library, "cublasLtMatrixLayoutDestroy"};
  Entry<Operation *, int, int> operationCreate{library, "cublasLtMatmulDescCreate"};
  Entry<Operation, int, const void *, size_t> operationSet{library,
                                                           "cublasLtMatmulDescSetAttribute"};
  Entry<Operation> operationDestroy{library, "cublasLtMatmulDescDestroy"};
  Entry<Preference *> preferenceCreate{library, "cublasLtMatmulPreferenceCreate"};
  Entry<Preference, int, const void *, size_t> preferenceSet{
      library, "cublasLtMatmulPreferenceSetAttribute"};
  Entry<Preference> preferenceDestroy{library, "cublasLtMatmulPreferenceDestroy"};
  Entry<Handle, Operation, Layout, Layout, Layout, Layout, Preference, int, Heuristic *, int *>
      getHeuristic{library, "cublasLtMatmulAlgoGetHeuristic"};
  Entry<Handle, Operation, const void *, const void *, Layout, const void *, Layout, const void *,
        const void *, Layout, void *, Layout, const Algorithm *, void *, size_t, Stream>
      matmul{library, "cublasLtMatmul"};
};

/// Loads the library of the latest CUDA that the driver runs.
Result<const BlasLt *> loadBlasLt();

inline Address addressOf(const void *pointer) { return reinterpret_cast<Address>(pointer); }

template <typename T = std::byte>
T *pointerTo(Address address) {
  return reinterpret_cast<T *>(address); // NOLINT(performance-no-int-to-ptr): it is the driver's.
}

/// Makes a context the thread's current one, and then puts back the one before it, which may be
/// that of an embedding program.
class ContextScope {
public:
  explicit ContextScope(Context context) : isPushed(driver().ctxPushCurrent.raw(context) == 0) {}
  ContextScope(const ContextScope &) = delete;
  ~ContextScope() {
    if (Context popped = nullptr; isPushed)
      driver().ctxPopCurrent.raw(&popped);
  }

private:
  const bool isPushed;
};

// Both belong to the thread's current context.
Result<Owned<Stream>> makeStream();
Result<Owned<Event>> makeEvent(bool isTimed = false);

/// Watches the event for a moment, and then sleeps until it has happened.
Status awaitEvent(Event event);

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_API_H
