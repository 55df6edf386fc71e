#include "Modules.h"

#include "dtf/Support/Clock.h"
#include "dtf/Support/Hash.h"
#include "dtf/Support/KernelAbi.h"

#include <ranges>

namespace dtf::gpu {

static constexpr size_t kLoadsKept = 64;

Result<std::shared_ptr<ModuleHandle>> Modules::load(const proto::Code &code) {
  if (code.kernel_abi() != kKernelAbiVersion)
    return Status(StatusCode::FailedPrecondition, "the code has kernel ABI ", code.kernel_abi(),
                  ", but this runtime has ", kKernelAbiVersion);
  std::erase_if(loaded, [](const auto &entry) { return entry.second.expired(); });
  std::weak_ptr<ModuleHandle> &entry = loaded[sha256(code.shared_object())];
  if (std::shared_ptr<ModuleHandle> known = entry.lock())
    return known;

  ContextScope current(context);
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
  // Any thread may drop a program, but only the queue's may wait for the GPU.
  std::shared_ptr<ModuleHandle> shared(module, [&queue = queue](Module unused) {
    queue.whenDone(0, [&queue, unused](const Status &) {
      queue.whileIdle([&] { driver().moduleUnload.raw(unused); });
    });
  });
  entry = shared;
  return shared;
}

Result<std::shared_ptr<ModuleHandle>> Modules::load(const std::vector<proto::Code> &choices) {
  if (choices.empty())
    return std::shared_ptr<ModuleHandle>();
  // A cubin runs on later GPUs of its own major version, and PTX on all later ones.
  Architecture own = gpu.architecture;
  std::map<std::pair<bool, Architecture>, const proto::Code *> usable;
  std::vector<std::string> offered;
  for (const proto::Code &code : choices) {
    const std::string &name = offered.emplace_back(code.instruction_set());
    if (auto cubin = architectureOf(name, kCubinPrefix); cubin && *cubin <= own)
      if (*cubin / 10 == own / 10)
        usable[{true, *cubin}] = &code;
    if (auto ptx = architectureOf(name, kPtxPrefix); ptx && *ptx <= own)
      usable[{false, *ptx}] = &code;
  }
  Status failure(StatusCode::FailedPrecondition, "the code is for ", strJoin(offered), ", but the ",
                 gpu.name, " is sm_", own, "; compile with --gpu-arch=sm_", own);
  std::scoped_lock lock(mutex);
  Clock::time_point start = Clock::now();
  std::vector<std::string> refused;
  // A driver refuses a cubin from a later Toolkit than its own, and may still compile the PTX.
  for (const auto &[rank, code] : std::views::reverse(usable)) {
    Result<std::shared_ptr<ModuleHandle>> module = load(*code);
    if (module.ok()) {
      loads.push_back({code->instruction_set(), secondsSince(start), refused});
      if (loads.size() > kLoadsKept)
        loads.pop_front();
      return module;
    }
    failure = module.status();
    refused.push_back(failure.within(code->instruction_set()).message());
  }
  return failure;
}

Result<Function> Modules::find(Module module, const std::string &kernel) const {
  if (!module)
    return Status(StatusCode::DataLoss, "the program lacks its GPU code");
  Function function = nullptr;
  ContextScope current(context);
  DTF_TRY(driver().moduleGetFunction(&function, module, kernel.c_str()).within(kernel));
  return function;
}

std::deque<Modules::Load> Modules::history() {
  std::scoped_lock lock(mutex);
  return loads;
}

} // namespace dtf::gpu
