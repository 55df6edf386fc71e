// A slot holds a SHA-256, and then the outputs and the diagnostics as CBOR.

#include "CachedOutputs.h"

#include "dtf/Support/CacheSlot.h"
#include "dtf/Support/Hash.h"

#include <dlfcn.h>
#include <nlohmann/json.hpp>

namespace dtf {

// NOLINTNEXTLINE(misc-use-internal-linkage): nlohmann finds these by their namespace.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceDiagnostic, severity, message, node, file, line, column,
                                   missesGpu)

/// The tools store other contents, so their keys must differ from these.
static std::string identityOfThisLibrary() {
  Dl_info found{};
  dladdr(reinterpret_cast<void *>(&identityOfThisLibrary), &found);
  return "outputs of " + identityOfLibrary(found.dli_fname);
}

Result<Outputs> findOrCompile(const Source &source, const CompilerOptions &options,
                              const std::stop_token &stop,
                              llvm::function_ref<Result<Outputs>(const Source &)> work) {
  constexpr size_t hashBytes = 32;
  CacheSlot slot(identityOfThisLibrary(), source, options);
  std::optional<CacheSlot::Contents> found = slot.find();
  if (!found) {
    slot.lock(stop);
    found = slot.find();
  }
  if (std::string_view bytes = found ? std::string_view(found->bytes) : "";
      bytes.size() > hashBytes && bytes.starts_with(sha256(bytes.substr(hashBytes)))) {
    auto stored = nlohmann::json::from_cbor(bytes.substr(hashBytes));
    for (const auto &said : stored["diagnostics"])
      source.listener(said.get<SourceDiagnostic>());
    return stored["outputs"].get<Outputs>();
  }

  std::vector<SourceDiagnostic> diagnostics;
  Source heard = source;
  heard.listener = [&](const SourceDiagnostic &said) {
    source.listener(diagnostics.emplace_back(said));
  };
  DTF_ASSIGN(Outputs outputs, work(heard));
  // The compiler has opened the file again, and the key takes it for the same.
  DTF_TRY(source.checkUnchanged());
  std::string bytes;
  nlohmann::json::to_cbor({{"outputs", outputs}, {"diagnostics", diagnostics}}, bytes);
  slot.store(outputs["inputs"], sha256(bytes) + bytes);
  return outputs;
}

} // namespace dtf
