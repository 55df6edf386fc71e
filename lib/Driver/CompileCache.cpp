#include "CompileCache.h"

#include "dtf/Formats/Bundle.h"

namespace dtf {

CacheEntry::CacheEntry(const ProgramFile &program, const CompilerOptions &options)
    : program(program), options(options), slot(compilerIdentity(), program, options) {}

std::optional<CompiledGraph> CacheEntry::find() const {
  std::optional<CacheSlot::Contents> found = slot.find();
  if (!found)
    return std::nullopt;
  Result<proto::Bundle> bundle = decodeBundle(found->bytes);
  if (!bundle.ok())
    return std::nullopt;
  return CompiledGraph{std::move(*bundle), std::move(found->inputs)};
}

Result<CompiledGraph> CacheEntry::findOrCompile(Diagnostics *diagnostics) && {
  if (std::optional<CompiledGraph> cached = find())
    return std::move(*cached);
  slot.lock();
  if (std::optional<CompiledGraph> cached = find())
    return std::move(*cached);
  DTF_ASSIGN(CompilerOutputs outputs, invokeCompiler("dtf_compile", program, options, diagnostics));
  slot.store(outputs["inputs"], outputs["bundle"]);
  DTF_ASSIGN(proto::Bundle bundle, decodeBundle(outputs["bundle"]));
  return CompiledGraph{std::move(bundle), std::move(outputs["inputs"])};
}

Result<proto::Bundle> compileCached(const ProgramFile &program, const CompilerOptions &options,
                                    Diagnostics *diagnostics) {
  DTF_ASSIGN(CompiledGraph compiled, CacheEntry(program, options).findOrCompile(diagnostics));
  return std::move(compiled.bundle);
}

} // namespace dtf
