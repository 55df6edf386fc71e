// The driver's calls that load kernels and launch them.

#include "Streams.h"

#include <algorithm>
#include <cstring>

namespace standin {
namespace {

struct Loaded {
  static constexpr const char *kName = "module";

  CUcontext context;
  std::shared_ptr<Module> module;
  std::map<std::string, CUfunction> functions;
};

struct Function {
  static constexpr const char *kName = "kernel";

  CUcontext context;
  std::weak_ptr<Module> module;
  const Kernel *kernel;
};

/// The options of a load that say where the compiler's errors go.
class ErrorLog {
public:
  ErrorLog(unsigned count, const CUjit_option *options, void **values) {
    require(count == 0 || (options && values), "the options are null");
    for (unsigned i = 0; i < count; ++i) {
      require(options[i] < CU_JIT_NUM_OPTIONS, "a bad option");
      if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
        buffer = static_cast<char *>(values[i]);
      if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
        size = &values[i];
    }
    require(!buffer == !size, "the error log needs both a buffer and a size");
  }

  /// The size becomes that of the text, so options that are used twice have no room left.
  void write(std::string_view text) {
    if (!buffer || !*size)
      return;
    size_t length = text.copy(buffer, std::bit_cast<size_t>(*size) - 1);
    buffer[length] = '\0';
    *size = std::bit_cast<void *>(length);
  }

private:
  char *buffer = nullptr;
  void **size = nullptr;
};

std::shared_ptr<Module> compile(const char *text, int device) {
  // A real driver answers so to a cubin that is too new for it.
  if (std::strncmp(text, "\177ELF", 4) == 0) {
    log("refuse a cubin");
    throw Fault(CUDA_ERROR_NO_BINARY_FOR_GPU);
  }
  auto module = std::make_shared<Module>(text, device);
  if (module->target > architecture())
    throw Fault(CUDA_ERROR_INVALID_PTX, "the PTX is for sm_", module->target);
  // CUDA 12.0 reads PTX 8.0, and 13.0 reads 9.0.
  if (int64_t cuda = setting("CUDA_STANDIN_VERSION", CUDA_VERSION);
      module->version > ((cuda / 1000 - 4) * 10) + (cuda % 1000 / 10))
    throw Fault(CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  size_t mostParameters = module->version < 81 ? 4096 : 32764, mostShared = 48 << 10;
  for (const auto &[name, kernel] : module->kernels) {
    if (kernel.parameterBytes > mostParameters)
      throw Fault(CUDA_ERROR_INVALID_PTX, name, " has ", kernel.parameterBytes,
                  " bytes of parameters, but the limit is ", mostParameters);
    if (kernel.sharedBytes > mostShared)
      throw Fault(CUDA_ERROR_INVALID_PTX, name, " has ", kernel.sharedBytes,
                  " bytes of shared memory, but the limit is ", mostShared);
  }
  return module;
}

bool isNamedBy(const char *variable, const Kernel &kernel) {
  const char *text = std::getenv(variable);
  return text && *text && kernel.name.find(text) != std::string::npos;
}

void run(Launch &launch) {
  static int64_t numCounted = 0;
  if (int64_t doomed = setting("CUDA_STANDIN_CRASH", 0); doomed > 0 && ++numCounted == doomed)
    throw Fault(CUDA_ERROR_ILLEGAL_ADDRESS);
  if (isNamedBy("CUDA_STANDIN_HANG", *launch.kernel))
    throw Hang();
  launch.isWrong = isNamedBy("CUDA_STANDIN_WRONG", *launch.kernel);
  execute(launch);
}

} // namespace

std::string nameOf(CUfunction kernel) {
  const auto *function = find<Function>(kernel);
  return function ? function->kernel->name : "";
}

std::function<void()> workOf(const CUDA_KERNEL_NODE_PARAMS &given) {
  auto [handle, blocksX, blocksY, blocksZ, threadsX, threadsY, threadsZ, sharedBytes, parameters,
        extra, unbound, context] = given;
  const auto &function = own<Function>(handle);
  const Kernel &kernel = *function.kernel;
  require(blocksZ == 1 && threadsY == 1 && threadsZ == 1 && sharedBytes == 0 && !extra,
          "the stand-in does not know such a launch");
  require(blocksX > 0 && blocksX <= INT32_MAX && blocksY > 0 && blocksY <= 65535, "a grid of ",
          blocksX, " by ", blocksY, " is not possible");
  require(threadsX > 0 && threadsX <= kernel.maxThreads, kernel.name, " cannot have ", threadsX,
          " threads");
  require(parameters || kernel.parameters.empty(), "the parameters are null");
  Launch launch{&kernel,  function.context->device,
                blocksX,  blocksY,
                threadsX, std::vector<std::byte>(kernel.parameterBytes)};
  for (auto [offset, bytes] : kernel.parameters) {
    require(*parameters != nullptr, "a parameter is null");
    std::memcpy(&launch.parameters[offset], *parameters++, bytes);
  }
  return [launch, module = function.module]() mutable {
    if (module.expired())
      throw Fault(CUDA_ERROR_LAUNCH_FAILED, "a kernel was unloaded before it ran");
    run(launch);
  };
}

} // namespace standin

using namespace standin;

CUresult cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned numOptions,
                            CUjit_option *options, void **values) {
  return guarded(__func__, [&] {
    CUctx_st &context = currentContext();
    require(image != nullptr, "the image is null");
    requireNoStrictCapture();
    ErrorLog errors(numOptions, options, values);
    try {
      create(handle, Loaded{&context, compile(static_cast<const char *>(image), context.device)});
    } catch (const Fault &fault) {
      errors.write(fault.what());
      throw;
    }
    errors.write("");
    log("load a module");
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return guarded(__func__, [&] {
    requireNoStrictCapture();
    for (const auto &[name, function] : own<Loaded>(module).functions)
      destroy<Function>(function);
    destroy<Loaded>(module);
    log("unload a module");
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
  return guarded(__func__, [&] {
    auto &[context, module, functions] = own<Loaded>(handle);
    require(name != nullptr, "the name is null");
    auto found = module->kernels.find(name);
    if (found == module->kernels.end())
      throw Fault(CUDA_ERROR_NOT_FOUND, "the module has no kernel ", name);
    if (!functions.contains(name))
      create(&functions[name], Function{context, module, &found->second});
    output(function) = functions[name];
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned blocksX, unsigned blocksY, unsigned blocksZ,
                        unsigned threadsX, unsigned threadsY, unsigned threadsZ,
                        unsigned sharedBytes, CUstream stream, void **parameters, void **extra) {
  return guarded({__func__, stream, handle}, [&] {
    std::function<void()> work =
        workOf(CUDA_KERNEL_NODE_PARAMS{handle, blocksX, blocksY, blocksZ, threadsX, threadsY,
                                       threadsZ, sharedBytes, parameters, extra});
    enqueue(stream, "launch " + nameOf(handle), std::move(work));
  });
}
