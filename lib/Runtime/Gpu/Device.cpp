#include "Device.h"

#include <nlohmann/json.hpp>

#include <cstring>

namespace dtf::gpu {

/// What NVIDIA recommends for Hopper.
static constexpr uint64_t kBlasWorkspaceBytes = uint64_t{32} << 20;
static constexpr uint64_t kMaxScratchBytes = uint64_t{256} << 20;

Status Device::open() {
  if (isOpen())
    return {};
  std::scoped_lock lock(loading);
  if (isOpen())
    return {};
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
  Runner::noteDeviceInUse();

  ContextScope current(context);
  auto made = std::make_unique<Parts>(Parts{&(*gpus)[index], context});
  DTF_ASSIGN(made->queue, Queue::open(context, options.timesSteps));
  made->memory =
      std::make_unique<Pool>(Pool::Kind::Device, *this, context, *made->queue, options.memoryLimit);
  made->pinned = std::make_unique<Pool>(Pool::Kind::Pinned, *this, context, *made->queue, 0);
  DTF_ASSIGN(made->uploads, CopyLane::open(context, *made->pinned));
  DTF_ASSIGN(made->downloads, CopyLane::open(context, *made->pinned));
  made->modules = std::make_unique<Modules>(*made->description, context, *made->queue);
  parts = std::move(made);
  hasOpened.store(true, std::memory_order_release);
  return {};
}

Device::~Device() {
  if (!parts)
    return;
  ContextScope current(parts->context);
  queue().stop();
  // Graphs may hold the libraries' kernels.
  queue().whileIdle([] {});
  parts.reset();
}

Result<Tensor> Device::allocate(ElementType type, Shape shape, Pool::User user) const {
  std::optional<int64_t> count = checkedProduct(shape);
  if (!count)
    return invalidArgument("[", strJoin(shape), "] is not a possible shape");
  Result<Allocation> block = parts->memory->take(*count * sizeOf(type), user);
  if (!block.ok())
    return block.status().within("cannot allocate ", type, formatShape(shape));
  return Tensor::onDevice(type, std::move(shape), pointerTo(block->address),
                          std::move(block->lease));
}

int64_t Device::maxScratchBytes() const {
  uint64_t limit = options.memoryLimit;
  return static_cast<int64_t>(limit ? std::min(kMaxScratchBytes, limit / 8) : kMaxScratchBytes);
}

Result<Tensor> Device::allocateWeights(const TensorType &type) {
  DTF_TRY(open().within("cannot use GPU ", index));
  return allocate(type.element, type.dims, Pool::User::Weights);
}

Status Device::storeWeights(const Tensor &tensor, uint64_t first, std::string_view bytes) {
  return parts->uploads->upload(addressOf(tensor) + first, std::as_bytes(std::span(bytes)),
                                queue());
}

Result<Tensor> Device::resident(const Tensor &tensor, ThreadPool *helpers) {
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
    return fetch(tensor, /*isWritten=*/false);
  if (bytes >= kLargeCopyBytes) {
    // The work so far need not wait for the copy.
    queue().submit();
    DTF_ASSIGN(Tensor copy, allocate(tensor.type(), tensor.shape(), Pool::User::Other));
    DTF_TRY(parts->uploads->upload(addressOf(copy), {tensor.data(), bytes}, queue(), helpers));
    return copy;
  }
  DTF_ASSIGN(Tensor copy, allocate(tensor.type(), tensor.shape()));
  DTF_ASSIGN(Allocation staged, allocatePinned(bytes));
  std::memcpy(pointerTo(staged.address), tensor.data(), bytes);
  queue().add([&](Commands &commands) {
    commands.copy(Copy::HostToDevice, addressOf(copy), staged.address, bytes);
  });
  return copy;
}

Result<Tensor> Device::residentForAll(const Tensor &tensor) {
  Tensor copy;
  DTF_TRY(queue().issueNow([&]() -> Status {
    DTF_ASSIGN(copy, resident(tensor));
    return {};
  }));
  return copy;
}

Result<Tensor> Device::fetch(const Tensor &tensor, bool isWritten) {
  auto &source = static_cast<Device &>(*tensor.device());
  // Without direct access, which not every pair of GPUs has, the driver copies through the host.
  if (std::scoped_lock lock(peersMutex); peers.insert(&source).second) {
    ContextScope current(parts->context);
    driver().ctxEnablePeerAccess.raw(source.parts->context, 0);
  }
  Runner::Scope scope;
  ContextScope there(source.parts->context);
  Owned<Event> ready;
  if (!isWritten) {
    DTF_ASSIGN(ready, makeEvent());
    DTF_TRY(source.queue().signal(ready.get()));
  }
  queue().submit();
  DTF_ASSIGN(Tensor copy, allocate(tensor.type(), tensor.shape(), Pool::User::Other));
  DTF_TRY(parts->uploads->fetch(addressOf(copy), addressOf(tensor), source.parts->context,
                                tensor.byteSize(), ready.get(), queue()));
  // The other GPU must not use that memory again before the copy has ended.
  queue().whenDone(queue().latest(), [tensor](const Status &) {});
  return copy;
}

Result<std::function<Result<Tensor>()>> Device::beginDownload(const Tensor &tensor,
                                                              ThreadPool *helpers) const {
  using Finish = std::function<Result<Tensor>()>;
  size_t bytes = tensor.byteSize();
  if (bytes >= kLargeCopyBytes)
    return Finish([this, tensor, helpers]() -> Result<Tensor> {
      DTF_ASSIGN(Tensor copy, Tensor::allocate(tensor.type(), tensor.shape()));
      DTF_TRY(
          parts->downloads->download({copy.data(), copy.byteSize()}, addressOf(tensor), helpers));
      return copy;
    });
  DTF_ASSIGN(Allocation staged, allocatePinned(bytes));
  queue().add([&](Commands &commands) {
    commands.copy(Copy::DeviceToHost, staged.address, addressOf(tensor), bytes);
  });
  return Finish([staged, bytes, type = tensor.tensorType()] {
    return Tensor::fromBytes(type.element, type.dims, {pointerTo<char>(staged.address), bytes});
  });
}

Result<Tensor> Device::download(const Tensor &tensor) {
  std::function<Result<Tensor>()> finish;
  DTF_TRY(queue().issueNow([&]() -> Status {
    DTF_ASSIGN(finish, beginDownload(tensor));
    return {};
  }));
  DTF_TRY(queue().wait(queue().submit()));
  return finish();
}

Status Device::loadBlas() {
  std::scoped_lock lock(loading);
  if (parts->blas)
    return {};
  uint64_t limit = options.memoryLimit;
  uint64_t bytes = limit ? std::min(kBlasWorkspaceBytes, limit / 16) : kBlasWorkspaceBytes;
  ContextScope current(parts->context);
  DTF_ASSIGN(parts->blas, Blas::open(bytes));
  return {};
}

Result<std::optional<int64_t>> Device::workspaceFor(const Product &product) const {
  ContextScope current(parts->context);
  return blas().workspaceFor(product);
}

void Device::loadDnn() {
  std::scoped_lock lock(loading);
  if (dnnOutcome)
    return;
  if (!options.usesCudnn) {
    dnnOutcome = Status(StatusCode::Cancelled, "it was turned off");
    return;
  }
  // cuDNN loads cuBLAS by its bare name, which finds only a copy that is loaded already.
  std::ignore = loadBlasLt();
  ContextScope current(parts->context);
  Result<std::unique_ptr<Dnn>> opened = Dnn::open(maxScratchBytes());
  dnnOutcome = opened.status();
  if (opened.ok())
    parts->dnn = std::move(*opened);
}

const Dnn::Plan *Device::planFor(const Convolution &convolution) const {
  if (!parts->dnn)
    return nullptr;
  ContextScope current(parts->context);
  return dnn().planFor(convolution);
}

void Device::trim() const {
  parts->memory->trim();
  parts->pinned->trim();
}

nlohmann::json Device::report() {
  nlohmann::json loads = nlohmann::json::array(), steps = nlohmann::json::array();
  for (const auto &[code, seconds, refused] : modules().history())
    loads.push_back({{"code", code}, {"seconds", seconds}, {"refused", refused}});
  for (auto [seconds, replayed, issued] : queue().timedSteps())
    steps.push_back({{"seconds", seconds}, {"replayed", replayed}, {"issued", issued}});
  std::scoped_lock lock(loading);
  auto [planned, unplanned] = parts->dnn ? dnn().countPlans() : std::pair<size_t, size_t>();
  return {{"index", index},
          {"name", info().name},
          {"architecture", info().architecture},
          {"modules", loads},
          {"cublas", parts->blas ? blas().path() : ""},
          {"cudnn", parts->dnn ? dnn().path() : ""},
          {"why_no_cudnn", dnnOutcome.value_or(Status()).message()},
          {"convolutions", {{"cudnn", planned}, {"own", unplanned}}},
          {"graph_failures", queue().graphFailures()},
          {"steps", steps}};
}

} // namespace dtf::gpu
