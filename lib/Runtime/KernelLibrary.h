#ifndef DTF_RUNTIME_KERNELLIBRARY_H
#define DTF_RUNTIME_KERNELLIBRARY_H

#include "dtf/Support/KernelAbi.h"
#include "dtf/Support/Status.h"
#include "dtf/program.pb.h"

namespace dtf {

/// A bundle's generated code, loaded into this process.
class KernelLibrary {
public:
  /// Loads the best of `choices` that `cpu` runs; null if there are none to choose from. Equal
  /// code is loaded once. Fails with `Unimplemented` if the CPU is too old for all of them.
  static Result<std::shared_ptr<const KernelLibrary>>
  open(const google::protobuf::RepeatedPtrField<proto::Code> &choices, InstructionSet cpu);

  KernelLibrary(const KernelLibrary &) = delete;
  ~KernelLibrary();

  Result<GeneratedKernel> find(const std::string &symbol) const;

private:
  KernelLibrary() = default;

  void *handle = nullptr;
};

/// The best of `choices` that a CPU with the instruction set `cpu` runs; null if none is for any
/// CPU.
Result<const proto::Code *>
chooseCode(const google::protobuf::RepeatedPtrField<proto::Code> &choices, InstructionSet cpu);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELLIBRARY_H
