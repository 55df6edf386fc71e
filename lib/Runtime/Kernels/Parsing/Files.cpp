#include "../Kernels.h"

#include "dtf/Formats/Records.h"
#include "dtf/Runtime/Step.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf {
namespace {

/// Runs on the threads for files, so that those which compute never wait for a disk.
class FileWorkKernel : public Kernel {
public:
  explicit FileWorkKernel(Status (*work)(const Call &)) : work(work) {}

  void start(const Call &call) const override {
    call.step().pool().scheduleFileWork(
        [call, work = work] { call.finish(orOutOfMemory([&] { return work(call); })); });
  }
  int64_t cost(const Call &) const override { return 0; }

private:
  Status (*work)(const Call &);
};

Status readContents(const Call &call) {
  DTF_TRY(call.allocateOutput(0, {}));
  DTF_ASSIGN(call.output(0).values<TensorString>()[0],
             readWholeFile(std::string(bytesAt(call.input(0), 0))));
  return {};
}

Status listMatches(const Call &call) {
  std::vector<std::string> names;
  for (std::string_view pattern : call.input(0).values<TensorString>()) {
    DTF_ASSIGN(std::vector<std::string> matches, matchFiles(std::string(pattern)));
    std::ranges::move(matches, std::back_inserter(names));
  }
  std::ranges::sort(names);
  DTF_TRY(call.allocateOutput(0, {std::ssize(names)}));
  std::ranges::copy(names, call.output(0).values<TensorString>().begin());
  return {};
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ReadFile &) {
  return KernelPointer(std::make_shared<FileWorkKernel>(readContents));
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::MatchFiles &) {
  return KernelPointer(std::make_shared<FileWorkKernel>(listMatches));
}

} // namespace dtf
