#include "KernelLibrary.h"

#include "dtf/Support/Files.h"
#include "dtf/Support/GpuAbi.h"
#include "dtf/Support/Hash.h"

#include <absl/cleanup/cleanup.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>

namespace dtf {

Result<const proto::Code *>
chooseCode(const google::protobuf::RepeatedPtrField<proto::Code> &choices, InstructionSet cpu) {
  std::map<InstructionSet, const proto::Code *> usable;
  std::vector<std::string> offered;
  for (const proto::Code &code : choices) {
    if (gpu::isGpuCode(code.instruction_set()))
      continue;
    if (code.kernel_abi() != kKernelAbiVersion)
      return Status(StatusCode::FailedPrecondition, "the code has kernel ABI ", code.kernel_abi(),
                    ", but this runtime has ", kKernelAbiVersion);
    offered.push_back(code.instruction_set());
    if (Result<InstructionSet> set = parseInstructionSet(code.instruction_set());
        set.ok() && canRun(cpu, *set))
      usable[*set] = &code;
  }
  if (offered.empty())
    return nullptr;
  if (usable.empty())
    return Status(StatusCode::Unimplemented, "the code is for ", strJoin(offered),
                  ", but the CPU runs only ", nameOf(cpu), "; compile with --cpu=", nameOf(cpu));
  return usable.rbegin()->second;
}

/// The loader tells libraries apart by their paths, and a descriptor's number is soon used again.
/// So the path also spells out the file's inode, which stays taken while the library is mapped.
static std::string uniquePathOf(int file, ino_t inode) {
  std::string path = "/proc/self/fd/";
  for (; inode != 0; inode /= 2)
    path += inode % 2 == 0 ? "./" : ".//";
  return strCat(path, file);
}

static Result<void *> loadSharedObject(std::string_view bytes) {
  int file = memfd_create("dtf-kernels", MFD_CLOEXEC);
  absl::Cleanup closeFile = [file] {
    if (file >= 0)
      close(file);
  };
  struct stat info{};
  if (file < 0 || !writeAll(file, bytes) || fstat(file, &info) != 0)
    return Status(StatusCode::ResourceExhausted, "cannot store the code: ", std::strerror(errno));
  if (void *handle = dlopen(uniquePathOf(file, info.st_ino).c_str(), RTLD_NOW | RTLD_LOCAL))
    return handle;
  return Status(StatusCode::DataLoss, "cannot load the code: ", dlerror());
}

Result<std::shared_ptr<const KernelLibrary>>
KernelLibrary::open(const google::protobuf::RepeatedPtrField<proto::Code> &choices,
                    InstructionSet cpu) {
  DTF_ASSIGN(const proto::Code *code, chooseCode(choices, cpu));
  if (!code)
    return std::shared_ptr<const KernelLibrary>();
  std::string_view bytes = code->shared_object();

  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const KernelLibrary>> loaded;
  std::scoped_lock lock(mutex);
  std::erase_if(loaded, [](const auto &entry) { return entry.second.expired(); });
  std::weak_ptr<const KernelLibrary> &entry = loaded[sha256(bytes)];
  if (std::shared_ptr<const KernelLibrary> known = entry.lock())
    return known;

  std::shared_ptr<KernelLibrary> library(new KernelLibrary);
  DTF_ASSIGN(library->handle, loadSharedObject(bytes));
  entry = library;
  return std::shared_ptr<const KernelLibrary>(library);
}

KernelLibrary::~KernelLibrary() {
  if (handle)
    dlclose(handle);
}

Result<GeneratedKernel> KernelLibrary::find(const std::string &symbol) const {
  if (void *address = dlsym(handle, symbol.c_str()))
    return reinterpret_cast<GeneratedKernel>(address);
  return Status(StatusCode::DataLoss, "the code lacks the kernel '", symbol, "'");
}

} // namespace dtf
