#include "Api.h"

#include "../Spinner.h"

#include "dtf/Runtime/Gpus.h"

namespace dtf {
namespace gpu {

static Status explainDriverError(const char *function, int result) {
  const char *name = nullptr;
  if (driver().getErrorName.raw(result, &name) != 0)
    name = "an unknown error";
  if (result == Driver::kOutOfMemory)
    return Status(StatusCode::ResourceExhausted, "out of GPU memory in ", function,
                  "; stop other users of the GPU, or bound them with --gpu-memory-limit");
  if (result == Driver::kDeviceUnavailable)
    return Status(StatusCode::FailedPrecondition,
                  "the GPU admits no further process; see its compute mode in nvidia-smi");
  return Status(StatusCode::Internal, function, " failed with ", name, " (", result, ")");
}

Driver::Driver() : library({"libcuda.so.1"}, explainDriverError) {}

const Driver &driver() {
  static const Driver &loaded = *new Driver;
  return loaded;
}

static int driverVersion() {
  int version = 0;
  if (driver().driverGetVersion.raw)
    driver().driverGetVersion.raw(&version);
  return version;
}

static Status explainBlasError(const char *function, int result) {
  if (result == BlasLt::kAllocFailed)
    return explainDriverError(function, Driver::kOutOfMemory);
  return Status(StatusCode::Internal, function, " failed with status ", result);
}

static std::vector<std::string> namesOfBlasLt() {
  // A library does not start on a driver of an earlier major version.
  if (driverVersion() < 13000)
    return {"libcublasLt.so.12"};
  return {"libcublasLt.so.13", "libcublasLt.so.12"};
}

BlasLt::BlasLt() : library(placesOfLibrary(namesOfBlasLt()), explainBlasError) {}

Result<const BlasLt *> loadBlasLt() {
  static const BlasLt &loaded = *new BlasLt;
  std::string problem = loaded.library.whyUnusable();
  if (problem.empty())
    return &loaded;
  return Status(StatusCode::FailedPrecondition, "matmul on a GPU needs cuBLAS (", problem,
                "); install the CUDA Toolkit or NVIDIA's wheel of cuBLAS, or name its place in "
                "CUDA_HOME or LD_LIBRARY_PATH");
}

Result<Owned<Stream>> makeStream() {
  return make(driver().streamCreate, driver().streamDestroy, Driver::kNonBlocking);
}

Result<Owned<Event>> makeEvent(bool isTimed) {
  // Without the first flag, a thread that waits for the event keeps a core busy.
  return make(driver().eventCreate, driver().eventDestroy,
              Driver::kBlockingSync | (isTimed ? 0 : Driver::kDisableTiming));
}

Status awaitEvent(Event event) {
  static thread_local Spinner spinner;
  spinner.await([&] { return driver().eventQuery.raw(event) != Driver::kNotReady; });
  return driver().eventSynchronize(event);
}

static Status startDriver() {
  const char *visible = std::getenv("CUDA_VISIBLE_DEVICES");
  Status none(StatusCode::NotFound, "the NVIDIA driver finds no GPU; see what nvidia-smi lists");
  if (visible)
    none = Status(StatusCode::NotFound, "CUDA_VISIBLE_DEVICES is '", visible,
                  "', which shows no GPU; unset it, or list the GPUs to use");
  if (visible && !*visible)
    return none;

  const Library &library = driver().library;
  auto absent = [](std::string_view cause) {
    return Status(StatusCode::NotFound, "there is no NVIDIA driver (", cause,
                  "); install one, or in a container pass the GPUs through");
  };
  if (!library.problem.empty())
    return absent(library.problem);
  int started = driver().init.raw ? driver().init.raw(0) : Driver::kStubLibrary;
  if (started == Driver::kStubLibrary)
    return absent("libcuda.so.1 is only a stub");
  if (started == Driver::kNoDevice)
    return none;
  if (int version = driverVersion(); version < Driver::kOldestVersion || !library.missing.empty())
    return Status(StatusCode::FailedPrecondition, "the NVIDIA driver is too old: it runs CUDA ",
                  version / 1000, ".", version % 1000 / 10,
                  ", and dtf needs 12.0; install driver 525 or later");
  if (started != 0)
    return Status(StatusCode::FailedPrecondition, "the NVIDIA driver does not start: ",
                  explainDriverError("cuInit", started).message(), "; see what nvidia-smi says");
  int count = 0;
  DTF_TRY(driver().deviceGetCount(&count));
  return count > 0 ? Status() : none;
}

static Result<GpuInfo> describeGpu(int index) {
  int device = 0, major = 0, minor = 0;
  std::array<char, 256> name{};
  size_t bytes = 0;
  GpuInfo info;
  DTF_TRY(driver().deviceGet(&device, index));
  DTF_TRY(driver().deviceGetName(name.data(), name.size() - 1, device));
  DTF_TRY(driver().deviceTotalMem(&bytes, device));
  DTF_TRY(driver().deviceGetAttribute(&major, Driver::kCapabilityMajor, device));
  DTF_TRY(driver().deviceGetAttribute(&minor, Driver::kCapabilityMinor, device));
  DTF_TRY(driver().deviceGetAttribute(&info.multiprocessors, Driver::kMultiprocessorCount, device));
  info.name = name.data();
  info.architecture = (major * 10) + minor;
  info.memoryBytes = bytes;
  if (info.architecture < kOldestArchitecture)
    return Status(StatusCode::FailedPrecondition, "GPU ", index, " (", info.name, ") is sm_",
                  info.architecture, ", and dtf needs sm_", kOldestArchitecture,
                  " or later; hide it with CUDA_VISIBLE_DEVICES");
  return info;
}

static Result<std::vector<GpuInfo>> listGpus() {
  DTF_TRY(startDriver());
  int count = 0;
  DTF_TRY(driver().deviceGetCount(&count));
  std::vector<GpuInfo> gpus;
  for (int index = 0; index < count; ++index) {
    DTF_ASSIGN(gpus.emplace_back(), describeGpu(index));
  }
  return gpus;
}

} // namespace gpu

const Result<std::vector<GpuInfo>> &findGpus() {
  static const auto &found = *new Result<std::vector<GpuInfo>>(gpu::listGpus());
  return found;
}

} // namespace dtf
