#include "Device.h"

#include "dtf/Support/Hash.h"
#include "dtf/Support/KernelAbi.h"

#include <cstring>
#include <ranges>

namespace dtf::gpu {

/// What NVIDIA recommends for Hopper.
static constexpr uint64_t kWorkspaceBytes = uint64_t{32} << 20;

Result<std::unique_ptr<Device>> Device::open(int index, const GpuOptions &options) {
  const Result<std::vector<GpuInfo>> &gpus = findGpus();
  DTF_TRY(gpus.status());
  if (index >= std::ssize(*gpus))
    return Status(StatusCode::NotFound, "the task sees only ", gpus->size(),
                  " GPU(s); check CUDA_VISIBLE_DEVICES, and the cluster's \"gpus\" and \"gpu\"");
  int ordinal = 0;
  Context context = nullptr;
  DTF_TRY(driver().deviceGet(&ordinal, index));
  // The context lasts as long as the process: other libraries in it may share it.
  DTF_TRY(driver().primaryCtxRetain(&context, ordinal));
  DTF_TRY(driver().ctxSetCurrent(context));

  std::unique_ptr<Device> device(new Device((*gpus)[index], context, options.memoryLimit));
  DTF_ASSIGN(device->work, Queue::open(context));
  device->memory.emplace(Pool::Kind::Device, *device, context, *device->work, options.memoryLimit);
  device->pinned.emplace(Pool::Kind::Pinned, *device, context, *device->work, 0);
  DTF_ASSIGN(device->uploads, CopyLane::open(context, *device->pinned));
  DTF_ASSIGN(device->downloads, CopyLane::open(context, *device->pinned));
  return device;
}

Result<Tensor> Device::allocate(ElementType type, Shape shape, Pool::User user) {
  std::optional<int64_t> count = checkedProduct(shape);
  if (!count)
    return invalidArgument("[", strJoin(shape), "] is not a possible shape");
  Result<Allocation> block = memory->take(*count * sizeOf(type), user);
  if (!block.ok())
    return block.status().within("cannot allocate ", type, formatShape(shape));
  return Tensor::onDevice(type, std::move(shape), pointerTo(block->address),
                          std::move(block->lease));
}

Result<Tensor> Device::allocate(ElementType type, Shape shape) {
  return allocate(type, std::move(shape), Pool::User::Queue);
}

Result<Tensor> Device::resident(const Tensor &tensor) {
  if (tensor.device() == this || !isPlain(tensor.type()))
    return tensor;
  if (tensor.packing()) {
    DTF_ASSIGN(Tensor plain, tensor.toHost());
    return resident(plain);
  }
  size_t bytes = tensor.byteSize();
  if (bytes == 0)
    return allocate(tensor.type(), tensor.shape());
  if (tensor.device())
    return fetch(tensor, static_cast<Device &>(*tensor.device()));
  if (bytes >= kLargeCopyBytes) {
    // The work so far need not wait for the copy.
    work->submit();
    DTF_ASSIGN(Tensor copy, allocate(tensor.type(), tensor.shape(), Pool::User::Other));
    DTF_TRY(uploads->upload(addressOf(copy), {tensor.data(), bytes}, *work));
    return copy;
  }
  DTF_ASSIGN(Tensor copy, allocate(tensor.type(), tensor.shape()));
  DTF_ASSIGN(Allocation staged, allocatePinned(bytes));
  std::memcpy(pointerTo(staged.address), tensor.data(), bytes);
  work->add([&](Commands &commands) {
    commands.copy(Copy::HostToDevice, addressOf(copy), staged.address, bytes);
  });
  return copy;
}

Result<Tensor> Device::fetch(const Tensor &tensor, Device &source) {
  // Without direct access, which not every pair of GPUs has, the driver copies through the host.
  if (std::scoped_lock lock(mutex); peers.insert(&source).second) {
    DTF_TRY(driver().ctxSetCurrent(context));
    driver().ctxEnablePeerAccess.raw(source.context, 0);
  }
  DTF_TRY(driver().ctxSetCurrent(source.context));
  DTF_ASSIGN(Owned<Event> ready, makeEvent());
  DTF_TRY(source.work->signal(ready.get()));
  work->submit();
  DTF_ASSIGN(Tensor copy, allocate(tensor.type(), tensor.shape(), Pool::User::Other));
  DTF_TRY(uploads->fetch(addressOf(copy), addressOf(tensor), source.context, tensor.byteSize(),
                         ready.get(), *work));
  // The other GPU must not use that memory again before the copy has ended.
  work->whenDone(work->latest(), [tensor](const Status &) {});
  return copy;
}

Result<std::function<Result<Tensor>()>> Device::beginDownload(const Tensor &tensor) {
  using Finish = std::function<Result<Tensor>()>;
  size_t bytes = tensor.byteSize();
  if (bytes >= kLargeCopyBytes)
    return Finish([this, tensor]() -> Result<Tensor> {
      DTF_ASSIGN(Tensor copy, Tensor::allocate(tensor.type(), tensor.shape()));
      DTF_TRY(downloads->download({copy.data(), copy.byteSize()}, addressOf(tensor)));
      return copy;
    });
  DTF_ASSIGN(Allocation staged, allocatePinned(bytes));
  work->add([&](Commands &commands) {
    commands.copy(Copy::DeviceToHost, staged.address, addressOf(tensor), bytes);
  });
  return Finish([staged, bytes, type = tensor.tensorType()] {
    return Tensor::fromBytes(type.element, type.dims, {pointerTo<char>(staged.address), bytes});
  });
}

Result<Tensor> Device::download(const Tensor &tensor) {
  DTF_ASSIGN(auto finish, beginDownload(tensor));
  DTF_TRY(work->wait(work->submit()));
  return finish();
}

Result<Blas *> Device::blas() {
  std::scoped_lock lock(mutex);
  if (!library) {
    uint64_t bytes = memoryLimit ? std::min(kWorkspaceBytes, memoryLimit / 16) : kWorkspaceBytes;
    DTF_ASSIGN(workspace, memory->take(bytes, Pool::User::Queue));
    DTF_TRY(driver().ctxSetCurrent(context));
    DTF_ASSIGN(library, Blas::open(workspace.address, bytes));
  }
  return library.get();
}

Result<bool> Device::supports(const Product &product) {
  DTF_ASSIGN(Blas * opened, blas());
  DTF_TRY(driver().ctxSetCurrent(context));
  return opened->supports(product);
}

Result<std::shared_ptr<ModuleHandle>> Device::load(const proto::Code &code) {
  if (code.kernel_abi() != kKernelAbiVersion)
    return Status(StatusCode::FailedPrecondition, "the code has kernel ABI ", code.kernel_abi(),
                  ", but this runtime has ", kKernelAbiVersion);
  std::scoped_lock lock(mutex);
  std::erase_if(modules, [](const auto &entry) { return entry.second.expired(); });
  std::weak_ptr<ModuleHandle> &entry = modules[sha256(code.shared_object())];
  if (std::shared_ptr<ModuleHandle> known = entry.lock())
    return known;

  DTF_TRY(driver().ctxSetCurrent(context));
  std::array<char, 4096> log{};
  std::array options = {Driver::kErrorLog, Driver::kErrorLogBytes};
  std::array<void *, 2> values = {log.data(), pointerTo(log.size() - 1)};
  Module module = nullptr;
  int result = driver().moduleLoad.raw(&module, code.shared_object().c_str(), options.size(),
                                       options.data(), values.data());
  if (result == Driver::kUnsupportedPtxVersion)
    return Status(StatusCode::FailedPrecondition,
                  "the NVIDIA driver is too old for the program's PTX; install a later one");
  if (result != 0) {
    Status status = driver().library.explain(driver().moduleLoad.name, result);
    return Status(status.code(), status.message(), log[0] ? ": " : "", log.data());
  }
  std::shared_ptr<ModuleHandle> loaded(module, [this](Module unused) {
    work->whileIdle([&] { driver().moduleUnload.raw(unused); });
  });
  entry = loaded;
  return loaded;
}

Result<std::shared_ptr<ModuleHandle>> Device::load(const Codes &choices) {
  // A cubin runs on later GPUs of its own major version, and PTX on all later ones.
  Architecture own = description.architecture;
  std::map<std::pair<bool, Architecture>, const proto::Code *> usable;
  std::vector<std::string> offered;
  for (const proto::Code &code : choices) {
    const std::string &name = code.instruction_set();
    if (isGpuCode(name))
      offered.push_back(name);
    if (auto cubin = architectureOf(name, kCubinPrefix); cubin && *cubin <= own)
      if (*cubin / 10 == own / 10)
        usable[{true, *cubin}] = &code;
    if (auto ptx = architectureOf(name, kPtxPrefix); ptx && *ptx <= own)
      usable[{false, *ptx}] = &code;
  }
  if (offered.empty())
    return std::shared_ptr<ModuleHandle>();
  Result<std::shared_ptr<ModuleHandle>> loaded =
      Status(StatusCode::FailedPrecondition, "the code is for ", strJoin(offered), ", but the ",
             description.name, " is sm_", own, "; compile with --gpu-arch=sm_", own);
  // A driver refuses a cubin from a later Toolkit than its own, and may still compile the PTX.
  for (const auto &[rank, code] : std::views::reverse(usable))
    if (!loaded.ok())
      loaded = load(*code);
  return loaded;
}

Result<Function> Device::find(Module module, const std::string &kernel) const {
  if (!module)
    return Status(StatusCode::DataLoss, "the program lacks its GPU code");
  Function function = nullptr;
  DTF_TRY(driver().ctxSetCurrent(context));
  DTF_TRY(driver().moduleGetFunction(&function, module, kernel.c_str()).within(kernel));
  return function;
}

void Device::trim() {
  memory->trim();
  pinned->trim();
}

Result<Device *> Devices::open(int index) {
  std::scoped_lock lock(mutex);
  if (!devices.contains(index)) {
    DTF_ASSIGN(std::unique_ptr<Device> device, Device::open(index, options));
    devices[index] = std::move(device);
  }
  return devices[index].get();
}

std::vector<Device *> Devices::opened() {
  std::scoped_lock lock(mutex);
  std::vector<Device *> all;
  for (const auto &[index, device] : devices)
    all.push_back(device.get());
  return all;
}

void Devices::trim() {
  for (Device *device : opened())
    device->trim();
}

void Devices::stop() {
  for (Device *device : opened())
    device->queue().stop();
}

} // namespace dtf::gpu
