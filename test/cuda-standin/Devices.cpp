// The driver's calls on devices, contexts, memory and modules.

#include "Driver.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <fstream>
#include <iostream>
#include <mutex>
#include <set>

// NOLINTNEXTLINE(bugprone-reserved-identifier): cuda.h names it.
struct CUmod_st {
  CUcontext context;
  std::shared_ptr<standin::Module> module;
  /// They outlive the module, so that a late use is caught.
  std::deque<CUfunc_st> functions;
};

namespace standin {
namespace {

struct Machine {
  std::mutex mutex;
  bool isStarted = false;
  std::deque<CUctx_st> contexts;
  std::deque<CUmod_st> modules;
  std::ofstream log;
};

/// It is never destroyed, since other threads may outlast the statics.
Machine &machine() {
  static auto &instance = *new Machine;
  return instance;
}

thread_local CUcontext current = nullptr;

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
  if (!machine().isStarted)
    throw Fault(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
  if (device < 0 || device >= std::ssize(machine().contexts))
    throw Fault(CUDA_ERROR_INVALID_DEVICE, "there is no device ", device);
  return machine().contexts[device];
}

int architecture() { return static_cast<int>(setting("CUDA_STANDIN_ARCH", 90)); }
uint64_t capacity() { return setting("CUDA_STANDIN_MEMORY", int64_t{8} << 30); }

CUmod_st &loaded(CUmodule module) {
  if (!module->module)
    throw Fault(CUDA_ERROR_INVALID_HANDLE, "the module has been unloaded");
  if (module->context != &currentContext())
    throw Fault(CUDA_ERROR_INVALID_CONTEXT, "the module belongs to another context");
  return *module;
}

} // namespace

int64_t setting(const char *name, int64_t usual) {
  const char *text = std::getenv(name);
  return text ? std::strtoll(text, nullptr, 10) : usual;
}

void logLine(const std::string &line) {
  if (machine().log.is_open())
    machine().log << line + "\n" << std::flush;
}

CUresult guarded(const char *name, const std::function<void()> &body) {
  std::scoped_lock lock(machine().mutex);
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Fault &fault) {
    // A fault without words is an answer that a sound program may get.
    if (*fault.what())
      std::cerr << Fault::join("cuda stand-in: ", name, ": ", fault.what(), "\n");
    return fault.code;
  }
}

CUctx_st &currentContext() {
  if (!current)
    throw Fault(CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
  if (current->fault != CUDA_SUCCESS)
    throw Fault(current->fault);
  return *current;
}

} // namespace standin

using namespace standin;

CUresult cuInit(unsigned flags) {
  return guarded(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    if (const char *path = std::getenv("CUDA_STANDIN_LOG"); path && !machine().log.is_open())
      machine().log.open(path, std::ios::app);
    while (std::ssize(machine().contexts) < countVisible())
      machine().contexts.push_back({static_cast<int>(machine().contexts.size())});
    if (machine().contexts.empty())
      throw Fault(CUDA_ERROR_NO_DEVICE);
    machine().isStarted = true;
  });
}

CUresult cuDriverGetVersion(int *version) {
  *version = static_cast<int>(setting("CUDA_STANDIN_VERSION", CUDA_VERSION));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAMED(code)                                                                                \
  {                                                                                                \
    CUDA_ERROR_##code, "CUDA_ERROR_" #code                                                         \
  }
  static const auto &names =
      *new std::map<CUresult, const char *>{NAMED(INVALID_VALUE),
                                            NAMED(OUT_OF_MEMORY),
                                            NAMED(NOT_INITIALIZED),
                                            NAMED(NO_DEVICE),
                                            NAMED(INVALID_DEVICE),
                                            NAMED(INVALID_CONTEXT),
                                            NAMED(NO_BINARY_FOR_GPU),
                                            NAMED(INVALID_PTX),
                                            NAMED(UNSUPPORTED_PTX_VERSION),
                                            NAMED(INVALID_HANDLE),
                                            NAMED(NOT_FOUND),
                                            NAMED(ILLEGAL_ADDRESS),
                                            NAMED(MISALIGNED_ADDRESS),
                                            NAMED(LAUNCH_FAILED),
                                            NAMED(ILLEGAL_STATE),
                                            NAMED(STREAM_CAPTURE_UNSUPPORTED),
                                            NAMED(PEER_ACCESS_UNSUPPORTED)};
#undef NAMED
  *name = names.contains(error) ? names.at(error) : nullptr;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
  return guarded(__func__, [&] {
    contextOf(0);
    *count = static_cast<int>(machine().contexts.size());
  });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return guarded(__func__, [&] { *device = contextOf(ordinal).device; });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  return guarded(__func__, [&] {
    contextOf(device);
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
    *value = values[attribute];
  });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  return guarded(__func__, [&] {
    contextOf(device);
    *bytes = capacity();
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return guarded(__func__, [&] { *context = &contextOf(device); });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return guarded(__func__, [&] { contextOf(device).fault = CUDA_SUCCESS; });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

/// The stand-in's GPUs cannot reach each other's memory but by a peer copy.
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return guarded(__func__, [&] {
    require(flags == 0 && peer != &currentContext(), "the peer must be another context");
    throw Fault(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return guarded(__func__, [&] {
    int device = currentContext().device;
    require(bytes > 0, "the size is 0");
    if (bytes > capacity() || bytesHeldBy(device) > capacity() - bytes)
      throw Fault(CUDA_ERROR_OUT_OF_MEMORY);
    log("allocate ", bytes);
    *address = allocate(device, bytes).address;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return guarded(__func__, [&] {
    currentContext();
    release(false, address);
  });
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
  return guarded(__func__, [&] {
    currentContext();
    require(bytes > 0 && flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED, "a bad size or bad flags");
    log("pin ", bytes);
    *pointer = allocate(Region::kPinned, bytes).data;
  });
}

CUresult cuMemFreeHost(void *pointer) {
  return guarded(__func__, [&] {
    currentContext();
    release(true, reinterpret_cast<uint64_t>(pointer));
  });
}

CUresult cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned numOptions,
                            CUjit_option *options, void **values) {
  return guarded(__func__, [&] {
    CUctx_st &context = currentContext();
    const char *text = static_cast<const char *>(image);
    for (unsigned i = 0; i < numOptions; ++i)
      require(options[i] < CU_JIT_NUM_OPTIONS && values[i], "a bad option");
    // A real driver answers so to a cubin that is too new for it.
    if (std::strncmp(text, "\177ELF", 4) == 0) {
      log("refuse a cubin");
      throw Fault(CUDA_ERROR_NO_BINARY_FOR_GPU);
    }
    auto module = std::make_shared<Module>(text, context.device);
    if (module->target > architecture())
      throw Fault(CUDA_ERROR_INVALID_PTX, "the PTX is for sm_", module->target);
    // CUDA 12.0 reads PTX 8.0, and 13.0 reads 9.0.
    if (int64_t cuda = setting("CUDA_STANDIN_VERSION", CUDA_VERSION);
        module->version > ((cuda / 1000 - 4) * 10) + (cuda % 1000 / 10))
      throw Fault(CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    *handle = &machine().modules.emplace_back(CUmod_st{&context, module});
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return guarded(__func__, [&] { loaded(module).module.reset(); });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
  return guarded(__func__, [&] {
    auto &[context, module, functions] = loaded(handle);
    auto found = module->kernels.find(name);
    if (found == module->kernels.end())
      throw Fault(CUDA_ERROR_NOT_FOUND, "the module has no kernel ", name);
    auto known = std::ranges::find(functions, &found->second, &CUfunc_st::kernel);
    *function = known != functions.end()
                    ? &*known
                    : &functions.emplace_back(CUfunc_st{context, module, &found->second});
  });
}
