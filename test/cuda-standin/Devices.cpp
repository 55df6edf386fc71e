// The driver's calls on devices, contexts and memory.

#include "Driver.h"

#include <deque>

namespace standin {
namespace {

struct Machine {
  bool isStarted = false;
  std::deque<CUctx_st> contexts;
};

/// It is never destroyed, since other threads may outlast the statics.
Machine &machine() {
  static auto &instance = *new Machine;
  return instance;
}

/// It has no destructor, since those of statics make calls after those of a thread's have run.
struct ContextStack {
  void push(CUcontext context) {
    require(depth < entries.size(), "contexts are pushed and never popped");
    entries[depth++] = context;
  }
  CUcontext top() const { return depth > 0 ? entries[depth - 1] : nullptr; }

  std::array<CUcontext, 64> entries;
  size_t depth;
};
thread_local ContextStack stack{};

/// The list ends at the first entry that is not a GPU's index.
int countVisible() {
  int64_t present = setting("CUDA_STANDIN_GPUS", 2);
  const char *visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (!visible)
    return static_cast<int>(present);
  std::istringstream list(visible);
  std::set<int> listed;
  for (int index = 0; list >> index && index >= 0 && index < present; list.ignore())
    if (!listed.insert(index).second)
      return 0;
  return static_cast<int>(listed.size());
}

CUctx_st &contextOf(CUdevice device) {
  if (device < 0 || device >= std::ssize(machine().contexts))
    throw Fault(CUDA_ERROR_INVALID_DEVICE, "there is no device ", device);
  return machine().contexts[device];
}

uint64_t capacity() { return setting("CUDA_STANDIN_MEMORY", int64_t{8} << 30); }

} // namespace

int architecture() { return static_cast<int>(setting("CUDA_STANDIN_ARCH", 90)); }

void requireStart() {
  if (!machine().isStarted)
    throw Fault(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
}

CUctx_st &known(CUcontext context) {
  for (CUctx_st &candidate : machine().contexts)
    if (&candidate == context)
      return candidate;
  throw Fault(CUDA_ERROR_INVALID_CONTEXT, "that is not a context");
}

CUctx_st &boundContext() {
  requireStart();
  if (!stack.top())
    throw Fault(CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
  return *stack.top();
}

CUctx_st &currentContext() {
  CUctx_st &context = boundContext();
  if (context.fault != CUDA_SUCCESS)
    throw Fault(context.fault);
  return context;
}

} // namespace standin

using namespace standin;

CUresult cuInit(unsigned flags) {
  return guarded(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    while (std::ssize(machine().contexts) < countVisible())
      machine().contexts.push_back({static_cast<int>(machine().contexts.size())});
    if (machine().contexts.empty())
      throw Fault(CUDA_ERROR_NO_DEVICE);
    machine().isStarted = true;
  });
}

CUresult cuDriverGetVersion(int *version) {
  checkThread(__func__);
  if (!version)
    return CUDA_ERROR_INVALID_VALUE;
  *version = static_cast<int>(setting("CUDA_STANDIN_VERSION", CUDA_VERSION));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  checkThread(__func__);
#define NAMED(code)                                                                                \
  {                                                                                                \
    CUDA_ERROR_##code, "CUDA_ERROR_" #code                                                         \
  }
  static const auto &names =
      *new std::map<CUresult, const char *>{{CUDA_SUCCESS, "CUDA_SUCCESS"},
                                            NAMED(INVALID_VALUE),
                                            NAMED(OUT_OF_MEMORY),
                                            NAMED(NOT_INITIALIZED),
                                            NAMED(DEINITIALIZED),
                                            NAMED(STUB_LIBRARY),
                                            NAMED(NO_DEVICE),
                                            NAMED(INVALID_DEVICE),
                                            NAMED(INVALID_IMAGE),
                                            NAMED(INVALID_CONTEXT),
                                            NAMED(NO_BINARY_FOR_GPU),
                                            NAMED(PEER_ACCESS_UNSUPPORTED),
                                            NAMED(INVALID_PTX),
                                            NAMED(UNSUPPORTED_PTX_VERSION),
                                            NAMED(INVALID_HANDLE),
                                            NAMED(ILLEGAL_STATE),
                                            NAMED(NOT_FOUND),
                                            NAMED(NOT_READY),
                                            NAMED(ILLEGAL_ADDRESS),
                                            NAMED(LAUNCH_OUT_OF_RESOURCES),
                                            NAMED(LAUNCH_TIMEOUT),
                                            NAMED(PEER_ACCESS_ALREADY_ENABLED),
                                            NAMED(MISALIGNED_ADDRESS),
                                            NAMED(LAUNCH_FAILED),
                                            NAMED(NOT_PERMITTED),
                                            NAMED(NOT_SUPPORTED),
                                            NAMED(STREAM_CAPTURE_UNSUPPORTED),
                                            NAMED(STREAM_CAPTURE_INVALIDATED),
                                            NAMED(STREAM_CAPTURE_ISOLATION),
                                            NAMED(CAPTURED_EVENT),
                                            NAMED(STREAM_CAPTURE_WRONG_THREAD),
                                            NAMED(UNKNOWN)};
#undef NAMED
  *name = names.contains(error) ? names.at(error) : nullptr;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
  return guarded(__func__, [&] { output(count) = static_cast<int>(machine().contexts.size()); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return guarded(__func__, [&] { output(device) = contextOf(ordinal).device; });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  return guarded(__func__, [&] {
    contextOf(device);
    require(name && length > 0, "there is no room for the name");
    std::snprintf(name, length, "CUDA stand-in");
  });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return guarded(__func__, [&] {
    contextOf(device);
    std::map<CUdevice_attribute, int> values = {
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, architecture() / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, architecture() % 10}};
    require(values.contains(attribute), "the stand-in does not know attribute ", attribute);
    output(value) = values[attribute];
  });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  return guarded(__func__, [&] {
    contextOf(device);
    output(bytes) = capacity();
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return guarded(__func__, [&] { output(context) = &contextOf(device); });
}

/// It only forgets the fault. A real one also destroys all that the context has.
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return guarded(__func__, [&] { contextOf(device).fault = CUDA_SUCCESS; });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return guarded(__func__, [&] { output(context) = stack.top(); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return guarded(__func__, [&] {
    if (context)
      known(context);
    if (stack.depth > 0)
      --stack.depth;
    if (context)
      stack.push(context);
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return guarded(__func__, [&] { stack.push(&known(context)); });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return guarded(__func__, [&] {
    CUcontext popped = &boundContext();
    --stack.depth;
    if (context)
      *context = popped;
  });
}

/// Even so, only a peer copy reaches the other's memory, since not all GPUs have this access.
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return guarded(__func__, [&] {
    CUctx_st &context = currentContext();
    require(flags == 0, "the flags must be 0");
    if (&known(peer) == &context)
      throw Fault(CUDA_ERROR_INVALID_CONTEXT, "the peer must be another context");
    if (!setting("CUDA_STANDIN_PEERS", 1))
      throw Fault(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    if (!context.peers.insert(peer).second)
      throw Fault(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return guarded(__func__, [&] {
    int device = currentContext().device;
    requireNoStrictCapture();
    require(address && bytes > 0, "a null pointer, or a size of 0");
    if (bytes > capacity() || bytesHeldBy(device) > capacity() - bytes)
      throw Fault(CUDA_ERROR_OUT_OF_MEMORY);
    log("allocate ", bytes);
    *address = allocate(device, bytes).address;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return guarded(__func__, [&] {
    currentContext();
    requireNoStrictCapture();
    release(false, address);
  });
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
  return guarded(__func__, [&] {
    currentContext();
    requireNoStrictCapture();
    require(pointer && bytes > 0 && flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED,
            "a null pointer, a bad size or bad flags");
    log("pin ", bytes);
    *pointer = allocate(Region::kPinned, bytes).data;
  });
}

CUresult cuMemFreeHost(void *pointer) {
  return guarded(__func__, [&] {
    currentContext();
    requireNoStrictCapture();
    release(true, reinterpret_cast<uint64_t>(pointer));
  });
}
